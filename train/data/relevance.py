"""Which items of a recorded page mattered, read off the actions of its episode."""

import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from memonaut.agent.page_items import PageItem, list_items
from memonaut.agent.ranking.features import identify_element
from memonaut.agent.ranking.pruning import PAGE_BUDGET, prune_situation
from memonaut.memory.episodes import Step
from memonaut.train.data.examples import Example

REQUIRED = 1.0  # the action's target, or the source of a value that is typed or answered
RELATED = 0.6  # another control that the episode operates on this page
CONFIRMING = 0.35  # new text that shows the last action's result
CONFIRMING_LINES = 2
LABEL_WEIGHT = 12.0
ROLE_PRIORS = {"link": 0.0, "clickable": -0.5, "hoverable": -2.0, "scrollable": -2.0}
STOP_WORDS = {"the", "and", "for", "with", "from", "that", "this", "what", "which", "link", "button", "textbox"}


@lru_cache(50_000)
def extract_stems(text: str) -> frozenset[str]:
    """Return the first letters of each content word of `text`."""
    return frozenset(word[:5] for word in re.findall(r"\w{3,}|\d+", text.lower()) if word not in STOP_WORDS)


def find_value_sources(items: Sequence[PageItem], value: str, task: str) -> list[int]:
    """Return the indices of the items that show `value` and, among those, share the most words with `task`."""
    pattern = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)")
    task_stems = extract_stems(task)
    overlaps = {
        index: (len(extract_stems(item.line) & task_stems), item.element is None)
        for index, item in enumerate(items)
        if pattern.search(item.line)
    }
    return [index for index, overlap in overlaps.items() if overlap == max(overlaps.values())][:2]


def _list_copied_values(task: str, steps: Sequence[Step]) -> list[str]:
    values = [step.action.value or "" for step in steps if step.action.kind in ("type", "select", "answer")]
    return [value for value in values if value not in ("", "done") and value not in task]


def label_items(example: Example, step_index: int, items: Sequence[PageItem]) -> list[float]:
    """Return the relevance, from 0 to 1, of each of `items`, the page of step `step_index` of `example`'s episode."""
    steps = [*example.history, example.step, *example.future]
    step = steps[step_index]
    same_page = [other for other in steps if other.observation.url == step.observation.url and other.probability != 0]
    targets = (other.observation.element(other.action.element) for other in same_page)
    operated = {identify_element(target) for target in targets if target}
    labels = [0.0] * len(items)
    if step_index:
        previous_lines = {item.line for item in list_items(steps[step_index - 1].observation, example.task)}
        new_text = [index for index, item in enumerate(items) if not item.element and item.line not in previous_lines]
        task_stems = extract_stems(example.task)
        matching = sorted(new_text, key=lambda index: -len(extract_stems(items[index].line) & task_stems))
        for index in [*new_text[:CONFIRMING_LINES], *matching[:CONFIRMING_LINES]]:
            labels[index] = CONFIRMING
    alternatives = {action.element for action in example.correct_actions if step is example.step}
    for index, item in enumerate(items):
        if item.element and item.element.id == step.action.element and step.probability != 0:
            labels[index] = REQUIRED
        elif item.element and (
            item.element.id in alternatives or (item.element.name and identify_element(item.element) in operated)
        ):
            labels[index] = RELATED
    for value in _list_copied_values(example.task, steps[step_index:]):
        for index in find_value_sources(items, value, example.task):
            labels[index] = REQUIRED
    return labels


def prune_example(example: Example, popularity: Counter[str], rng: random.Random) -> Example:
    """Return `example` cut as the ranker would cut it, but always with its target.

    The scores imitate the ranker's: relevant items come first, and the competitors are those that share words with
    the task, fields, and controls that are often a target (`popularity`, by name). So the policy's training does not
    depend on one ranker's weights.
    """
    task_stems = extract_stems(example.task)

    def score_items(step_index: int, items: Sequence[PageItem]) -> list[float]:
        scores = []
        for item, label in zip(items, label_items(example, step_index, items), strict=True):
            score = rng.gauss(-6, 1) + 1.5 * min(3, len(extract_stems(item.line) & task_stems))
            if item.element:
                score += min(3.0, math.log1p(popularity[item.element.name]))
                score += ROLE_PRIORS.get(item.element.role, 1.5)
            is_certain = label == REQUIRED or rng.random() < label + 0.3
            scores.append(score + LABEL_WEIGHT * label * is_certain)
            if item.element and item.element.id == example.step.action.element:
                scores[-1] += LABEL_WEIGHT
        return scores

    situation = prune_situation(example.situation, score_items, round(PAGE_BUDGET * rng.uniform(0.65, 1.05)))
    step = replace(example.step, observation=situation.observation)
    return replace(example, history=situation.history, step=step, future=())
