"""New tasks on recorded pages, whose correct action follows from the page or from the recorded transition."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from memonaut.agent.page_items import list_items
from memonaut.envs.actions import Action
from memonaut.envs.observation import Element, Observation
from memonaut.memory.episodes import Step
from memonaut.memory.facts.labels import is_search_field
from memonaut.train.data.augmentation import WORDING
from memonaut.train.data.drills import build_page
from memonaut.train.data.examples import Example

MAX_ANSWER_CHARACTERS = 50
PAIR = re.compile(r"- ([A-Z][A-Za-z ]{2,24}): ([^:|]{1,50})")
ROW_VERB = re.compile(r"(?i)(edit|delete|remove|view|add|change|open|close|details|reply|revert|move)\b.{0,15}")
NAME = re.compile(r"[A-Za-z][\w .,&'-]{2,50}")


def _refer_to(name: str, rng: random.Random) -> str:
    return rng.choice([name, name, name.lower(), f'"{name}"'])


def _list_questions(observation: Observation, rng: random.Random) -> Iterator[tuple[str, str]]:
    """Yield questions on table cells and labelled values, each with its answer."""
    lines = [item.line for item in list_items(observation, "") if item.element is None]
    rows = [dict(re.findall(r"(?:^- | \| )([A-Za-z][\w ]{1,24}): ([^|]+?)(?= \| |$)", line)) for line in lines]
    rows = [row for row in rows if len(row) > 1]
    cell_counts = Counter(cell for row in rows for cell in row.items())
    for row in rows:
        unique = [cell for cell in row.items() if cell_counts[cell] == 1 and len(cell[1]) < MAX_ANSWER_CHARACTERS]
        if not unique:
            continue
        key_column, key = max(unique, key=lambda cell: len(re.findall("[a-z]", cell[1])))
        column, value = rng.choice([cell for cell in row.items() if cell[0] != key_column])
        if (column, value) in unique and rng.random() < 0.3:
            pattern = rng.choice(WORDING["key_question"])
            yield pattern.format(column=key_column.lower(), other=column.lower(), row=value), key
        else:
            yield rng.choice(WORDING["cell_question"]).format(column=column.lower(), row=_refer_to(key, rng)), value
    pairs = [(match[1], match[2]) for match in map(PAIR.fullmatch, lines) if match]
    pairs += [(e.name.strip(" :*"), e.value) for e in observation.all_elements if e.value and NAME.match(e.name)]
    label_counts = Counter(label for label, _ in pairs)
    for label, value in pairs:
        if label_counts[label] == 1:
            yield rng.choice(WORDING["pair_question"]).format(column=label.lower(), title=observation.title[:40]), value


def create_question_example(example: Example, rng: random.Random) -> Example | None:
    """Return a question that `example`'s page answers, or None if it has no table or labelled value."""
    observation = example.step.observation
    questions = [pair for pair in _list_questions(observation, rng) if len(pair[1]) < MAX_ANSWER_CHARACTERS]
    if not questions:
        return None
    question, answer = rng.choice(questions)
    history = example.history if all(step.action.kind == "click" for step in example.history) else []
    step = Step(observation, Action("answer", value=answer.strip()))
    return Example(question, history[-rng.randint(1, 3) :], step, example.task_id)


def create_grounding_example(example: Example, rng: random.Random) -> Example | None:
    """Return a task that names one link of `example`'s page, or one row's control."""
    elements = example.step.observation.all_elements
    name_counts = Counter(element.name.casefold() for element in elements)
    row_controls = [e for e in elements if len(e.context) > 3 and ROW_VERB.fullmatch(e.name)]
    links = [e for e in elements if e.role == "link" and name_counts[e.name.casefold()] == 1 and NAME.fullmatch(e.name)]
    if row_controls and rng.random() < 0.7:
        target = rng.choice(row_controls)
        task = rng.choice(WORDING["row_action"]).format(name=target.name, row=_refer_to(target.context, rng))
    elif links:
        target = rng.choice(links)
        words = target.name.split()
        name = " ".join(words[-rng.randint(3, len(words)) :]) if len(words) > 3 else target.name
        task = rng.choice(WORDING["open"]).format(name=_refer_to(name, rng))
    else:
        return None
    return Example(task, [], Step(example.step.observation, Action("click", target.id)), example.task_id)


def _get_link(step: Step, outcome: Observation) -> Element | None:
    target = step.observation.element(step.action.element)
    is_link = target is not None and target.role == "link" and NAME.fullmatch(target.name) and not target.context
    return target if is_link and step.action.kind == "click" and outcome.url != step.observation.url else None


def create_hindsight_example(example: Example, rng: random.Random) -> Example | None:
    """Return a decision of the task that `example`'s last steps completed on their way: to open a page or to search."""
    observation = example.step.observation
    steps = list(example.history[-2:])
    if not steps or any(step.error or step.probability == 0 for step in steps):
        return None
    link = _get_link(steps[-1], observation)
    first_target = steps[0].observation.element(steps[0].action.element)
    if len(steps) == 2 and steps[0].action.kind == "type" and is_search_field(first_target) and not link:
        if observation.url == steps[0].observation.url:
            return None
        query = steps[0].action.value or ""
        task = rng.choice(WORDING["search"]).format(name=rng.choice([query, f'"{query}"']))
    elif link is None or ROW_VERB.fullmatch(link.name):
        return None
    elif len(steps) == 2 and (first := _get_link(steps[0], steps[1].observation)) and rng.random() < 0.5:
        task = rng.choice(WORDING["open_two"]).format(first=_refer_to(first.name, rng), name=_refer_to(link.name, rng))
    else:
        steps = steps[-1:]
        task = rng.choice(WORDING["open"]).format(name=_refer_to(link.name, rng))
    steps.append(Step(observation, Action("answer", value="done")))
    index = rng.choice([*range(len(steps)), len(steps) - 1])
    return Example(task, steps[:index], steps[index], example.task_id, future=steps[index + 1 :])


def create_unavailable_example(example: Example, rng: random.Random) -> Example:
    """Return `example`'s task on an error page with no way forward, where the agent has to give up."""
    notices = rng.sample(WORDING["unavailable_notices"], rng.randint(1, 3))
    observation = build_page(notices, rng.choice(WORDING["unavailable_titles"]))
    observation = replace(observation, url=example.step.observation.url)
    step = Step(observation, Action("give_up", value="the site is unavailable"))
    return Example(example.task, example.history[: rng.choice([0, 0, 1])], step, example.task_id)
