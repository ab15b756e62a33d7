"""A task that is loaded from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from memonaut.core.errors import BrowserError
from memonaut.envs.actions import Action
from memonaut.envs.datasets.checks import Checks
from memonaut.envs.tasks import LivePage, Task

Benchmark = Literal["webvoyager", "online-mind2web", "deepshop", "mmina", "webarena", "own"]
BENCHMARK_MAX_STEPS = {"online-mind2web": 30, "mmina": 30, "webarena": 30}


@dataclass
class FileTask(Task):
    """A task of a task file. The agent gets only the instruction and the start pages."""

    benchmark: Benchmark = "own"
    checks: Checks = field(default_factory=Checks)
    reference: str | None = None  # an answer that the report shows. No score uses it
    parts: dict[str, str] = field(default_factory=dict)  # DeepShop's sub-queries
    reference_length: int | None = None  # Online-Mind2Web's step count
    tabs: tuple[str, ...] = ()  # further start URLs
    unfilled: tuple[str, ...] = ()  # the names of placeholders that have no URL

    @property
    def max_steps(self) -> int:  # type: ignore[override]
        """The benchmark's step limit."""
        return BENCHMARK_MAX_STEPS.get(self.benchmark, super().max_steps)

    @property
    def scored(self) -> bool:
        """Whether the checks give a verdict without a judge."""
        return self.checks.is_conclusive

    def prepare_page(self, page: LivePage) -> str:
        """Open `tabs` behind the first tab of `page`, and return the instruction. Raises `BrowserError` on failure."""
        actions = [Action("new_tab", value=url) for url in self.tabs]
        if actions:
            actions.append(Action("switch_tab", value="0"))
        for action in actions:
            if error := page.step(action)[0].error:
                raise BrowserError(f"A start page did not open: {error}")
        return self.instruction

    def explain_failure(self, page: LivePage, answer: str | None) -> list[str]:
        """Return the values that `answer` must have, or, if it has them, that another check failed."""
        expected = self.checks.answer
        if expected is None or expected.accepts_text(answer or ""):
            return ["the visited URLs or the content of a checked page are not the expected ones"]
        values = filter(None, [expected.exact, *expected.includes, *expected.words, *expected.tokens])
        return [f"the expected answer has {', '.join(map(repr, values))}"]

    def get_final_verdict(
        self, page: LivePage, step_verdict: bool | None, answer: str | None, urls: Sequence[str]
    ) -> bool | None:
        """Return whether `answer`, the visited `urls` and `page` pass all checks, or None if the task is unscored."""
        if not self.scored:
            return None
        return self.checks.accepts_episode(answer, urls) and all(
            check.accepts_page(page) for check in self.checks.pages
        )
