"""The settings of an `Agent`, and their validation."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memonaut.agent.types import Policy
from memonaut.agent.writes.settings import Approval, WriteSettings
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.browser.config import BrowserConfig
from memonaut.envs.observation import Observation
from memonaut.envs.tasks import MAX_TASK_CHARACTERS, SURROGATE
from memonaut.memory.baselines import TEXT_TOKEN_BUDGET
from memonaut.memory.episodes import Episode, Status
from memonaut.memory.modes import DEFAULT_MEMORY_MODE, get_memory_mode

if TYPE_CHECKING:
    from memonaut.agent.dialects import Dialect
    from memonaut.agent.policies.endpoint import Endpoint

DTYPES = ("float32", "bfloat16", "float16")
QUANTIZATION_BITS = (4, 8)
DEFAULT_MAX_SECONDS = 600
DEFAULT_FALLBACK_THRESHOLD = 0.9

# A model's hub name or directory, an adapter's directory, an endpoint or its URL, or a policy object.
type PolicySpec = str | Path | Endpoint | Policy
# Returns whether the episode succeeded, or None if that can't be decided.
type JudgeFunction = Callable[[Episode], bool | None]
# Is called in its own thread while a person has the window. Returns whether the agent resumes.
type StopHandler = Callable[[Episode, Status], bool]


@dataclass(frozen=True)
class AgentConfig:
    """The keywords of `Agent`. Construction raises `InputError` for an invalid value.

    Attributes:
        policy: What decides each step. None is the shipped policy.
        memory: The name of a memory mode.
        fallback_policy: A stronger policy, which takes an episode over where `policy` is not to be trusted.
        fallback_dialect: The prompt format of `fallback_policy`. None selects it by the model's name.
        fallback_threshold: The probability of a decision below which `fallback_policy` takes over.
        judge: A model, endpoint or function that verifies each answered run that has no checker.
        instructions: Standing instructions that the policy gets with every task.
        tools: Functions that the policy may call, described by their docstrings and annotations.
        compressor: The directory or hub name of a compressor that was trained against `policy`.
        locator: The directory or hub name of a locator.
        dialect: The prompt format, or its name. None selects it by the model's name.
        system_prompt: Replaces the dialect's own text: that of `fallback_policy` if there is one.
        dtype: The precision of a local model. None is the device's best.
        bits: Quantizes a local model's weights.
        memory_tokens: The budget for recalled text at each step.
        blind: Gives the policy blank screenshots, as a control.
        allow_invented: Allows typing personal details that have no source.
        workflows: Follows a verified episode that fits the task, in a memory mode that has workflows.
        max_steps: The step limit of each task. None is the task's own.
        max_seconds: The time limit of each task.
        approval: "auto" asks about the writes that the task does not request, "ask" about all, and "all" about none.
        read_only: Refuses every write.
        approve: Is called before each action, and returns whether it may run.
        on_step: Is called with the episode after each step.
        on_stop: Lets a person take over in the window when the agent stops. It requires `headed`.
        browser_settings: The keywords that are passed on to `BrowserEnv`.
    """

    policy: PolicySpec | None = None
    memory: str = DEFAULT_MEMORY_MODE
    fallback_policy: PolicySpec | None = None
    fallback_dialect: str | Dialect | None = None
    fallback_threshold: float = DEFAULT_FALLBACK_THRESHOLD
    judge: str | Path | Endpoint | JudgeFunction | None = None
    instructions: str | None = None
    tools: Sequence[Callable[..., object]] = ()
    compressor: str | Path | None = None
    locator: str | Path | None = None
    dialect: str | Dialect | None = None
    system_prompt: str | None = None
    dtype: str | None = None
    bits: int | None = None
    memory_tokens: int = TEXT_TOKEN_BUDGET
    blind: bool = False
    allow_invented: bool = False
    workflows: bool = True
    max_steps: int | None = None
    max_seconds: float = DEFAULT_MAX_SECONDS
    approval: Approval = "auto"
    read_only: bool = False
    approve: Callable[[Action, Observation], bool] | None = None
    on_step: Callable[[Episode], None] | None = None
    on_stop: StopHandler | None = None
    browser_settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        get_memory_mode(self.memory)
        WriteSettings(self.approval, self.read_only)
        check_choice("dtype", self.dtype, DTYPES)
        check_choice("bits", self.bits, QUANTIZATION_BITS)
        if self.max_steps is not None and self.max_steps < 1:
            raise InputError(f"max_steps must be at least 1, got {self.max_steps}.")
        if not self.max_seconds > 0:  # also rejects NaN
            raise InputError(f"max_seconds must be above 0, got {self.max_seconds}.")
        if self.memory_tokens < 1:
            raise InputError(f"memory_tokens must be at least 1, got {self.memory_tokens}.")
        if not 0 <= self.fallback_threshold <= 1:
            raise InputError(f"fallback_threshold must be from 0 to 1, got {self.fallback_threshold}.")
        if self.fallback_dialect and self.fallback_policy is None:
            raise InputError(f"fallback_dialect {self.fallback_dialect!r} requires a fallback_policy.")
        if self.on_stop and not self.browser_settings.get("headed"):
            raise InputError("on_stop requires headed=True, since the person takes over in the browser's window.")
        if self.instructions is not None:
            _check_instructions(self.instructions)


def _check_instructions(instructions: object) -> None:
    if not isinstance(instructions, str) or not instructions.strip() or SURROGATE.search(instructions):
        raise InputError(f"instructions must be text that is not blank, got {instructions!r:.80}.")
    if len(instructions) > MAX_TASK_CHARACTERS:
        raise InputError(f"instructions has {len(instructions):,} characters, and at most {MAX_TASK_CHARACTERS:,} fit.")


def check_choice(parameter: str, value: object, choices: Collection[object]) -> None:
    """Raise `InputError` unless `value`, which was given for `parameter`, is None or one of `choices`."""
    if value is not None and value not in choices:
        raise InputError(f"{parameter} must be one of {', '.join(map(str, choices))}, got {value!r}.")


def parse_agent_keywords(keywords: Mapping[str, Any]) -> AgentConfig:
    """Return the config for `Agent`'s `keywords`, with those of `BrowserConfig` in its `browser_settings`.

    Raises `TypeError` for an unknown keyword, and `InputError` for an invalid value.
    """
    agent_names = {item.name for item in fields(AgentConfig)} - {"browser_settings"}
    browser_names = {item.name for item in fields(BrowserConfig)}
    valid_names = agent_names | browser_names
    for name in keywords:
        if name not in valid_names:
            (nearest,) = get_close_matches(name, valid_names, n=1, cutoff=0)
            raise TypeError(f"Agent got an unexpected keyword argument {name!r}. The nearest valid one is {nearest!r}.")
    agent_settings = {name: value for name, value in keywords.items() if name in agent_names}
    browser_settings = {name: value for name, value in keywords.items() if name in browser_names}
    return AgentConfig(**agent_settings, browser_settings=browser_settings)
