"""The runner's speed: episodes per minute by the number of workers, and its overhead over a bare browser loop."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from memonaut.agent.agent import Agent
from memonaut.agent.types import Decision, Situation
from memonaut.envs.actions import Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.http_server import serve_directory
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.eval.benchmarks.timing import time_call
from memonaut.eval.results.run_directory import read_results
from memonaut.eval.runner import evaluate

WORKER_COUNTS = (1, 2, 4)
TASK_COUNTS = (100, 1000)
SEEDS_PER_REPEAT = 2
FIRST_SEED = FIRST_TEST_SEED + 2000
COUNTER_PAGE = "<script>document.write(location.search)</script><button onclick='this.innerText=7'>Count</button>"


class Throughput(TypedDict):
    """The default agent's speed with one number of workers."""

    workers: int
    episodes: int
    per_minute: float
    batch: float  # the mean number of prompts in a forward pass
    as_serial: int  # episodes with the same verdict and step count as under one worker


class Overhead(TypedDict):
    """The runner's cost with a scripted policy, on a file of `tasks`."""

    tasks: int
    successes: int
    resume_ms: int  # for the same call, once all tasks are finished
    bare_ms: int
    task_ms: int
    overhead_ms: int


class RunnerResult(TypedDict):
    """The result of `memonaut bench runner`."""

    workers: list[Throughput]
    overhead: list[Overhead]
    speedup: float
    baseline: str


class _CounterPolicy:
    name = "script"

    def decide(self, situation: Situation, latents: object) -> Decision:
        button = situation.observation.elements[0]
        return Decision(Action("answer", value=button.name) if situation.history else Action("click", button.id))


def _read_outcomes(directory: Path) -> set[tuple[str, bool | None, int]]:
    return {(result.task, result.success, result.steps) for result in read_results(directory).values()}


def _measure_throughput(directory: Path, repeats: int) -> Iterator[Throughput]:
    agent = Agent()
    evaluate("trails", directory / "warm-up", agent, seeds=range(FIRST_SEED - 1, FIRST_SEED))
    seeds = range(FIRST_SEED, FIRST_SEED + SEEDS_PER_REPEAT * repeats)
    batcher = agent.backbone.batcher
    for worker_count in WORKER_COUNTS:
        agent.backbone.encode_screenshot_cached.cache_clear()
        batcher.batch_count = 0
        batcher.request_count = 0
        output_directory = directory / str(worker_count)
        seconds = time_call(evaluate, "trails", output_directory, agent, seeds=seeds, workers=worker_count)
        outcomes = _read_outcomes(output_directory)
        yield Throughput(
            workers=worker_count,
            episodes=len(outcomes),
            per_minute=round(60 * len(outcomes) / seconds, 1),
            batch=round(batcher.request_count / batcher.batch_count, 2),
            as_serial=len(outcomes & _read_outcomes(directory / "1")),
        )


def _run_bare_loop(origin: str, task_count: int) -> None:
    with BrowserEnv() as env:
        for index in range(task_count):
            observation, _ = env.reset(options={"url": f"{origin}/?{index}"})
            observation = env.step(Action("click", observation.elements[0].id))[0]
            env.step(Action("answer", value=observation.elements[0].name))


def _measure_overhead(directory: Path) -> Iterator[Overhead]:
    (directory / "index.html").write_text(COUNTER_PAGE)
    with serve_directory(directory) as origin:
        bare_seconds = time_call(_run_bare_loop, origin, TASK_COUNTS[0]) / TASK_COUNTS[0]
        for task_count in TASK_COUNTS:
            urls = [f"{origin}/?{index}" for index in range(task_count)]
            task_file = directory / f"{task_count}.json"
            task_file.write_text(
                json.dumps([{"instruction": "Count the stock", "url": url, "answer": 7} for url in urls])
            )
            output_directory = directory / f"out{task_count}"
            task_seconds = (
                time_call(evaluate, task_file, output_directory, Agent(_CounterPolicy(), "none")) / task_count
            )
            resume_seconds = time_call(evaluate, task_file, output_directory, Agent(_CounterPolicy(), "none"))
            yield Overhead(
                tasks=task_count,
                successes=sum(bool(result.success) for result in read_results(output_directory).values()),
                resume_ms=round(1000 * resume_seconds),
                bare_ms=round(1000 * bare_seconds),
                task_ms=round(1000 * task_seconds),
                overhead_ms=round(1000 * (task_seconds - bare_seconds)),
            )


def run_benchmark(repeats: int = 5) -> RunnerResult:
    """Measure throughput on `repeats` times `SEEDS_PER_REPEAT` seeds of Trails, and overhead on `TASK_COUNTS` tasks."""
    with tempfile.TemporaryDirectory() as directory:
        throughputs = list(_measure_throughput(Path(directory), repeats))
        overheads = list(_measure_overhead(Path(directory)))
    speedup = round(max(row["per_minute"] for row in throughputs) / throughputs[0]["per_minute"], 2)
    return RunnerResult(workers=throughputs, overhead=overheads, speedup=speedup, baseline="one worker")


def format_result(result: RunnerResult) -> list[str]:
    """Return a line for each number of workers and each number of tasks in `result`."""
    throughput = (
        "{workers} workers: {per_minute} a minute, {batch} prompts a pass, {as_serial} of {episodes} as with one"
    )
    overhead = "{tasks} tasks: {task_ms} ms each, {overhead_ms} over the bare {bare_ms}; {resume_ms} ms to resume"
    return [*map(throughput.format_map, result["workers"]), *map(overhead.format_map, result["overhead"])]
