"""Observation and step times of Memonaut, of bare CDP and of peer harnesses, on the same pages and Chromium."""

import json
import os
import subprocess
import sys
import venv
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple, TypedDict

import psutil
from platformdirs import user_cache_path
from playwright.sync_api import sync_playwright
from tqdm import trange

from memonaut.core.errors import ActionError, MemonautError
from memonaut.envs.actions import Action
from memonaut.envs.browser.chromium import QUIET_FLAGS, find_browser, is_root
from memonaut.envs.browser.tab import SCREENSHOT_PARAMETERS
from memonaut.envs.env import BrowserEnv
from memonaut.envs.http_server import QuietHandler, serve_handler
from memonaut.eval.benchmarks.environment import locate_python_docs
from memonaut.eval.benchmarks.peers.protocol import TimingJob, Timings, time_pages


class Peer(NamedTuple):
    """Another harness, and the module in `peers` that times it."""

    requirement: str
    module_name: str
    dependencies: tuple[str, ...] = ()  # if given, their latest releases replace the peer's own pins


PAGES = ("library/colorsys.html", "library/functions.html", "library/stdtypes.html", "genindex-all.html", "table.html")
PEERS = {
    "browser-use 1": Peer("browser-use==1.0.12", "time_browser_use_1", ("cdp-use", "playwright")),
    "browser-use 0": Peer("browser-use==0.13.14", "time_browser_use"),
    "browsergym": Peer(  # its own pins have no build for Python 3.14
        "browsergym-core==0.14.3",
        "time_browsergym",
        ("beautifulsoup4", "gymnasium", "lxml", "pillow", "playwright", "pyparsing"),
    ),
}
NO_TELEMETRY = dict.fromkeys(("ANONYMIZED_TELEMETRY", "BROWSER_USE_CLOUD_SYNC", "BROWSER_USE_VERSION_CHECK"), "false")
FLOOR_SCRIPT = """JSON.stringify([
  ...document.querySelectorAll("a[href],button,input,select,textarea"),
].flatMap((node) => {
  const box = node.getBoundingClientRect();
  const isInViewport = box.width && box.bottom > 0 && box.top < innerHeight;
  return isInViewport ? [[node.localName, node.textContent, box.x, box.y, box.width, box.height]] : [];
}))"""
MEMORY_SAMPLE_EPISODES = (20, 100, 200)
TABLE_ROW_COUNT = 5000
TABLE_ROW = "<tr><td>{0}<td>Item {0}<td>{1}.00<td><a href='#{0}'>View</a><td>In stock"
COLUMN_WIDTH = 17


class TimingComparison(TypedDict):
    """Memonaut's times against those of the fastest peer, and against bare CDP."""

    speedup: float
    observe_speedup: float
    step_speedup: float
    worst_ratio_to_floor: float
    baseline: str
    milliseconds: dict[str, Timings]  # by harness


class BrowserResult(TimingComparison):
    """The comparison, and resident memory by the number of episodes run."""

    megabytes: dict[int, int]


class _DocsHandler(QuietHandler):
    def do_GET(self) -> None:
        if self.path == "/table.html":
            rows = "".join(TABLE_ROW.format(index, index * 7 % 500) for index in range(TABLE_ROW_COUNT))
            self.send_html(f"<!doctype html><input name=q aria-label='Quick search'><table>{rows}</table>")
        else:
            super().do_GET()


def _time_memonaut(job: TimingJob) -> Timings:
    with BrowserEnv() as env:
        search_field_ids: list[int] = []

        def load_page(url: str) -> None:
            observation, _ = env.reset(options={"url": url})
            search_field_ids[:] = [element.id for element in observation.elements if element.name == "Quick search"]

        def click_search_field() -> None:
            if error := env.step(Action("click", search_field_ids[0]))[0].error:
                raise ActionError(error)

        return time_pages(job, load_page, env.observe, click_search_field)


