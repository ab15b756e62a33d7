"""Converts Mind2Web's human demonstrations to episodes, each step with a fixed set of candidate elements.

A step's page is its target among the targets of other steps on the same site, shuffled and formatted alike. This
differs from the official protocol, which ranks the elements of the real page.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from memonaut.core.errors import InputError
from memonaut.envs.actions import Action, Kind
from memonaut.envs.datasets.mind2web import get_required_text, read_rows, wrap_shard_errors
from memonaut.envs.observation import Box, Element, Observation
from memonaut.envs.task_metadata import MIND2WEB, format_task_id
from memonaut.memory.episodes import Episode, Step

CREDIT = "Mind2Web (Deng et al., 2023), CC BY 4.0"
TEST_SHARD = 8
HELD_OUT_SHARDS = (str(TEST_SHARD), "test")  # the names of the held-out shards, which end a task id
SHARD_FILE_NAME = re.compile(r"(?i)train_(\d+)\.json")
CANDIDATE_COUNT = 20  # elements per step
OPTION_COUNT = 4  # options per combobox
ROLES = ("link", "button", "checkbox", "radio", "option", "tab", "menuitem", "textbox", "searchbox")
ACTION_PATTERN = re.compile(r"\[(.*?)\] (.*) -> (CLICK|HOVER|ENTER|TYPE|SELECT)(?:: ?(.*))?", re.DOTALL)
EMPTY_BOX = Box(0, 0, 0, 0)


class _RecordedAction(NamedTuple):
    role: str
    name: str
    kind: Kind
    value: str | None


class _Trajectory(NamedTuple):
    shard: str
    id: str
    site: str
    task: str
    actions: list[_RecordedAction]


def _parse_action(text: str) -> _RecordedAction:
    match = ACTION_PATTERN.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not an action")
    tag = match[1]
    name = " ".join(match[2].split())
    value = (match[4] or "").strip()
    if match[3] == "SELECT":
        return _RecordedAction("combobox", name, "select", value)
    if match[3] == "TYPE":
        return _RecordedAction("searchbox" if tag == "searchbox" else "textbox", name, "type", value)
    return _RecordedAction(tag if tag in ROLES else "clickable", name, "click", None)


def parse_history_step(text: str, url: str) -> Step:
    """Return the step for the Mind2Web action `text`, on a page at `url` that has only its target.

    Raises `ValueError` if `text` is not of the form `[tag] name -> OPERATION: value`.
    """
    action = _parse_action(text)
    target = Element(0, action.role, action.name, EMPTY_BOX, 0)
    return Step(Observation(url, elements=(target,)), Action(action.kind, 0, action.value))


def _get_shard_name(path: Path) -> str:
    if match := SHARD_FILE_NAME.fullmatch(path.name):
        return str(int(match[1]))
    return "test" if path.name.lower().startswith("test") else "train"


def _read_trajectories(paths: Sequence[Path]) -> list[_Trajectory]:
    trajectories: dict[str, _Trajectory] = {}
    for path in paths:
        with wrap_shard_errors(path):
            for row in read_rows(path):  # in parquet, a task has a row for each step
                actions = list(map(_parse_action, row["action_reprs"]))
                annotation_id = get_required_text(row, "annotation_id")
                site = get_required_text(row, "website").casefold()
                trajectory = _Trajectory(
                    _get_shard_name(path), annotation_id, site, get_required_text(row, "confirmed_task"), actions
                )
                trajectories.setdefault(annotation_id, trajectory)
    return list(trajectories.values())


def _build_step(action: _RecordedAction, pool: list[_RecordedAction], url: str, rng: random.Random) -> Step:
    """Return a step whose page has the target of `action` among distractors sampled from `pool`."""
    distractors = {(other.role, other.name): other for other in rng.sample(pool, len(pool))}
    distractors.pop((action.role, action.name), None)
    candidates = [action, *distractors.values()][:CANDIDATE_COUNT]
    option_values = sorted({other.value for other in pool if other.kind == "select" and other.value})
    rng.shuffle(candidates)
    elements = []
    for index, candidate in enumerate(candidates):
        options: list[str] = []
        if candidate.kind == "select":
            shuffled_values = [candidate.value or "", *rng.sample(option_values, len(option_values))]
            options = sorted(list(dict.fromkeys(shuffled_values))[:OPTION_COUNT])
        elements.append(Element(index, candidate.role, candidate.name, EMPTY_BOX, index, options=tuple(options)))
    return Step(Observation(url, elements=tuple(elements)), Action(action.kind, candidates.index(action), action.value))


def read_mind2web(directory: Path) -> Iterator[Episode]:
    """Yield the episodes of the training shards in `directory`. Raises `InputError` if it has none."""
    paths = {int(match[1]): path for path in directory.glob("*") if (match := SHARD_FILE_NAME.fullmatch(path.name))}
    if not paths:
        raise InputError(
            f"{directory} has no file such as train_0.json. Give the directory of Mind2Web's training shards."
        )
    yield from read_shards([paths[index] for index in sorted(paths)])


def read_shards(paths: Sequence[Path]) -> Iterator[Episode]:
    """Yield the episodes of the shards at `paths`, deterministically. Raises `InputError` for a malformed shard.

    No element of a held-out shard is a distractor in a training shard.
    """
    trajectories = _read_trajectories(paths)
    all_actions: defaultdict[str, list[_RecordedAction]] = defaultdict(list)
    training_actions: defaultdict[str, list[_RecordedAction]] = defaultdict(list)
    for trajectory in trajectories:
        all_actions[trajectory.site] += trajectory.actions
        if trajectory.shard not in HELD_OUT_SHARDS:
            training_actions[trajectory.site] += trajectory.actions
    for trajectory in trajectories:
        pools = all_actions if trajectory.shard in HELD_OUT_SHARDS else training_actions
        url = MIND2WEB.format_site_url(trajectory.site)
        rng = random.Random(trajectory.id)
        yield Episode(
            trajectory.task,
            url,
            trajectory.id,
            task_id=format_task_id(MIND2WEB, trajectory.site, trajectory.shard),
            policy="person",
            status="finished",
            success=True,
            steps=[_build_step(action, pools[trajectory.site], url, rng) for action in trajectory.actions],
        )
