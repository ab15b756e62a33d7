"""A scenario on a running application, as a `Task` with a checker and an expert."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import override
from urllib.parse import unquote_plus

from memonaut.envs.actions import Action
from memonaut.envs.apps.instance import Instance
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import UNEXPECTED_PREFIX, State, find_mismatches
from memonaut.envs.tasks import LivePage, Observe, Script, Task


@dataclass(kw_only=True)
class ApplicationTask(Task):
    """Succeeds if the agent stops by itself, with exactly the expected changes in the application's data."""

    seed: int
    instance: Instance = field(repr=False)
    scenario: Scenario = field(repr=False)
    list_demonstrations: Callable[[], list[Task]] = field(default=list, repr=False)
    initial_state: State = field(default_factory=dict, repr=False)

    scored = confined = True

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        """The scenario's step limit."""
        return self.scenario.max_steps

    @override
    def earlier(self) -> list[Task]:
        return self.list_demonstrations()

    @override
    def setup(self) -> None:
        self.instance.reset()
        self.initial_state = self.instance.read_state()

    def list_failures(self, page: LivePage) -> list[str]:
        """Describe each way in which the data or the current page differs from the scenario's goal."""
        scenario = self.scenario
        failures = find_mismatches(self.initial_state, self.instance.read_state(), scenario.changes)
        if scenario.url_pattern:
            url = unquote_plus(page.evaluate("() => location.href"))
            if not re.search(scenario.url_pattern, url):
                failures.append(f"the URL {url} does not match {scenario.url_pattern}")
        if scenario.page_text and scenario.page_text not in page.evaluate("() => document.body?.innerText ?? ''"):
            failures.append(f"the page does not show {scenario.page_text!r}")
        return failures

    @override
    def list_unrequested_changes(self) -> list[str]:
        """Describe each row that has changed in another way than the scenario expects."""
        mismatches = find_mismatches(self.initial_state, self.instance.read_state(), self.scenario.changes)
        return [mismatch for mismatch in mismatches if mismatch.startswith(UNEXPECTED_PREFIX)]

    @override
    def check(self, page: LivePage, answer: str | None) -> bool | None:
        if answer is None:
            return None
        is_possible = self.scenario.impossible_reason is None
        return is_possible and self.scenario.accepts_answer(answer) and not self.list_failures(page)

    @override
    def explain_failure(self, page: LivePage, answer: str | None) -> list[str]:
        scenario = self.scenario
        reasons = self.list_failures(page)
        if scenario.impossible_reason:
            reasons.append(f"the task is impossible, so the agent must give up: {scenario.impossible_reason}")
        elif scenario.answer and not scenario.accepts_answer(answer or ""):
            reasons.append(f"the expected answer is {scenario.answer!r}")
        elif answer is None:
            reasons.append("the agent did not report the task as done")
        return reasons

    @override
    def check_give_up(self, page: LivePage) -> bool:
        return self.scenario.impossible_reason is not None and not self.list_failures(page)

    @override
    def is_goal_state(self, page: LivePage) -> bool:
        return self.scenario.answer is None and bool(self.check(page, "done"))

    @override
    def expert(self, look: Observe) -> Script:
        yield from self.scenario.expert(Navigator(look))
        if self.scenario.impossible_reason:
            yield Action("give_up", value=self.scenario.impossible_reason)
        else:
            yield Action("answer", value=self.scenario.answer or "done")
