"""Memory as verbatim text: the best-matching lines within a token budget, or the whole raw history."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from memonaut.envs.observation import BYTES_PER_TOKEN, Observation
from memonaut.memory.episodes import Episode, Source, Step
from memonaut.memory.evidence import RECENT_STEPS, format_action_line, list_new_lines, normalize_line
from memonaut.memory.facts.labels import is_label
from memonaut.memory.interface import Recollection
from memonaut.memory.procedures import TokenCounter, count_line_tokens, recall_procedures
from memonaut.memory.retrieval.bm25 import Bm25Index

TEXT_TOKEN_BUDGET = 256  # tokens
REPLAY_TOKEN_BUDGET = 5000  # tokens. With a full page, this fills the default model's context
MIN_RELATIVE_SCORE = 0.25  # of the best passage's. A weaker match would only distract the policy
# The weight of each part of the state in the BM25 query.
EMPTY_FIELD_WEIGHT = 3
PAGE_TEXT_WEIGHT = 2
CONTROL_WEIGHT = 1
TASK_WEIGHT = 0.5


def estimate_tokens(text: str) -> int:
    """Return an estimate of the token count of `text`, for a policy whose tokenizer is not available."""
    return len(text.encode()) // BYTES_PER_TOKEN + 1


class _Passage(NamedTuple):
    step: int
    heading: str
    lines: tuple[str, ...]
    search_text: str


def _format_heading(step: Step) -> str:
    return f"on {normalize_line(step.observation.title)}"


def _describe_action(step: Step) -> str:
    return f"{format_action_line(step)} (failed)" if step.error else format_action_line(step)


def _list_passages(steps: Sequence[Step], index: int) -> list[_Passage]:
    """Return a passage for each new line of step `index`, and one for its action. A label includes the next line."""
    step = steps[index]
    heading = _format_heading(step)
    excluded_lines = {step.observation.title, *(element.name for element in step.observation.all_elements)}
    new_lines = list_new_lines(steps, index)
    passages = []
    for line, next_line in zip_longest(new_lines, new_lines[1:]):
        if line in excluded_lines:
            continue
        lines = [f"- {line}"]
        if is_label(line) and next_line is not None and next_line not in excluded_lines:
            lines.append(f"- {next_line}")
        passages.append(_Passage(index, heading, tuple(lines), " ".join(lines)))
    action_line = _describe_action(step)
    return [*passages, _Passage(index, heading, (action_line,), action_line.partition(" ")[2])]


def _build_queries(task: str, observation: Observation) -> list[tuple[str, float]]:
    """Return the weighted BM25 queries for the current state."""
    control_names = [element.name for element in observation.elements]
    empty_fields = [element.name for element in observation.all_elements if element.is_form_field and not element.value]
    page_lines = [observation.title, *(line for line in observation.lines if line not in control_names)]
    return [
        (" ".join(empty_fields), EMPTY_FIELD_WEIGHT),
        (" ".join(page_lines), PAGE_TEXT_WEIGHT),
        (" ".join(control_names), CONTROL_WEIGHT),
        (task, TASK_WEIGHT),
    ]


class TextMemory:
    """Recalls the procedures of verified earlier episodes, then the best-matching lines of expired steps.

    The result fits in `token_budget` tokens, as the function `count_tokens` measures them.
    """

    mode = "text"

    def __init__(self, token_budget: int = TEXT_TOKEN_BUDGET, count_tokens: TokenCounter = estimate_tokens) -> None:
        self._token_budget = token_budget
        self._count_tokens = count_tokens
        self._clear_index()

    def _clear_index(self) -> None:
        self._indexed_steps: list[Step] = []
        self._passages: list[_Passage] = []
        self._index = Bm25Index()

    def recall(self, episode: Episode, observation: Observation, earlier: Sequence[Episode] = ()) -> Recollection:
        """Return lines of text and their sources. `Memory.recall` describes the parameters."""
        self._update_index(episode)
        matches = self._search_passages(episode.task, observation)
        procedure_budget = self._token_budget // 2 if matches else self._token_budget
        procedure_lines, sources = recall_procedures(episode, earlier, procedure_budget, self._count_tokens)
        remaining_tokens = self._token_budget - count_line_tokens(procedure_lines, self._count_tokens)
        lines_by_heading: dict[str, list[str]] = {}
        for passage, score in matches:
            page_lines = lines_by_heading.get(passage.heading, [])
            new_lines = [line for line in (passage.heading, *passage.lines) if line not in page_lines]
            token_count = count_line_tokens(new_lines, self._count_tokens)
            if new_lines and token_count <= remaining_tokens:
                remaining_tokens -= token_count
                lines_by_heading[passage.heading] = page_lines + new_lines
                sources.append(Source(episode.id, passage.step, passage.step, "working", round(score, 4)))
        passage_lines = [line for page_lines in lines_by_heading.values() for line in page_lines]
        return Recollection(lines=(*procedure_lines, *passage_lines), sources=tuple(sources))

    def _update_index(self, episode: Episode) -> None:
        expired = episode.steps[:-RECENT_STEPS]
        is_continuation = len(expired) >= len(self._indexed_steps) and all(
            step is indexed for step, indexed in zip(expired, self._indexed_steps, strict=False)
        )
        if not is_continuation:  # another episode, or this one after a password was redacted from it
            self._clear_index()
        for index in range(len(self._indexed_steps), len(expired)):
            passages = _list_passages(expired, index)
            self._passages += passages
            self._index.add_texts(passage.search_text for passage in passages)
        self._indexed_steps = expired

    def _search_passages(self, task: str, observation: Observation) -> list[tuple[_Passage, float]]:
        """Return the matching passages that are not visible now, best and newest first, with relative scores."""
        scores = self._index.score_texts(*_build_queries(task, observation))
        visible_lines = {f"- {line}" for line in observation.lines}
        indexes = [index for index in scores if not visible_lines.issuperset(self._passages[index].lines)]
        indexes.sort(key=lambda index: (-scores[index], -index))
        best_score = scores[indexes[0]] if indexes else 0
        strong_indexes = [index for index in indexes if scores[index] >= MIN_RELATIVE_SCORE * best_score]
        return [(self._passages[index], scores[index] / best_score) for index in strong_indexes]


class ReplayMemory:
    """Recalls all that the earlier episodes and the expired steps showed and did, dropping the oldest steps first.

    The steps fit in `token_budget` tokens, as the function `count_tokens` measures them.
    """

    mode = "replay"

    def __init__(self, token_budget: int = REPLAY_TOKEN_BUDGET, count_tokens: TokenCounter = estimate_tokens) -> None:
        self._token_budget = token_budget
        self._count_tokens = count_tokens

    def recall(self, episode: Episode, observation: Observation, earlier: Sequence[Episode] = ()) -> Recollection:
        """Return lines of text and their sources, oldest first. `Memory.recall` describes the parameters."""
        histories = [(other, other.steps, "episodic") for other in earlier if other.id != episode.id]
        histories.append((episode, episode.steps[:-RECENT_STEPS], "working"))
        remaining_tokens = self._token_budget
        lines: list[str] = []
        sources: list[Source] = []
        for source, steps, role in reversed(histories):
            first_index = len(steps)
            while first_index:
                step_lines = _describe_step(steps, first_index - 1)
                remaining_tokens -= self._count_tokens("\n".join(step_lines))
                if remaining_tokens < 0:
                    break
                first_index -= 1
                lines = step_lines + lines
            if first_index < len(steps):
                sources.insert(0, Source(source.id, first_index, len(steps) - 1, role, 1.0))
                if role == "episodic":
                    lines.insert(0, f"earlier: {normalize_line(source.task)}")
        return Recollection(lines=tuple(lines), sources=tuple(sources))


def _describe_step(steps: Sequence[Step], index: int) -> list[str]:
    """Return the heading of step `index` if its title is new, then its new lines and its action."""
    step = steps[index]
    lines = []
    if index == 0 or steps[index - 1].observation.title != step.observation.title:
        lines.append(_format_heading(step))
    lines += [f"- {line}" for line in list_new_lines(steps, index) if line != step.observation.title]
    return [*lines, _describe_action(step)]
