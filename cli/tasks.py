"""List the tasks of a file."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from memonaut.cli.options import add_file_options
from memonaut.cli.output import print_result

if TYPE_CHECKING:
    from memonaut.envs.datasets.file_task import FileTask


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut tasks` to `parser`."""
    parser.add_argument("file", help="a benchmark's own file or directory, or a list in JSON, YAML or CSV")
    add_file_options(parser)


def _describe_task(task: FileTask) -> dict[str, Any]:
    checks = task.checks
    return {
        "id": task.id,
        "instruction": task.instruction,
        "url": task.url,
        "group": task.group,
        "expected_answer": checks.answer and next(iter(checks.answer.words), checks.answer.exact),
        "expected_url": checks.ends_at,
        "checks": {name: value for name, value in asdict(checks).items() if value},
    }


def _format_task(task: dict[str, Any]) -> str:
    expected = [f"({name}: {task[name]})" for name in ("expected_answer", "expected_url") if task[name]]
    return "  ".join([task["id"], task["url"], task["instruction"], *expected])


def execute(options: Namespace) -> None:
    """Print each task of `options.file` with its expectations."""
    from memonaut.envs.datasets.loader import load_tasks

    tasks = load_tasks(options.file, dict(options.site), options.references)
    descriptions = [_describe_task(task) for task in tasks]
    print_result(options, descriptions, map(_format_task, descriptions))
