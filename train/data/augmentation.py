"""Rewriting an example's words and layout, so that a model learns to read and copy instead of memorising a site."""

import random
import re
import string
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

from faker.providers.lorem.en_US import Provider as EnglishWords

from memonaut.agent.model.backbone import Backbone
from memonaut.envs.observation import Element, Observation
from memonaut.envs.security.placeholders import PLACEHOLDER
from memonaut.memory.episodes import Step
from memonaut.train.data.examples import Example

WORDING = tomllib.loads((files(__package__) / "wording.toml").read_text("utf-8"))
PROTECTED_WORDS = {*WORDING["protected"].split(), *(word for group in WORDING["words"] for word in group)}
WORD = re.compile(rf"{PLACEHOLDER.pattern}|[A-Za-z0-9]{{3,}}")
WORDED_KINDS = ("type", "select", "answer", "give_up", "find")
NOUNS = EnglishWords.parts_of_speech["noun"]
SYNONYM_RATE = 0.35  # for each group of synonyms

type Rewrite = Callable[[str], str]

CASE_STYLES: list[Rewrite] = [str, str, str, str, str.title, str.lower, str.upper, str.capitalize]


class Vocabulary:
    """Random words from the model's own tokens."""

    def __init__(self, backbone: Backbone) -> None:
        pieces = backbone.tokenizer.convert_ids_to_tokens(list(range(backbone.tokenizer.vocab_size)))
        self._words = [piece[1:] for piece in pieces if re.fullmatch("Ġ[a-z]{3,9}", piece)]

    def sample_word(self, rng: random.Random) -> str:
        """Return a word of one token, or a compound of two."""
        return "".join(rng.choices(self._words, k=rng.choice([1, 1, 1, 2])))


def _rewrite_element(element: Element, rewrite: Rewrite) -> Element:
    options = tuple(map(rewrite, element.options))
    name = rewrite(element.name)
    return replace(element, name=name, value=rewrite(element.value), options=options, context=rewrite(element.context))


def _rewrite_step(step: Step, rewrite: Rewrite) -> Step:
    observation = replace(
        step.observation,
        url=rewrite(step.observation.url),
        title=rewrite(step.observation.title),
        elements=tuple(_rewrite_element(element, rewrite) for element in step.observation.elements),
        segments=tuple(replace(segment, text=rewrite(segment.text)) for segment in step.observation.segments),
    )
    action = step.action
    if action.value and action.kind in WORDED_KINDS:
        action = replace(action, value=rewrite(action.value))
    return replace(step, observation=observation, action=action)


def _rewrite_example(example: Example, rewrite: Rewrite) -> Example:
    """Apply `rewrite` alike to the task, the pages, the actions and the recalled text."""
    facts = tuple(map(rewrite, example.memory.facts))
    return replace(
        example,
        task=rewrite(example.task),
        history=[_rewrite_step(step, rewrite) for step in example.history],
        step=_rewrite_step(example.step, rewrite),
        memory=replace(example.memory, facts=facts, lines=tuple(map(rewrite, example.memory.lines))),
    )


def _match_case(word: str, model: str) -> str:
    if model.isupper():
        return word.upper()
    return word.capitalize() if model[0].isupper() else word


def _get_stem(word: str) -> str:
    return word.lower().removesuffix("s") if len(word) > 4 else word.lower()


def _scramble_code(code: str, rng: random.Random) -> str:
    alphabets = (string.digits, string.ascii_uppercase, string.ascii_lowercase)
    return "".join(rng.choice(next(alphabet for alphabet in alphabets if char in alphabet)) for char in code)


def replace_words(example: Example, vocabulary: Vocabulary, rng: random.Random, task_rate: float) -> Example:
    """Return `example` with new codes and passwords, and with words replaced consistently throughout.

    A word that the task shares with the pages or the action is replaced with probability `task_rate`. Words that only
    the pages have are replaced at a lower rate, so that an unusual word does not reveal the target.
    """
    steps = [*example.history, example.step]
    shown = [*example.memory.facts, *example.memory.lines]
    for step in steps:
        shown += [step.observation.text, *(f"{e.name} {e.value} {e.context}" for e in step.observation.elements)]
    value = example.step.action.value or ""
    is_computed = value not in " ".join([example.task, *shown, "done"])
    if example.step.action.kind in ("type", "answer") and is_computed:
        return example
    task_stems = {_get_stem(match[0]) for match in WORD.finditer(example.task)}
    shown_stems = {_get_stem(match[0]) for match in WORD.finditer(" ".join([*shown, value]))}
    value_stems = {_get_stem(match[0]) for match in WORD.finditer(value)}
    typed_before = " ".join(step.action.value or "" for step in example.history)
    page_rate = task_rate * rng.choice([0, 0.15, 0.4])

    @cache
    def sample_code(code: str) -> str:
        if not code.startswith("{{"):
            return code if re.fullmatch(r"\d+(st|nd|rd|th)|20\d\d", code) else _scramble_code(code, rng)
        if code in typed_before or rng.random() < 0.2:
            return code
        words = [
            vocabulary.sample_word(rng),
            rng.choice(["", "-", "_", "!"]),
            _scramble_code("aA1"[rng.randrange(3) :], rng),
        ]
        return rng.choice(["".join(words), _scramble_code("a1Ab2cD3e"[: rng.randint(2, 9)], rng)])

    @cache
    def sample_stem(stem: str) -> str | None:
        rate = task_rate if stem in task_stems | value_stems else page_rate
        if stem not in shown_stems or {stem, f"{stem}s"} & PROTECTED_WORDS or rng.random() >= rate:
            return None
        return rng.choice(NOUNS) if rng.random() < 0.5 else vocabulary.sample_word(rng)

    def replace_word(match: re.Match[str]) -> str:
        word = match[0]
        if not word.isalpha():
            return sample_code(word)  # a password is literal in the task until it has been typed
        stem = _get_stem(word)
        new_stem = sample_stem(stem) if word.islower() or word.istitle() or word.isupper() else None
        return word if new_stem is None else _match_case(new_stem + word[len(stem) :].lower(), word)

    return _rewrite_example(example, lambda text: WORD.sub(replace_word, text))


