"""The timing procedure of all harnesses. It also runs in the peers' environments, so it uses no third-party package."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import TypedDict

TIME_BUDGET_SECONDS = 8  # for one measurement, so a slow harness gets fewer repeats
MAX_ERROR_CHARACTERS = 200
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
Timings = dict[str, dict[str, float | None]]  # milliseconds by page, then by "observe" or "step"


class TimingJob(TypedDict):
    """What to time, and how to launch Chromium."""

    pages: dict[str, str]  # URLs by name
    repeats: int
    browser: str | None  # the executable's path
    sandbox: bool


def measure_median_ms(operation: Callable[[], object], repeats: int) -> float:
    """Return the median of `repeats` runs of `operation`, after a warm-up that counts only if it spends the budget."""
    durations: list[float] = []
    while len(durations) <= repeats and sum(durations) < TIME_BUDGET_SECONDS:
        start = time.perf_counter()
        operation()
        durations.append(time.perf_counter() - start)
    return round(1000 * statistics.median(durations[1:] or durations), 1)


def time_pages(
    job: TimingJob, load: Callable[[str], object], observe: Callable[[], object], step: Callable[[], object] | None
) -> Timings:
    """Call `load` on each URL of `job`, and time `observe` and `step` there. A time is None if the harness raises.

    `step` clicks the page's search field and takes the next observation.
    """
    timings: Timings = {}
    for name, url in job["pages"].items():
        timings[name] = {"observe": None, "step": None}
        try:
            load(url)
            timings[name]["observe"] = measure_median_ms(observe, job["repeats"])
            if step:
                timings[name]["step"] = measure_median_ms(step, job["repeats"])
        except Exception as error:  # noqa: BLE001 - whatever a peer raises, the other pages still count
            print(f"  {name}: {error!r}"[:MAX_ERROR_CHARACTERS], file=sys.stderr)
    return timings


def serve_job(time_harness: Callable[[TimingJob], Timings]) -> None:
    """Call `time_harness` with the JSON job on stdin, and print its timings as the last line of stdout."""
    print(json.dumps(time_harness(json.load(sys.stdin))), flush=True)
