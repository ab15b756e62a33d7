"""The library's entry point: policies and their memory, loaded once, and a browser for each run."""

import copy
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memonaut.agent.cancellation import run_cancellable
from memonaut.agent.components import Components
from memonaut.agent.config import PolicySpec, parse_agent_keywords
from memonaut.agent.dialects import Dialect, OwnDialect
from memonaut.agent.dialects.native import IMAGE_SIZE
from memonaut.agent.flat_output import list_flat_fields
from memonaut.agent.loop import Loop
from memonaut.agent.memory_factory import count_recalled_tokens
from memonaut.agent.output_schema import OutputSchema
from memonaut.agent.task_input import create_task
from memonaut.agent.types import Policy
from memonaut.agent.workflows.follower import AbsentPolicy
from memonaut.agent.workflows.selection import list_demonstrations, select_match
from memonaut.agent.writes.settings import WriteSettings
from memonaut.envs.env import BrowserEnv
from memonaut.envs.tasks import Task
from memonaut.memory.episodes import Episode
from memonaut.memory.interface import Memory, Recollection
from memonaut.memory.modes import DEFAULT_MEMORY_MODE, get_memory_mode
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.storage.store import Store

if TYPE_CHECKING:
    from memonaut.agent.model.backbone import Backbone

_LOADING_LOCK = threading.RLock()  # so that concurrent runs load each model once


