"""What verified episodes of a site did with the controls of the current page, as input to the ranker.

A precedent is only evidence. The ranker weighs it by how its episode's task and its destination match the new task.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from memonaut.agent.ranking.spans import QUOTED
from memonaut.agent.ranking.word_vectors import WordVectors, split_words
from memonaut.envs.observation import Element, Observation
from memonaut.memory.episodes import Episode, Step

TASK_VALUE = "<value>"  # stands for the name of a link that its task gives, such as a record's title
START = ("", "start")
SEQUENCE_BONUS = 0.3  # added to the similarity of tasks, when choosing among one control's precedents
PRECEDENT_SCALARS = 7

type ControlKey = tuple[str, str]  # the role and the name. For an action without an element: "" and its kind


class Precedent(NamedTuple):
    """One step of a verified episode, compared with the current state."""

    wording: str = ""  # of its task, without the values
    destination: str = ""  # the title of the page that it led to, and the controls that were new there
    similarity: float = 0.0  # of its task to the new one, from 0 to 1
    is_next: bool = False  # it followed the action that was just taken
    is_same_page: bool = False
    kind: str = ""

    @property
    def scalars(self) -> list[float]:
        """PRECEDENT_SCALARS numbers for the ranker."""
        kinds = [self.kind == "answer", self.kind == "give_up", self.kind == "press"]
        return [bool(self.kind), self.similarity, self.is_next, self.is_same_page, *kinds]

    @property
    def rank(self) -> float:
        """How well it fits, compared with other precedents of its control."""
        return self.similarity + SEQUENCE_BONUS * (self.is_next + self.is_same_page)


def get_control_key(element: Element, task: str) -> ControlKey:
    """Return what identifies `element` across records and tasks."""
    name = element.name.casefold()
    is_quoted = any(quotation[0][1:-1].casefold() in name for quotation in QUOTED.finditer(task))
    if element.role == "link" and (is_quoted or (" " in name and name in task.casefold())):
        return element.role, TASK_VALUE
    return element.role, re.sub(r"\d+", "0", name)


def _get_step_key(step: Step, task: str) -> ControlKey:
    target = step.observation.element(step.action.element)
    return get_control_key(target, task) if target else ("", step.action.kind)


def _get_url_pattern(url: str) -> tuple[str, frozenset[str]]:
    parts = urlsplit(url)
    return re.sub(r"\d+", "0", parts.path), frozenset(name for name, _ in parse_qsl(parts.query))


def _describe_destination(before: Observation, after: Observation) -> str:
    old_names = {element.name for element in (*before.elements, *before.offscreen_elements)}
    new_names = [element.name for element in after.all_elements if element.name not in old_names]
    title = [after.title] if after.title != before.title else []
    return " ".join(dict.fromkeys(word for text in (*title, *new_names) for word in split_words(text)))


def _extract_wording(task: str, steps: Sequence[Step]) -> list[str]:
    typed = {word for step in steps if step.action.kind == "type" for word in split_words(step.action.value or "")}
    return [word for word in split_words(QUOTED.sub(" ", task)) if word not in typed]


def _list_steps(episode: Episode) -> Iterator[tuple[ControlKey, Step, Observation]]:
    """Yield each intended step that worked, with the key of the one before it and the page after it."""
    previous_key = START
    for step, following in zip(episode.steps, [*episode.steps[1:], *episode.steps[-1:]], strict=True):
        if step.error is None and step.probability != 0:
            yield previous_key, step, following.observation
            previous_key = _get_step_key(step, episode.task)


def find_precedents(
    vectors: WordVectors, task: str, history: Sequence[Step], observation: Observation, episodes: Sequence[Episode]
) -> dict[ControlKey | None, Precedent]:
    """Return the best precedent among `episodes` by control, and under None that of an action without an element."""
    task_vector = vectors.embed_phrase(split_words(QUOTED.sub(" ", task)))
    last_key = _get_step_key(history[-1], task) if history else START
    url_pattern = _get_url_pattern(observation.url)
    precedents: dict[ControlKey | None, Precedent] = {}
    for episode in episodes:
        wording = _extract_wording(episode.task, episode.steps)
        similarity = max(0.0, float(task_vector @ vectors.embed_phrase(tuple(wording))))
        for previous_key, step, outcome in _list_steps(episode):
            key = _get_step_key(step, episode.task)
            is_same_page = _get_url_pattern(step.observation.url) == url_pattern
            precedent = Precedent(
                " ".join(wording), "", similarity, previous_key == last_key, is_same_page, step.action.kind
            )
            slot = key if key[0] else None
            if (slot or precedent.is_next) and precedent.rank > precedents.get(slot, Precedent()).rank:
                precedents[slot] = precedent._replace(destination=_describe_destination(step.observation, outcome))
    return precedents
