"""New form-filling tasks on recorded pages: other fields and values, with the page updated as the browser would."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from faker import Faker

from memonaut.envs.actions import Action
from memonaut.envs.observation import Element, Observation
from memonaut.memory.episodes import Step
from memonaut.train.data.augmentation import WORDING
from memonaut.train.data.examples import Example

SUBMIT_NAME = re.compile(r"(?i)\b(save|submit|create|add|update|apply|post|send|insert|publish)\b")
EXCLUDED_FIELD = re.compile(r"(?i)search|password|find|filter|per page")
MAX_LINK_RUN = 4  # more links in a row than this end a form
MAX_FIELDS = 4


def _is_settable(element: Element) -> bool:
    name = element.name.strip(" :*")
    if not 2 < len(name) < 40 or element.context or EXCLUDED_FIELD.search(name):
        return False
    if {"disabled", "readonly", "password"} & set(element.state):
        return False
    return element.role in ("textbox", "spinbutton", "checkbox") or len(element.options) > 1


def find_forms(observation: Observation) -> list[tuple[list[Element], Element]]:
    """Return each run of settable fields, with the submit button that follows it."""
    forms = []
    fields: list[Element] = []
    link_count = 0
    for element in observation.all_elements:
        link_count = link_count + 1 if element.role == "link" else 0
        if _is_settable(element):
            fields.append(element)
        elif element.role == "button" and fields and SUBMIT_NAME.search(element.name):
            forms.append((fields, element))
            fields = []
        elif link_count > MAX_LINK_RUN:
            fields = []
    return forms


def _sample_text(field: Element, fake: Faker, rng: random.Random) -> str:
    generators = {
        "mail": fake.safe_email,
        "url|link|site": fake.url,
        "date|due|start|end": fake.date,
        "phone": fake.phone_number,
        "price|amount|cost": lambda: f"{rng.randint(1, 400)}.{rng.randrange(100):02}",
        "user|login|owner|slug|code": fake.user_name,
        "descr|comment|note|body|text|message": fake.sentence,
        "qty|quantity|number|count|order": lambda: str(rng.randint(1, 99)),
    }
    for pattern, generate in generators.items():
        if re.search(pattern, field.name, re.IGNORECASE):
            return str(generate())
    if field.role == "spinbutton" or field.value.isdecimal():
        return str(rng.randint(1, 500))
    return str(rng.choice([fake.name, fake.company, fake.catch_phrase, fake.city, fake.word, fake.bs])())


def _sample_change(field: Element, fake: Faker, rng: random.Random) -> tuple[Action, str]:
    """Return an action on `field`, and the words that ask for it."""
    label = field.name.strip(" :*")
    synonyms = next((group for group in WORDING["labels"] if label in group), [label])
    label = rng.choice([label, label.lower(), label.lower(), rng.choice(synonyms).lower()])
    if field.role == "checkbox":
        patterns = WORDING["unchecked" if "checked" in field.state else "checked"]
        return Action("click", field.id), rng.choice(patterns).format(label=label)
    if field.options:
        option = rng.choice([option for option in field.options if option not in ("", field.value)] or field.options)
        pattern = rng.choice(WORDING["field"] + WORDING["option"])
        wording = rng.choice([option, option.lower(), f'"{option}"'])
        return Action("select", field.id, option), pattern.format(label=label, value=wording)
    text = _sample_text(field, fake, rng)
    is_quoted = len(text.split()) > 2 or "," in text or rng.random() < 0.5
    wording = rng.choice(WORDING["field"]).format(label=label, value=f'"{text}"' if is_quoted else text)
    return Action("type", field.id, text), wording


def _apply_action(observation: Observation, action: Action) -> Observation:
    def update(element: Element) -> Element:
        if element.id != action.element:
            return element
        if action.kind == "click":
            return replace(element, state=tuple(set(element.state) ^ {"checked"}))
        return replace(element, value=action.value or "")

    offscreen = tuple(map(update, observation.offscreen_elements))
    return replace(observation, elements=tuple(map(update, observation.elements)), offscreen_elements=offscreen)


def _fill_form(
    observation: Observation, fields: Sequence[Element], button: Element, fake: Faker, rng: random.Random
) -> tuple[list[Step], str]:
    """Return the steps that set some of `fields` and click `button`, and the words that ask for those values."""
    selected = rng.sample(list(fields), rng.randint(1, min(MAX_FIELDS, len(fields))))
    changes = {field.order: _sample_change(field, fake, rng) for field in selected}
    steps = []
    for order in sorted(changes):
        steps.append(Step(observation, changes[order][0]))
        observation = _apply_action(observation, changes[order][0])
    steps.append(Step(observation, Action("click", button.id)))
    *leading, last = (wording for _, wording in changes.values())
    return steps, f"{', '.join(leading)}{rng.choice([' and', ', and', ','])} {last}" if leading else last


def create_form_example(example: Example, fake: Faker, rng: random.Random) -> Example | None:
    """Return a decision of a new task on a form of `example`'s page, or None if the page has none.

    If `example` submits that form, its own task is extended by further fields.
    """
    observation = example.step.observation
    forms = find_forms(observation)
    if not forms:
        return None
    submitted = [form for form in forms if form[1].id == example.step.action.element]
    fields, button = rng.choice(submitted or forms)
    history = list(example.history) if submitted else []
    operated = {e.name for step in history if (e := step.observation.element(step.action.element))}
    fields = [field for field in fields if field.name not in operated]
    if not fields:
        return None
    steps, wording = _fill_form(observation, fields, button, fake, rng)
    pattern = rng.choice(WORDING["extension" if submitted else "form"])
    task = pattern.format(task=example.task.rstrip(".?"), title=observation.title[:30], fields=wording)
    index = rng.randrange(len(steps))
    return Example(task, history + steps[:index], steps[index], example.task_id, future=steps[index + 1 :])
