"""Reducing a situation's pages to their highest-scoring items, so that a prompt is short whatever the page's size."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from memonaut.agent.listing import LISTED_STEPS, SEEN_CHARACTERS, format_evidence, list_evidence
from memonaut.agent.page_items import PageItem, list_items
from memonaut.agent.types import Situation
from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.memory.episodes import Step
from memonaut.memory.evidence import RECENT_STEPS

SMALL_PAGE_CHARACTERS = 700  # a page up to this size is listed whole
PAGE_BUDGET = 520  # characters, for a larger page
TEXT_SHARE = 0.4  # of the budget. Elements get the rest, and either may use what the other leaves
MIN_EVIDENCE_LOGIT = -2.5  # below it, a line of an earlier page is listed only if it is the page's best
CAPTION_CHARACTERS = 32  # a line this short may be the caption of the next one
NO_BOX = Box(0, 0, 0, 0)

type Scorer = Callable[[int, Sequence[PageItem]], Sequence[float]]  # a relevance logit for each item of a step's page


def _rank_items(items: Sequence[PageItem], scores: Sequence[float]) -> list[int]:
    """Return the indices, best first. A caption ranks directly after the text that it introduces."""
    adjusted = list(scores)
    for index, (item, following) in enumerate(pairwise(items)):
        if item.element is None and following.element is None and len(item.line) <= CAPTION_CHARACTERS:
            adjusted[index] = max(scores[index], scores[index + 1] - 0.5)
    return sorted(range(len(items)), key=lambda index: -adjusted[index])


def is_small_page(items: Sequence[PageItem]) -> bool:
    """Return whether all `items` together have at most `SMALL_PAGE_CHARACTERS` characters."""
    return sum(len(item.line) + 1 for item in items) <= SMALL_PAGE_CHARACTERS


def select_items(items: Sequence[PageItem], scores: Sequence[float], budget: int = PAGE_BUDGET) -> list[PageItem]:
    """Return the best items within `budget` characters, in reading order. The best element and text always fit."""
    ranked = _rank_items(items, scores)
    selected = set()
    used = 0
    for is_text, share in ((True, TEXT_SHARE), (False, 1 - TEXT_SHARE)):
        kind_used = 0
        for index in ranked:
            cost = len(items[index].line) + 1
            if (items[index].element is None) == is_text and (not kind_used or kind_used + cost <= share * budget):
                selected.add(index)
                kind_used += cost
        used += kind_used
    for index in ranked:
        cost = len(items[index].line) + 1
        if index not in selected and used + cost <= budget:
            selected.add(index)
            used += cost
    return [items[index] for index in sorted(selected)]


def build_observation(observation: Observation, items: Sequence[PageItem]) -> Observation:
    """Return `observation` with exactly `items` as its content, and without its screenshot."""
    elements: list[Element] = []
    segments: list[Segment] = []
    for order, item in enumerate(items):
        if item.element:
            elements.append(replace(item.element, order=order, box=NO_BOX))
        else:
            segments.append(Segment(item.line.removeprefix("- "), NO_BOX, order, order))
    return replace(
        observation,
        elements=tuple(elements),
        segments=tuple(segments),
        offscreen_elements=(),
        offscreen_segments=(),
        omitted=tuple(note for note in observation.omitted if not note.endswith("in view")),
        screenshot=b"",
    )


def _list_target_items(step: Step) -> list[PageItem]:
    """Return the action's target with the elements that share its label, so that its ordinal stays the same."""
    target = step.observation.element(step.action.element)
    if target is None:
        return []
    elements = [e for e in step.observation.all_elements if (e.name, e.context) == (target.name, target.context)]
    return [PageItem("", element.order, replace(element, value="")) for element in elements]


def _select_evidence(situation: Situation, index: int, listed_texts: set[str], score: Scorer) -> list[PageItem]:
    """Return the best of what step `index` showed and `listed_texts` lacks, and add its page's texts to that set."""
    items = list_items(situation.history[index].observation, situation.task)
    evidence = list_evidence(items, situation.history)
    texts = {item: text for item in evidence if (text := format_evidence(item)) not in listed_texts}
    listed_texts.update(texts.values())
    selected = list(texts)
    if sum(len(text) + 2 for text in texts.values()) > SEEN_CHARACTERS // 2:
        scores = dict(zip(items, score(index, items), strict=True))
        best, *others = sorted(texts, key=lambda item: -scores[item])
        selected = [best]
        budget = SEEN_CHARACTERS - len(texts[best])
        for item in others:
            if scores[item] > MIN_EVIDENCE_LOGIT and len(texts[item]) + 2 <= budget:
                selected.append(item)
                budget -= len(texts[item]) + 2
    return [PageItem(f"- {text}", item.order) for item, text in texts.items() if item in selected]


def prune_situation(situation: Situation, score: Scorer, budget: int = PAGE_BUDGET) -> Situation:
    """Return `situation` with its page cut to `budget` characters, and its history cut to what a prompt lists.

    Element ids are unchanged, so an action on the result applies to the real page. `score` is called only for pages
    that do not fit.
    """
    step_count = len(situation.history)
    items = list_items(situation.observation, situation.task)
    listed_texts = set(map(format_evidence, list_evidence(items, ())))
    if not is_small_page(items):
        items = select_items(items, score(step_count, items), budget)
    history = []
    for index in reversed(range(step_count)[-LISTED_STEPS:]):
        step = situation.history[index]
        step_items = _list_target_items(step)
        if index >= step_count - RECENT_STEPS:
            step_items += _select_evidence(situation, index, listed_texts, score)
        history.append(replace(step, observation=build_observation(step.observation, step_items)))
    return replace(situation, observation=build_observation(situation.observation, items), history=history[::-1])
