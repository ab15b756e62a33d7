"""Policies that combine a model, which generates text without a grammar, with a dialect, which parses that text."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from memonaut.agent.dialects import Dialect, FaraDialect
from memonaut.agent.dialects.messages import Message
from memonaut.agent.dialects.protocol import ActionExtractor
from memonaut.agent.policies.endpoint import Endpoint
from memonaut.agent.policies.reply import Reply
from memonaut.agent.types import Decision, Policy, Situation, get_step_multiplier
from memonaut.core.errors import DeadlineError
from memonaut.envs.actions import Action
from memonaut.envs.tasks import SURROGATE
from memonaut.memory.episodes import Usage, sum_usage

if TYPE_CHECKING:
    from torch import Tensor

PARSE_ATTEMPTS = 2
LOG_PROBABILITY_DECIMALS = 4
MAX_PARSE_ERROR_CHARACTERS = 300
NO_ACTION = Action("wait", value="0")


class DialectPolicy:
    """The model `model_name`, prompted in `dialect`. `generate` returns its reply to a list of messages."""

    def __init__(self, model_name: str, dialect: Dialect, generate: Callable[[list[Message]], str | Reply]) -> None:
        self.name = f"{model_name} ({dialect.name})"
        self.step_multiplier = get_step_multiplier(dialect)
        self._dialect = dialect
        self._generate = generate

    def decide(self, situation: Situation, latents: Tensor | None) -> Decision:
        """Return the actions in the model's reply to `situation` and `latents`.

        A reply that can't be parsed is retried once, with the reason. If that fails too, the decision has an `error`.
        """
        messages = self._dialect.messages(situation, latents)
        usages: list[Usage | None] = []
        for _ in range(PARSE_ATTEMPTS):
            try:
                reply = self._generate_reply(messages, situation.deadline)
            except DeadlineError as error:
                return Decision(NO_ACTION, error=str(error), usage=sum_usage(usages))
            usages.append(reply.usage)
            try:
                decision = self._parse_reply(reply, situation)
            except ValueError as error:
                reason = str(error)[:MAX_PARSE_ERROR_CHARACTERS].rstrip(".")
                problem = f"The reply could not be read: {reason}."
                correction = Message("user", [f"{problem} Answer again."])
                messages = [*messages, Message("assistant", [reply.text]), correction]
            else:
                return replace(decision, usage=sum_usage(usages))
        return Decision(NO_ACTION, reply=reply.text, error=problem, usage=sum_usage(usages))

    def _generate_reply(self, messages: list[Message], deadline: float) -> Reply:
        reply = self._generate(messages)
        return Reply(reply) if isinstance(reply, str) else reply

    def _parse_reply(self, reply: Reply, situation: Situation) -> Decision:
        action, *following = self._dialect.parse(reply.text, situation)
        if any(SURROGATE.search(parsed.value or "") for parsed in (action, *following)):
            raise ValueError("its value contains a lone surrogate")
        decision = Decision(action, reply=reply.text, then=tuple(following))
        excerpt = reply.text
        if isinstance(self._dialect, ActionExtractor):
            excerpt = self._dialect.extract_action(reply.text)
        tokens = reply.find_tokens(excerpt)
        if not tokens:
            return decision
        log_probabilities = tuple(round(token.log_probability, LOG_PROBABILITY_DECIMALS) for token in tokens)
        if action.point:  # adjacent coordinates are the same action, so uncertain digits are no sign of doubt
            tokens = [token for token in tokens if not token.text.strip().isdigit()]
        probability = math.exp(sum(token.log_probability for token in tokens))
        probability = max(probability, sys.float_info.min)  # 0 marks a demonstration's deliberate mistake
        return replace(decision, probability=probability, log_probabilities=log_probabilities)


class EndpointPolicy(DialectPolicy):
    """A served model. Its requests ask for log-probabilities, and end at the episode's deadline."""

    def __init__(self, endpoint: Endpoint, dialect: Dialect) -> None:
        super().__init__(endpoint.model_name, dialect, endpoint.generate_text)
        self._endpoint = endpoint
        self._optional_fields: dict[str, Any] = {"logprobs": True}
        if isinstance(dialect, FaraDialect):  # as for a local model: its reasoning is plain text before the call
            self._optional_fields["chat_template_kwargs"] = {"enable_thinking": False}

    def _generate_reply(self, messages: list[Message], deadline: float) -> Reply:
        return self._endpoint.generate_reply(messages, self._optional_fields, deadline)


class BlindPolicy:
    """An experimental control: `policy` with every screenshot blank."""

    def __init__(self, policy: Policy) -> None:
        self.name = f"{policy.name} (blind)"
        self.step_multiplier = get_step_multiplier(policy)
        self._policy = policy

    def decide(self, situation: Situation, latents: Tensor | None) -> Decision:
        """Return the wrapped policy's decision for `latents` and for `situation` without its screenshots."""
        history = [replace(step, observation=replace(step.observation, screenshot=b"")) for step in situation.history]
        observation = replace(situation.observation, screenshot=b"")
        recalled = replace(situation.recalled, image=b"")
        blank_situation = replace(situation, observation=observation, history=history, recalled=recalled)
        return self._policy.decide(blank_situation, latents)
