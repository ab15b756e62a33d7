"""Success on a Trails task before and after one recorded demonstration of another task on the same page."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypedDict, cast

from tqdm import tqdm

from memonaut.agent.agent import Agent
from memonaut.agent.demonstration import Demonstration
from memonaut.envs.env import BrowserEnv
from memonaut.envs.observation import Observation
from memonaut.envs.suites import open_suite_tasks
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.envs.trails.suite import TrailsTask
from memonaut.eval.benchmarks.timing import POLL_SECONDS
from memonaut.eval.benchmarks.xdotool import PROBE_POINT, InputSimulator, open_virtual_display, run_xdotool
from memonaut.eval.paired import Comparison, compare_scores, format_comparison
from memonaut.memory.episodes import Episode
from memonaut.memory.storage.store import Store

FIRST_SEED = FIRST_TEST_SEED + 1000
SITES_PER_REPEAT = 2
POINTER_POSITION_SCRIPT = """() => new Promise((resolve) => {
  addEventListener("mousemove", (event) => resolve([event.clientX, event.clientY]));
})"""


class SiteOutcome(TypedDict):
    """The verdicts on one site: of the first attempt, of the demonstration, and of the second attempt."""

    seed: int
    before: bool | None
    shown: bool | None
    after: bool | None


class TeachingResult(Comparison):
    """The second attempts against the first."""

    sites: list[SiteOutcome]


def locate_page_origin(env: BrowserEnv) -> tuple[int, int]:
    """Return the screen coordinates of the top left pixel of the page in `env`, by moving the pointer over it."""
    with ThreadPoolExecutor(1) as executor:
        position = executor.submit(env.evaluate, POINTER_POSITION_SCRIPT)
        while not position.done():
            run_xdotool("mousemove", 0, 0, "mousemove", *PROBE_POINT, "sleep", 0.1)
    page_x, page_y = position.result()
    return PROBE_POINT[0] - page_x, PROBE_POINT[1] - page_y


def _record_demonstration(env: BrowserEnv, store: Store, task: TrailsTask) -> Episode:
    observations: list[Observation] = []
    demonstration = Demonstration(on_view=observations.append)
    with ThreadPoolExecutor(1) as executor:
        recording = executor.submit(demonstration.record_in_browser, env, store, task)
        try:
            while not (observations or recording.done()):
                time.sleep(POLL_SECONDS)
            simulator = InputSimulator(locate_page_origin(env), observations)
            for action in task.expert(lambda: observations[-1]):
                simulator.perform_action(action)
        finally:
            demonstration.finish()
    return recording.result()


def _teach_site(agent: Agent, headed_env: BrowserEnv, task: TrailsTask) -> SiteOutcome:
    """Use an empty store. The first attempt stays in it without a verdict, as a user's own would."""
    current_tasks = cast(list[TrailsTask], task.earlier()[1:])  # the oldest is outdated
    sibling = next(
        other for other in current_tasks if other.spec.page_overrides.keys() == task.spec.page_overrides.keys()
    )
    anonymous_task = replace(task)
    anonymous_task.id = ""  # as under `memonaut run`. It is set afterwards, since the id seeds the instruction
    with tempfile.TemporaryDirectory() as store_directory, agent.session(store_directory) as loop:
        before = loop.run(anonymous_task)
        loop.store.save(replace(before, success=None))
        demonstration = _record_demonstration(headed_env, loop.store, sibling)
        is_demonstration_correct = sibling.check(headed_env, demonstration.answer)
        after = loop.run(anonymous_task)
    return SiteOutcome(seed=task.seed, before=before.success, shown=is_demonstration_correct, after=after.success)


def run_benchmark(repeats: int = 5) -> TeachingResult:
    """Compare the default agent before and after a demonstration, on `repeats` times `SITES_PER_REPEAT` sites."""
    agent = Agent()
    seeds = range(FIRST_SEED, FIRST_SEED + SITES_PER_REPEAT * repeats)
    with (
        open_virtual_display(),
        open_suite_tasks("trails", ["episodic"], seeds) as tasks,
        BrowserEnv(headed=True) as headed_env,
    ):
        progress = tqdm(cast(list[TrailsTask], list(tasks)), "Teaching", unit="site")
        sites = [_teach_site(agent, headed_env, task) for task in progress]
    comparison = compare_scores([[bool(site["before"])] for site in sites], [[bool(site["after"])] for site in sites])
    return {**comparison, "sites": sites}


def format_result(result: TeachingResult) -> list[str]:
    """Return the comparison in `result`, and the number of correct demonstrations."""
    correct_count = sum(bool(site["shown"]) for site in result["sites"])
    return [format_comparison("after, against before", result), f"{correct_count} demonstrations did their own task."]
