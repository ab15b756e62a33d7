"""An episode's actions, again in a live browser. No model is loaded unless the policy is to take over."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from memonaut.agent.agent import Agent
from memonaut.agent.listing import write_action
from memonaut.agent.loop import Loop
from memonaut.agent.types import Decision
from memonaut.agent.workflows.follower import MAX_SCROLLS, AbsentPolicy, Follower, Stop
from memonaut.agent.workflows.overrides import derive_overridable
from memonaut.agent.workflows.substitution import Substitution
from memonaut.agent.workflows.workflow import Workflow
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.envs.security.urls import parse_start_url
from memonaut.envs.suites import SUITES
from memonaut.envs.task_metadata import get_url_source, parse_task_id
from memonaut.envs.tasks import LivePage, Task
from memonaut.memory.episodes import Episode
from memonaut.memory.facts.provenance import list_claims
from memonaut.memory.stated import Statements
from memonaut.memory.storage.store import Store

DEFAULT_HEAL_STEPS = 15


@dataclass(frozen=True)
class Divergence:
    """The index of the first recorded `step` that could not be repeated, its `action` as text, and the `reason`."""

    step: int
    action: str
    reason: str


@dataclass(frozen=True)
class Rerun:
    """The new `episode`, and its `divergence` from the recorded one, if it has one."""

    episode: Episode
    divergence: Divergence | None


@dataclass
class _Script:
    """The loop's script: the follower's actions, then `heal_steps` steps that are left to the policy."""

    follower: Follower
    heal_steps: int
    on_start: Callable[[Episode], None] | None

    def __call__(self, episode: Episode, observation: Observation) -> Decision | None:
        if self.on_start and not episode.steps:
            self.on_start(episode)
        follower = self.follower
        action = None if follower.stop else follower.propose_action(observation)
        if action and action.kind == "answer" and follower.workflow.is_verbatim:
            self._check_answer(action, episode, observation)
        if not follower.stop:
            return Decision(action or Action("give_up", value="The recording ends here."))
        self.heal_steps -= 1
        return None if self.heal_steps >= 0 else Decision(Action("give_up", value=follower.stop.reason))

    def _check_answer(self, action: Action, episode: Episode, observation: Observation) -> None:
        follower = self.follower
        recorded_claims = follower.workflow.episode.steps[follower.step_index].claims
        observed = {claim.text for claim in recorded_claims if claim.kind == "observed"}
        for claim in list_claims(action, observation, episode, (), Statements()):
            if claim.text in observed and not claim.source:
                reason = f"The pages no longer show {claim.text!r}, which the answer rests on."
                follower.stop = Stop(follower.step_index, reason)
                return


@dataclass(kw_only=True)
class _TaskVariant(Task):
    """A suite's task with other values. It has the set-up of `original`, whose checker doesn't apply."""

    original: Task

    confined = True

    def setup(self) -> None:
        self.original.setup()

    def prepare_page(self, page: LivePage) -> str:
        self.original.prepare_page(page)
        return self.instruction


@contextmanager
def _open_task(recorded: Episode, url: str | None) -> Iterator[Task]:
    """Yield the task of `recorded`. Without `url`, a suite's task gets a new server, and keeps its checker."""
    metadata = parse_task_id(recorded.task_id)
    if url or not metadata.source.is_suite:
        yield Task("", recorded.task, parse_start_url(url or recorded.url))
        return
    with SUITES[metadata.source.name]() as suite:
        if metadata.group not in suite.groups:
            raise InputError(f"{metadata.source.name} has no task {metadata.group!r}. Say where to start with --url.")
        task = suite.create_task(metadata.group, metadata.seed)
        yield next((other for other in task.earlier() if other.id == recorded.task_id), task)


