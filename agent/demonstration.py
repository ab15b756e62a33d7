"""Recording a person who does a task, as a verified episode."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from memonaut.agent.recorder import Recorder, record_person
from memonaut.agent.task_input import create_task
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.observation import Observation
from memonaut.envs.tasks import Task
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.storage.store import Store

DEFAULT_ANSWER = "done"


class Demonstration:
    """One recording, which ends when `finish` is called or the window is closed.

    Args:
        answer: The task's answer, if it asks for one.
        on_step: Is called with the episode after each recorded step.
        on_view: Is called with each observation of the page, starting once input is being captured.
    """

    def __init__(
        self,
        answer: str | None = None,
        on_step: Callable[[Episode], None] | None = None,
        on_view: Callable[[Observation], None] | None = None,
    ) -> None:
        self._answer = answer
        self._on_step = on_step
        self._on_view = on_view
        self._finished = threading.Event()

    def finish(self, answer: str | None = None) -> None:
        """End the recording, from any thread. A non-empty `answer` replaces the constructor's."""
        self._answer = answer or self._answer
        self._finished.set()

    def record(self, task: str, url: str, store: str | Path | None = None, **browser_settings: Any) -> Episode:
        """Open a window at `url`, record the person doing `task`, and return the verified episode.

        `store` is the episode's directory, by default the home directory. `browser_settings` are `BrowserEnv`'s
        keywords. Raises `InputError` for invalid arguments, or if nothing was done.
        """
        validated_task = create_task(task, url)
        if browser_settings.get("cdp_url"):
            raise InputError(
                "cdp_url can't be used for a recording, which opens its own window so that it captures no other tab. "
                "For logins, use --state."
            )
        browser_settings["headed"] = True
        with Store(store) as episode_store, BrowserEnv(**browser_settings) as env:
            return self.record_in_browser(env, episode_store, validated_task)

    def record_in_browser(self, env: BrowserEnv, store: Store, task: Task) -> Episode:
        """Like `record`, but in the headed browser `env` and the open `store`."""
        observation, info = env.reset(options={"task": task})
        episode = Episode(info["instruction"], task.url, policy="person", final=observation)
        recorder = Recorder(store, episode, env.secret_store)
        try:
            record_person(env, recorder, self._finished, self._on_step, self._on_view)
        except BaseException as error:
            recorder.finish_after_exception(error)
            raise
        if not (episode.steps or self._answer):
            store.delete_episodes([episode.id])
            raise InputError("Nothing was done in the window, so nothing was saved.")
        last_observation = episode.final or observation
        action = Action("answer", value=self._answer or DEFAULT_ANSWER)
        recorder.add_step(Step(last_observation, action, decider="person"), last_observation)
        episode.answer = episode.steps[-1].action.value
        episode.success = True
        recorder.finish_episode("answered")
        return episode
