"""A run's failures, grouped by their diagnosed cause."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from memonaut.eval.diagnosis.findings import CAUSE_TITLES, Cause
from memonaut.eval.diagnosis.summary import Diagnosis
from memonaut.eval.replay.export import update_linked_page
from memonaut.eval.replay.repository import open_repository
from memonaut.eval.results.metrics import Result


@dataclass(frozen=True)
class Failure:
    """A task that failed or ended in an error in `arm`. `diagnosis` is None if it has no stored episode."""

    arm: str
    result: Result
    diagnosis: Diagnosis | None

    @property
    def cause(self) -> Cause:
        """The cause that the report lists it under."""
        if self.result.status in ("error", "crashed"):
            return "error"
        return self.diagnosis.cause if self.diagnosis else "unknown"


def diagnose_failures(run_directory: Path, results: Mapping[str, Mapping[str, Result]]) -> Iterator[Failure]:
    """Yield the failures among `results`, which are by arm and task id, and update their replay pages.

    A page is written when its episode ends, which is before a judge's verdict and before later verified runs.
    """
    with open_repository(run_directory) as repository:
        for arm, arm_results in results.items():
            for result in arm_results.values():
                stored = repository.get_episode(result.episode) if result.episode else None
                has_failed = result.outcome in ("failure", "error")
                diagnosis = None
                if stored and (has_failed or result.judge):
                    diagnosis = repository.diagnose_episode(stored)
                    update_linked_page(repository, stored, diagnosis)
                if has_failed:
                    yield Failure(arm, result, diagnosis)


def group_by_cause(failures: list[Failure]) -> dict[Cause, list[Failure]]:
    """Return the `failures` of each cause that has any, the most frequent cause first."""
    groups = {cause: [failure for failure in failures if failure.cause == cause] for cause in CAUSE_TITLES}
    return dict(sorted(((cause, group) for cause, group in groups.items() if group), key=lambda item: -len(item[1])))