def _time_floor(job: TimingJob) -> Timings:
    """Time a JPEG screenshot and one pass over the viewport's controls, directly over a CDP session."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=job["browser"], args=QUIET_FLAGS, chromium_sandbox=job["sandbox"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        session = page.context.new_cdp_session(page)

        def observe_page() -> None:
            session.send("Page.captureScreenshot", SCREENSHOT_PARAMETERS)
            session.send("Runtime.evaluate", {"expression": FLOOR_SCRIPT})

        return time_pages(job, page.goto, observe_page, None)


def _install_peer(peer: Peer) -> Path:
    """Return the interpreter of the virtual environment of `peer`, which is created at its first use."""
    name = f"{peer.requirement.replace('==', '-')}-{sys.implementation.cache_tag}"
    directory = user_cache_path("memonaut") / "peers" / name
    python = directory / ("Scripts" if os.name == "nt" else "bin") / "python"
    marker = directory / "installed"
    if marker.exists():
        return python
    print(f"Installing {peer.requirement} in {directory}", file=sys.stderr)
    venv.create(directory, clear=True, with_pip=True)
    installs = [peer.dependencies, ("--no-deps", peer.requirement)] if peer.dependencies else [(peer.requirement,)]
    for arguments in installs:
        if subprocess.call([python, "-m", "pip", "install", "-q", *arguments], stdout=sys.stderr):
            raise MemonautError(f"{peer.requirement} could not be installed. The benchmark needs PyPI the first time.")
    marker.touch()
    return python


def _time_peer(python: Path, module_name: str, job: TimingJob) -> Timings:
    settings = {"BROWSER_USE_CONFIG_DIR": str(python.parents[1] / "config"), "BROWSER_USE_LOGGING_LEVEL": "result"}
    process = subprocess.run(
        [str(python), "-m", f"peers.{module_name}"],
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parent,
        env=os.environ | NO_TELEMETRY | settings,
        check=False,
    )
    if process.returncode:
        raise MemonautError(f"The peer script {module_name} exited with status {process.returncode}. See above.")
    return json.loads(process.stdout.splitlines()[-1])


def _measure_resident_megabytes() -> int:
    current_process = psutil.Process()
    byte_count = 0
    for process in (current_process, *current_process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):  # the last episode's renderer may be exiting
            byte_count += process.memory_info().rss
    return byte_count // 2**20


def _measure_memory_growth(url: str) -> dict[int, int]:
    megabytes = {}
    with BrowserEnv(url) as env:
        for episode_count in trange(1, max(MEMORY_SAMPLE_EPISODES) + 1, desc="Episodes"):
            env.reset()
            env.step(Action("scroll"))
            if episode_count in MEMORY_SAMPLE_EPISODES:
                megabytes[episode_count] = _measure_resident_megabytes()
    return megabytes


def _compute_speedup(timings: Mapping[str, Timings], operation: str) -> float:
    ratios = []
    for page, own_times in timings["memonaut"].items():
        peer_times = list(filter(None, (timings[peer][page][operation] for peer in PEERS)))
        if peer_times and (own_time := own_times[operation]):
            ratios.append(min(peer_times) / own_time)
    return round(geometric_mean(ratios), 2)


def compare_timings(timings: dict[str, Timings]) -> TimingComparison:
    """Return geometric means of the speed-up over each page's fastest peer, from `timings` by harness.

    A page on which all peers failed is omitted. Raises `MemonautError` if Memonaut failed on one.
    """
    floor_ratios = []
    for page, own_times in timings["memonaut"].items():
        if own_times["observe"] is None or own_times["step"] is None:
            raise MemonautError(f"Memonaut failed on {page}, as reported above.")
        if floor_time := timings["floor"][page]["observe"]:
            floor_ratios.append(own_times["observe"] / floor_time)
    observe_speedup = _compute_speedup(timings, "observe")
    step_speedup = _compute_speedup(timings, "step")
    return TimingComparison(
        speedup=min(observe_speedup, step_speedup),
        observe_speedup=observe_speedup,
        step_speedup=step_speedup,
        worst_ratio_to_floor=round(max(floor_ratios), 2),
        baseline=f"the fastest of {', '.join(peer.requirement for peer in PEERS.values())} on each page",
        milliseconds=timings,
    )


def run_benchmark(repeats: int = 5, docs: Path | None = None) -> BrowserResult:
    """Time each harness `repeats` times on each of `PAGES`, from Python's documentation in `docs`."""
    docs_directory = locate_python_docs(docs)
    timers: dict[str, Callable[[TimingJob], Timings]] = {"memonaut": _time_memonaut, "floor": _time_floor}
    timers |= {name: partial(_time_peer, _install_peer(peer), peer.module_name) for name, peer in PEERS.items()}
    with sync_playwright() as playwright:
        browser_path = find_browser(playwright.chromium.executable_path)
    with serve_handler(partial(_DocsHandler, directory=str(docs_directory))) as origin:
        urls = {page: f"{origin}/{page}" for page in PAGES}
        job = TimingJob(pages=urls, repeats=repeats, browser=browser_path, sandbox=not is_root())
        timings = {}
        for name, time_harness in timers.items():
            print(f"Timing {name}", file=sys.stderr)
            timings[name] = time_harness(job)
        return {**compare_timings(timings), "megabytes": _measure_memory_growth(urls[PAGES[0]])}


def _format_cell(times: Mapping[str, float | None]) -> str:
    return " / ".join("-" if value is None else f"{value:.0f}" for value in times.values()).rjust(COLUMN_WIDTH)


def format_result(result: BrowserResult) -> list[str]:
    """Return `result` as a table of pages and harnesses, followed by its summary."""
    timings = result["milliseconds"]
    return [
        "observe / step, ms".ljust(24) + "".join(name.rjust(COLUMN_WIDTH) for name in timings),
        *(page.ljust(24) + "".join(_format_cell(times[page]) for times in timings.values()) for page in PAGES),
        f"Speed-up: {result['observe_speedup']}x for an observation, {result['step_speedup']}x for a step.",
        f"The baseline is {result['baseline']}.",
        f"An observation takes at most {result['worst_ratio_to_floor']}x the floor.",
        f"Resident MB of Python and the browser, by episodes run: {result['megabytes']}",
    ]
