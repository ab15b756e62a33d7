"""The components and settings with which a loop runs its episodes."""

import threading
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field

from memonaut.agent.config import DEFAULT_MAX_SECONDS, StopHandler
from memonaut.agent.handover import Fallback
from memonaut.agent.planner import Script
from memonaut.agent.tools import Toolbox
from memonaut.agent.types import Policy, get_step_multiplier
from memonaut.agent.verification import Judge
from memonaut.agent.writes.settings import WriteSettings
from memonaut.envs.actions import Action
from memonaut.envs.env import BrowserEnv
from memonaut.envs.observation import Observation
from memonaut.envs.tasks import Task
from memonaut.memory.episodes import Episode
from memonaut.memory.interface import Memory, Recollection
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.storage.store import Store


@dataclass
class LoopContext:
    """The fields of `Loop`, which may change between episodes. Those not listed here are as in `AgentConfig`.

    Attributes:
        is_policy_free_form: Whether `policy` can follow instructions and write JSON, as the shipped one can't.
        bank: Searches `store` for the episodes to recall.
        stop: Once set, the episode ends as `interrupted` before its next action. It is Ctrl-C for other threads.
        guard: Whether to stop instead of typing a personal detail that has no source.
        write_settings: Which writes may be sent. None exempts them from the write check, as for an expert.
        ages_store: Whether the store's screenshot budget is enforced after each episode.
        script: Decides steps before any policy is asked. `script_source` is the id of the episode that it repeats.
        load_models: Replaces `policy` and `memory` at the first step that needs them.
        latest: The episode that is running, or that ran last.
    """

    env: BrowserEnv
    store: Store
    policy: Policy
    memory: Memory | None = None
    _: KW_ONLY
    is_policy_free_form: bool = True
    fallback: Fallback | None = None
    judge: Judge | None = None
    instructions: str | None = None
    toolbox: Toolbox = field(default_factory=Toolbox)
    max_steps: int | None = None
    max_seconds: float = DEFAULT_MAX_SECONDS
    approve: Callable[[Action, Observation], bool] | None = None
    on_step: Callable[[Episode], None] | None = None
    on_stop: StopHandler | None = None
    workflows: bool = False
    bank: Bank | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    requires_sources: bool = False
    write_settings: WriteSettings | None = None
    ages_store: bool = False
    count_memory_tokens: Callable[[Recollection], int] = lambda _: 0
    script: Script | None = None
    script_source: str | None = None
    load_models: Callable[[], tuple[Policy, Memory | None]] | None = None
    latest: Episode | None = None

    @property
    def needs_flat_output(self) -> bool:
        """Whether structured answers come from a policy that can't write JSON."""
        return not (self.fallback.is_free_form if self.fallback else self.is_policy_free_form)

    def get_step_allowance(self, task: Task, policy: Policy) -> int:
        """Return the number of steps that `policy` gets for `task`: `max_steps`, or else the task's own limit."""
        return self.max_steps or task.max_steps * get_step_multiplier(policy)

    def ensure_models(self, episode: Episode) -> None:
        """Load the deferred policy and memory, if there are any, and record the policy's name in `episode`."""
        if self.load_models:
            self.policy, self.memory = self.load_models()
            self.load_models = None
            episode.policy = self.policy.name

    def raise_if_stopped(self) -> None:
        """Raise `KeyboardInterrupt` if `stop` is set."""
        if self.stop.is_set():
            raise KeyboardInterrupt
