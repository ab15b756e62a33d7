"""Open the viewer, explain or export episodes, or run one's actions again."""

import sys
import threading
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from memonaut.cli.options import add_agent_options, create_agent, get_agent_settings
from memonaut.cli.output import escape_unprintable, print_result
from memonaut.cli.run import print_last_step
from memonaut.core.errors import InputError

if TYPE_CHECKING:
    from memonaut.eval.replay.batch import RowResult
    from memonaut.eval.replay.repository import EpisodeRepository

VIEWER_ROUTES = ("", "#/episode/", "#/compare/")  # by the number of named episodes


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut replay` to `parser`."""
    parser.add_argument(
        "names", nargs="*", metavar="ID", help="an episode, `last`, or two to compare; and an evaluation's directory"
    )
    parser.add_argument("--explain", action="store_true", help="print where and why it failed (default: the last)")
    parser.add_argument(
        "--export", type=Path, metavar="FILE", help="write FILE.html or FILE.gif (default: of the last)"
    )
    parser.add_argument("--rerun", action="store_true", help="repeat the actions in a live browser, with no model")
    parser.add_argument("--heal", action="store_true", help="rerun, and let the policy go on from a divergence")
    parser.add_argument(
        "--set", action="append", default=[], dest="overrides", metavar="OLD=NEW", help="for a rerun: replace a value"
    )
    parser.add_argument(
        "--each", type=Path, metavar="FILE", help="rerun for each row of a CSV file whose header has the old values"
    )
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="for --each (default: NAME.results.jsonl beside it)"
    )
    parser.add_argument("--url", help="for a rerun: start here instead")
    parser.add_argument("--no-open", action="store_true", help="only print the viewer's address")
    add_agent_options(parser)


def _run_viewer(options: Namespace, repository: EpisodeRepository, names: list[str]) -> None:
    from memonaut.eval.replay.server import serve_viewer

    if len(names) >= len(VIEWER_ROUTES):
        raise InputError(f"The viewer opens one episode, or two side by side, got {len(names)}.")
    episode_ids = [quote(repository.find_episode(name).episode.id, safe="") for name in names]
    with serve_viewer(repository, partial(create_agent, options)) as base_url, suppress(KeyboardInterrupt):
        url = base_url + VIEWER_ROUTES[len(names)] + "/".join(episode_ids)
        print_result(options, {"url": url}, [url, "Ctrl-C stops the viewer."])
        sys.stdout.flush()
        if sys.stdout.isatty() and not options.no_open:
            webbrowser.open(url)
        threading.Event().wait()


def _explain_episode(options: Namespace, repository: EpisodeRepository, names: list[str]) -> None:
    from memonaut.eval.diagnosis.summary import format_diagnosis

    if len(names) > 1:
        raise InputError(f"--explain takes one episode, got {len(names)}: {', '.join(names)}.")
    stored = repository.find_episode(names[0] if names else "last")
    diagnosis = repository.diagnose_episode(stored)
    print_result(options, asdict(diagnosis), [stored.episode.task, *format_diagnosis(diagnosis)])


def _export_episodes(options: Namespace, repository: EpisodeRepository, names: list[str]) -> None:
    from memonaut.eval.replay.export import export_episodes

    export_episodes(repository, names or ["last"], options.export)
    print_result(options, {"path": str(options.export)}, [str(options.export)])


def _parse_overrides(overrides: list[str], task: str) -> dict[str, str]:
    """Return the new values by old value. An old value may contain `=` if it is a part of `task`."""
    values: dict[str, str] = {}
    for override in overrides:
        indexes = [index for index, character in enumerate(override) if character == "=" and index > 0]
        if not indexes:
            raise InputError("--set takes OLD=NEW, as in --set 'Printer jams=Scanner is offline'.")
        index = max((index for index in indexes if override[:index] in task), default=indexes[0])
        old_value = override[:index].strip()
        if old_value in values:
            raise InputError(f"--set gives {old_value!r} twice.")
        values[old_value] = override[index + 1 :].strip()
    return values


def _print_row(result: RowResult) -> None:
    detail = result.reason or result.answer or ""
    if result.status == "interrupted":
        detail = "It may have taken effect, so it is not run again."
    print(escape_unprintable(f"line {result.line}: {result.status}  {result.episode}  {detail}"), flush=True)


def _rerun_rows(options: Namespace, episode_id: str, store_directory: Path | None, settings: dict[str, Any]) -> None:
    from memonaut.eval.replay.batch import get_results_path, rerun_each

    path = options.results or get_results_path(options.each)
    on_result = None if options.json else _print_row
    results = rerun_each(episode_id, options.each, store_directory, results=path, on_result=on_result, **settings)
    finished_count = sum(result.is_finished for result in results)
    summary = f"{finished_count} of {len(results)} rows are done. Results: {path}"
    print_result(options, list(map(asdict, results)), [summary])
    if finished_count < len(results):
        sys.exit(1)


def _rerun_once(options: Namespace, episode_id: str, store_directory: Path | None, settings: dict[str, Any]) -> None:
    from memonaut.eval.replay.rerun import rerun

    result = rerun(episode_id, store_directory, **settings)
    fields = {name: getattr(result.episode, name) for name in ("id", "status", "answer", "success")}
    lines = [f"{name}: {value}" for name, value in fields.items() if value is not None]
    divergence = result.divergence
    if divergence:
        lines.append(f"Diverged at step {divergence.step + 1}, {divergence.action}: {divergence.reason}")
    else:
        lines.append("No step diverged.")
    print_result(options, fields | {"divergence": divergence and asdict(divergence)}, lines)
    if divergence and not options.heal:
        sys.exit(1)


def _rerun_episode(options: Namespace, repository: EpisodeRepository, names: list[str], is_home: bool) -> None:
    if len(names) != 1:
        raise InputError("A rerun acts on live pages, so name the one episode to repeat, or `last`.")
    stored = repository.find_episode(names[0])
    store_directory = None if is_home else repository.stores[stored.arm].directory
    settings = get_agent_settings(options)
    settings.update(on_step=print_last_step, url=options.url, heal=options.heal)
    settings["values"] = _parse_overrides(options.overrides, stored.episode.task)
    run_command = _rerun_rows if options.each else _rerun_once
    run_command(options, stored.episode.id, store_directory, settings)


def _validate_options(options: Namespace, directories: list[str]) -> None:
    is_rerun = options.rerun or options.heal
    if len(directories) > 1:
        raise InputError(f"Give at most one directory, got {', '.join(directories)}.")
    if sum(map(bool, (options.explain, options.export, is_rerun))) > 1:
        raise InputError("Give only one of --explain, --export and --rerun.")
    if (options.overrides or options.each) and not is_rerun:
        raise InputError("--set and --each act on live pages. Add --rerun.")
    if options.results and not options.each:
        raise InputError("--results names the journal of --each. Add --each FILE.")


def execute(options: Namespace) -> None:
    """Run `memonaut replay`. Exits with status 1 if a rerun diverges. Raises `InputError` for invalid `options`."""
    from memonaut.eval.replay.repository import open_repository

    directories = [name for name in options.names if Path(name).is_dir()]
    names = [name for name in options.names if name not in directories]
    _validate_options(options, directories)
    with open_repository(*directories) as repository:
        if options.explain:
            _explain_episode(options, repository, names)
        elif options.export:
            _export_episodes(options, repository, names)
        elif options.rerun or options.heal:
            _rerun_episode(options, repository, names, is_home=not directories)
        else:
            _run_viewer(options, repository, names)
