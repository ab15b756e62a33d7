"""How often the first suspect of a diagnosis is the one wrong step that was injected into an expert's run."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from memonaut.eval.benchmarks.diagnosis_cases import Case, read_cases, record_cases
from memonaut.eval.diagnosis.summary import Diagnosis, create_diagnosis
from memonaut.eval.replay.repository import EpisodeRepository, open_repository
from memonaut.eval.results.metrics import compute_wilson_interval

APPLICATIONS = ("fossil", "helpdesk", "phpliteadmin", "shaarli")  # the diagnosis was tuned on other applications
CASES_PER_REPEAT = 20
TOP_COUNT = 3


@dataclass(frozen=True)
class HitRate:
    """How many of `count` cases had the wrong step as their first suspect, and among their first TOP_COUNT."""

    count: int
    first: int
    ci95: list[float]
    top: int


@dataclass(frozen=True)
class _ScoredCase:
    kind: str
    ranks: dict[str, int | None]  # of the wrong step, from 0, by method


def _find_rank(diagnosis: Diagnosis, step_index: int) -> int | None:
    step_indexes = [suspect.step_index for suspect in diagnosis.suspects]
    return step_indexes.index(step_index) if step_index in step_indexes else None


def _score_case(repository: EpisodeRepository, case: Case) -> _ScoredCase:
    stored = repository.find_episode(case.episode_id)
    steps_from_end = len(stored.episode.steps) - 1 - case.step_index
    ranks = {
        "with_verified_run": _find_rank(repository.diagnose_episode(stored), case.step_index),
        "without_verified_run": _find_rank(create_diagnosis(stored.episode), case.step_index),
        "last_steps_first": steps_from_end,
    }
    return _ScoredCase(case.kind, ranks)


def _compute_hit_rates(cases: Sequence[_ScoredCase]) -> dict[str, dict[str, Any]]:
    """Return a `HitRate`, as a dictionary, for each method."""
    hit_rates = {}
    for method in cases[0].ranks:
        ranks = [case.ranks[method] for case in cases]
        first_count = ranks.count(0)
        top_count = sum(rank is not None and rank < TOP_COUNT for rank in ranks)
        hit_rates[method] = asdict(
            HitRate(len(ranks), first_count, compute_wilson_interval(first_count, len(ranks)), top_count)
        )
    return hit_rates


def run_benchmark(repeats: int = 5, episodes: Path | None = None) -> dict[str, Any]:
    """Return the hit rates on CASES_PER_REPEAT * `repeats` failed episodes, over `all` and for each kind of error.

    The episodes are recorded live. With `episodes` they are kept there, and those it has are reused.
    """
    case_count = CASES_PER_REPEAT * repeats
    with ExitStack() as stack:
        directory = episodes or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cases = read_cases(directory)[:case_count]
        with closing(record_cases(directory, APPLICATIONS)) as new_cases:
            missing_cases = islice(new_cases, case_count - len(cases))
            cases += tqdm(missing_cases, "Recording", total=case_count, initial=len(cases), unit="episode")
        with open_repository(directory) as repository:
            scored_cases = [_score_case(repository, case) for case in cases]
    result = {"all": _compute_hit_rates(scored_cases)}
    for kind in sorted({case.kind for case in scored_cases}):
        result[kind] = _compute_hit_rates([case for case in scored_cases if case.kind == kind])
    return result


def format_result(result: dict[str, Any]) -> list[str]:
    """Return the `result` of `run_benchmark` as lines of text."""
    lines = []
    for kind, hit_rates in result.items():
        for method, fields in hit_rates.items():
            rate = HitRate(**fields)
            lines.append(
                f"{kind:<14} {method.replace('_', ' '):<21} first suspect {rate.first:>3} of {rate.count:<3} "
                f"(95%: {rate.ci95[0]:.0%} to {rate.ci95[1]:.0%}), among the first {TOP_COUNT}: {rate.top}"
            )
    return lines
