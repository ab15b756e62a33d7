"""Training examples: one decision each, and where in memory its text can be found."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from memonaut.agent.types import Situation
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.envs.security.urls import get_site
from memonaut.envs.task_metadata import APPS, TaskMetadata, parse_task_id
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.evidence import (
    RECENT_STEPS,
    find_control_rows,
    format_action_line,
    format_step_text,
    list_expired_chunks,
    normalize_line,
)
from memonaut.memory.interface import Recollection

MAX_EARLIER_EPISODES = 200  # the newest of a site
UNFINISHED_STEPS = 6
VALIDATION_SHARE = 16  # one episode in this many


def _extract_prose(observation: Observation) -> str:
    """Return a page's text without its controls' labels."""
    rows = find_control_rows(observation)
    return "\n".join(line for line in observation.all_lines if normalize_line(line) not in rows)


def _list_actions(episode: Episode) -> set[str]:
    return set(map(format_action_line, episode.steps))


@dataclass(frozen=True)
class Example:
    """One decision to learn: `step`, after `history`."""

    task: str
    history: Sequence[Step]
    step: Step
    task_id: str = ""
    earlier: Sequence[Episode] = ()  # other episodes on the same site
    memory: Recollection = field(default_factory=Recollection)
    future: Sequence[Step] = ()  # the rest of the episode
    is_unfinished: bool = False  # the task is not finished in this state, and the correct action is unknown
    earlier_actions: Sequence[set[str]] = ()  # `_list_actions` of each of `earlier`, if that is already computed
    correct_actions: Sequence[Action] = ()  # all of them, where more is known than the action of `step`

    @property
    def situation(self) -> Situation:
        """What a policy is given for this decision."""
        return Situation(self.task, self.step.observation, self.history, recalled=self.memory)

    @cached_property
    def metadata(self) -> TaskMetadata:
        """The source, group and seed of the task. They are empty for a user's own episode."""
        return parse_task_id(self.task_id)

    @property
    def site(self) -> str:
        """The application or data set's site, for examples that have one."""
        return self.metadata.site

    @property
    def words(self) -> str:
        """The text that the action carries: its value, or the label that it clicks."""
        action = self.step.action
        target = self.step.observation.element(action.element)
        if action.kind == "click" and target:
            return target.name
        return action.value or "" if action.kind in ("type", "answer", "select") else ""

    @cached_property
    def evidence(self) -> list[list[str]]:
        """The text of each expired step, by chunk."""
        return [
            [format_step_text(self.history, index) for index in chunk]
            for chunk in list_expired_chunks(len(self.history))
        ]

    @cached_property
    def recalled(self) -> re.Pattern[str] | None:
        """A pattern for the action's words, if expired steps or earlier routes show them and nothing nearer does."""
        words = self.words.strip()
        steps = [*self.history, self.step]
        if len(words) < 2 or not (self.earlier or len(self.history) > RECENT_STEPS):
            return None
        pattern = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)")
        recent_texts = [self.task, *(_extract_prose(step.observation) for step in steps[-RECENT_STEPS - 1 :])]
        if any(re.search(pattern.pattern, text, re.IGNORECASE) for text in recent_texts):
            return None
        was_shown = any(pattern.search(_extract_prose(step.observation)) for step in steps[: -RECENT_STEPS - 1])
        if was_shown or self.step.action.kind != "click":
            return pattern if was_shown else None
        earlier_actions = self.earlier_actions or list(map(_list_actions, self.earlier))
        action = format_action_line(self.step)
        return pattern if any(action in actions for actions in earlier_actions) else None


def _get_site_key(episode: Episode) -> tuple[str, str]:
    """Return a key that is equal for episodes of one site.

    A generated suite's page is another site with each seed. An application is one site on any port.
    """
    metadata = parse_task_id(episode.task_id)
    if metadata.source.family == APPS.family:
        return APPS.family, metadata.site
    if metadata.source.is_suite:
        return episode.url, metadata.instance
    return get_site(episode.url), ""


def list_examples(episodes: Sequence[Episode], context: Sequence[Episode] = ()) -> list[Example]:
    """Return an example for each step of `episodes` that was intended, worked and has a known target.

    `context` are further episodes that the examples may recall.
    """
    sites = defaultdict(list)
    for episode in sorted([*episodes, *context], key=lambda episode: episode.started):
        sites[_get_site_key(episode)].append(episode)
    actions = {episode.id: _list_actions(episode) for episode in [*episodes, *context]}
    examples = []
    for episode in episodes:
        others = [
            other for other in sites[_get_site_key(episode)][-MAX_EARLIER_EPISODES:] if other.task != episode.task
        ]
        earlier_actions = [actions[other.id] for other in others]
        for index, step in enumerate(episode.steps):
            has_coordinates = (step.action.point and step.action.element is None) or step.action.to is not None
            if step.error is None and step.probability != 0 and not has_coordinates:
                step = replace(step, action=replace(step.action, point=None)) if step.action.point else step
                example = Example(episode.task, episode.steps[:index], step, episode.task_id or "", others)
                examples.append(replace(example, future=episode.steps[index + 1 :], earlier_actions=earlier_actions))
    return examples


def list_unfinished_examples(failed_runs: Sequence[Episode]) -> list[Example]:
    """Return the last states of failed runs. A state that passed the checker would have ended the run."""
    return [
        Example(episode.task, episode.steps[:index], episode.steps[index], episode.task_id or "", is_unfinished=True)
        for episode in failed_runs
        for index in range(len(episode.steps))[-UNFINISHED_STEPS:]
        if episode.steps[index].action.kind != "answer" or episode.steps[index].action.value == "done"
    ]


def split_episodes(episodes: Sequence[Episode]) -> tuple[list[Episode], list[Episode]]:
    """Return the episodes for training and those for validation. Raise `InputError` for fewer than 2."""
    if len(episodes) < 2:
        raise InputError(
            f"Training needs at least 2 verified episodes, and there are {len(episodes)} beside those kept for tests. "
            "Add some with `memonaut record`, or with `memonaut memory mark ID verified`."
        )
    ordered = sorted(episodes, key=lambda episode: zlib.crc32((episode.task_id or episode.id).encode()))
    held_out = max(1, len(episodes) // VALIDATION_SHARE)
    return ordered[held_out:], ordered[:held_out]
