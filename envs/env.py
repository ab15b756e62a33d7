"""The browser as a Gymnasium environment."""

import json
import math
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import gymnasium

from memonaut.core.errors import BrowserError, InputError
from memonaut.core.files import write_atomically
from memonaut.envs.actions import FINAL_KINDS, Action
from memonaut.envs.browser.config import BrowserConfig
from memonaut.envs.browser.driver import Driver
from memonaut.envs.browser.event_loop import EventLoopThread
from memonaut.envs.browser.input_capture import InputCapture
from memonaut.envs.browser.saved_login import read_saved_login
from memonaut.envs.browser.session import Session
from memonaut.envs.observation import Observation, PageText
from memonaut.envs.security.secrets import SecretStore
from memonaut.envs.security.url_policy import UrlPolicy
from memonaut.envs.security.urls import BLANK_URL, Site, parse_start_url
from memonaut.envs.spaces import ActionSpace, ObservationSpace
from memonaut.envs.tasks import Task


def _validate_config(config: BrowserConfig) -> None:
    """Raise `InputError` for the first invalid field of `config`."""
    SecretStore(config.secrets)
    if isinstance(config.allowed_domains, str):
        raise InputError(f"allowed_domains takes a list, as in [{config.allowed_domains!r}].")
    if config.text_budget < 1:
        raise InputError(f"text_budget must be positive, got {config.text_budget}.")
    if min(config.viewport) < 1:
        raise InputError(f"Both sides of viewport must be positive, got {config.viewport}.")
    if config.upload_dir and not Path(config.upload_dir).is_dir():
        raise InputError(f"The upload directory {config.upload_dir} does not exist.")
    if config.storage_state and config.cdp_url:
        raise InputError("An attached browser has its own logins. Give storage_state or cdp_url, not both.")
    if config.storage_state:
        read_saved_login(config.storage_state)


def _stop_browser(worker: EventLoopThread, driver: Driver) -> None:
    worker.run_coroutine(driver.stop_browser())
    worker.stop()


