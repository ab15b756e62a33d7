"""Mind2Web's metrics, as its own evaluator defines them."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from memonaut.envs.datasets.mind2web import StepLabel
from memonaut.eval.paired import DECIMALS, compute_bootstrap_interval


class StepScores(NamedTuple):
    """The scores of one step, or their means. Each is from 0 to 1."""

    element_accuracy: float
    operation_f1: float
    step_success: float
    ranked: float  # whether the ranker retained a correct element
    ceiling: float  # whether the step has a correct element at all


class MeanScores(TypedDict):
    """The mean of each field of `StepScores`, with the 95% interval of step success."""

    element_accuracy: float
    operation_f1: float
    step_success: float
    ranked: float
    ceiling: float
    step_success_ci95: list[float]


class StepMetrics(TypedDict):
    """The metrics of one arm."""

    scored_steps: int
    micro: MeanScores  # over steps
    macro: MeanScores  # over the means of the tasks
    task_ceiling: float  # the share of tasks whose steps all have a correct element


def compute_operation_f1(predicted: str, expected: str) -> float:
    """Return the F1 between the case-sensitive word sets of `predicted` and `expected`, or 1 if both are empty."""
    predicted_words = set(predicted.split())
    expected_words = set(expected.split())
    word_count = len(predicted_words) + len(expected_words)
    return 2 * len(predicted_words & expected_words) / word_count if word_count else 1


def score_step(label: StepLabel, offered_ids: Sequence[str], element_id: str | None, operation: str) -> StepScores:
    """Score the predicted `element_id` and `operation` against `label`.

    If `offered_ids` has no correct element, or `element_id` is None, the operation scores 0 too.
    """
    is_ranked = not label.element_ids.isdisjoint(offered_ids)
    is_correct = element_id in label.element_ids
    f1 = compute_operation_f1(operation, label.operation) if is_ranked and element_id is not None else 0
    return StepScores(is_correct, f1, is_correct and f1 == 1, is_ranked, bool(label.element_ids))


def _average_scores(totals: np.ndarray, weights: np.ndarray) -> MeanScores:
    means = StepScores(*(totals.sum(axis=0) / weights.sum()).round(DECIMALS).tolist())
    return MeanScores(
        element_accuracy=means.element_accuracy,
        operation_f1=means.operation_f1,
        step_success=means.step_success,
        ranked=means.ranked,
        ceiling=means.ceiling,
        step_success_ci95=compute_bootstrap_interval(totals[:, StepScores._fields.index("step_success")], weights),
    )


def compute_step_metrics(scores_by_task: Sequence[Sequence[StepScores]]) -> StepMetrics:
    """Return the micro and macro means of `scores_by_task`. The intervals resample tasks."""
    totals = np.array([np.sum(scores, axis=0) for scores in scores_by_task], float)  # (tasks, fields)
    step_counts = np.array([len(scores) for scores in scores_by_task])  # (tasks,)
    is_solvable = [all(step.ceiling for step in scores) for scores in scores_by_task]
    return StepMetrics(
        scored_steps=int(step_counts.sum()),
        micro=_average_scores(totals, step_counts),
        macro=_average_scores(totals / step_counts[:, None], np.ones(len(step_counts))),
        task_ceiling=round(float(np.mean(is_solvable)), DECIMALS),
    )
