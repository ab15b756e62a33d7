"""Recalls the action sequences of verified earlier episodes as text. Text memory and optical recall share it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from memonaut.memory.episodes import Episode, Source
from memonaut.memory.evidence import format_action_line, normalize_line
from memonaut.memory.retrieval.bm25 import Bm25Index

TASK_MATCH_WEIGHT = 0.25  # of a match with an episode's task, relative to one with a line that it showed
TRANSIT_PAGE_WEIGHT = 0.5  # of a line on a page where the episode only followed a link
TokenCounter = Callable[[str], int]


class _PageLine(NamedTuple):
    episode_index: int
    step: int
    text: str
    used_control: bool  # whether the step acted on an element other than a link


def count_line_tokens(lines: Sequence[str], count_tokens: TokenCounter) -> int:
    """Return the number of tokens that `lines` add to a prompt, according to `count_tokens`."""
    return count_tokens("".join(f"\n{line}" for line in lines))


def _list_page_lines(episodes: Sequence[Episode]) -> list[_PageLine]:
    lines = []
    for episode_index, episode in enumerate(episodes):
        for step_index, step in enumerate(episode.steps):
            target = step.observation.element(step.action.element)
            used_control = target is not None and target.role != "link"
            texts = map(normalize_line, step.observation.lines)
            lines += [_PageLine(episode_index, step_index, text, used_control) for text in texts]
    return lines


def _rank_episodes(task: str, episodes: Sequence[Episode]) -> list[tuple[Episode, _PageLine | None]]:
    """Return the `episodes` that match `task`, best first, each with its best-matching page line.

    Of episodes with the same best line, only the newest is returned.
    """
    lines = _list_page_lines(episodes)
    best_lines: dict[int, _PageLine] = {}
    line_scores: dict[int, float] = {}
    for line_index, score in Bm25Index(line.text for line in lines).score_texts((task, 1)).items():
        line = lines[line_index]
        weighted_score = score if line.used_control else TRANSIT_PAGE_WEIGHT * score
        if weighted_score > line_scores.get(line.episode_index, 0):
            best_lines[line.episode_index] = line
            line_scores[line.episode_index] = weighted_score
    scores = Bm25Index(episode.task for episode in episodes).score_texts((task, TASK_MATCH_WEIGHT))
    scores |= {index: scores.get(index, 0) + score for index, score in line_scores.items()}
    newest_indexes = {(line.text, line.used_control): index for index, line in sorted(best_lines.items())}
    superseded_indexes = best_lines.keys() - newest_indexes.values()
    ranked_indexes = sorted(scores.keys() - superseded_indexes, key=lambda index: (-scores[index], -index))
    return [(episodes[index], best_lines.get(index)) for index in ranked_indexes]


def _list_remaining_actions(episode: Episode, taken_actions: Counter[str], best_line: _PageLine | None) -> list[str]:
    """Return the action lines of `episode` without `taken_actions`, and `best_line` before the step that showed it."""
    lines = []
    unmatched_counts = taken_actions.copy()
    for index, step in enumerate(episode.steps):
        if best_line and best_line.step == index:
            lines.append(f"- {best_line.text}")
        line = format_action_line(step)
        unmatched_counts[line] -= 1
        if step.action.kind == "answer":
            lines.append(line if step.action.value == "done" else "answer")  # an old answer may be out of date
        elif unmatched_counts[line] < 0 and step.error is None:
            lines.append(line)
    return lines


def recall_procedures(
    episode: Episode, earlier: Sequence[Episode], token_budget: int, count_tokens: TokenCounter
) -> tuple[list[str], list[Source]]:
    """Return the lines and sources of the verified `earlier` episodes that match the task of `episode`, best first.

    Actions that `episode` has already taken are omitted. The lines fit in `token_budget`: the best episode is
    truncated if necessary, and any other is included whole or not at all.
    """
    verified = [other for other in earlier if other.success and other.id != episode.id]
    if not verified:
        return [], []
    taken_actions = Counter(format_action_line(step) for step in episode.steps if step.error is None)
    lines: list[str] = []
    sources = []
    for rank, (other, best_line) in enumerate(_rank_episodes(episode.task, verified), 1):
        actions = _list_remaining_actions(other, taken_actions, best_line)
        section = [f"earlier: {normalize_line(other.task)}", *actions]
        if rank == 1 and count_line_tokens(section, count_tokens) > token_budget:
            section = ["earlier:", *actions]
            while section and count_line_tokens(section, count_tokens) > token_budget:
                section.pop()
        token_count = count_line_tokens(section, count_tokens)
        if len(section) > 1 and token_count <= token_budget:
            token_budget -= token_count
            lines += section
            sources.append(Source(other.id, 0, len(other.steps) - 1, "episodic", round(1 / rank, 4)))
    return lines, sources
