"""On a real issue tracker: do a task, watch a demonstration, and repeat it with other values."""

import sys
from argparse import ArgumentParser, Namespace

from memonaut.cli.output import escape_unprintable, print_result
from memonaut.core.settings import get_home_directory
from memonaut.memory.episodes import Episode

HEADINGS = {
    "cold": "1. With empty memory, the policy decides each step",
    "demonstration": "2. A scripted demonstration, in place of yours with `memonaut record`",
    "sibling": "3. That task with other values and in other words",
}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut demo` to `parser`."""
    parser.add_argument("--headed", action="store_true", help="show the browser's window")


def _describe_episode(episode: Episode) -> list[str]:
    from memonaut.agent.listing import write_action

    lines = [f"   {episode.task}"]
    lines += [f"     {write_action(step.action, step.observation)}" for step in episode.steps]
    verdict = "Solved" if episode.success else "FAILED"
    summary = f"   {verdict} in {len(episode.steps)} steps, by the application's checker."
    if workflow_count := sum(step.workflow is not None for step in episode.steps):
        summary += f" The workflow took {workflow_count} of them, with no model call."
    return [*lines, summary]


def execute(options: Namespace) -> None:
    """Run the demo's three stages, print each episode, and export their replay to the home directory."""
    from memonaut.agent import Agent
    from memonaut.eval.demo import run_demo
    from memonaut.eval.replay.export import export_episodes
    from memonaut.eval.replay.repository import open_repository

    print("Starting Trac and loading the model. The first time, they are a download of 0.5 GB.", file=sys.stderr)
    results = []
    for stage, episode in run_demo(Agent(headed=options.headed)):
        lines = ["", HEADINGS[stage], *_describe_episode(episode)]
        print("\n".join(map(escape_unprintable, lines)), file=sys.stderr if options.json else sys.stdout, flush=True)
        result = {name: getattr(episode, name) for name in ("id", "task", "memory", "success")}
        results.append(result | {"stage": stage})
    replay_path = get_home_directory() / "demo.html"
    with open_repository() as library:
        export_episodes(library, [result["id"] for result in results], replay_path)
    print_result(options, results, ["", f"Replay: {replay_path.as_uri()}", "`memonaut replay` opens the viewer."])
