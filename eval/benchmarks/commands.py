"""The time of each everyday command in its own process, on an input of a usual size and on one ten times as large."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from memonaut.core.errors import MemonautError
from memonaut.envs.actions import Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.http_server import serve_directory
from memonaut.envs.observation import Observation
from memonaut.eval.benchmarks.environment import locate_python_docs
from memonaut.eval.benchmarks.store import create_synthetic_episode
from memonaut.eval.benchmarks.timing import MEMONAUT_COMMAND, POLL_SECONDS, measure_command
from memonaut.memory.episodes import AttendedWord, Episode, Source, Step
from memonaut.memory.evidence import list_expired_chunks
from memonaut.memory.storage.store import Store

USUAL_TASK_COUNT = 650
USUAL_EPISODE_COUNT = 1000
USUAL_STEP_COUNT = 50  # of the long episode
PAGE_COUNT = 50  # real pages, which the long episode cycles through
BLOCKS_PER_STEP = 12
VIEWER_PAGES = {  # the URL fragment, and a selector that matches once the page has rendered
    "the list": ("", "tbody tr"),
    "the long episode": ("#/episode/long/9", ".action"),
}
WAIT_FOR_SELECTOR_SCRIPT = """async (selector) => {
  while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
  return performance.now() / 1000;
}"""


class CommandsResult(TypedDict):
    """The seconds of each command, by input size."""

    usual: dict[str, float]
    tenfold: dict[str, float]


def _create_long_episode(pages: Sequence[Observation], step_count: int) -> Episode:
    steps = []
    for index in range(step_count):
        sources = tuple(
            Source("long", chunk[0], chunk[-1], "working", 0.1, False, (AttendedWord(chunk[0], 0, 0, 1),))
            for chunk in list_expired_chunks(index)[-BLOCKS_PER_STEP:]
        )
        steps.append(Step(pages[index % len(pages)], Action("scroll", value="down"), probability=0.9, recalled=sources))
    policy = f"model@{'0' * 16}"
    return Episode("Read the docs", pages[0].url, "long", policy=policy, memory="full", status="answered", steps=steps)


def _get_offline_environment(home_directory: Path) -> dict[str, str]:
    return os.environ | {"MEMONAUT_HOME": str(home_directory), "HF_HUB_OFFLINE": "1"}


def _time_first_action(home_directory: Path, url: str) -> float:
    command = [*MEMONAUT_COMMAND, "run", "Open the tutorial", "--url", url, "--max-steps", "1", "--allow", "127.0.0.1"]
    online_environment = os.environ | {"MEMONAUT_HOME": str(home_directory)}
    subprocess.run(command, env=online_environment, capture_output=True, check=False)  # downloads the models
    environment = _get_offline_environment(home_directory)
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr
        first_line = process.stderr.readline().strip()
        seconds = time.perf_counter() - start
        process.communicate()
    if not first_line.startswith("1."):
        raise MemonautError(f"`memonaut run` printed {first_line!r} instead of its first step.")
    return round(seconds, 2)


def _time_viewer_page(env: BrowserEnv, viewer_url: str, fragment: str, selector: str) -> float:
    env.reset(options={"url": f"{viewer_url}nothing"})  # so that the page's clock excludes opening a tab
    env.evaluate("(url) => setTimeout(() => (location = url))", viewer_url + fragment)
    while not env.observe().title.endswith("Memonaut"):
        time.sleep(POLL_SECONDS)
    return round(env.evaluate(WAIT_FOR_SELECTOR_SCRIPT, selector), 2)


def _time_viewer(home_directory: Path, env: BrowserEnv) -> dict[str, float]:
    environment = _get_offline_environment(home_directory)
    start = time.perf_counter()
    with subprocess.Popen([*MEMONAUT_COMMAND, "replay"], env=environment, text=True, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            viewer_url = process.stdout.readline().strip()
            seconds = {"replay, until it serves": round(time.perf_counter() - start, 2)}
            for name, (fragment, selector) in VIEWER_PAGES.items():
                seconds[f"the viewer, {name}"] = _time_viewer_page(env, viewer_url, fragment, selector)
        finally:
            process.terminate()
    return seconds


def _list_commands(directory: Path) -> dict[str, list[str]]:
    archive = str(directory / "bank.zip")
    return {
        "--help": ["--help"],
        "tasks": ["tasks", str(directory / "tasks")],
        "replay --export, HTML": ["replay", "long", "--export", str(directory / "long.html")],
        "replay --export, GIF": ["replay", "long", "--export", str(directory / "long.gif")],
        "memory list": ["memory", "list"],
        "memory search, the first": ["memory", "search", "w123"],
        "memory search": ["memory", "search", "w321 w77"],
        "memory show": ["memory", "show", "long/9"],
        "memory add": ["memory", "add", "My tea is green"],
        "memory export": ["memory", "export", archive],
        "memory import": ["memory", "import", archive, "--to", str(directory / "other")],
        "memory verify": ["memory", "verify"],
        "memory forget --text": ["memory", "forget", "--text", "w19999", "--yes"],
        "memory forget --site": ["memory", "forget", "--site", "site7.test", "--yes"],
    }


def _time_commands(scale: int, pages: Sequence[Observation], env: BrowserEnv) -> dict[str, float]:
    url = pages[0].url
    with tempfile.TemporaryDirectory() as directory:
        home_directory = Path(directory, "home")
        with Store(home_directory) as store:
            for index in range(USUAL_EPISODE_COUNT * scale):
                store.save(create_synthetic_episode(index, pages[0].screenshot))
            store.save(_create_long_episode(pages, USUAL_STEP_COUNT * scale), pinned=True)
        task_ids = range(USUAL_TASK_COUNT * scale)
        tasks = ({"id": task_id, "ques": f"Find item {task_id} and its price", "web": url} for task_id in task_ids)
        Path(directory, "tasks").write_text("\n".join(map(json.dumps, tasks)))
        seconds = {"run, until its first action": _time_first_action(home_directory, url)}
        seconds |= _time_viewer(home_directory, env)
        for name, arguments in _list_commands(Path(directory)).items():
            seconds[name] = measure_command(home_directory, *arguments)["seconds"]
    return seconds


def run_benchmark(docs: Path | None = None) -> CommandsResult:
    """Time the commands at both sizes, on episodes with pages of Python's documentation in `docs`."""
    with serve_directory(locate_python_docs(docs)) as origin, BrowserEnv(f"{origin}/library/stdtypes.html") as env:
        pages = [env.reset()[0]]
        pages += [env.step(Action("scroll", value="down"))[0] for _ in range(PAGE_COUNT - 1)]
        return CommandsResult(usual=_time_commands(1, pages, env), tenfold=_time_commands(10, pages, env))


def format_result(result: CommandsResult) -> list[str]:
    """Return a line for each command of `result`, with its time at both sizes."""
    return [f"{name:<30} {seconds:>6} s {result['tenfold'][name]:>7} s" for name, seconds in result["usual"].items()]
