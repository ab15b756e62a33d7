"""The episode so far as the generic dialect shows it: steps with the model's reasoning, results, notes and the plan."""

from collections.abc import Sequence

from memonaut.agent.dialects.generic_reply import GenericReply, split_reply
from memonaut.agent.listing import format_evidence, list_evidence, write_action
from memonaut.agent.page_items import list_items
from memonaut.agent.types import Situation
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Step
from memonaut.memory.evidence import RECENT_STEPS, normalize_line

MAX_REASONING_CHARACTERS = 1500  # of one reply
MAX_TOTAL_REASONING_CHARACTERS = 12_000
MAX_TOTAL_RESULT_CHARACTERS = 30_000
MAX_PLAN_CHARACTERS = 3000
MAX_REMOVED_TEXT_CHARACTERS = 600  # of one earlier page
MAX_ACTION_CHARACTERS = 200
MAX_URL_CHARACTERS = 150


def _truncate_text(text: str, max_characters: int) -> str:
    return text if len(text) <= max_characters else f"{text[:max_characters]}..."


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _prefix_lines(text: str, prefix: str) -> str:
    """Return `text` with `prefix` before each line, so that it can't imitate a heading or a step of the prompt."""
    return "\n".join(prefix + line for line in text.splitlines())


def _parse_replies(history: Sequence[Step]) -> dict[int, GenericReply]:
    """Return the parsed reply of each step that has a readable one, by step index."""
    replies = {}
    for index, step in enumerate(history):
        try:
            replies[index] = split_reply(step.reply or "")
        except ValueError:
            continue
    return replies


def _select_latest(texts: dict[int, str], max_characters: int) -> dict[int, str]:
    """Return the latest of `texts`, by step index, that fit in `max_characters`. The last one is always included."""
    selected: dict[int, str] = {}
    for index, text in reversed(texts.items()):
        max_characters -= len(text)
        if selected and max_characters < 0:
            break
        selected[index] = text
    return selected


def _list_page_texts(observation: Observation, situation: Situation) -> list[str]:
    items = list_evidence(list_items(observation, situation.task), situation.history)
    return list(dict.fromkeys(map(format_evidence, items)))


def _find_removed_text(situation: Situation) -> dict[int, str]:
    """Return, by step index, text that a recent step's page had and no later page has. Memory skips these steps."""
    history = situation.history
    later_texts = set(_list_page_texts(situation.observation, situation))
    removed_by_index = {}
    for index in reversed(range(len(history))[-RECENT_STEPS:]):
        texts = [text for text in _list_page_texts(history[index].observation, situation) if text not in later_texts]
        later_texts.update(texts)
        remaining_characters = MAX_REMOVED_TEXT_CHARACTERS
        selected = []
        for text in texts:  # each is shown whole or not at all, since a cut could change a value
            if len(text) <= remaining_characters:
                remaining_characters -= len(text)
                selected.append(text)
        if selected:
            removed_by_index[index] = "; ".join(selected)
    return removed_by_index


def _format_action(step: Step) -> str:
    """Return the step's action on one line, with its error if it failed."""
    if step.action.kind == "note":
        text = "note"
    elif step.action.element is not None and not step.observation.element(step.action.element):
        text = f"{step.action.kind} [{step.action.element}]"  # an earlier action of its list removed the element
    else:
        text = _truncate_text(write_action(step.action, step.observation), MAX_ACTION_CHARACTERS)
    if step.action.keep_text:
        text += " (appended)"
    if step.error:
        text += f" (failed: {normalize_line(step.error)})"
    return text


def _count_skipped_actions(history: Sequence[Step], replies: dict[int, GenericReply]) -> dict[int, int]:
    """Return, by the index of each failed step, how many later actions of the same reply were not run."""
    counts = {}
    queued_count = 0
    for index, step in enumerate(history):
        if step.reply is None:
            queued_count = max(0, queued_count - 1)
        else:
            queued_count = len(replies[index].actions) - 1 if index in replies else 0
        if step.error and queued_count:
            counts[index] = queued_count
            queued_count = 0
    return counts


def _format_steps(situation: Situation, replies: dict[int, GenericReply]) -> str:
    history = situation.history
    all_reasoning = {
        index: _truncate_text(_collapse_whitespace(reply.reasoning), MAX_REASONING_CHARACTERS)
        for index, reply in replies.items()
        if reply.reasoning
    }
    reasoning = _select_latest(all_reasoning, MAX_TOTAL_REASONING_CHARACTERS)
    all_results = {index: step.result for index, step in enumerate(history) if step.result}
    results = _select_latest(all_results, MAX_TOTAL_RESULT_CHARACTERS)
    removed_text = _find_removed_text(situation)
    skipped_counts = _count_skipped_actions(history, replies)
    lines = []
    for index, step in enumerate(history):
        if index == 0 or step.observation.url != history[index - 1].observation.url:
            lines.append(f"On {_truncate_text(step.observation.url, MAX_URL_CHARACTERS)}")
        if index in removed_text:
            lines.append(f"  No longer on the page: {removed_text[index]}")
        if index in reasoning:
            lines.append(f"  You wrote: {reasoning[index]}")
        lines.append(f"  {index + 1}. {_format_action(step)}")
        if index in results:
            lines.append(_prefix_lines(results[index], "    > "))
        elif index in all_results:
            lines.append("    (Its result is no longer shown.)")
        if index in skipped_counts:
            lines.append(f"    (The remaining {skipped_counts[index]} of that list were not run.)")
    return "\n".join(lines) or "none"


def format_history(situation: Situation) -> str:
    """Return the prompt's sections for the steps of `situation`, and the notes and the latest plan among them."""
    replies = _parse_replies(situation.history)
    sections = [f"Steps so far:\n{_format_steps(situation, replies)}"]
    notes = [step.action.value or "" for step in situation.history if step.action.kind == "note" and not step.error]
    if notes:
        sections.append("\n".join(["Your notes:", *(_prefix_lines(f"- {note}", "  ") for note in notes)]))
    plans = [reply.plan for reply in replies.values() if reply.plan]
    if plans:
        sections.append(f"Your plan:\n{_prefix_lines(_truncate_text(plans[-1], MAX_PLAN_CHARACTERS), '  ')}")
    return "\n\n".join(sections)
