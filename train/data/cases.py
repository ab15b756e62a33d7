"""A recorded decision as the memory meets it: its candidate items, with misleading ones added, and where to read."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from memonaut.envs.actions import Action
from memonaut.envs.task_metadata import parse_task_id
from memonaut.memory.episodes import Episode, Outcome
from memonaut.memory.evidence import RECENT_STEPS, LineKind, format_action_line, get_action_key, step_lines
from memonaut.memory.latent.encoding import Array, Encoder
from memonaut.memory.latent.items import LINE_CACHE_SIZE, Item, ItemEncoder, State
from memonaut.memory.latent.shortlist import Shortlist
from memonaut.memory.retrieval.bank import DEFAULT_SEARCH_LIMIT
from memonaut.memory.retrieval.bm25 import WORD_PATTERN, Bm25Index
from memonaut.train.data.examples import Example

IRRELEVANT = (0, 0, 1, 2, 3)  # how many other sites' episodes are injected
OUTDATED, UNVERIFIED, DROPPED = 0.2, 0.15, 0.12  # chances
UNVERIFIED_OUTCOMES: tuple[Outcome, ...] = ("claimed", "failed")
Place = tuple[int, int, int]  # a step, a line of it and a word of that


@dataclass(frozen=True)
class Case:
    """An example with its candidate memory items, and the positions in them that its action needed."""

    example: Example
    items: list[Item]
    state: State
    expected_positions: dict[str, list[Place]]  # by episode

    def right(self, evidence: Shortlist) -> Array:
        """For each word, whether the decision needed what starts there."""
        words, right = evidence.words, np.zeros(len(evidence.words), bool)
        for number, item in enumerate(evidence.items):
            for step, line, column in self.expected_positions.get(item.episode, ()):
                right |= (
                    (evidence.item_indexes == number)
                    & (words.step == step)
                    & (words.line == line)
                    & (words.column == column)
                )
        return right


@dataclass(frozen=True)
class _Facts:
    """What is worked out once for an example."""

    state: State
    earlier: list[Episode]
    expected_positions: dict[str, list[Place]]


def _seen_at(example: Example) -> list[Place]:
    """Where the expired steps showed the action's words, if nothing nearer does.

    What was just entered stays in view until its page is left, so that the policy can see that it is right.
    """
    pattern = replace(example, earlier=()).recalled
    for last in example.history[-1:] if pattern is None else ():
        if last.observation.url == example.step.observation.url:
            pattern = Example(example.task, example.history[:-1], last).recalled
    return [
        (index, number, sum(word.end() <= match.start() for word in WORD_PATTERN.finditer(line.text)))
        for index in (range(len(example.history) - RECENT_STEPS) if pattern else ())
        for number, line in enumerate(step_lines(example.history, index))
        for match in (pattern.finditer(line.text) if pattern and line.kind in (LineKind.TITLE, LineKind.TEXT) else ())
    ]


def _done_at(example: Example, episode: Episode) -> list[Place]:
    """Where a verified episode took this very action."""
    done = format_action_line(example.step) if get_action_key(example.step)[1] and episode.success else None
    return [
        (index, len(lines) - 1, 0)
        for index, step in enumerate(episode.steps)
        if format_action_line(step) == done and (lines := step_lines(episode.steps, index))[-1].kind == LineKind.ACTION
    ]


def _nearest(example: Example) -> list[Episode]:
    """As many as the bank would give. Words alone rank them here, so that training needs no second model."""
    if len(example.earlier) <= DEFAULT_SEARCH_LIMIT:
        return list(example.earlier)
    scores = Bm25Index(episode.task for episode in example.earlier).score_texts((example.task, 1))
    ranked = sorted(range(len(example.earlier)), key=lambda n: -scores.get(n, 0))
    return [example.earlier[n] for n in sorted(ranked[:DEFAULT_SEARCH_LIMIT])]


def _gone_astray(example: Example, episode: Episode, index: int, rng: random.Random) -> Episode | None:
    """The episode as if it had clicked something else of the same sort at that step."""
    step, offered = episode.steps[index], {element.name for element in example.step.observation.elements}
    target = step.observation.element(step.action.element)
    others = [
        e for e in step.observation.elements if target and e.role == target.role and e.name in offered - {target.name}
    ]
    if step.action.kind != "click" or not others:
        return None
    steps = [*episode.steps[:index], replace(step, action=Action("click", rng.choice(others).id))]
    return replace(episode, id=f"{episode.id}/astray", steps=steps + episode.steps[index + 1 :])


class Cases:
    """Builds a `Case` for each example, and caches the encodings if `cached` is set."""

    def __init__(self, encoder: Encoder, episodes: Sequence[Episode], cached: bool) -> None:
        """`episodes` supply the irrelevant ones."""
        self._items = ItemEncoder(encoder, line_cache_size=10 * LINE_CACHE_SIZE * cached)
        self._episodes, self._cached = episodes, cached
        self._known: dict[int, tuple[Example, _Facts]] = {}
        self._strays: dict[tuple[str, int, Action], Item] = {}

    def _facts(self, example: Example) -> _Facts:
        if not self._cached:
            self._items.clear_cache()
            self._known.clear()
            self._strays.clear()
        if id(example) not in self._known:
            earlier = _nearest(example)
            expected_positions = {
                "": _seen_at(example),
                **{episode.id: _done_at(example, episode) for episode in earlier},
            }
            state = self._items.encode_state(example.task, example.step.observation, example.history)
            self._known[id(example)] = (
                example,
                _Facts(state, earlier, {key: at for key, at in expected_positions.items() if at}),
            )
        return self._known[id(example)][1]

    def task_only(self, example: Example) -> Case:
        """Return the case whose only item is the task, for the `task-only` control."""
        return Case(example, [self._items.encode_task(Episode(example.task, ""))], self._facts(example).state, {})

    def clean(self, example: Example) -> Case:
        """Return the case with the example's own history and nearest episodes, and no misleading item."""
        facts = self._facts(example)
        items = [
            *map(self._items.get_episodic_item, facts.earlier),
            *self._items.list_working_items("", example.history),
        ]
        return Case(example, items, facts.state, facts.expected_positions)

    def misleading(self, example: Example, rng: random.Random) -> Case:
        """With other sites' episodes, an older one that went another way, or a newer one that nobody verified."""
        facts = self._facts(example)
        kept = [e for e in facts.earlier if rng.random() > DROPPED or e.id in facts.expected_positions]
        items, expected_positions = list(map(self._items.get_episodic_item, kept)), dict(facts.expected_positions)
        if telling := [n for n, episode in enumerate(kept) if episode.id in expected_positions]:
            place, luck = rng.choice(telling), rng.random()
            episode, outcome = kept[place], rng.choice(UNVERIFIED_OUTCOMES)
            index = expected_positions[episode.id][0][0]
            astray = self._astray(example, episode, index, rng) if luck < OUTDATED + UNVERIFIED else None
            if astray and luck < OUTDATED:
                items.insert(rng.randint(0, telling[0]), astray)
            elif astray:
                items.insert(rng.randint(0, len(items)), replace(astray, outcome=outcome))
            elif luck > 1 - UNVERIFIED / 2:
                items[place] = replace(items[place], outcome=outcome)
                del expected_positions[episode.id]
        related = {episode.task for episode in example.earlier} | {example.task}
        drawn = rng.choices(self._episodes, k=rng.choice(IRRELEVANT) or not (items or example.evidence))
        for episode in (self._alike(example, other, rng) for other in drawn):
            if episode.task not in related:
                items.insert(rng.randint(0, len(items)), self._items.get_episodic_item(episode))
        return Case(
            example, items + self._items.list_working_items("", example.history), facts.state, expected_positions
        )

    def _astray(self, example: Example, episode: Episode, index: int, rng: random.Random) -> Item | None:
        if not (astray := _gone_astray(example, episode, index, rng)):
            return None
        if (key := (episode.id, index, astray.steps[index].action)) not in self._strays:
            self._strays[key] = self._items.encode_episode(astray)
        return self._strays[key]

    def _alike(self, example: Example, other: Episode, rng: random.Random) -> Episode:
        """One from the example's own suite and group is harder to tell from a relevant one."""
        own = example.metadata

        def is_similar(episode: Episode) -> bool:
            metadata = parse_task_id(episode.task_id)
            return metadata.source == own.source and (metadata.group == own.group or not own.source.has_full_pages)

        drawn = rng.choices(self._episodes, k=100 * (rng.random() < 0.8))
        return next(filter(is_similar, drawn), other)
