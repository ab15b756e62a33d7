"""Choosing the verified episode whose workflow fits a task."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from memonaut.agent.workflows.binding import Binder, Mention
from memonaut.agent.workflows.intent import MAX_COST, Difference, IntentComparison
from memonaut.agent.workflows.layout import TOGGLE_ROLES, VALUE_ROLES
from memonaut.agent.workflows.lexicon import is_instruction_word, list_concepts, list_stems
from memonaut.agent.workflows.parameters import Parameter
from memonaut.agent.workflows.polarity import find_inversion
from memonaut.agent.workflows.staleness import is_outdated
from memonaut.agent.workflows.substitution import Substitution, normalize_text
from memonaut.agent.workflows.tokens import classify_case, classify_shape, get_span_text, tokenize
from memonaut.agent.workflows.vocabulary import Vocabulary
from memonaut.agent.workflows.wording import mask_spans
from memonaut.agent.workflows.workflow import Workflow, derive_workflow, has_unreadable_answer
from memonaut.core.errors import InputError, StoreError, log
from memonaut.envs.security.urls import get_site
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.store import Store

CLOSE_FIT_COST = 0.5
MAX_CANDIDATES = 32  # wordings whose episodes are loaded for one task


@dataclass(frozen=True)
class Match:
    """A workflow with a task's values, and the differences between the two wordings."""

    workflow: Workflow
    substitution: Substitution
    differences: list[Difference]

    @property
    def cost(self) -> float:
        """The sum of the differences' costs. Lower is a closer fit."""
        return sum(difference.cost for difference in self.differences)

    @property
    def fits(self) -> bool:
        """Whether the workflow may be followed for the task."""
        return self.cost < MAX_COST


def match_task(workflow: Workflow, task: str, vocabulary: Vocabulary | None = None) -> Match | None:
    """Return `workflow` with the values of `task`, whether it fits or not. None if its parameters don't bind.

    A caller that matches many tasks can pass the workflow's `vocabulary`.
    """
    inversion = find_inversion(workflow, task)
    match = _match_wording(workflow, inversion.task if inversion else task, vocabulary)
    return replace(match, workflow=inversion.workflow) if match and inversion else match


def _match_wording(workflow: Workflow, task: str, vocabulary: Vocabulary | None) -> Match | None:
    if task == workflow.episode.task:
        return Match(workflow, Substitution({value: value for value in workflow.values}), [])
    vocabulary = vocabulary or Vocabulary.collect(workflow)
    binder = Binder(workflow, vocabulary, task)
    binding = binder.find_binding()
    if binding is None:
        return None
    values = {value: value for value in workflow.values}
    old_spans: list[range] = []
    new_spans: set[range] = set()
    differences: list[Difference] = []
    pairs = list(zip(workflow.parameters, binding, strict=True))
    changed = [p for p, mention in pairs if mention and normalize_text(mention.value) != normalize_text(p.value)]
    first_change = min((p.step_index for p in changed if p.use == "clicked"), default=len(workflow.steps))
    changes_field = any(parameter.use == "field" for parameter in changed)
    for parameter, mention in pairs:
        if mention:
            values[parameter.value] = mention.value
            old_spans += parameter.spans
            new_spans.add(mention.span)
            if changes_field and binder.has_variable_field(parameter):
                differences.append(Difference("other typed field", mention.value))
            else:
                differences += _compare_values(parameter, mention, vocabulary, parameter.step_index <= first_change)
        elif _is_missing(parameter, workflow, task):
            differences.append(Difference("missing value", parameter.value))
    new_spans |= _find_repetitions(task, new_spans)
    old_wording = mask_spans(workflow.episode.task, tokenize(workflow.episode.task), old_spans)
    new_wording = mask_spans(task, binder.tokens, new_spans)
    if normalize_text(old_wording) == normalize_text(new_wording):
        return Match(workflow, Substitution(values), [d for d in differences if d.kind == "option not offered"])
    differences += IntentComparison(workflow, vocabulary, old_wording, new_wording).list_differences()
    return Match(workflow, Substitution(values), differences)


def _is_missing(parameter: Parameter, workflow: Workflow, task: str) -> bool:
    """Return whether an unbound parameter decides the result, and `task` doesn't mention it either."""
    element = workflow.steps[parameter.step_index].recorded.element
    is_navigation = parameter.use == "clicked" and element is not None and element.role not in TOGGLE_ROLES
    is_label = parameter.use == "row" and element is not None and element.role in VALUE_ROLES
    if is_navigation or is_label or parameter.use in ("shown", "absent", "field"):
        return False
    return list_concepts(task).isdisjoint(list_concepts(parameter.value))


