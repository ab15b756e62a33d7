"""How often a stream of recurring tasks needs the fallback policy, compared with using that policy for every step.

The fallback is a stand-in: each task's scripted expert behind a loopback endpoint. The store starts empty, and the
applications' checkers verify the episodes.
"""

import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from memonaut.agent.agent import Agent
from memonaut.agent.loop import Loop
from memonaut.core.errors import InputError
from memonaut.envs.suites import open_suite_tasks
from memonaut.envs.task_metadata import parse_task_id
from memonaut.envs.tasks import FIRST_TEST_SEED, Task
from memonaut.eval.benchmarks.expert_endpoint import ExpertServer, ResumingExpert
from memonaut.eval.results.metrics import compute_wilson_interval
from memonaut.eval.results.run_directory import JsonLinesFile
from memonaut.memory.modes import NO_MEMORY

FIRST_SEED = FIRST_TEST_SEED + 3000
MAX_TASK_COUNT = 500
STAND_IN_NOTICE = "The fallback is a stand-in: each task's scripted expert behind a loopback endpoint, and no model."


@dataclass(frozen=True)
class TaskRun:
    """One task's result. `arm` is "stream" or "fallback_alone", and `handover` is the reason, if there was one."""

    arm: str
    task: str
    episode: str
    status: str
    success: bool
    request_count: int
    handover: str | None
    steps_by_decider: dict[str, int]


def _order_stream(tasks: Iterable[Task], task_count: int) -> list[Task]:
    """Return the first `task_count` of `tasks`, in rounds that each have every template once, in a shuffled order."""
    rng = random.Random(0)

    def shuffle_rounds() -> Iterable[Task]:
        for _, same_seed in groupby(tasks, key=lambda task: parse_task_id(task.id).seed):
            round_tasks = list(same_seed)
            rng.shuffle(round_tasks)
            yield from round_tasks

    return list(islice(shuffle_rounds(), task_count))


def _run_task(arm: str, loop: Loop, server: ExpertServer, task: Task) -> TaskRun:
    server.expert = ResumingExpert(task, loop.env, lambda: loop.latest)
    server.request_count = 0
    episode = loop.run(task)
    handover = next((step.handover.reason for step in episode.steps if step.handover), None)
    steps_by_decider = dict(Counter(str(step.decider) for step in episode.steps))
    success = bool(episode.success)
    return TaskRun(arm, task.id, episode.id, episode.status, success, server.request_count, handover, steps_by_decider)


def _run_arm(arm: str, agent: Agent, server: ExpertServer, tasks: Sequence[Task], directory: Path) -> list[TaskRun]:
    """Run the `tasks` that the log in `directory` lacks, and return the results of all."""
    run_log = JsonLinesFile(directory / f"{arm}.jsonl")
    runs = [TaskRun(**row) for row in run_log.read_rows()]
    if [run.task for run in runs] != [task.id for task in tasks[: len(runs)]]:
        raise InputError(f"--out {directory} has a run with another --only or --tasks. Give a new directory.")
    if len(runs) < len(tasks):
        with agent.session(directory / arm) as loop:
            for task in tqdm(tasks[len(runs) :], arm, initial=len(runs), total=len(tasks), unit="task"):
                runs.append(_run_task(arm, loop, server, task))
                run_log.append_row(asdict(runs[-1]))
    return runs


def _summarize_runs(runs: Sequence[TaskRun]) -> dict[str, Any]:
    success_count = sum(run.success for run in runs)
    return {
        "tasks": len(runs),
        "success_rate": success_count / len(runs),
        "ci95": compute_wilson_interval(success_count, len(runs)),
        "requests": sum(run.request_count for run in runs),
        "tasks_without_requests": sum(run.request_count == 0 for run in runs),
        "handovers": dict(Counter(run.handover for run in runs if run.handover).most_common()),
        "steps_by_decider": dict(sum((Counter(run.steps_by_decider) for run in runs), Counter[str]())),
    }


def run_benchmark(only: Sequence[str] | None = None, tasks: int = 200, out: Path | None = None) -> dict[str, Any]:
    """Run a stream of `tasks` tasks from the parts `only` of `apps`, and its second half with the fallback alone.

    Return the success and endpoint requests of each half and arm. A run in `out` is resumed. Raises `InputError`
    for an unknown part, or a number of `tasks` outside its range.
    """
    if not 2 <= tasks <= MAX_TASK_COUNT:
        raise InputError(f"--tasks must be from 2 to {MAX_TASK_COUNT}, got {tasks}.")
    half_count = tasks // 2
    server = ExpertServer()
    with ExitStack() as stack:
        directory = out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        directory.mkdir(parents=True, exist_ok=True)
        all_tasks = stack.enter_context(open_suite_tasks("apps", only, range(FIRST_SEED, FIRST_SEED + tasks)))
        stream_tasks = _order_stream(all_tasks, tasks)
        endpoint = stack.enter_context(server.open_endpoint())
        stream = _run_arm("stream", Agent(fallback_policy=endpoint), server, stream_tasks, directory)
        alone = _run_arm("fallback_alone", Agent(endpoint, NO_MEMORY), server, stream_tasks[half_count:], directory)
    parts = {
        "whole_stream": _summarize_runs(stream),
        "first_half": _summarize_runs(stream[:half_count]),
        "second_half": _summarize_runs(stream[half_count:]),
        "second_half_fallback_alone": _summarize_runs(alone),
    }
    return {
        "stand_in": STAND_IN_NOTICE,
        "templates": len({task.group for task in stream_tasks}),
        "parts": parts,
        "request_ratio": parts["second_half"]["requests"] / parts["second_half_fallback_alone"]["requests"],
        "runs": [asdict(run) for run in (*stream, *alone)],
    }


def format_result(result: dict[str, Any]) -> list[str]:
    """Return the lines that describe `result`, the return value of `run_benchmark`."""
    lines = [result["stand_in"]]
    for name, part in result["parts"].items():
        low, high = part["ci95"]
        lines.append(
            f"{name.replace('_', ' '):<27} {part['success_rate']:>6.1%} of {part['tasks']} "
            f"(95%: {low:.0%} to {high:.0%}); {part['requests']} requests, "
            f"and none in {part['tasks_without_requests']} tasks"
        )
    whole_stream = result["parts"]["whole_stream"]
    for label, key in (("Steps", "steps_by_decider"), ("Handovers", "handovers")):
        lines.append(f"{label}: {', '.join(f'{count} {name}' for name, count in whole_stream[key].items()) or 'none'}")
    ratio = result["request_ratio"]
    lines.append(f"With {result['templates']} templates, the second half sent {ratio:.1%} of the baseline's requests.")
    return lines