def replace_synonyms(example: Example, rng: random.Random) -> Example:
    """Return `example` with some controls renamed as another application would name them. The task is unchanged."""
    names: dict[str, str] = {}
    for group in WORDING["labels"]:
        if rng.random() < SYNONYM_RATE:
            shuffled = rng.sample(group, len(group))
            names |= {old.lower(): new for old, new in zip(group, shuffled, strict=True)}
    words: dict[str, str] = {}
    for group in WORDING["words"]:
        if rng.random() < SYNONYM_RATE:
            words |= dict(zip(group, rng.sample(group, len(group)), strict=True))
    change_case = rng.choice(CASE_STYLES)
    field_suffix = rng.choice(["", "", ":", " *"])

    @cache
    def rename(element: Element) -> Element:
        name = element.name.strip(" :*")
        if len(name.split()) > 3 or element.role in ("radio", "option") or re.search(r"\d", name):
            return element
        renamed = re.sub(r"[A-Za-z]+", lambda match: _match_case(words.get(match[0].lower(), match[0]), match[0]), name)
        renamed = change_case(names.get(name.lower(), renamed))
        is_field = element.is_form_field
        return replace(element, name=renamed + field_suffix if is_field and renamed else renamed)

    def rename_in_step(step: Step) -> Step:
        elements = tuple(map(rename, step.observation.elements))
        offscreen = tuple(map(rename, step.observation.offscreen_elements))
        return replace(step, observation=replace(step.observation, elements=elements, offscreen_elements=offscreen))

    history = list(map(rename_in_step, example.history))
    future = list(map(rename_in_step, example.future))
    return replace(example, history=history, step=rename_in_step(example.step), future=future)


def restyle_task(example: Example, rng: random.Random) -> Example:
    """Return `example` with its task put more politely or less carefully."""
    task = example.task
    if example.words and task.startswith(example.words):
        return example  # its first word is copied, so its case has to stay
    for group in WORDING["verbs"]:
        if rng.random() < SYNONYM_RATE:
            task = re.sub(rf"(?i)^(please )?(?:{'|'.join(group)})\b", rf"\g<1>{rng.choice(group)}", task)
    lowered = task[:1].lower() + task[1:]
    draw = rng.random()
    first_page = (example.history[0] if example.history else example.step).observation
    site_name = next((element.name for element in first_page.elements[:3] if element.name in first_page.title), "")
    if draw < 0.1 and not task.endswith("?"):
        task = rng.choice(WORDING["courtesies"]).format(lowered)
    elif draw < 0.18:
        task = lowered
    elif draw < 0.33 and site_name and not task.endswith("?"):
        task = rng.choice(WORDING["site_mentions"]).format(site=site_name, task=lowered.removesuffix("."))
    if rng.random() < 0.15:
        task = re.sub(r'"([^"\']+)"', rng.choice([r"'\1'", r"“\1”"]), task)
    return replace(example, task=task.removesuffix(".") if rng.random() < 0.15 else task)


def rotate_page(observation: Observation, rng: random.Random) -> Observation:
    """Return the page with its top part moved to the end, as other layouts position their menus."""
    boundary = rng.choice([element.order for element in observation.elements if element.role == "link"] or [0])
    shift = len(observation.elements) + len(observation.segments)

    def move(order: int) -> int:
        return order + shift if order < boundary else order

    elements = sorted((replace(e, order=move(e.order)) for e in observation.elements), key=lambda e: e.order)
    segments = sorted((replace(s, order=move(s.order)) for s in observation.segments), key=lambda s: s.order)
    return replace(observation, elements=tuple(elements), segments=tuple(segments))


def add_distractors(observation: Observation, donors: Sequence[Element], rng: random.Random) -> Observation:
    """Return the page with a few of another page's links, `donors`, before or after its own content."""
    names = {element.name for element in observation.elements}
    links = [element for element in donors if element.role == "link" and element.name not in names]
    start = rng.randrange(len(links) or 1)
    first_order = rng.choice([-100, 10_000])
    added = [
        replace(link, id=-1 - index, order=first_order + index)
        for index, link in enumerate(links[start : start + rng.randint(1, 6)])
    ]
    return replace(observation, elements=tuple(sorted([*observation.elements, *added], key=lambda e: e.order)))