def _compare_values(
    parameter: Parameter, mention: Mention, vocabulary: Vocabulary, is_same_page: bool
) -> Iterator[Difference]:
    """Yield the evidence on whether the new value is the same kind of thing as the old one.

    `is_same_page` is whether no new value changes the route to the page on which the parameter is used.
    """
    if normalize_text(mention.value) == normalize_text(parameter.value):
        return
    if parameter.use == "field":
        yield Difference("other field name", mention.value)
        return
    is_radio = parameter.use == "clicked" and normalize_text(parameter.value) in vocabulary.other_options
    is_on_page = normalize_text(mention.value) in vocabulary.page_texts
    if mention.is_offered:
        is_navigation = parameter.is_plain and parameter.use == "clicked"
        yield Difference("other navigation" if is_navigation else "offered record", mention.value)
        return
    if parameter.use == "chosen" or is_radio or (parameter.use == "clicked" and parameter.is_plain):
        yield Difference("option not offered", mention.value)
    elif parameter.domain:
        if is_same_page:
            yield Difference("value not offered", mention.value)
    elif is_on_page and parameter.value not in vocabulary.record_values and classify_shape(mention.value) == "text":
        yield Difference("existing value for a new one", mention.value)
    if classify_shape(parameter.value) == "text" and not (is_on_page and parameter.value in vocabulary.record_values):
        yield from _compare_spelling(parameter, mention)


def _compare_spelling(parameter: Parameter, mention: Mention) -> Iterator[Difference]:
    """Yield how the new text differs from the old one in letter case, length and kind of words."""
    if parameter.value[0].isupper() != mention.value[0].isupper():
        yield Difference("other initial", mention.value)
    elif classify_case(mention.value) != classify_case(parameter.value):
        yield Difference("other letter case", mention.value)
    word_counts = sorted([len(mention.value.split()), len(parameter.value.split())])
    if word_counts[1] > 2 * word_counts[0]:
        yield Difference(
            "other length" if len(mention.span) > 1 or word_counts[0] == 1 else "other letter case", mention.value
        )
    if len(mention.span) > 1 and any(
        word.islower() and list_stems(word) and is_instruction_word(word) for word in mention.value.split()
    ):
        yield Difference("instruction in value", mention.value)


def _find_repetitions(task: str, spans: set[range]) -> set[range]:
    """Return the other spans of `task` that have the same text as one of `spans`."""
    tokens = tokenize(task)
    texts = {normalize_text(get_span_text(task, tokens, span)) for span in spans}
    taken = {index for span in spans for index in span}
    repetitions = set()
    for length in sorted({1, *map(len, spans)}, reverse=True):
        for start in range(len(tokens) - length + 1):
            span = range(start, start + length)
            if taken.isdisjoint(span) and normalize_text(get_span_text(task, tokens, span)) in texts:
                repetitions.add(span)
                taken.update(span)
    return repetitions


def select_match(task: str, url: str, episodes: Iterable[Episode]) -> Match | None:
    """Return the best fit among the verified `episodes` that started on the site of `url`, or None.

    A workflow that does the task comes before one that gives up, then a close fit, then the newer episode.
    """
    matches = []
    newer_episodes: list[Episode] = []
    for episode in sorted(episodes, key=lambda episode: episode.started, reverse=True):
        if episode.outcome != "verified" or get_site(episode.url) != get_site(url):
            continue
        workflow = derive_workflow(episode)
        match = match_task(workflow, task) if workflow else None
        if match and match.fits and not is_outdated(match.workflow, match.substitution, newer_episodes):
            matches.append(match)
        newer_episodes.append(episode)
    return min(matches, key=_rank_match, default=None)


def _rank_match(match: Match) -> tuple[bool, bool, bool]:
    """Return a sort key that puts a workflow last if it gives up, can't read its answer, or fits only loosely."""
    return match.workflow.gives_up, has_unreadable_answer(match.workflow), match.cost > CLOSE_FIT_COST


def list_demonstrations(store: Store, task: str, url: str, task_id: str | None = None) -> Iterator[Episode]:
    """Yield the site's verified episodes that are worth matching: the newest of each wording, the closest first.

    Runs of the listed task `task_id` are left out, as they are from recall.
    """
    site = get_site(url)
    headers = [header for header in store.tables.headers.list_verified_headers(task_id) if get_site(header.url) == site]
    newest = {(_mask_literals(header.task), header.status): header.id for header in headers}
    concepts = list_concepts(_mask_literals(task))

    def measure_overlap(key: tuple[str, str]) -> float:
        other = list_concepts(key[0])
        return len(concepts & other) / max(1, len(concepts | other))

    for key in sorted(newest, key=measure_overlap, reverse=True)[:MAX_CANDIDATES]:
        try:
            yield store.load(newest[key], pixels=False)
        except (StoreError, InputError) as error:  # an episode that is damaged or just forgotten must not stop a task
            log.warning("Episode %s is not used as a workflow. %s", newest[key], error)


def _mask_literals(task: str) -> str:
    return re.sub(r'"[^"]*"|“[^”]*”|\S*\d\S*', "0", task)
