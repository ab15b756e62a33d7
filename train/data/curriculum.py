"""Which recorded decisions to train on, and how often."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from memonaut.envs.task_metadata import TRAILS, TaskMetadata
from memonaut.envs.trails.sampler import WordSampler
from memonaut.envs.trails.suite import generate_site
from memonaut.envs.trails.task_spec import TaskSpec
from memonaut.train.data.examples import Example
from memonaut.train.data.phrasings import Phrasings

BALANCE_EXPONENT = 0.6  # 1 samples examples uniformly, and 0 categories


def get_source_name(example: Example) -> str:
    """Return the name of the data source: a suite, a group of Trails, a data set, or `own`."""
    metadata = example.metadata
    return metadata.group if metadata.source == TRAILS else metadata.source.family or "own"


@cache
def _get_plan(metadata: TaskMetadata) -> TaskSpec:
    plan = generate_site(metadata.group, metadata.seed)[1]
    return plan.earlier[metadata.variant] if metadata.variant else plan


def _row_has_answer(example: Example, link_name: str) -> bool:
    """Return whether the step opens a record only to read a value that its table row already shows."""
    if len(example.future) != 1 or example.future[0].action.kind != "answer":
        return False
    cells = {link_name, example.future[0].action.value}
    return any(cells <= {segment.text for segment in row} for row in example.step.observation.all_rows)


def is_learnable(example: Example) -> bool:
    """Return False for a needless step, an invented value, or the way through a maze on a first visit."""
    target = example.step.observation.element(example.step.action.element)
    if not example.metadata.source.has_full_pages:
        is_stated = example.step.action.kind != "type" or example.words.lower() in example.task.lower()
        return bool(target and target.name) and is_stated
    if get_source_name(example) == "apps":
        return not (target and _row_has_answer(example, target.name))
    if get_source_name(example) != "episodic":
        return True
    is_guessed = target and target.role == "link" and example.history and not example.recalled
    return not (is_guessed or example.metadata.variant == "outdated")


def rephrase_task(example: Example, phrasings: Phrasings, rng: random.Random) -> str:
    """Return the task in another of its suite's wordings, or as it is if it has no other."""
    if example.metadata.source != TRAILS:
        return rng.choice(phrasings.get(example.task, [example.task]))
    return _get_plan(example.metadata).sample_instruction(WordSampler(example.metadata.seed, str(rng.random())))


def _categorize(example: Example) -> tuple[object, ...]:
    source = example.metadata.source
    target = example.step.observation.element(example.step.action.element)
    is_repair = bool(example.history) and example.history[-1].probability == 0
    if source == TRAILS:
        is_new_page = all(step.observation.url != example.step.observation.url for step in example.history[-1:])
        category = (_get_plan(example.metadata).kind, is_new_page, bool(example.recalled))
        return *category, example.step.action.kind, target and target.role, is_repair
    group = example.metadata.group if source.has_full_pages else ""
    return group, example.step.action.kind, target and target.role, is_repair


class ExamplePool:
    """Samples one source's examples, so that a rare kind of decision occurs more often than it was recorded."""

    def __init__(self, examples: Sequence[Example]) -> None:
        categories: dict[tuple[object, ...], list[Example]] = defaultdict(list)
        for example in examples:
            categories[_categorize(example)].append(example)
        self._categories = list(categories.values())
        self._weights = [len(members) ** BALANCE_EXPONENT for members in self._categories]

    def sample_example(self, rng: random.Random) -> Example:
        """Return one example."""
        return rng.choice(rng.choices(self._categories, self._weights)[0])
