"""Histories made up with no browser, in which a value, a page's name or an earlier route is needed later."""

import random
from collections.abc import Callable
from dataclasses import replace

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.envs.trails.sampler import WordSampler
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.evidence import RECENT_STEPS
from memonaut.train.data.drills import SORTS, STATEMENTS, Item, build_page, create_click_step
from memonaut.train.data.examples import Example
from memonaut.train.data.recalled_text import replace_with_give_up

Word = Callable[[random.Random], str]
AFTER_THEIR_KEY = [style for style in STATEMENTS if not style.startswith("{value}")]


class _Walk:
    def __init__(self, word: Word, rng: WordSampler) -> None:
        self._word, self._dice = word, rng
        self._style, self._onward = rng.choice(AFTER_THEIR_KEY), rng.sample_word("onward")
        self._chatter = rng.choice([0, 0, 2, 8])

    def phrase(self, most: int) -> str:
        return " ".join(self._word(self._dice) for _ in range(self._dice.randint(1, most)))

    def _page(self, title: str, items: list[Item]) -> Observation:
        around = [self.phrase(7).capitalize() for _ in range(self._dice.randint(0, self._chatter))]
        return build_page([title, *around[::2], *items, *around[1::2], ("button", self._onward)], title)

    def step(self, title: str, facts: dict[str, str]) -> Step:
        texts = [self._style.format(key=k.lower(), Key=k.capitalize(), value=value) for k, value in facts.items()]
        seen = self._page(title, [line for text in texts for line in text.split("\n")])
        return Step(replace(seen, url=title), Action("click", seen.elements[-1].id))

    def examples(self, steps: list[Step], pages: list[tuple[str, list[Item]]], action: Action) -> list[Example]:
        """The decision that needs memory, and the one after it, which doesn't. `action` counts among the controls."""
        count = RECENT_STEPS + self._dice.choice([0, 1, 2, 9])
        steps = steps + [self.step(self.phrase(2).capitalize(), {}) for _ in range(count)]
        task, (seen, after) = f"{self.phrase(6).capitalize()}.", (self._page(*shown) for shown in pages)
        now = Step(seen, replace(action, element=seen.elements[action.element or 0].id))
        if action.kind == "click":
            name = seen.elements[action.element or 0].name
            checked = (replace(e, state=("checked",)) if e.name == name else e for e in after.elements)
            after = replace(after, elements=tuple(checked))
        onward = Step(after, Action("click", after.elements[-1].id))
        return [Example(task, steps, now), Example(task, [*steps, now], onward)]


def _looking_up(word: Word, rng: WordSampler) -> list[Example]:
    walk, pieces = _Walk(word, rng), [[word(rng) for _ in range(count)] for count in (8, 4)]
    keys = rng.sample([f"{a} {b}" for a in pieces[0] for b in pieces[1]], rng.randint(3, 16))
    keys = [walk.phrase(3) for _ in keys] if rng.random() < 0.3 else keys
    facts = {key: rng.sample_code() if rng.random() < 0.6 else rng.sample_value(rng.choice(SORTS)) for key in keys}
    key, count = rng.choice(keys), rng.randint(1, 4)
    shown = dict(facts)
    if missing := rng.random() < 0.12:
        del shown[key]
    steps = [walk.step(walk.phrase(2).capitalize(), dict(list(shown.items())[n::count])) for n in range(count)]
    title, label = rng.sample_word("verification"), rng.sample_word("ask").format(key).capitalize()
    pages: list[tuple[str, list[Item]]] = [(title, [("textbox", label, value)]) for value in ("", facts[key])]
    needing, following = walk.examples(steps, pages, Action("type", 0, facts[key]))
    return [replace(needing, step=replace_with_give_up(needing.step))] if missing else [needing, following]


def _comparing(word: Word, rng: WordSampler) -> list[Example]:
    walk, names = _Walk(word, rng), rng.sample_words("name", rng.randint(2, 5))
    keys = rng.sample_words("measure", rng.randint(1, 4)) if rng.random() < 0.5 else [walk.phrase(2) for _ in range(3)]
    figures = {key: rng.sample(range(2, rng.choice([100, 100, 2000])), len(names)) for key in keys}
    steps = [walk.step(name, {key: str(figures[key][n]) for key in keys}) for n, name in enumerate(names)]
    key, question = rng.choice(keys), rng.choice(["least", "most", "equal"])
    figure = {"least": min(figures[key]), "most": max(figures[key]), "equal": rng.choice(figures[key])}[question]
    title, options = (
        rng.sample_word(question).format(key.lower(), key=key.lower(), value=figure),
        rng.shuffle_copy(names),
    )
    radios: list[Item] = [("radio", name) for name in options]
    return walk.examples(
        steps, [(title, radios)] * 2, Action("click", options.index(names[figures[key].index(figure)]))
    )


