"""`judge`: scoring a finished run from its record alone, so that judging can be resumed or repeated."""

import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from tqdm import tqdm

from memonaut.agent.dialects.messages import Message
from memonaut.agent.policies.endpoint import Endpoint
from memonaut.core.errors import InputError, PolicyError
from memonaut.envs.datasets.file_task import FileTask
from memonaut.eval.arms import ArmDescription
from memonaut.eval.execution.worker_pool import dispatch_jobs, open_worker_pool
from memonaut.eval.judging.protocols import DEFAULT_SCREENSHOT_COUNT, EpisodeJudge, GenerateReply
from memonaut.eval.results.metrics import Result, compute_wilson_interval
from memonaut.eval.results.rejection import get_judge_reasons
from memonaut.eval.results.report import write_report
from memonaut.eval.results.run_directory import (
    ArmOutput,
    JsonLinesFile,
    list_arm_directories,
    lock_run_directory,
    write_json,
)
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.store import Store

PROTOCOLS: dict[str, Callable[[EpisodeJudge], bool | None]] = {
    "webvoyager": EpisodeJudge.run_webvoyager,
    "webjudge": EpisodeJudge.run_webjudge,
    "deepshop": EpisodeJudge.run_deepshop,
    "reference": EpisodeJudge.run_fuzzy_match,
}
SELECTABLE_PROTOCOLS = ("webvoyager", "webjudge", "deepshop")
LAST_SCREENSHOTS_PROTOCOLS = ("webvoyager", "deepshop")
BENCHMARK_PROTOCOLS = {"online-mind2web": "webjudge", "deepshop": "deepshop"}
MAX_CONSECUTIVE_ERRORS = 5
WRONG_EPISODE = Episode("Find the price of a train ticket to Oslo", "", status="answered", answer="Bananas are yellow")
logger = logging.getLogger("memonaut")


class Judgement(TypedDict):
    """A line of judgements.jsonl."""

    task: str
    episode: str
    judge: str
    success: bool | None
    parts: dict[str, bool | None]
    replies: list[str]


class PartMetrics(TypedDict):
    """The success rate of one of DeepShop's sub-queries, over the episodes that have it."""

    episodes: int
    success_rate: float
    ci95: list[float]


class _JudgingJob(NamedTuple):
    output: ArmOutput
    result: Result
    task: FileTask
    protocol: str
    judge_name: str = ""  # names the model and every setting that affects the verdict

    @property
    def key(self) -> tuple[str, str]:
        return self.result.episode or "", self.judge_name


type _Judgements = dict[tuple[str, str], Judgement]  # by `_JudgingJob.key`


@dataclass
class _JudgingWorkerFactory:
    generate_reply: GenerateReply
    screenshot_count: int

    def describe_arms(self) -> dict[str, ArmDescription]:
        return {}

    @contextmanager
    def open_worker(self, stop: threading.Event) -> Iterator[Callable[[_JudgingJob], Judgement | Exception]]:
        yield partial(self._judge_episode, stop)

    def _judge_episode(self, stop: threading.Event, job: _JudgingJob) -> Judgement | Exception:
        def generate_unless_stopped(messages: list[Message]) -> str:
            if stop.is_set():
                raise KeyboardInterrupt
            return self.generate_reply(messages)

        with Store(job.output.directory) as store:
            episode = store.load(job.result.episode or "")
        episode_judge = EpisodeJudge(generate_unless_stopped, job.task, episode, self.screenshot_count)
        try:
            success = PROTOCOLS[job.protocol](episode_judge)
        except (PolicyError, InputError) as error:
            return error
        return Judgement(
            task=job.task.id,
            episode=episode.id,
            judge=job.judge_name,
            success=success,
            parts=episode_judge.part_verdicts,
            replies=episode_judge.replies,
        )


def judge(
    out: str | Path,
    model: str | Path | Endpoint,
    *,
    protocol: str | None = None,
    screenshots: int = DEFAULT_SCREENSHOT_COUNT,
    workers: int = 1,
    again: bool = False,
) -> dict[str, Any]:
    """Score the tasks in the output directory `out` that have no checker, and return the new summary.

    `model` is a VLM's hub name or directory, or an endpoint. `protocol` overrides each benchmark's default, and
    `screenshots` is how many of the last ones it shows. `workers` tasks are judged concurrently. This judge's earlier
    verdicts are reused, unless `again`. Raises `InputError` for a bad argument, or if no task needs a judge.
    """
    if protocol not in (None, *SELECTABLE_PROTOCOLS):
        raise InputError(f"--protocol must be one of {', '.join(SELECTABLE_PROTOCOLS)}, got {protocol!r}.")
    if screenshots < 1:
        raise InputError(f"--screenshots must be at least 1, got {screenshots}.")
    arm_directories = list_arm_directories(Path(out))
    with lock_run_directory(Path(out)):
        outputs = [ArmOutput(directory) for directory in arm_directories.values()]
        jobs = [job for output in outputs for job in _list_jobs(output, protocol)]
        if not jobs:
            raise InputError(f"{out} has no task that needs a judge. If it should, run its `memonaut eval` again.")
        model_name, generate_reply = _load_model(model)
        jobs = [job._replace(judge_name=_format_judge_name(model_name, job.protocol, screenshots)) for job in jobs]
        judgements = _collect_judgements(jobs, _JudgingWorkerFactory(generate_reply, screenshots), workers, again)
        for output in outputs:
            _write_verdicts(output, [job for job in jobs if job.output is output], judgements)
        return write_report(Path(out))


