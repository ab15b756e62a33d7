"""Paired comparisons of two arms on the same cases, with bootstrap intervals."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from memonaut.core.errors import InputError
from memonaut.eval.results.metrics import Result, compute_wilson_interval, group_by_application, group_results
from memonaut.eval.results.run_directory import read_results

BOOTSTRAP_RESAMPLES = 4000
BOOTSTRAP_BATCH_SIZE = 100  # resamples in memory at a time
DECIMALS = 4
EpisodeScores = Sequence[Sequence[bool]]  # for each episode, whether each of its cases is correct


class Comparison(TypedDict):
    """An arm against a baseline. Rates and their difference are fractions of `count` cases."""

    count: int
    baseline_rate: float
    rate: float
    difference: float
    ci95: list[float]
    repairs: int  # cases that only the arm gets correct
    harms: int  # cases that only the baseline gets correct


class RunComparison(Comparison):
    """A comparison over all shared tasks, and over those of each group and application."""

    groups: dict[str, Comparison]
    applications: dict[str, Comparison]


def compute_bootstrap_interval(totals: np.ndarray, sizes: np.ndarray, minimum: float = 0) -> list[float]:
    """Return the 95% percentile interval of sum(totals) / sum(sizes), a ratio between `minimum` and 1.

    `totals` and `sizes` have the shape (episodes,), and episodes are resampled. If all have the same ratio, the
    interval comes from Wilson's upper bound on the share of episodes that differ.
    """
    from scipy import stats  # slow to import

    rates = np.unique(totals / sizes)
    if len(rates) == 1:
        max_differing_share = compute_wilson_interval(0, len(sizes))[1]
        return [round(float(rates[0] + max_differing_share * (bound - rates[0])), DECIMALS) for bound in (minimum, 1)]
    result = stats.bootstrap(
        (totals, sizes),
        lambda totals, sizes, axis: totals.sum(axis) / sizes.sum(axis),
        n_resamples=BOOTSTRAP_RESAMPLES,
        batch=BOOTSTRAP_BATCH_SIZE,
        paired=True,
        method="percentile",
        rng=0,
    )
    return np.round(result.confidence_interval, DECIMALS).tolist()


def compute_auroc(positives: Sequence[float], negatives: Sequence[float]) -> float:
    """Return the probability that one of `positives` exceeds one of `negatives`. A tie counts as a half."""
    from scipy import stats  # slow to import

    win_count = stats.mannwhitneyu(positives, negatives, method="asymptotic").statistic
    return round(float(win_count) / (len(positives) * len(negatives)), DECIMALS)


def compare_scores(baseline: EpisodeScores, arm: EpisodeScores) -> Comparison:
    """Compare `arm` with `baseline`, case by case. The interval resamples episodes, whose cases are not independent."""
    episode_sizes = np.array([len(scores) for scores in baseline])
    episode_gains = np.array([sum(after) - sum(before) for before, after in zip(baseline, arm, strict=True)])
    baseline_scores = np.concatenate(baseline).astype(int)
    arm_scores = np.concatenate(arm).astype(int)
    differences = arm_scores - baseline_scores
    return Comparison(
        count=len(differences),
        baseline_rate=round(float(baseline_scores.mean()), DECIMALS),
        rate=round(float(arm_scores.mean()), DECIMALS),
        difference=round(float(differences.mean()), DECIMALS),
        ci95=compute_bootstrap_interval(episode_gains, episode_sizes, minimum=-1),
        repairs=int((differences > 0).sum()),
        harms=int((differences < 0).sum()),
    )


def format_comparison(name: str, comparison: Comparison) -> str:
    """Return `comparison` as one line of text that starts with `name`."""
    low, high = (100 * bound for bound in comparison["ci95"])
    return (
        f"{name:<22} {comparison['rate']:>6.1%} against {comparison['baseline_rate']:>6.1%} of {comparison['count']}: "
        f"{100 * comparison['difference']:+.1f} points (95%: {low:+.1f} to {high:+.1f}), "
        f"{comparison['repairs']} repairs, {comparison['harms']} harms"
    )


def compare(baseline: str | Path, other: str | Path) -> RunComparison:
    """Compare the output directory `other` with `baseline`, on the tasks that both ran. An error counts as a failure.

    Raises `InputError` if either has no results, or if they share no scored task.
    """
    for directory in (baseline, other):
        if not Path(directory, "results.jsonl").is_file():
            raise InputError(f"{directory} has no results.jsonl. Give the --out of a `memonaut eval`.")
    comparison = compare_results(read_results(Path(baseline)), read_results(Path(other)))
    if comparison is None:
        raise InputError(f"{baseline} and {other} have no scored task in common.")
    return comparison


def compare_results(baseline: Mapping[str, Result], arm: Mapping[str, Result]) -> RunComparison | None:
    """Compare `arm` with `baseline`, both by task id. Returns None if no shared task has a verdict."""
    shared = [
        result
        for task_id, result in baseline.items()
        if task_id in arm and "unscored" not in (result.outcome, arm[task_id].outcome)
    ]
    if all(result.success is None and arm[result.task].success is None for result in shared):
        return None

    def compare_tasks(results: Sequence[Result]) -> Comparison:
        baseline_scores = [[bool(result.success)] for result in results]
        arm_scores = [[bool(arm[result.task].success)] for result in results]
        return compare_scores(baseline_scores, arm_scores)

    return {
        **compare_tasks(shared),
        "groups": {name: compare_tasks(results) for name, results in group_results(shared).items()},
        "applications": {name: compare_tasks(results) for name, results in group_by_application(shared).items()},
    }