class BrowserEnv(gymnasium.Env[Observation, Action]):
    """A Chromium tab that takes `Action`s and gives `Observation`s. `settings` are the fields of `BrowserConfig`.

    Invalid settings raise `InputError`. A failed action is reported in `observation.error`. Every method that uses
    the page raises `BrowserError` if the browser has failed, after which `reset` starts a new one.
    """

    def __init__(self, start_url: str = BLANK_URL, **settings: Any) -> None:
        self.start_url = parse_start_url(start_url)
        self.config = BrowserConfig(**settings)
        _validate_config(self.config)
        domains = self.config.allowed_domains
        self._allowed_sites = None if domains is None else [Site.parse(domain) for domain in domains]
        self.action_space = ActionSpace()
        self.observation_space = ObservationSpace()
        self.secret_store = SecretStore(self.config.secrets)
        self.deadline = math.inf  # the `time.monotonic()` at which `step` raises `StepTimeoutError`
        self._task: Task | None = None
        self._driver = Driver()
        self._worker: EventLoopThread | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an isolated episode, and return its first observation and a task's `{"instruction": ...}`.

        It starts on `options["task"]`, whose checker then gives the reward, else at `options["url"]`, else at
        `start_url`. Raises `InputError` if that URL is not allowed or can't be loaded.
        """
        super().reset(seed=seed)
        options = options or {}
        task = options.get("task")
        self._task = task
        if task:
            with task.wrap_errors("setup"):
                task.setup()
        url = parse_start_url(task.url if task else options.get("url", self.start_url))
        boundary = UrlPolicy(url, [Site.parse(url)] if task and task.confined else self._allowed_sites)
        if refusal := boundary.find_refusal(url):
            raise InputError(f"The start URL can't be opened: {refusal}.")
        if self._worker is None:
            self._worker = EventLoopThread()
            self._finalizer = weakref.finalize(self, _stop_browser, self._worker, self._driver)
        self.secret_store = SecretStore(self.config.secrets)
        self.deadline = math.inf
        config = self._build_task_config(task) if task else self.config
        config = replace(config, request_reviewer=options.get("request_reviewer") or config.request_reviewer)
        self._worker.run_coroutine(self._driver.open_session(url, config, boundary, self.secret_store))
        info = {"instruction": task.prepare_page(self)} if task else {}
        self.secret_store.protect_task(
            info.get("instruction", "")
        )  # before the first observation, which may show a secret
        return self.observe(), info

    def switch_task(self, task: Task) -> Observation:
        """Continue on the current page with `task`, whose set-up does not run, and return a new observation."""
        self._task = task
        self.deadline = math.inf
        self.secret_store.protect_task(task.instruction)
        return self.observe()

    def _build_task_config(self, task: Task) -> BrowserConfig:
        """Return `config` with the viewport of `task`, and with its login unless the user has given one."""
        config = replace(self.config, viewport=task.viewport or self.config.viewport)
        if task.login and not (config.storage_state or config.cdp_url):
            config = replace(config, storage_state=task.login)
            _validate_config(config)
        return config

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Perform `action`, and return the observation, reward, terminated, truncated (always false) and info.

        `info["action"]` is `action` without secrets. `info["success"]` is a task's verdict, or None until it is final.
        """
        worker, session = self._get_open_session()
        previous_observation = session.last_observation
        observation = worker.run_coroutine(self._driver.run_step(action, self.deadline))
        success = self._task.score_step(self, action) if self._task else None
        is_terminated = action.kind in FINAL_KINDS or success is not None
        info = {"action": self.secret_store.redact_action(action, previous_observation), "success": success}
        return observation, float(bool(success)), is_terminated, False, info

    def reject_action(self, action: Action, reason: str) -> Observation:
        """Return an observation as if `action` had failed with the error `reason`, without performing it."""
        worker, session = self._get_open_session()
        session.protect_password(action)
        return worker.run_coroutine(session.observe(reason))

    def observe(self) -> Observation:
        """Return a new observation without acting."""
        worker, session = self._get_open_session()
        return worker.run_coroutine(session.observe())

    def read_page(self) -> PageText:
        """Return the text of the whole page and of each of its tables, without secrets and without scrolling."""
        worker, session = self._get_open_session()
        return worker.run_coroutine(session.read_page())

    def capture_user_steps(
        self, finished: threading.Event, on_observation: Callable[[Observation], None] | None = None
    ) -> Iterator[tuple[Observation, Action, Observation]]:
        """Yield each action of a user in the window, between the observations before and after it.

        It ends when `finished` is set or the window closes. `on_observation` is called with each new observation.
        """
        worker, session = self._get_open_session()
        capture = InputCapture(session, on_observation)
        worker.run_coroutine(capture.start_capture())
        while steps := worker.run_coroutine(capture.wait_for_steps(finished)):
            for step, after in steps:
                yield step.before, step.action, after
        worker.run_coroutine(capture.stop_capture())

    def evaluate(self, script: str, argument: object = None) -> Any:
        """Return the result of a task's set-up or checking `script` for `argument`. No policy can call this."""
        worker, session = self._get_open_session()
        return worker.run_coroutine(session.evaluate_script(script, argument))

    def save_state(self, path: str | Path) -> None:
        """Save cookies and storage to `path` for a later `storage_state`. Only the user can read the file."""
        worker, session = self._get_open_session()
        state = worker.run_coroutine(session.context.storage_state(indexed_db=True))
        write_atomically(Path(path), json.dumps(state).encode(), mode=0o600)

    @property
    def version(self) -> str:
        """The version of the running browser."""
        _, session = self._get_open_session()
        return session.context.browser.version  # type: ignore[union-attr]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> Literal[False]:
        self.close()
        return False

    def close(self) -> None:
        """Stop the browser, or detach from the user's. A later `reset` starts a new one."""
        if self._worker:
            self._worker = None
            self._finalizer()

    def _get_open_session(self) -> tuple[EventLoopThread, Session]:
        if self._worker is None or self._driver.session is None:
            raise BrowserError("No page is open: the episode has not been started, or its browser has been closed.")
        return self._worker, self._driver.session
