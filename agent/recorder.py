"""Writing an episode to the store step by step, with its secrets redacted."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from memonaut.envs.observation import Observation
from memonaut.envs.security.secrets import SecretStore
from memonaut.memory.episodes import Episode, Status, Step
from memonaut.memory.storage.store import Store

if TYPE_CHECKING:  # the viewer imports this module, and must not load Playwright
    from memonaut.envs.env import BrowserEnv

ELEMENT_KINDS = ("click", "double_click", "right_click", "hover", "type")  # a drag or a scroll needs its exact point


def resolve_point(step: Step) -> Step:
    """Return `step` with the element under its action's point as the action's element. The point stays."""
    if step.action.element is not None or step.action.kind not in ELEMENT_KINDS:
        return step
    element = step.observation.find_element_at(step.action.point)
    return replace(step, action=replace(step.action, element=element.id)) if element else step


class Recorder:
    """Redacts `episode` in place and saves it at once and after each change. Saving can raise `StoreError`."""

    def __init__(self, store: Store, episode: Episode, secret_store: SecretStore) -> None:
        self.episode = episode
        self._store = store
        self._secret_store = secret_store
        self._redact_episode()
        store.save(episode)

    def add_step(self, step: Step, next_observation: Observation | None) -> None:
        """Append `step`, which led to `next_observation`. That is None if the action did not finish."""
        self.episode.steps.append(resolve_point(step).apply_redactor(self._secret_store))
        self.episode.final = next_observation
        if len(self._secret_store) == self._secret_count:
            self._save_last_step()
        else:  # this step revealed a new secret, which the task or an earlier page may contain
            self._redact_episode()
            self._store.overwrite_episode(self.episode)

    def mark_step_failed(self, step_index: int, error: str) -> None:
        """Set the `error` of the recorded step at `step_index`."""
        self.episode.steps[step_index] = replace(self.episode.steps[step_index], error=error)
        self._store.save(self.episode, from_step=step_index)

    def finish_episode(self, status: Status, error: str | None = None) -> None:
        """Save the episode with its final `status`, and with the message `error` if it failed."""
        self.episode.status = status
        self.episode.error = error and self._secret_store.redact_text(error)
        self._save_last_step()
        if self.episode.answer:  # the caller gets a token or card number that it asked for, and the store doesn't
            self.episode.answer = self._secret_store.reveal_page_secrets(self.episode.answer)

    def finish_after_exception(self, error: BaseException) -> None:
        """Save the episode as `interrupted` if `error` is Ctrl-C or an exit, and otherwise as `error`."""
        if isinstance(error, Exception):
            self.finish_episode("error", repr(error))
        else:
            self.finish_episode("interrupted")

    def _save_last_step(self) -> None:
        self._store.save(self.episode, from_step=max(0, len(self.episode.steps) - 1))

    def _redact_episode(self) -> None:
        episode = self.episode
        secret_store = self._secret_store
        episode.task = secret_store.protect_task(episode.task)
        episode.url = secret_store.redact_text(episode.url)
        episode.steps[:] = [step.apply_redactor(secret_store) for step in episode.steps]
        episode.final = episode.final and secret_store.redact_observation(episode.final)
        self._secret_count = len(secret_store)


def record_person(
    env: BrowserEnv,
    recorder: Recorder,
    finished: threading.Event,
    on_step: Callable[[Episode], None] | None = None,
    on_view: Callable[[Observation], None] | None = None,
) -> None:
    """Add a step to `recorder` for each action of a person in `env`, until `finished` is set or the window closes."""
    for before, action, after in env.capture_user_steps(finished, on_view):
        recorder.add_step(Step(before, action, decider="person"), after)
        if on_step:
            on_step(recorder.episode)
