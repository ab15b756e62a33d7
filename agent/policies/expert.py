"""Running a task's scripted expert as a policy, to record demonstrations."""

from collections.abc import Callable
from pathlib import Path

from memonaut.agent.loop import Loop
from memonaut.agent.types import Decision, Situation
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.envs.tasks import Observe, Script, Task
from memonaut.memory.episodes import Episode

# The id of each verified demonstration, by store directory, task id, URL and instruction.
_demonstration_ids: dict[tuple[Path, str, str, str], str] = {}


class ExpertPolicy:
    """A policy for one episode that takes its actions from `expert`, a generator function that can observe the page."""

    name = "expert"

    def __init__(self, expert: Callable[[Observe], Script]) -> None:
        self._expert = expert
        self._script: Script | None = None
        self._observation = Observation("")

    def decide(self, situation: Situation, latents: object) -> Decision:
        """Return the script's next action on the page of `situation`, or `give_up` if the script ends or fails."""
        self._observation = situation.observation
        self._script = self._script or self._expert(lambda: self._observation)
        try:
            return Decision(next(self._script, Action("give_up", value="The script has ended.")))
        except LookupError as error:
            return Decision(Action("give_up", value=str(error)))


def record_earlier_tasks(loop: Loop, task: Task) -> list[Episode]:
    """Return a demonstration of each task in `task.earlier()`, recorded with the loop's browser and store.

    One that this process has already recorded and verified in that store is reused. The loop's limits, guard and
    callbacks do not apply to an expert.
    """
    return [_get_or_record_demonstration(loop, earlier_task) for earlier_task in task.earlier()]


def _get_or_record_demonstration(loop: Loop, task: Task) -> Episode:
    key = (loop.store.directory.resolve(), task.id, task.url, task.instruction)
    episode_id = _demonstration_ids.get(key)
    if episode_id and loop.store.has_episode(episode_id):
        return loop.store.load(episode_id)
    episode = Loop(loop.env, loop.store, ExpertPolicy(task.expert), stop=loop.stop).run(task)
    if episode.success and task.id:
        _demonstration_ids[key] = episode.id
    return episode
