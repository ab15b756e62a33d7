"""The ranker's input: how the words of a task, a page and the actions so far relate to each other.

An entry is an item of the page, a past action or the page's title. It has up to six text fields, and each field is
described by the task words that it matches. No feature names a site, a label or a kind of task.
"""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple
from urllib.parse import unquote_plus, urlsplit

import numpy as np

from memonaut.agent.page_items import PageItem, list_items
from memonaut.agent.ranking.precedents import PRECEDENT_SCALARS, ControlKey, Precedent, find_precedents, get_control_key
from memonaut.agent.ranking.spans import MAX_TASK_WORDS, QUOTED, list_spans
from memonaut.agent.ranking.word_vectors import WORD, WordVectors, split_words
from memonaut.envs.observation import Element, Observation
from memonaut.memory.episodes import Episode, Step

ROLES = (
    "other", "text", "title", "link", "button", "textbox", "searchbox", "combobox", "spinbutton", "checkbox", "radio",
    "tab", "menuitem", "option", "clickable", "hoverable", "scrollable", "listbox",
)  # fmt: skip
STATES = ("checked", "selected", "expanded", "disabled", "readonly", "invalid", "password", "required")
ACTION_KINDS = ("other", "click", "type", "select", "press", "back", "scroll", "hover", "goto")
MAX_FIELD_WORDS = 48
MENTION_RANGE = 8  # items
ACTION_COUNT = 6  # the most recent ones are entries
FIELD_COUNT = 6  # name, value, context, options, and a precedent's wording and destination
FIELD_SCALARS = 6
TASK_GROUPS = 13
WORD_SCALARS = 9
TASK_FEATURES = WORD_SCALARS + TASK_GROUPS
ENTRY_FEATURES = FIELD_COUNT * FIELD_SCALARS + len(STATES) + 16 + PRECEDENT_SCALARS


class Features(NamedTuple):
    """The title's entry comes first, then the actions', newest first, and then the items'."""

    task_vectors: np.ndarray  # [words, width]
    task_features: np.ndarray  # [words, TASK_FEATURES]
    entry_vectors: np.ndarray  # [entries, width], of the names
    entry_features: np.ndarray  # [entries, ENTRY_FEATURES]
    categories: np.ndarray  # [entries, 3]: the role, and for an action its kind and age, counted from 1
    similarities: np.ndarray  # [entries, FIELD_COUNT, words]: each task word's best cosine within a field
    positions: np.ndarray  # [entries]: an item's index on the page, and -1 for another entry
    spans: np.ndarray  # [spans, 2]: the first and the last word of each of `list_spans`


class _Entry(NamedTuple):
    fields: tuple[str, str, str, str]
    categories: tuple[int, int, int]
    state: Sequence[str]
    scalars: Sequence[float]
    precedent: Precedent = Precedent()


def _get_index(names: Sequence[str], name: str) -> int:
    return names.index(name) if name in names else 0


def _format_location(url: str) -> str:
    parts = urlsplit(url)
    return unquote_plus(f"{parts.path} {parts.query}")


def _format_phrase(words: Sequence[str]) -> str:
    """Return `words` in a form in which one phrase is a substring of another only by whole words."""
    return f" {' '.join(words)} " if words else "|"


def _list_quoted_phrases(task: str) -> list[str]:
    return [_format_phrase(words) for quotation in QUOTED.finditer(task) if (words := split_words(quotation[0]))]


def _get_target(step: Step) -> Element | None:
    return step.observation.element(step.action.element)


def identify_element(element: Element) -> tuple[str, str, str]:
    """Return what identifies `element` across page loads, which change its id."""
    return element.role, element.name, element.context


def _list_action_entries(history: Sequence[Step], observation: Observation) -> list[_Entry]:
    entries = []
    outcome = observation
    for age, step in enumerate(reversed(history[-ACTION_COUNT:]), 1):
        target = _get_target(step)
        name = target.name if target else ""
        context = target.context if target else ""
        scalars = [
            step.error is not None,
            step.observation.url != outcome.url,
            step.observation.title != outcome.title,
            step.observation.url == observation.url,
        ]
        categories = (_get_index(ROLES, target.role if target else ""), _get_index(ACTION_KINDS, step.action.kind), age)
        fields = (name, step.action.value or "", context, step.observation.title)
        entries.append(_Entry(fields, categories, target.state if target else (), scalars))
        outcome = step.observation
    return entries


def _list_mentions(task: str, items: Sequence[PageItem]) -> list[int]:
    """Return the indices of the items that name a record of `task`: with one of its quotations, or wholly within it."""
    task_phrase = _format_phrase(split_words(task))
    quotations = _list_quoted_phrases(task)
    indices = []
    for index, item in enumerate(items):
        words = split_words(item.element.name if item.element else item.line)
        phrase = _format_phrase(words)
        if (len(words) > 1 and phrase in task_phrase) or any(map(phrase.__contains__, quotations)):
            indices.append(index)
    return indices


