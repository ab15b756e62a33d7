"""The demo on a real application: a task with no memory, a demonstration, and that task with other values."""

from collections.abc import Iterator
from typing import Literal

from memonaut.agent.agent import Agent
from memonaut.agent.policies.expert import record_earlier_tasks
from memonaut.envs.suites import SUITES
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.memory.episodes import Episode

COLD_GROUP = "trac.search-project"
DEMONSTRATED_GROUP = "trac.create-ticket"
Stage = Literal["cold", "demonstration", "sibling"]


def run_demo(agent: Agent) -> Iterator[tuple[Stage, Episode]]:
    """Yield each stage and `agent`'s episode as it ends.

    The application is installed on first use, and checks each result.
    """
    with SUITES["apps-sibling"]() as suite:
        cold_task = suite.create_task(COLD_GROUP, FIRST_TEST_SEED)
        sibling_task = suite.create_task(DEMONSTRATED_GROUP, FIRST_TEST_SEED)
        with agent.session() as loop:
            yield "cold", loop.run(cold_task, ())
            (demonstration,) = record_earlier_tasks(loop, sibling_task)
            yield "demonstration", demonstration
            yield "sibling", loop.run(sibling_task, [demonstration])
