"""Findings from holding each value and each target against the task, with no other run to compare with."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from memonaut.agent.workflows.substitution import contains_value, normalize_text
from memonaut.envs.observation import Element
from memonaut.eval.diagnosis.correspondence import is_overwritten
from memonaut.eval.diagnosis.findings import MODERATE, STRONG, WEAK, Cause, Finding
from memonaut.eval.diagnosis.task_text import TaskText, get_row_text, list_words, quote_text
from memonaut.memory.episodes import Episode, Step


def _describe_usage(step: Step) -> str:
    target = step.observation.element(step.action.element)
    target_text = get_row_text(target, step.observation) if target and step.action.kind == "click" else ""
    return f"{step.action.value or ''} | {target_text}"


def _is_submission(step: Step) -> bool:
    target = step.observation.element(step.action.element)
    clicks_button = step.action.kind == "click" and target is not None and target.role == "button"
    return clicks_button or step.action.kind == "press" or bool(step.writes)


def _is_on_page(url: str, step: Step) -> bool:
    return step.observation.url == url


class SourceCheck:
    """Checks the steps of `episode` against its task."""

    def __init__(self, episode: Episode) -> None:
        self._steps = episode.steps
        self._has_answered = episode.status == "answered"
        self._task = TaskText(episode.task)
        usage = "\n".join(_describe_usage(step) for step in episode.steps if step.action.kind != "give_up")
        self._used_words = list_words(usage)
        self._unused_literals = [literal for literal in self._task.literals if not contains_value(usage, literal)]

    def list_findings(self) -> Iterator[Finding]:
        """Yield the findings of every step."""
        for index, step in enumerate(self._steps):
            target = step.observation.element(step.action.element)
            if step.action.kind == "type":
                yield from self._check_typed_value(index, step)
            elif step.action.kind == "answer":
                yield from self._check_answer(index, step)
            elif target and step.action.kind == "select":
                yield from self._check_option(index, step.action.value or "", target)
            elif target and step.action.kind == "click":
                yield from self._check_clicked_element(index, step, target)
        yield from self._find_unsubmitted_form()
        yield from self._find_unused_literal()

    def _check_typed_value(self, index: int, step: Step) -> Iterator[Finding]:
        value = step.action.value or ""
        if is_overwritten(self._steps, index):
            return
        literal = self._task.find_truncated_literal(value)
        unsourced_texts = [claim.text for claim in step.claims if not claim.source]
        unused_note = (
            f" The task's {quote_text(self._unused_literals[0])} is never used." if self._unused_literals else ""
        )
        if literal in self._unused_literals:
            yield Finding(
                index, "wrong_value", f"The value is only a part of the task's {quote_text(literal)}.", STRONG
            )
        elif unsourced_texts:
            reason = f"{quote_text(unsourced_texts[0])} is neither in the task nor on any page.{unused_note}"
            yield Finding(index, "wrong_value", reason, MODERATE)
        elif any(claim.kind == "observed" for claim in step.claims) and not self._is_copy_plausible(index, value):
            reason = f"The value is copied from a page, and not from the task.{unused_note}"
            yield Finding(index, "wrong_value", reason, MODERATE if unused_note else WEAK)
        elif self._is_typed_elsewhere(index):
            reason = f"The same value also goes into another field.{unused_note}"
            yield Finding(index, "wrong_value", reason, MODERATE if unused_note else WEAK)

    def _is_copy_plausible(self, index: int, value: str) -> bool:
        """Return whether an earlier page had the value and this page does not, as when a task asks to carry it over."""
        is_on_this_page = any(value in line for line in self._steps[index].observation.all_lines)
        return not is_on_this_page and not self._unused_literals

    def _is_typed_elsewhere(self, index: int) -> bool:
        action = self._steps[index].action
        return "{{" not in (action.value or "") and any(
            other.action.kind in ("type", "select")
            and other.action.value == action.value
            and other.action.element != action.element
            and other.observation.url == self._steps[index].observation.url
            for other in self._steps
        )

    def _check_answer(self, index: int, step: Step) -> Iterator[Finding]:
        for claim in step.claims:
            if not claim.source:
                reason = f"The answer's {quote_text(claim.text)} is neither in the task nor on any page."
                yield Finding(index, "wrong_answer", reason, WEAK)
                return

    def _check_option(self, index: int, value: str, target: Element) -> Iterator[Finding]:
        if self._task.states_value(value) or is_overwritten(self._steps, index):
            return
        stated_options = [option for option in target.options if self._task.states_value(option)]
        if stated_options:
            reason = f"The task names the option {quote_text(stated_options[0])}, and not {quote_text(value)}."
            yield Finding(index, "wrong_value", reason, STRONG)
        elif not list_words(value) & self._task.words:
            yield Finding(index, "wrong_value", f"The task does not name the option {quote_text(value)}.", WEAK)

    def _check_clicked_element(self, index: int, step: Step, target: Element) -> Iterator[Finding]:
        """Yield a finding if a similar element has a value of the task that the run never uses."""
        unused_words = self._task.value_words - self._used_words
        for element in step.observation.all_elements:
            if element.role != target.role or element is target:
                continue
            is_duplicate = normalize_text(element.name) == normalize_text(target.name)
            label = element.context if is_duplicate else element.name
            if list_words(label) & unused_words and self._task.states_value(label):
                reason = f"The task names {quote_text(label)}, which is on this page and is never used."
                yield Finding(index, "wrong_target", reason, MODERATE if is_duplicate else WEAK)
                return

    def _find_unsubmitted_form(self) -> Iterator[Finding]:
        """Yield the step after a typed value, if no later step on that page presses a key or a button."""
        for index, step in enumerate(self._steps[:-1]):
            following_steps = self._steps[index + 1 :]
            if step.action.kind != "type" or following_steps[0].action.kind not in ("click", "answer"):
                continue
            on_same_page = takewhile(partial(_is_on_page, step.observation.url), following_steps)
            if not any(map(_is_submission, on_same_page)):
                cause: Cause = "early_stop" if following_steps[0].action.kind == "answer" else "wrong_target"
                yield Finding(index + 1, cause, "The value that was just typed is never submitted.", WEAK)

    def _find_unused_literal(self) -> Iterator[Finding]:
        """Yield the step that submits a form, or else stops, although the run never met a value of the task."""
        page_text = "\n".join(line for step in self._steps for line in step.observation.all_lines)
        missing = [literal for literal in self._unused_literals if not contains_value(page_text, literal)]
        if not (missing and self._has_answered):
            return
        note = f"the task's {quote_text(missing[0])} is never used"
        last_index = len(self._steps) - 1
        previous = self._steps[max(0, last_index - 1)]
        has_empty_field = any(e.is_form_field and not e.value for e in previous.observation.all_elements)
        if has_empty_field and _is_submission(previous):
            yield Finding(last_index - 1, "missing_value", f"The form has an empty field, and {note}.", WEAK)
        else:
            yield Finding(last_index, "early_stop", f"The run stops, although {note}.", WEAK)