class Agent:
    """Runs tasks in a browser and records them. Models load at their first use.

    The keywords are the fields of `AgentConfig` and of `BrowserConfig`. An unknown keyword raises `TypeError`, and an
    invalid value raises `InputError`.
    """

    def __init__(self, policy: PolicySpec | None = None, memory: str = DEFAULT_MEMORY_MODE, **settings: Any) -> None:
        self.config = parse_agent_keywords({"policy": policy, "memory": memory, **settings})
        self.create_browser()  # validates the browser's settings, and starts nothing
        self._components = Components(self.config)

    def run(self, task: str, url: str, *, output_schema: object = None) -> Episode:
        """Do `task` in a new browser, starting at `url`, and return the recorded episode.

        `output_schema` is a type such as a pydantic model, or a JSON Schema as a dict. An episode that is `answered`
        then has a conforming `output`. Raises `InputError` for an invalid argument, and `BrowserError` or `ModelError`
        if the run can't start.
        """
        return self.run_task(create_task(task, url), output_schema)

    async def arun(self, task: str, url: str, *, output_schema: object = None) -> Episode:
        """Like `run`, without blocking the event loop. After cancellation no action starts, and the episode is kept."""
        validated_task = create_task(task, url)
        return await run_cancellable(lambda stop: self.run_task(validated_task, output_schema, stop))

    def run_task(
        self,
        task: Task,
        output_schema: object = None,
        stop: threading.Event | None = None,
        on_step: Callable[[Episode], None] | None = None,
    ) -> Episode:
        """Like `run`, for a `Task`. Setting `stop` raises `KeyboardInterrupt`, and `on_step` replaces the agent's."""
        schema = None if output_schema is None else OutputSchema(output_schema)
        if schema and self.config.policy is None and self.config.fallback_policy is None:
            list_flat_fields(schema.json_schema)  # fails before the shipped model is downloaded and loaded
        with self.session(defer_models=self._has_workflow(task)) as loop:
            loop.stop = stop or loop.stop
            loop.on_step = on_step or loop.on_step
            loop.raise_if_stopped()
            return loop.run(task, output_schema=schema)

    @contextmanager
    def session(
        self, store: str | Path | None = None, browser: BrowserEnv | None = None, *, defer_models: bool = False
    ) -> Iterator[Loop]:
        """Yield a `Loop` that runs any number of tasks in one browser.

        Args:
            store: The directory for the episodes. None is the home directory, the only one whose screenshots age.
            browser: A browser to share with other sessions. The caller closes it.
            defer_models: Loads the shipped policy only when a workflow leaves a step to it.
        """
        defer_models = defer_models and self._can_defer_models
        browser_context = nullcontext(browser) if browser else self.create_browser()
        with Store(store) as episode_store, Bank(episode_store) as bank, browser_context as env:
            self._start_browser(env, defer_models)
            with _LOADING_LOCK:
                self._components.check_capabilities()
                self._set_viewport(env, defer_models)
                loop = self._create_loop(env, episode_store, bank, defer_models)
            loop.ages_store = store is None
            yield loop

    def with_memory(self, memory: str) -> Agent:
        """Return an agent in the memory mode `memory` that shares this agent's models."""
        if memory == self.memory:
            return self
        other = copy.copy(self)
        other.config = replace(self.config, memory=memory)
        other._components = copy.copy(self._components)  # shares the loaders, and drops the mode's compressor
        other._components.config = other.config
        return other

    def with_settings(self, **changes: Any) -> Agent:
        """Return an agent whose `AgentConfig` has `changes`. It loads its own models."""
        other = copy.copy(self)
        other.config = replace(self.config, **changes)
        other._components = Components(other.config)
        return other

    def clear_caches(self) -> None:
        """Discard what a loaded model cached for earlier prompts, so that the next episode's time is its own."""
        self._components.clear_caches()

    def create_browser(self) -> BrowserEnv:
        """Return a new browser with this agent's settings. It starts at its first `reset`."""
        return BrowserEnv(**self.config.browser_settings)

    def create_memory(self, bank: Bank | None = None) -> Memory | None:
        """Return a memory for one episode at a time, with the encoding cache of `bank`. None in the mode `none`."""
        return self._components.create_memory(bank)

    def count_memory_tokens(self, recalled: Recollection) -> int:
        """Return the number of tokens that `recalled` adds to the policy's prompt."""
        image_size = IMAGE_SIZE if isinstance(self.dialect, OwnDialect) else None
        return count_recalled_tokens(recalled, self._components.policy_loader.count_tokens, image_size)

    def describe_settings(self) -> dict[str, Any]:
        """Return the settings that determine this agent's results, as an evaluation stores them. Loads the models."""
        config = self.config
        settings = self._components.describe_components()
        if config.allow_invented:
            settings["allow_invented"] = True
        if get_memory_mode(self.memory).uses_workflows:
            settings["workflows"] = config.workflows
        settings["approval"] = "read-only" if config.read_only else config.approval
        for name in ("memory_tokens", "dtype", "max_steps", "max_seconds"):
            settings[name] = getattr(config, name)
        return settings

    def get_checkpoint_hashes(self) -> dict[str, str]:
        """Return the hash prefix of each set of weights that the memory uses, by component."""
        return self._components.hash_checkpoints()

    @property
    def memory(self) -> str:
        """The name of the memory mode."""
        return self.config.memory

    @property
    def policy(self) -> Policy:
        """The policy. The first access loads it."""
        return self._components.policy_loader.policy

    @property
    def dialect(self) -> Dialect | None:
        """The policy's prompt format, or None for a policy object that was given without one."""
        return self._components.policy_loader.dialect

    @property
    def backbone(self) -> Backbone:
        """The model on this machine: the policy, or else the one that the compressor was trained against."""
        return self._components.backbone

    @property
    def has_login(self) -> bool:
        """Whether the browser starts from a saved login or is the user's own."""
        browser_settings = self.config.browser_settings
        return bool(browser_settings.get("storage_state") or browser_settings.get("cdp_url"))

    @property
    def requires_sources(self) -> bool:
        """Whether a run stops instead of typing a personal detail that has no source."""
        return not self.config.allow_invented

    @property
    def _uses_workflows(self) -> bool:
        return self.config.workflows and get_memory_mode(self.memory).uses_workflows

    @property
    def _can_defer_models(self) -> bool:
        """Only the shipped policy's viewport is known without loading it."""
        return self._uses_workflows and self.config.policy is None

    def _has_workflow(self, task: Task) -> bool:
        if not self._can_defer_models:
            return False
        with Store() as store:
            demonstrations = list_demonstrations(store, task.instruction, task.url)
            return select_match(task.instruction, task.url, demonstrations) is not None

    def _start_browser(self, env: BrowserEnv, defer_models: bool) -> None:
        """Start `env` while torch is imported, so that a missing browser is reported before a model is downloaded."""
        with ThreadPoolExecutor(1) as pool:
            startup = pool.submit(env.reset)
            if self._components.policy_loader.is_local and not defer_models:
                import_module("memonaut.agent.model.lora")
        startup.result()

    def _set_viewport(self, env: BrowserEnv, defer_models: bool) -> None:
        """Use the viewport that the policy's dialect, or else the fallback's, was trained with."""
        dialects = [self._components.policy_loader.requested_dialect if defer_models else self.dialect]
        if self._components.fallback_loader:
            dialects.append(self._components.fallback_loader.dialect)
        viewport = next((dialect.viewport for dialect in dialects if dialect and dialect.viewport), None)
        if viewport and "viewport" not in self.config.browser_settings:
            env.config = replace(env.config, viewport=viewport)

    def _create_loop(self, env: BrowserEnv, store: Store, bank: Bank, defer_models: bool) -> Loop:
        def load_models() -> tuple[Policy, Memory | None]:
            with _LOADING_LOCK:
                return self.policy, self.create_memory(bank)

        config = self.config
        components = self._components
        policy, memory = (AbsentPolicy("workflow"), None) if defer_models else load_models()
        return Loop(
            env,
            store,
            policy,
            memory,
            is_policy_free_form=components.policy_loader.is_free_form,
            fallback=components.create_fallback(bank),
            judge=components.judge,
            instructions=config.instructions,
            toolbox=components.toolbox,
            bank=bank,
            max_steps=config.max_steps,
            max_seconds=config.max_seconds,
            approve=config.approve,
            on_step=config.on_step,
            on_stop=config.on_stop,
            requires_sources=self.requires_sources,
            write_settings=WriteSettings(config.approval, config.read_only),
            workflows=self._uses_workflows,
            count_memory_tokens=self.count_memory_tokens,
            load_models=load_models if defer_models else None,
        )