def load_recording(episode_id: str, store: str | Path | None) -> Episode:
    """Return the episode without its screenshots. Raises `InputError` if it has nothing to repeat."""
    with Store(store) as episodes:
        recorded = episodes.load(episode_id, pixels=False)
    if not recorded.steps or not get_url_source(recorded.url).has_full_pages:
        raise InputError(f"Episode {episode_id} has no actions on a live page to repeat.")
    return recorded


@dataclass
class RerunSession:
    """One browser, in which a workflow runs any number of times."""

    loop: Loop
    task: Task
    workflow: Workflow
    old_values: Collection[str]  # all parameters, including those that keep their value
    heal_steps: int

    def run(self, values: Mapping[str, str], on_start: Callable[[Episode], None] | None = None) -> Rerun:
        """Run once with the new `values`, by old value. `on_start` is called just before the first action."""
        recorded = self.workflow.episode
        substitution = Substitution({old: old for old in self.old_values} | dict(values))
        follower = Follower(self.workflow, substitution, self.loop.env.config.secrets or ())
        self.loop.script = _Script(follower, self.heal_steps, on_start)
        self.loop.script_source = recorded.id
        self.loop.max_steps = len(recorded.steps) * (2 * MAX_SCROLLS + 5) + self.heal_steps + 1
        episode = self.loop.run(self._vary_task(substitution))
        stop = follower.stop
        ended_early = episode.status in ("error", "timeout", "stuck") and episode.status != recorded.status
        if not stop and (ended_early or (recorded.success and episode.success is False)):
            ending = episode.status if ended_early else "a failure"
            stop = Stop(follower.step_index, episode.error or f"It ended as {ending}.")
        if not stop:
            return Rerun(episode, None)
        step = recorded.steps[stop.step_index]
        reason = self.loop.env.secret_store.redact_text(stop.reason)
        return Rerun(episode, Divergence(stop.step_index, write_action(step.action, step.observation), reason))

    def _vary_task(self, substitution: Substitution) -> Task:
        task = self.task
        if not substitution.changes_values:
            return task
        instruction = substitution.apply(self.workflow.episode.task)
        if not task.id:
            return replace(task, instruction=instruction)
        return _TaskVariant("", instruction, task.url, login=task.login, original=task)


@contextmanager
def open_rerun_session(
    recorded: Episode,
    old_values: Collection[str],
    store: str | Path | None,
    url: str | None,
    heal: bool,
    **settings: Any,
) -> Iterator[RerunSession]:
    """Yield a session that can replace `old_values`. Raises `InputError` for one that no action depends on."""
    workflow, all_values = derive_overridable(recorded, old_values)
    heal_steps = (settings.get("max_steps") or DEFAULT_HEAL_STEPS) if heal else 0
    if not heal:
        settings |= {
            "policy": AbsentPolicy("rerun"),
            "memory": "none",
            "fallback_policy": None,
            "fallback_dialect": None,
        }
    with _open_task(recorded, url) as task, Agent(**settings).session(store) as loop:
        yield RerunSession(loop, task, workflow, all_values, heal_steps)


def check_new_values(values: Mapping[str, str]) -> None:
    """Raise `InputError` if a new value is blank."""
    for old, new in values.items():
        if not isinstance(new, str) or not new.strip():
            raise InputError(f"The new value for {old!r} must be a string that is not blank, got {new!r}.")


def rerun(
    episode_id: str,
    store: str | Path | None = None,
    *,
    values: Mapping[str, str] | None = None,
    url: str | None = None,
    heal: bool = False,
    **settings: Any,
) -> Rerun:
    """Repeat an episode of the store in the directory `store`, by default the home directory, and record that there.

    `values` gives new values by the old ones that they replace. With any, copied values and the answer are read again.
    `url` is another start page. With `heal`, the policy goes on from a divergence. Further keywords are `Agent`'s.
    Raises `InputError` for an episode without live actions, or for an old value that no action depends on.
    """
    values = values or {}
    check_new_values(values)
    with open_rerun_session(load_recording(episode_id, store), values, store, url, heal, **settings) as session:
        return session.run(values)
