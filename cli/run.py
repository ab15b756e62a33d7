"""Do one task and record it."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memonaut.cli.options import add_agent_options, add_judge_options, create_agent
from memonaut.cli.output import escape_unprintable, print_result
from memonaut.cli.terminal import read_line
from memonaut.core.errors import InputError
from memonaut.core.files import read_text
from memonaut.memory.episodes import Episode, Status

MAX_SCHEMA_FILE_MEGABYTES = 1
TAKEOVER_PROMPT = "Take over in the window. Then press Enter here to hand back, or type q and Enter to end the run."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut run` to `parser`."""
    parser.add_argument("task", help="what to do, in words")
    parser.add_argument("--url", required=True, help="where to start")
    parser.add_argument("--schema", type=Path, metavar="FILE", help="a JSON Schema that the output must conform to")
    add_agent_options(parser)
    add_judge_options(parser)


def print_last_step(episode: Episode) -> None:
    """Print the last step of `episode` to stderr, with its error and a handover to the fallback, if it has them."""
    from memonaut.agent.listing import write_action

    step = episode.steps[-1]
    if step.handover:
        print(escape_unprintable(f"    {step.handover.policy} takes over: {step.handover.reason}"), file=sys.stderr)
    failure = f"  failed: {step.error}" if step.error else ""
    line = f"{len(episode.steps):>2}. {write_action(step.action, step.observation)}{failure}"
    print(escape_unprintable(line), file=sys.stderr)


def _ask_to_hand_back(episode: Episode, status: Status) -> bool:
    reason = f": {episode.answer}" if episode.answer else ""
    print(escape_unprintable(f"The agent stopped ({status}{reason}). {TAKEOVER_PROMPT}"), file=sys.stderr)
    line = read_line()
    return line is not None and line.casefold() not in ("q", "quit")


def _read_schema(path: Path) -> dict[str, Any]:
    text = read_text(path, max_megabytes=MAX_SCHEMA_FILE_MEGABYTES)
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--schema {path} is not JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise InputError(f"--schema {path} must contain a JSON object, got {type(schema).__name__}.")
    return schema


def _format_result(result: dict[str, Any]) -> Iterator[str]:
    for name, value in result.items():
        if name != "output" and not isinstance(value, list | None):  # `answer` is the output's JSON text
            yield f"{name}: {value}"
    for claim in result["sources"]:
        yield "source: {text}  ({kind}, {source})".format(**claim)
    for text in result["unsourced"]:
        yield f"no source: {text}"


def execute(options: Namespace) -> None:
    """Run the task, print each step to stderr, and print the result."""
    output_schema = _read_schema(options.schema) if options.schema else None
    on_stop = _ask_to_hand_back if options.headed and sys.stdin and sys.stdin.isatty() else None
    agent = create_agent(options, on_step=print_last_step, on_stop=on_stop)
    result = agent.run(options.task, options.url, output_schema=output_schema).summarize_result()
    print_result(options, result, _format_result(result))
