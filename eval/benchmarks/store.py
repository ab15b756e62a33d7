"""The time and peak memory of the `memonaut memory` commands on large stores, each in its own process."""

import random
import tempfile
from itertools import pairwise
from pathlib import Path

from tqdm import trange

from memonaut.envs.actions import Action
from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.eval.benchmarks.timing import CommandCost, measure_command
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.storage.store import Store

STORE_SIZES = (10_000, 100_000)  # in episodes
STEPS_PER_EPISODE = 3
LINES_PER_PAGE = 8
SITE_COUNT = 200
VOCABULARY_SIZE = 20_000
type StoreResult = dict[str, dict[str, CommandCost]]  # by store size, then by command


def create_synthetic_episode(index: int, screenshot: bytes = b"") -> Episode:
    """Return the verified episode `e{index}`, whose words are seeded by `index`.

    Without `screenshot` it has a few unique bytes, since the number of image files matters and their size does not.
    """
    rng = random.Random(index)
    url = f"https://site{index % SITE_COUNT}.test/"

    def sample_words(word_count: int) -> str:
        return " ".join(f"w{int(VOCABULARY_SIZE ** rng.random())}" for _ in range(word_count))

    task = sample_words(7)
    steps = []
    for step_index in range(STEPS_PER_EPISODE):
        segments = tuple(Segment(sample_words(8), Box(8, 20 * row, 600, 18), row, row) for row in range(LINES_PER_PAGE))
        link = Element(1, "link", sample_words(2), Box(8, 200, 80, 18), LINES_PER_PAGE)
        observation = Observation(
            f"{url}{index}/{step_index}", sample_words(3), (link,), segments, screenshot=screenshot or b"%d" % index
        )
        steps.append(Step(observation, Action("click", 1)))
    return Episode(task, url, f"e{index}", status="answered", success=True, steps=steps)


def run_benchmark() -> StoreResult:
    """Grow one store to each of `STORE_SIZES`, and return the cost of each command at that size."""
    result = {}
    with tempfile.TemporaryDirectory() as home_directory:
        for previous_size, size in pairwise((0, *STORE_SIZES)):
            with Store(home_directory) as store:
                for index in trange(previous_size, size, desc="Filling the store"):
                    store.save(create_synthetic_episode(index))
            commands = {
                "open": ("blocks",),
                "list": ("list",),
                "index": ("search", "w1234"),
                "search": ("search", "w4321 w77"),
                "forget": ("forget", f"e{size - 7}", "--yes"),
            }
            result[str(size)] = {
                name: measure_command(Path(home_directory), "memory", *arguments)
                for name, arguments in commands.items()
            }
    return result


def format_result(result: StoreResult) -> list[str]:
    """Return a line for each store size and command of `result`."""
    return [
        f"{size:>7} episodes  {name:<7} {cost['seconds']:>7} s {cost['mb']:>5} MB"
        for size, costs in result.items()
        for name, cost in costs.items()
    ]