def _describe_positions(task: str, history: Sequence[Step], items: Sequence[PageItem]) -> list[list[float]]:
    """Return for each item where it is: on the page, from the last target, and from the mentions before and after."""
    last_id = history[-1].action.element if history else None
    last_index = next((index for index, item in enumerate(items) if item.element and item.element.id == last_id), None)
    field_counts = list(accumulate(item.element is not None and item.element.role != "link" for item in items))
    mentions = _list_mentions(task, items)
    names_since_mention: set[str] = set()
    rows = []
    for index, item in enumerate(items):
        following = bisect_right(mentions, index)
        if following and mentions[following - 1] == index:
            names_since_mention.clear()
        name = item.element.name if item.element else ""
        distance = 0 if last_index is None else index - last_index
        rows.append(
            [
                item.is_offscreen,
                index / len(items),
                math.log1p(max(distance, 0)) / 3,
                math.log1p(max(-distance, 0)) / 3,
                index == last_index,
                math.exp((mentions[following - 1] - index) / MENTION_RANGE) if following else 0,
                math.exp((index - mentions[following]) / MENTION_RANGE) if following < len(mentions) else 0,
                following > 0 and name not in names_since_mention,
                (field_counts[index] - field_counts[max(0, index - 6)]) / 6,
            ]
        )
        names_since_mention.add(name)
    return rows


def _format_options(element: Element, task: str) -> str:
    """Return the unselected options that `task` names, or else the first ones."""
    options = [option for option in element.options if option != element.value]
    return " ".join([option for option in options if option.casefold() in task.casefold()] or options[:12])


def _list_item_entries(
    task: str,
    history: Sequence[Step],
    observation: Observation,
    items: Sequence[PageItem],
    indices: Sequence[int],
    precedents: dict[ControlKey | None, Precedent],
) -> list[_Entry]:
    previous_lines = {item.line for step in history[-1:] for item in list_items(step.observation, task)}
    targets = [(step, target) for step in history if (target := _get_target(step))]
    operated = Counter(identify_element(target) for _, target in targets)
    operated_here = {identify_element(target) for step, target in targets if step.observation.url == observation.url}
    name_counts = Counter(item.element.name for item in items if item.element)
    positions = _describe_positions(task, history, items)
    entries = []
    for index in indices:
        item = items[index]
        element = item.element
        scalars = [*positions[index], bool(history) and item.line not in previous_lines]
        preceding = items[index - 1].line if index and items[index - 1].element is None else ""
        if element is None:
            entries.append(_Entry((item.line, "", preceding, ""), (ROLES.index("text"), 0, 0), (), scalars))
            continue
        identity = identify_element(element)
        scalars += [min(operated[identity], 2), identity in operated_here, name_counts[element.name] > 1]
        scalars += [bool(element.context), bool(element.options), bool(element.value)]
        fields = (element.name, element.value, element.context or preceding, _format_options(element, task))
        precedent = precedents.get(get_control_key(element, task), Precedent()) if precedents else Precedent()
        entries.append(_Entry(fields, (_get_index(ROLES, element.role), 0, 0), element.state, scalars, precedent))
    return entries


def _list_task_groups(history: Sequence[Step], observation: Observation, items: Sequence[PageItem]) -> list[list[str]]:
    """Return TASK_GROUPS lists of words. A task word that matches one is, for example, already typed, or in view."""
    steps = [(step.action, _get_target(step)) for step in history if step.error is None]
    elements = [item.element for item in items if item.element]
    groups = [
        [action.value or "" for action, _ in steps if action.kind == "type"],
        [action.value or "" for action, _ in steps if action.kind == "select"],
        [target.name for action, target in steps if target and action.kind != "click"],
        [target.name for action, target in steps if target and action.kind == "click"],
        [target.context for _, target in steps if target],
        [step.observation.title for step in history],
        [observation.title],
        [_format_location(observation.url)],
        [item.line for item in items if item.element is None],
        [element.name for element in elements if element.role == "link"],
        [element.name for element in elements if element.role != "link"],
        [element.value or element.name for element in elements if element.value or "checked" in element.state],
        [option for element in elements for option in element.options[:50]],
    ]
    return [list(dict.fromkeys(chain.from_iterable(map(split_words, group)))) for group in groups]


def _describe_task_words(task: str, matches: Sequence[re.Match[str]]) -> np.ndarray:
    """Return the position, case and punctuation of each word, [words, WORD_SCALARS]."""
    quotations = [quotation.span() for quotation in QUOTED.finditer(task)]
    rows = [
        [
            any(start < match.start() < end for start, end in quotations),
            any(match.start() == start + 1 for start, _ in quotations),
            match[0][0].isupper(),
            any(map(str.isdigit, match[0])),
            index == 0,
            index / MAX_TASK_WORDS,
            task[match.end() : match.end() + 2].strip() in (",", ".", ":", ";", ""),
            task[match.end() : match.end() + 1] in ("@", "-", "/", "_", "}"),
            task.rstrip().endswith("?"),
        ]
        for index, match in enumerate(matches)
    ]
    return np.array(rows, np.float32)


