"""The schema of facts, and extracting them from raw episodes. Only the facts that a user states are stored."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.envs.security.urls import get_site
from memonaut.memory.episodes import Episode, FactKind
from memonaut.memory.evidence import describe_field, normalize_line
from memonaut.memory.facts.invented_values import InventedValue, is_invented_echo, list_invented_values
from memonaut.memory.facts.labels import is_label, split_label

DELEGATED_TASK_PREFIX = "mcp/"  # the prefix of the id of a task that another assistant set
USER_SUBJECT = "user"
ASSISTANT_SUBJECT = "assistant"
# A sentence, or as much of one as fits in 400 characters.
SENTENCE = re.compile(r"\S.{0,399}?(?:[.?!](?= [^\Wa-z])|[。？！]|$)|\S.{0,399}(?= )|\S.{0,399}", re.DOTALL)  # noqa: RUF001


@dataclass(frozen=True)
class Fact:
    """Something that the user stated, a page showed or a model inferred. See docs/facts.md."""

    subject: str  # "user", a page's title, or the task that was answered
    relation: str  # empty if the text has no label
    value: str
    site: str  # empty for any site
    time: str
    kind: FactKind
    source: str  # a stated fact's id, or EPISODE/task, EPISODE/answer or EPISODE/STEP/SEGMENT
    text: str  # verbatim
    superseded_by: str | None = None
    topic: tuple[str, ...] = field(default=(), repr=False)  # a newer fact with the same topic supersedes this one

    def to_dict(self) -> dict[str, str | None]:
        """Return the public fields by name, for JSON."""
        return {name: value for name, value in vars(self).items() if name != "topic"}


class Passage(NamedTuple):
    """A sentence of a page, or a value with its label."""

    text: str
    relation: str
    value: str
    segment: Segment  # in which the value starts
    box: Box  # of its line
    is_control: bool
    topic: tuple[str, ...]
    lines: tuple[int, ...] = ()  # the indexes of its lines; empty for a field's value


def is_delegated(episode: Episode) -> bool:
    """Return whether an assistant, and not the user, set the task of `episode`."""
    return (episode.task_id or "").startswith(DELEGATED_TASK_PREFIX)


def list_observations(episode: Episode) -> list[Observation]:
    """Return the observation of each step of `episode`, followed by the final one if it has any."""
    observations = [step.observation for step in episode.steps]
    return [*observations, episode.final] if episode.final else observations


def extract_passages(observation: Observation) -> list[Passage]:
    """Return the sentences and labelled values of `observation` in reading order, then the values of its fields."""
    reader = _PassageReader(observation)
    for row in observation.all_rows:
        reader.read_row(row)
    page_passages = [*reader.passages, *_list_field_passages(observation)]
    topic_counts = Counter(passage.topic for passage in page_passages)
    return [  # a label that occurs twice on a page names two things
        passage._replace(topic=(*passage.topic, passage.value)) if topic_counts[passage.topic] > 1 else passage
        for passage in page_passages
    ]


def is_echo_passage(invented_values: Sequence[InventedValue], passage: Passage) -> bool:
    """Return whether `passage` only repeats one of `invented_values`."""
    text = passage.text if passage.lines else passage.value  # a field's label adds nothing to what was typed in it
    return is_invented_echo(text, invented_values)


def list_observed_facts(episode: Episode, step_index: int, order: int | None = None) -> list[Fact]:
    """Return the facts of the page at `step_index`, or only those of its segment or element with `order`."""
    observation = list_observations(episode)[step_index]
    site = get_site(observation.url)
    time = _get_step_time(episode, step_index)
    invented_values = list_invented_values(episode.steps[:step_index])
    return [
        Fact(
            subject=observation.title,
            relation=passage.relation,
            value=passage.value,
            site=site,
            time=time,
            kind="inferred" if is_echo_passage(invented_values, passage) else "observed",
            source=f"{episode.id}/{step_index}/{passage.segment.order}",
            text=passage.text,
            topic=passage.topic,
        )
        for passage in (extract_passages(observation) if order is None else _list_passages_at(observation, order))
    ]


def list_header_facts(episode: Episode) -> list[Fact]:
    """Return the task of `episode` as a fact, followed by its answer if it has one."""
    site = get_site(episode.url)
    task = episode.task
    subject = ASSISTANT_SUBJECT if is_delegated(episode) else USER_SUBJECT
    kind: FactKind = "inferred" if is_delegated(episode) else "stated"
    facts = [Fact(subject, "task", task, site, episode.started, kind, f"{episode.id}/task", task)]
    if episode.status == "answered" and (answer := episode.answer):
        time = _get_step_time(episode, len(episode.steps))
        facts.append(Fact(task, "answer", answer, site, time, "inferred", f"{episode.id}/answer", answer))
    return facts


class _PassageReader:
    """Collects the passages of a page's rows in order, since a row may be the label or the heading of the next."""

    def __init__(self, observation: Observation) -> None:
        self.passages: list[Passage] = []
        self._observation = observation
        self._element_names = {element.name for element in observation.all_elements}
        self._pending_label = ""  # the previous row, if it may be a label
        self._heading = ""  # the last text without a value
        self._previous_line = 0

    def read_row(self, row: Sequence[Segment]) -> None:
        previous_label = self._pending_label
        self._pending_label = ""
        is_control = self._element_names.issuperset(segment.text for segment in row)
        box = Box.from_union(segment.box for segment in row)
        sentences = list(_split_row_sentences(row))
        for text, segment in sentences:
            relation, value = split_label(text)
            passage = Passage(text, relation, value, segment, box, is_control, (), (segment.line,))
            if len(sentences) == 1 and not (relation or is_control):
                passage = self._attach_label(passage, row, previous_label)
            self._append_passage(passage)

    def _attach_label(self, passage: Passage, row: Sequence[Segment], previous_label: str) -> Passage:
        """Return `passage`, a whole row without a label, with its first cell or the previous row as the label."""
        if len(row) == 2 and is_label(row[0].text) and row[0].text not in self._element_names:
            return passage._replace(relation=row[0].text, value=row[1].text, segment=row[1])
        if is_label(passage.text) and passage.text != self._observation.title:
            self._pending_label = passage.text
        if not previous_label:
            return passage
        if self.passages and self.passages[-1].text == previous_label:
            self.passages.pop()
        is_value = previous_label.endswith(":") or re.search(r"\d", passage.text)
        return passage._replace(
            text=f"{previous_label}\n{passage.text}",
            relation=previous_label.rstrip(":") if is_value else "",
            lines=(self._previous_line, *passage.lines),
        )

    def _append_passage(self, passage: Passage) -> None:
        self._previous_line = passage.segment.line
        page_key = _get_page_key(self._observation)
        if passage.relation:
            self.passages.append(passage._replace(topic=(*page_key, self._heading, passage.relation)))
            return
        if not self._pending_label.endswith(":"):
            self._heading = passage.text
        self.passages.append(passage._replace(value=passage.text, topic=(*page_key, passage.text)))


