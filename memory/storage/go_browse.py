"""Converts Go-Browse's model-generated runs on WebArena's sites to episodes, dropping noisy runs and steps."""

import json
import lzma
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.datasets.accessibility_tree import parse_tree
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.evidence import format_action_line
from memonaut.memory.facts.entities import extract_entities

CREDIT = "Go-Browse (Gandhi and Neubig, 2025), MIT"
TEST_SITE = "shopping_admin"
MAX_STEPS = 10
CALL = re.compile(r"""(\w+)\(\s*(?:(['"])(.*?)\2(?:\s*,\s*(['"])(.*?)\4)?)?[^'"]*\)""", re.DOTALL)
IGNORED_CALLS = ("noop", "scroll", "focus", "clear")  # a tree has the whole page, so these change nothing in it
FINAL_CALLS = ("stop", "send_msg_to_user")
QUESTION = re.compile(
    r"(?i)\?|^(find|check|retrieve|get|list|identify|determine|compare|count|what|how|tell|verify|learn|summari[sz]e"
    r"|provide|obtain|extract|read|calculate|review)\b"
)
REFUSAL = re.compile(r"(?i)\b(unable|cannot|can't|could not|couldn't|not (possible|available|found)|no results)\b")


def _read_runs(path: Path) -> Iterator[list[dict[str, Any]]]:
    run = []
    with lzma.open(path, "rt", encoding="utf-8") as file:
        for line in file:
            row = json.loads(line)
            run.append(row["step_data"])
            if row["next_step_idx"] == -1:
                yield run
                run = []


def _parse_action(call: str, observation: Observation) -> Action | None:
    """Return the action, or None if it has no equivalent or its target has no usable name."""
    match = CALL.fullmatch(call)
    if match is None:
        return None
    name = match[1]
    first_argument = match[3] or ""
    second_argument = match[5]
    if name == "go_back":
        return Action("back")
    if name == "keyboard_press" or (name == "press" and second_argument):
        return Action("press", value="Enter") if "Enter" in (first_argument, second_argument) else None
    target = observation.element(int(first_argument)) if first_argument.isdecimal() else None
    if target is None or len(target.name) < 2:
        return None
    if name == "fill" and second_argument and target.role not in ("link", "button"):
        return Action("type", target.id, second_argument)
    if name == "select_option" and second_argument in target.options:
        return Action("select", target.id, second_argument)
    return Action("click", target.id) if name == "click" else None


def _parse_answer(goal: str, reply: str, observation: Observation) -> str | None:
    """Return `done`, or the one value of the page that a reply to a question adds to `goal`, or None."""
    if REFUSAL.search(reply):
        return None
    if not QUESTION.search(goal):
        return "done"
    values = [value for value in extract_entities(reply) if value.casefold() not in goal.casefold()]
    if len(values) == 1 and re.search(rf"(?<![\w.]){re.escape(values[0])}(?!\w)", observation.text):
        return values[0]
    return None


def _convert_run(run: Sequence[dict[str, Any]]) -> list[Step]:
    """Return the run's steps up to its first stop, or none if one of them can't be converted."""
    steps: list[Step] = []
    for row in run:
        call = (row["action"] or "").strip()
        if call.startswith(IGNORED_CALLS):
            continue
        observation = parse_tree(row["axtree_txt"])
        if steps and observation == steps[-1].observation:
            steps.pop()  # it changed nothing
        if call.startswith(FINAL_CALLS):
            answer = _parse_answer(row["goal"], call.partition("(")[2], observation)
            if answer and (steps or answer != "done"):
                steps.append(Step(observation, Action("answer", value=answer)))
            return steps
        action = _parse_action(call, observation)
        if action is None or len(steps) == MAX_STEPS:
            return []
        steps.append(Step(observation, action))
    return steps


def _is_direct(steps: Sequence[Step], goal: str) -> bool:
    """Return whether the run never goes back or repeats a click, and types only what `goal` states."""
    typed = [step.action.value or "" for step in steps if step.action.kind == "type"]
    clicked = [format_action_line(step) for step in steps if step.action.kind == "click"]
    if any(step.action.kind == "back" for step in steps) or len(set(clicked)) < len(clicked):
        return False
    return all(text.casefold() in goal.casefold() for text in typed)


def read_go_browse(directory: Path, sites: Sequence[str] | None = None) -> Iterator[Episode]:
    """Yield the shortest usable run of each goal in `directory`'s SITE.jsonl.xz files, by default without TEST_SITE."""
    paths = {path.name.partition(".")[0]: path for path in sorted(directory.glob("*.jsonl.xz"))}
    if not paths:
        raise InputError(f"{directory} has no file such as gitlab.jsonl.xz. Give the directory of Go-Browse's sites.")
    for site in sites or sorted(paths.keys() - {TEST_SITE}):
        episodes: dict[str, Episode] = {}
        for index, run in enumerate(_read_runs(paths[site])):
            goal = run[0]["goal"]
            steps = _convert_run(run)
            if not steps or not _is_direct(steps, goal):
                continue
            episode = Episode(goal, f"go-browse:{site}", f"go-browse-{site}-{index}", policy="go-browse", steps=steps)
            episode = replace(episode, task_id=f"go-browse/{site}/{index}", status="finished", success=True)
            episodes[goal] = min(episodes.get(goal, episode), episode, key=_measure_cost)
        yield from episodes.values()


def _measure_cost(episode: Episode) -> tuple[bool, int]:
    return episode.steps[-1].action.kind != "answer", len(episode.steps)