def _labelled(role: str, names: list[str]) -> list[Item]:
    return [item for name in names for item in ((role, name), name)]


def _routing(word: Word, rng: WordSampler) -> list[Example]:
    """Earlier episodes went through a tree of menus. The newest that passed the task's subject shows the way."""
    walk, depth = _Walk(word, rng), rng.randint(2, 4)
    menus = [[walk.phrase(rng.choice([1, 3])).capitalize() for _ in range(rng.randint(2, 8))] for _ in range(depth)]
    pieces = [[word(rng) for _ in range(rng.choice([4, 12]))] for _ in range(2)]
    names = rng.sample([f"{a} {b}".capitalize() for a in pieces[0] for b in pieces[1]], 16)
    expected, save = names.pop(), rng.sample_word("save")

    def episode(route: list[str], shown: list[str]) -> Episode:
        pages = [
            build_page([title, *_labelled("link", menu)], title)
            for title, menu in zip(["Home", *route], menus, strict=False)
        ]
        last = build_page([route[-1], *_labelled("checkbox", rng.shuffle_copy(shown)), ("button", save)], route[-1])
        steps = [create_click_step(seen, name) for seen, name in zip([*pages, last], [*route, shown[0]], strict=True)]
        task = rng.sample_sentence("task_switch", switch=shown[0].lower())
        return Episode(task, "", f"{rng.random()}", success=True, steps=steps)

    right, old, *others = ([rng.choice(menu) for menu in menus] for _ in range(rng.randint(3, 6)))
    earlier = [episode(route, [names.pop() for _ in range(3)]) for route in others]
    place, beside = rng.randint(0, len(earlier)), names.pop()
    earlier.insert(place, episode(right, [beside, expected]))
    if rng.random() < 0.6:
        earlier.insert(rng.randint(0, place), episode(old, [names.pop(), expected]))
    now = episode(right, [expected, beside])
    return [Example(now.task, now.steps[:n], step, earlier=earlier) for n, step in enumerate(now.steps)]


def _choosing(word: Word, rng: WordSampler) -> list[Example]:
    """Several links have the task's subject in their label. The newest episode that took one of them says which."""
    walk, subjects = _Walk(word, rng), [word(rng) for _ in range(rng.randint(2, 3))]
    shapes = [rng.choice(["{} X", "X {}"]).replace("X", word(rng)) for _ in range(rng.randint(2, 5))]
    links = {subject: [shape.format(subject).capitalize() for shape in shapes] for subject in subjects}
    place, wordings = walk.phrase(3).capitalize(), rng.sample_words("task_job", 2)
    home = build_page(["Home", *_labelled("link", rng.shuffle_copy([place, walk.phrase(2)]))], "Home")
    menu = build_page([place, *_labelled("link", [link for some in links.values() for link in some])], place)

    def episode(subject: str, link: str) -> Episode:
        task = rng.choice(wordings).format(job=subject, value=rng.sample_word("name"))
        steps = [create_click_step(home, place), create_click_step(menu, link), walk.step(subject.capitalize(), {})]
        return Episode(task, "", f"{rng.random()}", success=True, steps=steps)

    taken = [(s, rng.choice(links[s])) for s in rng.shuffle_copy([subjects[0], *rng.choices(subjects, k=3)])]
    now, earlier = episode(subjects[0], dict(taken)[subjects[0]]), [episode(*way) for way in taken]
    return [Example(now.task, now.steps[:n], step, earlier=earlier) for n, step in enumerate(now.steps)]


def recall_drills(word: Word, count: int, source: random.Random) -> tuple[list[Example], list[Example]]:
    """Decisions that need memory, and others, from that many walks. Their word lists are the training side's."""
    dices = (WordSampler(source.randrange(FIRST_TEST_SEED), "recall") for _ in range(count))
    examples = [
        example for rng in dices for example in rng.choice([_looking_up, _comparing, _routing, _choosing])(word, rng)
    ]
    return [e for e in examples if e.recalled], [e for e in examples if e.step.action.kind != "type" and not e.recalled]