def _get_page_key(observation: Observation) -> tuple[str, str]:
    return observation.url.partition("#")[0], observation.title


def _split_row_sentences(row: Sequence[Segment]) -> Iterator[tuple[str, Segment]]:
    """Yield each sentence of `row`, with the segment in which it starts."""
    segment_index = 0
    segment_start = 0
    for match in SENTENCE.finditer(" ".join(segment.text for segment in row)):
        while segment_start + len(row[segment_index].text) <= match.start():
            segment_start += len(row[segment_index].text) + 1
            segment_index += 1
        yield match[0], row[segment_index]


def _list_field_passages(observation: Observation) -> Iterator[Passage]:
    """Yield the value of each text field and select, with its label. It is on no line of the page's text."""
    for element in observation.all_elements:
        if element.value and "password" not in element.state:
            text = normalize_line(describe_field(element))
            label = element.name.strip(" :*")
            segment = Segment(text, element.box, element.order, -1)
            topic = (*_get_page_key(observation), element.context, label)
            yield Passage(text, label, element.value, segment, element.box, is_control=False, topic=topic)


def _list_passages_at(observation: Observation, order: int) -> list[Passage]:
    """Return the passages of the line of the segment with `order`, or else a passage for the element with it."""
    line = next((segment.line for segment in observation.all_segments if segment.order == order), None)
    if line is not None:
        return [passage for passage in extract_passages(observation) if line in passage.lines]
    return [_create_element_passage(element) for element in observation.all_elements if element.order == order]


def _create_element_passage(element: Element) -> Passage:
    description = describe_field(element) if element.value else element.name
    text = " ".join(filter(None, [description, *element.options]))
    relation = element.name if element.value else ""
    segment = Segment(text, element.box, element.order, 0)
    return Passage(text, relation, element.value or text, segment, element.box, is_control=True, topic=())


def _get_step_time(episode: Episode, step_index: int) -> str:
    elapsed_seconds = sum(sum(step.seconds.values()) for step in episode.steps[:step_index])
    time = datetime.fromisoformat(episode.started) + timedelta(seconds=elapsed_seconds)
    return time.isoformat(timespec="milliseconds")
