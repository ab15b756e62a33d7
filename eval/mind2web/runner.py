"""Offline Mind2Web: each step is predicted given the correct previous actions, and is scored on the driver."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from memonaut.core.errors import InputError
from memonaut.envs.datasets.mind2web import StepInput, StepLabel, read_steps
from memonaut.eval.execution.worker_pool import dispatch_jobs
from memonaut.eval.execution.workers import WorkerLostError, WorkerPool
from memonaut.eval.mind2web.metrics import StepMetrics, StepScores, compute_step_metrics, score_step
from memonaut.eval.mind2web.worker import Prediction, PredictionJob
from memonaut.eval.results.metrics import Result
from memonaut.eval.results.run_directory import ArmOutput, JsonLinesFile, write_json
from memonaut.eval.selection import Selection

SelectedSteps = dict[str, tuple[StepInput, StepLabel]]  # by step key, without the pages


class OfflineMetrics(StepMetrics):
    """What offline Mind2Web adds to an arm's summary."""

    no_negatives: int  # the number of steps whose candidates are all correct


class _ScoredStep(NamedTuple):
    step: StepInput
    label: StepLabel
    prediction: Prediction
    scores: StepScores


def select_steps(shards: Sequence[Path], selection: Selection) -> SelectedSteps:
    """Return the steps of the tasks in `shards` that `selection` chooses by site, domain or id.

    It reads every shard, so it raises `InputError` for a damaged file or an unknown name before a model is loaded.
    """
    only = {name.casefold() for name in selection.only or ()}
    unknown_names = set(only)
    task_ids: set[str] = set()
    steps = SelectedSteps()
    for shard in tqdm(shards, "Reading", unit="shard", delay=2, leave=False):
        for step, label in read_steps(shard):
            names = {step.site, step.task_id.casefold(), label.domain.casefold()}
            unknown_names -= names
            is_within_limit = step.task_id in task_ids or len(task_ids) != selection.limit
            if is_within_limit and (not only or names & only):
                task_ids.add(step.task_id)
                steps[step.key] = (step, label)
    if unknown_names:
        raise InputError(f"These shards have no site, domain or task {min(unknown_names)!r}.")
    if not steps:
        raise InputError("These shards have no task with steps.")
    return steps


def _stream_jobs(shards: Sequence[Path], pending_arms: dict[str, tuple[str, ...]]) -> Iterator[PredictionJob]:
    """Yield a job for each step key in `pending_arms`, and remove that key. Reading stops after the last."""
    steps = (step for shard in shards for step, _ in read_steps(shard, include_pages=True))
    while pending_arms and (step := next(steps, None)):
        if arms := pending_arms.pop(step.key, None):
            yield PredictionJob(step, arms)


def predict_steps(
    shards: Sequence[Path],
    steps: SelectedSteps,
    worker_pool: WorkerPool[PredictionJob, list[Prediction]],
    outputs: Mapping[str, ArmOutput],
    max_retries: int,
) -> dict[str, OfflineMetrics]:
    """Predict the `steps` of `shards` that `outputs` lack, write each arm's results, and return its metrics.

    A step that fails in the environment is retried `max_retries` times, and again at the next start.
    """
    logs = {arm: JsonLinesFile(output.directory / "steps.jsonl") for arm, output in outputs.items()}
    predictions = {arm: {row["step"]: row for row in log.read_rows()} for arm, log in logs.items()}
    pending_arms = {key: arms for key in steps if (arms := tuple(arm for arm in logs if key not in predictions[arm]))}
    progress = tqdm(desc="Predicting", total=len(steps), initial=len(steps) - len(pending_arms), unit="step")

    def record_predictions(job: PredictionJob, outcome: list[Prediction] | WorkerLostError) -> PredictionJob | None:
        if isinstance(outcome, WorkerLostError):
            outcome = [Prediction(step=job.step.key, error=str(outcome)) for _ in job.arms]
        failed_arms = []
        for arm, prediction in zip(job.arms, outcome, strict=True):
            predictions[arm][job.step.key] = prediction
            if "error" in prediction:
                failed_arms.append(arm)
            else:
                logs[arm].append_row(prediction)
        if failed_arms and job.attempt <= max_retries:
            return PredictionJob(job.step, tuple(failed_arms), job.attempt + 1)
        progress.update()
        return None

    with progress:
        dispatch_jobs(worker_pool, _stream_jobs(shards, pending_arms), record_predictions)
    return {arm: _write_arm_results(steps, predictions[arm], output) for arm, output in outputs.items()}


def _summarize_task(scored_steps: Sequence[_ScoredStep]) -> Result:
    first = scored_steps[0]
    predictions = [scored.prediction for scored in scored_steps]
    error = next((prediction["error"] for prediction in predictions if "error" in prediction), None)
    return Result(
        task=first.step.task_id,
        group=first.label.domain,
        episode=None,
        instruction=first.step.task,
        status="error" if error else "predicted",
        success=None if error else all(scored.scores.step_success for scored in scored_steps),
        steps=len(predictions),
        seconds=round(sum(prediction.get("seconds", 0) for prediction in predictions), 3),
        error=error,
        memory_tokens=sum(prediction.get("memory_tokens", 0) for prediction in predictions),
        prompt_tokens=sum(prediction.get("prompt_tokens", 0) for prediction in predictions),
        completion_tokens=sum(prediction.get("completion_tokens", 0) for prediction in predictions),
    )


def _write_arm_results(
    steps: SelectedSteps, predictions: Mapping[str, Prediction], output: ArmOutput
) -> OfflineMetrics:
    steps_by_task: dict[str, list[_ScoredStep]] = defaultdict(list)
    official_rows = []
    no_negative_count = 0
    for key, (step, label) in steps.items():
        prediction = predictions[key]
        element_id = prediction.get("element")
        operation = prediction.get("operation", "")
        scores = score_step(label, prediction.get("offered", []), element_id, operation)
        steps_by_task[step.task_id].append(_ScoredStep(step, label, prediction, scores))
        official_rows.append([key, element_id or "", operation])
        if 0 < prediction.get("candidates", 0) <= len(label.element_ids):
            no_negative_count += 1
    output.results = {task_id: _summarize_task(scored_steps) for task_id, scored_steps in steps_by_task.items()}
    output.rewrite_results()
    write_json(output.directory / f"predictions_top{output.config['top_k']}.json", official_rows)
    scores_by_task = [[scored.scores for scored in scored_steps] for scored_steps in steps_by_task.values()]
    return {**compute_step_metrics(scores_by_task), "no_negatives": no_negative_count}
