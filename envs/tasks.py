"""A task, independent of the browser: its start URL, its checker and its scripted expert."""

import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol
from urllib.parse import urlsplit

from memonaut.core.errors import BrowserError, InputError, TaskError
from memonaut.envs.actions import FINAL_KINDS, Action
from memonaut.envs.observation import Observation
from memonaut.envs.security.urls import parse_start_url

FIRST_TEST_SEED = 100_000  # training never uses this seed or a later one
MAX_SEED = 2**53 - 1  # the largest integer that JavaScript represents exactly
DEFAULT_MAX_STEPS = 15
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
MAX_TASK_CHARACTERS = 10_000
SURROGATE = re.compile("[\ud800-\udfff]")  # JSON and command lines can contain unpaired surrogates

Observe = Callable[[], Observation]  # returns the latest observation
Script = Generator[Action]  # an expert's actions


class LivePage(Protocol):
    """The part of `BrowserEnv` that a task's page preparation and checker may use."""

    def evaluate(self, script: str, argument: object = None) -> Any:
        """Call the JavaScript function `script` with `argument` in the current page, and return its result."""
        ...

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Execute `action`, and return Gymnasium's (observation, reward, terminated, truncated, info)."""
        ...


@dataclass
class Task:
    """An instruction and a start URL. A subclass adds `setup`, `check` and, for demonstrations, an `expert`."""

    id: str
    instruction: str
    url: str
    group: str = ""
    login: str | None = field(default=None, kw_only=True)  # a storage state's path, used if the agent has none

    max_steps = DEFAULT_MAX_STEPS  # override it in a subclass, or assign it on an instance
    confined: ClassVar[bool] = False  # whether the run may reach only the start URL's own server
    viewport: ClassVar[tuple[int, int] | None] = None

    @property
    def scored(self) -> bool:
        """Whether episodes get a verdict. By default they do if the class overrides `check`."""
        return type(self).check is not Task.check

    @property
    def fails_early(self) -> bool:
        """Whether a False from `check` ends the episode at once. By default it does if the class sets `scored`."""
        return isinstance(getattr(type(self), "scored", None), bool)

    @property
    def shared_resource(self) -> str | None:
        """Tasks with the same value never run concurrently. By default the origin, if the class overrides `setup`."""
        return None if type(self).setup is Task.setup else get_origin(self.url)

    def earlier(self) -> list[Task]:
        """Return the tasks, oldest first, whose expert episodes are in the agent's memory when this task starts."""
        return []

    def setup(self) -> None:
        """Put the application into this task's initial state. Runs before the browser opens `url`."""

    def prepare_page(self, page: LivePage) -> str:
        """Prepare `page` after it has loaded `url`, and return the instruction."""
        return self.instruction

    def check(self, page: LivePage, answer: str | None) -> bool | None:
        """Return whether the task has succeeded. Runs after each step, with `answer` None until the agent answers.

        True ends the episode. None lets it continue, and so does False unless `fails_early`.
        """
        return None

    def score_step(self, page: LivePage, action: Action) -> bool | None:
        """Return the verdict after `action`, or None if it is undecided. Raises `TaskError` if the checker raises."""
        answer = (action.value or "") if action.kind == "answer" else None
        with self.wrap_errors("check"):
            success = self.check(page, answer)
            if success:
                return True
            if self.scored and action.kind in FINAL_KINDS:
                return action.kind == "give_up" and self.check_give_up(page)
        return False if success is not None and self.fails_early else None

    @contextmanager
    def wrap_errors(self, method_name: str) -> Iterator[None]:
        """Raise an exception from this task's method `method_name` as a `TaskError` that names the method."""
        try:
            yield
        except BrowserError:
            raise
        except (Exception, SystemExit) as error:
            raise TaskError(f"{type(self).__name__}.{method_name} raised {type(error).__name__}: {error}") from error

    def check_give_up(self, page: LivePage) -> bool:
        """Return whether giving up in the current state is correct, as it is for an impossible task."""
        return False

    def is_goal_state(self, page: LivePage) -> bool:
        """Return whether answering `done` now would succeed. Training labels the policy's own runs with it."""
        return False

    def get_final_verdict(
        self, page: LivePage, step_verdict: bool | None, answer: str | None, urls: Sequence[str]
    ) -> bool | None:
        """Return whether the finished episode succeeded, or None if the task is unscored.

        `step_verdict` is the last result of `score_step`, and `urls` are the visited URLs in order.
        """
        return bool(step_verdict) if self.scored else None

    def explain_failure(self, page: LivePage, answer: str | None) -> list[str]:
        """Return why a finished episode failed, a sentence for each reason. Only reports and the viewer show them."""
        return []

    def list_unrequested_changes(self) -> list[str] | None:
        """Return each change in the application's data that the task does not request, or None if that is unknown."""
        return None

    def expert(self, observe: Observe) -> Script:
        """Yield actions that solve the task, reading each page from `observe`. Raises `InputError` by default."""
        raise InputError(f"There is no scripted expert for {self.id}.")


@dataclass(frozen=True)
class Suite:
    """Named groups of tasks, and a factory that creates a task from a group and a seed."""

    groups: list[str]
    default_groups: list[str]  # those that run without --only
    create_task: Callable[[str, int], Task]
    group_sets: Mapping[str, Sequence[str]] = field(default_factory=dict)  # names for several groups at once
    is_seeded: bool = True  # if False, each group is one task, which runs once


def get_origin(url: str) -> str:
    """Return the normalised scheme, host and port of `url`. All names of the loopback host give the same origin."""
    parts = urlsplit(parse_start_url(url))
    host = "localhost" if parts.hostname in LOOPBACK_HOSTS else parts.hostname or ""
    return f"{parts.scheme}://{host}:{parts.port}" if parts.port else f"{parts.scheme}://{host}"


def parse_seeds(text: str) -> range:
    """Return the range that `text` gives as FROM:TO. Raises `InputError` if it is malformed or empty."""
    start, _, stop = text.partition(":")
    if not (start.isdecimal() and stop.isdecimal() and int(start) < int(stop) <= MAX_SEED):
        raise InputError(f"{text!r} is not a range of seeds. Give FROM:TO with FROM below TO, as in 100000:100010.")
    return range(int(start), int(stop))