def _load_model(model: str | Path | Endpoint) -> tuple[str, GenerateReply]:
    """Return the name of `model` and its reply function. A local model is first tested on a wrong answer."""
    if isinstance(model, Endpoint) or "://" in str(model):
        endpoint = model if isinstance(model, Endpoint) else Endpoint(str(model))
        return endpoint.model_name, endpoint.generate_text
    from memonaut.agent.model.lora import load_inference_backbone
    from memonaut.agent.policies.local import create_writer

    backbone = load_inference_backbone(model)
    name = f"{backbone.name}@{backbone.fingerprint}"
    generate_reply = create_writer(backbone)

    def generate_text(messages: list[Message]) -> str:
        return generate_reply(messages).text

    if EpisodeJudge(generate_text, FileTask("", "", ""), WRONG_EPISODE).run_webvoyager() is False:
        return name, generate_text
    logger.warning("%s doesn't fail a plainly wrong answer, so its verdicts mean little. Use a larger judge.", model)
    return f"{name}, which passed a wrong answer", generate_text


def _format_judge_name(model_name: str, protocol: str, screenshot_count: int) -> str:
    settings = f"{protocol}, last {screenshot_count}" if protocol in LAST_SCREENSHOTS_PROTOCOLS else protocol
    return f"{model_name} ({settings}, Memonaut's prompts)"


def _list_jobs(output: ArmOutput, protocol: str | None) -> Iterator[_JudgingJob]:
    """Yield the finished tasks without a checker. A task with an unsupported checker stays unscored."""
    for task in output.read_tasks().values():
        result = output.results.get(task.id)
        if result is None or result.status == "error" or task.checks.is_conclusive or task.checks.unsupported:
            continue
        if task.checks.needs_judge:
            yield _JudgingJob(output, result, task, "reference")
        else:
            yield _JudgingJob(output, result, task, protocol or BENCHMARK_PROTOCOLS.get(task.benchmark, "webvoyager"))


def _collect_judgements(
    jobs: Sequence[_JudgingJob], factory: _JudgingWorkerFactory, worker_count: int, ignore_saved: bool
) -> _Judgements:
    """Return the saved judgements and those of the remaining `jobs`. Raises the judge's error if it keeps failing."""
    logs = {job.output.directory: JsonLinesFile(job.output.directory / "judgements.jsonl") for job in jobs}
    judgements: _Judgements = {}
    if not ignore_saved:
        judgements = {(row["episode"], row["judge"]): row for log in logs.values() for row in log.read_rows()}
    pending_jobs = [job for job in jobs if job.key not in judgements or judgements[job.key]["success"] is None]
    error_count = 0

    def record_judgement(job: _JudgingJob, outcome: Judgement | Exception) -> None:
        nonlocal error_count
        if isinstance(outcome, Exception):
            error_count += 1
            if error_count == min(MAX_CONSECUTIVE_ERRORS, len(jobs)):
                raise outcome
            progress.write(f"{job.task.id!r} stays unscored: {outcome}", file=sys.stderr)
        else:
            error_count = 0
            judgements[job.key] = outcome
            logs[job.output.directory].append_row(outcome)
        progress.update()

    with (
        open_worker_pool(factory, worker_count) as worker_pool,
        tqdm(desc="Judging", total=len(jobs), initial=len(jobs) - len(pending_jobs), unit="task") as progress,
    ):
        dispatch_jobs(worker_pool, pending_jobs, record_judgement)
    return judgements


def _write_verdicts(output: ArmOutput, jobs: Sequence[_JudgingJob], judgements: _Judgements) -> None:
    for job in jobs:
        success = judgements[job.key]["success"] if job.key in judgements else None
        rejection = get_judge_reasons(judgements.get(job.key, {}))
        output.results[job.task.id] = replace(job.result, success=success, judge=job.judge_name, rejection=rejection)
    output.rewrite_results()
    part_verdicts = [judgements[job.key]["parts"] for job in jobs if job.key in judgements]
    write_json(output.directory / "parts.json", _compute_part_metrics(part_verdicts))


def _compute_part_metrics(part_verdicts: Iterable[Mapping[str, bool | None]]) -> dict[str, PartMetrics]:
    verdicts_by_part = defaultdict(list)
    for verdicts in part_verdicts:
        for name, verdict in verdicts.items():
            if verdict is not None:
                verdicts_by_part[name].append(verdict)
    return {
        name: PartMetrics(
            episodes=len(verdicts),
            success_rate=sum(verdicts) / len(verdicts),
            ci95=compute_wilson_interval(sum(verdicts), len(verdicts)),
        )
        for name, verdicts in verdicts_by_part.items()
    }
