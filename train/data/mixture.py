"""The training mixture of the policy and the ranker: recorded decisions, and tasks derived from their pages."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from faker import Faker

from memonaut.core.errors import InputError
from memonaut.train.data import page_tasks
from memonaut.train.data.curriculum import ExamplePool, get_source_name, is_learnable, rephrase_task
from memonaut.train.data.detours import Detours, create_mismatched_example
from memonaut.train.data.examples import Example
from memonaut.train.data.form_tasks import create_form_example
from memonaut.train.data.phrasings import Phrasings
from memonaut.train.data.simulator.episodes import Simulator, list_filler

SHARES = {
    "simulator": 120, "apps": 27, "go-browse": 11, "mind2web": 4, "own": 40, "failed": 3,
    "miniwob": 8, "plain": 5, "working": 6, "episodic": 3, "visual": 1,
    "forms": 9, "questions": 5, "grounding": 3, "hindsight": 4, "detours": 1, "mismatched": 7, "unavailable": 0.7,
    "reading": 3.5, "details": 2, "looking": 2,
}  # fmt: skip
FOCUS_FACTOR = 4
REAL_SOURCES = ("apps", "go-browse")  # whose pages the derived tasks use
MAX_ATTEMPTS = 30
FILLER_PAGES = 100  # of each real site, whose links and lines surround the simulator's pages

type Generator = Callable[[random.Random], Example | None]


class Mixture:
    """`generators` are further sources by name. `focus` names a source that gets FOCUS_FACTOR times its share."""

    def __init__(
        self,
        examples: Sequence[Example],
        generators: dict[str, Generator],
        phrasings: Phrasings,
        focus: str | None = None,
    ) -> None:
        if focus not in (None, *SHARES):
            raise InputError(f"--focus takes one of: {', '.join(SHARES)}. Got {focus!r}.")
        self._phrasings = phrasings
        by_source: dict[str, list[Example]] = defaultdict(list)
        for example in filter(is_learnable, examples):
            by_source["failed" if example.is_unfinished else get_source_name(example)].append(example)
        self._generators = generators | {name: ExamplePool(some).sample_example for name, some in by_source.items()}
        self._real_by_site: dict[str, list[Example]] = defaultdict(list)
        for example in (example for source in REAL_SOURCES for example in by_source.get(source, ())):
            self._real_by_site[example.site].append(example)
        if self._real_by_site:
            self._generators |= self._create_derived_generators(by_source.get("apps", []))
        self._weights = [SHARES[name] * (FOCUS_FACTOR if name == focus else 1) for name in self._generators]
        targets = (example.step.observation.element(example.step.action.element) for example in examples)
        self.target_counts = Counter(target.name for target in targets if target)

    def _create_derived_generators(self, expert_examples: Sequence[Example]) -> dict[str, Generator]:
        fake = Faker("en_US")

        def create_form(example: Example, rng: random.Random) -> Example | None:
            fake.seed_instance(rng.random())
            return create_form_example(example, fake, rng)

        def derive_example(
            create: Callable[[Example, random.Random], Example | None], rng: random.Random
        ) -> Example | None:
            return create(self.sample_real_example(rng), rng)

        creators = {
            "forms": create_form,
            "questions": page_tasks.create_question_example,
            "grounding": page_tasks.create_grounding_example,
            "hindsight": page_tasks.create_hindsight_example,
            "unavailable": page_tasks.create_unavailable_example,
            "detours": Detours(expert_examples).create_example,
            "mismatched": create_mismatched_example,
        }
        pages = (example.step.observation for site in self._real_by_site.values() for example in site[:FILLER_PAGES])
        generators: dict[str, Generator] = {name: partial(derive_example, create) for name, create in creators.items()}
        return generators | {"simulator": Simulator(list_filler(pages)).create_example}

    @property
    def has_real_pages(self) -> bool:
        """Whether any example comes from one of REAL_SOURCES."""
        return bool(self._real_by_site)

    def sample_real_example(self, rng: random.Random) -> Example:
        """Return a recorded example of a real site. Each site is equally likely."""
        return rng.choice(rng.choice(list(self._real_by_site.values())))

    def sample_example(self, rng: random.Random) -> tuple[str, Example]:
        """Return a source's name and one of its examples."""
        while True:
            source = rng.choices(list(self._generators), self._weights)[0]
            for _ in range(MAX_ATTEMPTS):
                if example := self._generators[source](rng):
                    return source, replace(example, task=rephrase_task(example, self._phrasings, rng))
