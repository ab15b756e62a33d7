"""Turning the value of `policy=` into a policy. Only this module distinguishes the kinds of value."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from memonaut.agent.config import PolicySpec, check_choice
from memonaut.agent.dialects import DIALECTS, Dialect, FaraDialect, OwnDialect, UiTarsDialect, select_dialect
from memonaut.agent.dialects.messages import Message
from memonaut.agent.dialects.selection import replace_system_prompt, warn_on_generic_fallback
from memonaut.agent.policies.endpoint import Endpoint
from memonaut.agent.policies.freeform import BlindPolicy, EndpointPolicy
from memonaut.agent.types import Policy
from memonaut.core.errors import InputError
from memonaut.memory.baselines import estimate_tokens

if TYPE_CHECKING:
    from memonaut.agent.model.backbone import Backbone

HASH_PREFIX_LENGTH = 16  # hexadecimal digits


@dataclass(frozen=True)
class PolicyOptions:
    """How a model is prompted and loaded. The fields have the same meaning as in `AgentConfig`."""

    dialect: str | Dialect | None = None
    system_prompt: str | None = None
    dtype: str | None = None
    bits: int | None = None
    blind: bool = False


class TextGenerator(NamedTuple):
    """A model's name, and a function that returns its reply to a list of messages."""

    name: str
    generate_text: Callable[[list[Message]], str]


class LazyAttributes:
    """A base class whose cached properties are not copied or serialized, so each process loads its own models."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}


class PolicyLoader(LazyAttributes):
    """Creates a policy and its dialect at their first use."""

    is_local = False  # whether the model runs in this process

    def __init__(self, options: PolicyOptions) -> None:
        self.options = options
        self.requested_dialect: Dialect | None
        if isinstance(options.dialect, str):
            check_choice("dialect", options.dialect, DIALECTS)
            self.requested_dialect = DIALECTS[options.dialect]
        else:
            self.requested_dialect = options.dialect

    @cached_property
    def dialect(self) -> Dialect | None:
        """The prompt format, or None for a policy object that was given without one."""
        dialect = self.requested_dialect or self._detect_dialect()
        return replace_system_prompt(dialect, self.options.system_prompt)

    @cached_property
    def policy(self) -> Policy:
        """The policy. The first access loads a local model, or asks an endpoint for its model's name."""
        policy = self._create_policy()
        return BlindPolicy(policy) if self.options.blind else policy

    @property
    def is_free_form(self) -> bool:
        """Whether the policy reads instructions and can write JSON. One in our own dialects does neither."""
        return not isinstance(self.dialect, OwnDialect)

    @property
    def can_call_tools(self) -> bool:
        """Whether the policy's dialect has an action for calling the user's tools."""
        return self.is_free_form and not isinstance(self.dialect, FaraDialect | UiTarsDialect)

    def create_text_generator(self) -> TextGenerator:
        """Return the model as a plain chat model. Raises `InputError` for a policy object, which is not one."""
        raise InputError(f"judge must be a model, an endpoint or a function, got {self.policy!r}.")

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in `text`: exact for a local model, and otherwise an estimate."""
        return estimate_tokens(text)

    def describe_settings(self) -> dict[str, str]:
        """Return a hash of each setting that affects results and may contain private text."""
        if self.options.system_prompt:
            return {"system_prompt": hash_setting(self.options.system_prompt)}
        return {}

    def _detect_dialect(self) -> Dialect | None:
        return None

    def _create_policy(self) -> Policy:
        raise NotImplementedError


class ObjectPolicyLoader(PolicyLoader):
    """Provides the user's own `Policy` object."""

    def __init__(self, policy: Policy, options: PolicyOptions) -> None:
        super().__init__(options)
        self._user_policy = policy

    def _create_policy(self) -> Policy:
        return self._user_policy


class EndpointPolicyLoader(PolicyLoader):
    """Provides a model behind an OpenAI-compatible endpoint."""

    def __init__(self, endpoint: Endpoint, options: PolicyOptions) -> None:
        super().__init__(options)
        self._endpoint = endpoint

    def create_text_generator(self) -> TextGenerator:
        """Return the served model as a plain chat model."""
        return TextGenerator(self._endpoint.model_name, self._endpoint.generate_text)

    def describe_settings(self) -> dict[str, str]:
        """Return the hashes of the system prompt and of the extra request fields, which may contain a key."""
        settings = super().describe_settings()
        if self._endpoint.request_fields:
            settings["request_fields"] = hash_setting(dict(self._endpoint.request_fields))
        return settings

    def _detect_dialect(self) -> Dialect:
        dialect = select_dialect(self._endpoint.model_name)
        warn_on_generic_fallback(self._endpoint.model_name, dialect)
        return dialect

    def _create_policy(self) -> Policy:
        assert self.dialect
        return EndpointPolicy(self._endpoint, self.dialect)


class LocalPolicyLoader(PolicyLoader):
    """Provides a model on this machine. A `model` of None is the shipped policy."""

    is_local = True

    def __init__(self, model: str | Path | None, options: PolicyOptions) -> None:
        super().__init__(options)
        self._model = model

    @cached_property
    def backbone(self) -> Backbone:
        """The loaded model. Raises `ModelError` if it can't be loaded."""
        from memonaut.agent.model.lora import load_inference_backbone

        return load_inference_backbone(self._model, self.options.dtype, self.options.bits)

    @property
    def is_free_form(self) -> bool:
        """As for the base class. The shipped policy is not loaded for the answer."""
        if self._model is None and self.requested_dialect is None:
            return False
        return super().is_free_form

    def create_text_generator(self) -> TextGenerator:
        """Load the model, and return it as a plain chat model."""
        from memonaut.agent.policies.local import create_writer

        generate_reply = create_writer(self.backbone)
        name = f"{self.backbone.name}@{self.backbone.fingerprint}"
        return TextGenerator(name, lambda messages: generate_reply(messages).text)

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in `text` under the model's tokenizer."""
        return len(self.backbone.encode_text(text))

    def _detect_dialect(self) -> Dialect:
        warn_on_generic_fallback(self.backbone.name, self.backbone.dialect)
        return self.backbone.dialect

    def _create_policy(self) -> Policy:
        from memonaut.agent.policies.local import create_local_policy

        assert self.dialect
        return create_local_policy(self.backbone, self.dialect)


def create_policy_loader(policy: PolicySpec | None, options: PolicyOptions) -> PolicyLoader:
    """Return the loader for `policy`, without loading a model. Raises `InputError` for an invalid URL or dialect."""
    if isinstance(policy, str) and "://" in policy:
        return EndpointPolicyLoader(Endpoint(policy), options)
    if isinstance(policy, Endpoint):
        return EndpointPolicyLoader(policy, options)
    if isinstance(policy, str | Path | None):
        return LocalPolicyLoader(policy, options)
    return ObjectPolicyLoader(policy, options)


def hash_setting(value: object) -> str:
    """Return a short hash of the JSON form of `value`."""
    encoded = json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(encoded).hexdigest()[:HASH_PREFIX_LENGTH]
