"""Do a task yourself in a browser window, and save it as a verified episode."""

from argparse import ArgumentParser, Namespace

from memonaut.cli.options import add_browser_options, get_browser_settings
from memonaut.cli.output import print_result
from memonaut.cli.run import print_last_step
from memonaut.cli.terminal import BackgroundPrompt

PROMPT = "Do the task in the window. Then close it, or type the answer here, if there is one, and press Enter."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut record` to `parser`."""
    parser.add_argument("task", help="what you are going to do, in words")
    parser.add_argument("--url", required=True, help="where to start")
    parser.add_argument("--answer", metavar="TEXT", help="what the task asks for (default: done)")
    add_browser_options(parser)


def execute(options: Namespace) -> None:
    """Record the user's actions until they close the window or enter a line, and print the episode's id."""
    from memonaut.agent.demonstration import Demonstration

    demonstration = Demonstration(options.answer, print_last_step, on_view=lambda _: prompt.start_once())
    prompt = BackgroundPrompt(PROMPT, demonstration.finish)
    episode = demonstration.record(options.task, options.url, **get_browser_settings(options))
    result = {"id": episode.id, "status": episode.status, "answer": episode.answer, "steps": len(episode.steps)}
    message = f"Saved {episode.id} as verified. If it went wrong: memonaut memory mark {episode.id} failed"
    print_result(options, result, [message])