class _Comparison(NamedTuple):
    """How each of several texts matches the task's words."""

    best_cosines: np.ndarray  # [texts, words]: of each task word with the text's words
    soft_precision: np.ndarray  # [texts]: the mean, over the text's words, of the best cosine with a task word
    exact_precision: np.ndarray  # [texts]: the share of the text's words that the task has


def _compare_texts(vectors: WordVectors, task_words: Sequence[str], texts: Sequence[Sequence[str]]) -> _Comparison:
    padded = [("", *words) for words in texts]  # `reduceat` needs at least one word in each text
    vocabulary = {word: index for index, word in enumerate(dict.fromkeys(chain(task_words, *padded)))}
    word_vectors = np.array(list(map(vectors.embed_word, vocabulary)))  # [vocabulary, width]
    task_indices = np.array([vocabulary[word] for word in task_words])
    cosines = (word_vectors @ word_vectors[task_indices].T).clip(0, 0.9)  # [vocabulary, words]
    cosines[task_indices, np.arange(len(task_words))] = 1
    word_indices = np.array([vocabulary[word] for words in padded for word in words])
    starts = np.array(list(accumulate(map(len, padded[:-1]), initial=0)))
    lengths = np.array(list(map(len, texts)), np.float32).clip(1)
    word_matches = cosines.max(1)[word_indices]
    return _Comparison(
        np.maximum.reduceat(cosines[word_indices], starts),
        np.add.reduceat(word_matches, starts) / lengths,
        np.add.reduceat(word_matches == 1, starts, dtype=np.float32) / lengths,
    )


def _describe_fields(task: str, fields: Sequence[Sequence[str]], comparison: _Comparison) -> np.ndarray:
    """Return how each field, given as its words, matches the task as a whole, [fields, FIELD_SCALARS]."""
    phrases = list(map(_format_phrase, fields))
    task_phrase = _format_phrase(split_words(task))
    quotations = _list_quoted_phrases(task)
    columns = [
        np.log1p(list(map(len, fields))) / 2,
        comparison.soft_precision[: len(fields)],
        comparison.exact_precision[: len(fields)],
        [phrase in task_phrase for phrase in phrases],
        [phrase in quotations for phrase in phrases],
        [any(map(phrase.__contains__, quotations)) for phrase in phrases],
    ]
    return np.array(columns, np.float32).T


def _create_page_entry(history: Sequence[Step], observation: Observation, item_count: int) -> _Entry:
    scalars = [min(len(history), 12) / 6, not history, math.log1p(item_count) / 4, observation.scroll.max_y > 0]
    fields = (observation.title, _format_location(observation.url), "", "")
    return _Entry(fields, (ROLES.index("title"), 0, 0), (), scalars)


def build_features(
    vectors: WordVectors,
    task: str,
    history: Sequence[Step],
    observation: Observation,
    items: Sequence[PageItem],
    indices: Sequence[int],
    demonstrations: Sequence[Episode] = (),
) -> Features:
    """Return the features of `items[index]` for each of `indices`, where `items` is the whole page `observation`.

    `demonstrations` are verified episodes of the same site.
    """
    spans = np.array([(span.first_word, span.last_word) for span in list_spans(task)], np.int64).reshape(-1, 2)
    task = task if WORD.search(task) else "task"
    matches = list(WORD.finditer(task))[:MAX_TASK_WORDS]
    task_words = [match[0].casefold() for match in matches]
    precedents = find_precedents(vectors, task, history, observation, demonstrations)
    page_entry = _create_page_entry(history, observation, len(items))._replace(
        precedent=precedents.get(None, Precedent())
    )
    entries = [page_entry, *_list_action_entries(history, observation)]
    positions = [-1] * len(entries) + list(indices)
    entries += _list_item_entries(task, history, observation, items, indices, precedents)
    texts = (
        text for entry in entries for text in (*entry.fields, entry.precedent.wording, entry.precedent.destination)
    )
    fields = [split_words(text)[:MAX_FIELD_WORDS] for text in texts]
    comparison = _compare_texts(vectors, task_words, [*fields, *_list_task_groups(history, observation, items)])
    entry_features = np.zeros((len(entries), ENTRY_FEATURES), np.float32)
    offset = FIELD_COUNT * FIELD_SCALARS
    entry_features[:, :offset] = _describe_fields(task, fields, comparison).reshape(len(entries), offset)
    for index, entry in enumerate(entries):
        values = [*entry.precedent.scalars, *(state in entry.state for state in STATES), *entry.scalars]
        entry_features[index, offset : offset + len(values)] = values
    return Features(
        np.array(list(map(vectors.embed_word, task_words))),
        np.hstack([_describe_task_words(task, matches), comparison.best_cosines[len(fields) :].T ** 3]),
        np.array(list(map(vectors.embed_phrase, fields[::FIELD_COUNT]))),
        entry_features,
        np.array([entry.categories for entry in entries]),
        comparison.best_cosines[: len(fields)].reshape(len(entries), FIELD_COUNT, -1),
        np.array(positions),
        spans,
    )
