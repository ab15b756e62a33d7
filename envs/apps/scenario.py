"""A task template's output: the wording, the expert and the expected result for one set of values."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.state import Change, State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

MAX_ANSWER_CHARACTERS = 200


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """One task on an application. It succeeds only if every constraint below holds when the agent stops.

    Attributes:
        phrasings: At least three wordings of the instruction, as format strings over `values`.
        values: The seeded values that the instruction names.
        expert: Yields the actions that do the task, without the final `answer` or `give_up`.
        changes: The exact changes to the application's data. Any other change is a failure.
        answer: For a question, the text that the answer must contain as whole words.
        wrong_answers: Competing values that the answer must not contain.
        url_pattern: A regular expression that the final, percent-decoded URL must match.
        page_text: Text that the final page must contain.
        impossible_reason: Why the task cannot be done. The agent must then give up, with nothing changed.
        start_path: The first page, if it is not the application's home page.
        logged_in: Whether the browser starts with a login.
        max_steps: The step limit.
    """

    phrasings: Sequence[str]
    expert: Callable[[Navigator], Script]
    values: Mapping[str, object] = field(default_factory=dict)
    changes: Sequence[Change] = ()
    answer: str | None = None
    wrong_answers: Sequence[str] = ()
    url_pattern: str | None = None
    page_text: str | None = None
    impossible_reason: str | None = None
    start_path: str | None = None
    logged_in: bool = True
    max_steps: int = 15

    def accepts_answer(self, answer: str) -> bool:
        """Return whether `answer` has the expected value and no competing one. Without a question, any answer does."""
        if self.answer is None:
            return True
        expected = _compile_value(self.answer)
        if len(answer) > MAX_ANSWER_CHARACTERS or not expected.search(answer):
            return False
        remainder = expected.sub(" ", answer)
        return not any(_compile_value(wrong).search(remainder) for wrong in self.wrong_answers if wrong)


def _compile_value(value: str) -> re.Pattern[str]:
    """Return a pattern for `value` as whole words, and not as a part of a longer number."""
    return re.compile(rf"(?<![\w-])(?<!\d[.,]){re.escape(value)}(?![\w]|[.,-]\d)", re.IGNORECASE)


type Template = Callable[[Faker, State], Scenario]  # from a seeded generator and the application's initial data
