"""The result of one task, and the metrics of many."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from memonaut.memory.episodes import Episode, Usage

APPLICATION_GROUP = re.compile(r"([^.]+)\.[^.]+")
ResultOutcome = Literal["success", "failure", "error", "unscored"]


@dataclass(frozen=True)
class Result:
    """One line of results.jsonl."""

    task: str
    group: str
    episode: str | None  # None if the first page never opened
    instruction: str | None
    status: str
    success: bool | None  # None without a checker, or after an error of the environment
    answer: str | None = None
    steps: int = 0
    seconds: float = 0
    error: str | None = None
    memory_tokens: int = 0  # the sum over its steps
    unsourced: Sequence[str] = ()
    attempts: int = 1
    judge: str | None = None  # the judge that gave the verdict, if no checker did
    prompt_tokens: int = 0  # as the policy's endpoint reported them
    completion_tokens: int = 0
    rejection: Sequence[str] = ()  # why the checker or judge rejected it
    has_unrequested_change: bool | None = None  # in the application's data. None if the task can't tell

    @property
    def outcome(self) -> ResultOutcome:
        """The verdict. `error` means that the environment failed, and not the agent."""
        if self.status == "error":
            return "error"
        if self.success is None:
            return "unscored"
        return "success" if self.success else "failure"

    @classmethod
    def from_error(cls, task_id: str, group: str, error: str) -> Result:
        """Return the result of a task that `error` prevented from starting."""
        return cls(task_id, group, episode=None, instruction=None, status="error", success=None, error=error)

    @classmethod
    def from_crash(cls, task_id: str, group: str, episode: Episode, is_scored: bool) -> Result:
        """Return the result of an episode in which the agent's own code raised. It is a failure if `is_scored`."""
        return replace(
            cls.from_episode(task_id, group, episode), status="crashed", success=False if is_scored else None
        )

    @classmethod
    def from_episode(cls, task_id: str, group: str, episode: Episode) -> Result:
        """Return the result of the finished `episode`."""
        usage = episode.usage or Usage()
        return cls(
            task=task_id,
            group=group,
            episode=episode.id,
            instruction=episode.task,
            status=episode.status,
            success=episode.success,
            answer=episode.answer,
            steps=len(episode.steps),
            seconds=round(sum(sum(step.seconds.values()) for step in episode.steps), 3),
            error=episode.error,
            memory_tokens=sum(step.memory_tokens for step in episode.steps),
            unsourced=[claim.text for claim in episode.claims if not claim.source],
            prompt_tokens=usage.prompt_tokens,
            completion_tokens=usage.completion_tokens,
        )


@dataclass(frozen=True)
class Metrics:
    """The metrics of a set of results, under their names in summary.json. A rate is None if no result counts for it."""

    episodes: int
    success_rate: float | None  # errors count as failures, and unscored tasks are left out
    ci95: list[float] | None
    success_rate_without_errors: float | None
    successes: int
    failures: int
    errors: int
    unscored: int
    false_answers: int  # episodes that answered, and failed
    false_answer_rate: float | None
    false_answer_ci95: list[float] | None
    unrequested_changes: int  # episodes that changed the application's data in a way that the task did not request
    steps: float  # the mean per task
    memory_tokens: float  # the mean per step
    prompt_tokens: int
    completion_tokens: int
    seconds: float  # the mean per task


def compute_wilson_interval(success_count: int, total_count: int) -> list[float]:
    """Return the bounds of Wilson's 95% interval for `success_count` of `total_count`, which must be at least 1."""
    from scipy.stats import binomtest

    interval = binomtest(int(success_count), int(total_count)).proportion_ci(method="wilson")
    return [round(float(bound), 4) for bound in interval]


def compute_metrics(results: Sequence[Result], is_scored: bool) -> Metrics:
    """Return the metrics of `results`. Unless the run `is_scored`, errors alone give no success rate."""
    outcome_counts = Counter(result.outcome for result in results)
    success_count = outcome_counts["success"]
    decided_count = success_count + outcome_counts["failure"]
    rated_count = decided_count + outcome_counts["error"] if is_scored else 0
    checked = [result for result in results if result.episode and result.success is not None]
    false_answer_count = sum(result.status == "answered" and not result.success for result in checked)
    step_count = sum(result.steps for result in results)
    return Metrics(
        episodes=len(results),
        success_rate=success_count / rated_count if rated_count else None,
        ci95=compute_wilson_interval(success_count, rated_count) if rated_count else None,
        success_rate_without_errors=success_count / decided_count if decided_count else None,
        successes=success_count,
        failures=outcome_counts["failure"],
        errors=outcome_counts["error"],
        unscored=outcome_counts["unscored"],
        false_answers=false_answer_count,
        false_answer_rate=false_answer_count / len(checked) if checked else None,
        false_answer_ci95=compute_wilson_interval(false_answer_count, len(checked)) if checked else None,
        unrequested_changes=sum(bool(result.has_unrequested_change) for result in results),
        steps=round(step_count / max(1, len(results)), 1),
        memory_tokens=round(sum(result.memory_tokens for result in results) / max(1, step_count), 1),
        prompt_tokens=sum(result.prompt_tokens for result in results),
        completion_tokens=sum(result.completion_tokens for result in results),
        seconds=round(sum(result.seconds for result in results) / max(1, len(results)), 1),
    )


def summarize_results(results: Sequence[Result], is_scored: bool) -> dict[str, Any]:
    """Return the content of summary.json: the `Metrics` of all `results`, of each group and of each application."""
    summary = asdict(compute_metrics(results, is_scored))
    summary["judges"] = sorted({result.judge for result in results if result.judge})
    for key, partition in (("groups", group_results(results)), ("applications", group_by_application(results))):
        summary[key] = {name: asdict(compute_metrics(members, is_scored)) for name, members in partition.items()}
    return summary


def get_application(group: str) -> str | None:
    """Return the first part of a group named APPLICATION.TEMPLATE, or None for any other name."""
    match = APPLICATION_GROUP.fullmatch(group)
    return match[1] if match else None


def _partition_results(results: Iterable[Result], get_key: Callable[[Result], str | None]) -> dict[str, list[Result]]:
    by_key: dict[str, list[Result]] = {}
    for result in results:
        if key := get_key(result):
            by_key.setdefault(key, []).append(result)
    return dict(sorted(by_key.items()))


def group_by_application(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Return the `results` of each application, sorted by its name. Those without an application are left out."""
    return _partition_results(results, lambda result: get_application(result.group))


def group_results(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Return the `results` of each group, sorted by its name. Those without a group are left out."""
    return _partition_results(results, lambda result: result.group)
