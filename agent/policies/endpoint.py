"""A model behind an OpenAI-compatible Chat Completions endpoint."""

import json
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from memonaut.agent.dialects.messages import Message
from memonaut.agent.policies.chat_client import KEY_VARIABLE, MAX_ERROR_CHARACTERS, ChatClient, RequestError
from memonaut.agent.policies.chat_request import encode_message, estimate_min_tokens, unescape_text
from memonaut.agent.policies.chat_response import ChatChoice, ChatResponse, ModelList
from memonaut.agent.policies.reply import Reply
from memonaut.core.errors import InputError, PolicyError
from memonaut.memory.episodes import Usage, sum_usage

REPLY_TOKEN_LIMITS = (1024, 4096, 16384)  # tried in order while the reply is truncated
MAX_REPLY_CHARACTERS = 250_000
MAX_LISTED_MODELS = 20
MIN_TRUNCATED_PROMPT_TOKENS = 1024  # Ollama keeps at least half of a 2,048-token context
# Ollama reads only the first, and OpenAI's reasoning models accept only the second.
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
RESERVED_FIELDS = ("model", "messages", "stream", *LIMIT_FIELDS)
STANDARD_FIELDS = ("temperature", "max_completion_tokens")
LIMIT_TOO_LARGE = re.compile(r"tokens\W{0,2} is too large|maximum context length")


@dataclass
class Endpoint:
    """A model behind an OpenAI-compatible server. Construction raises `InputError` for an invalid value.

    Attributes:
        url: The base URL, which ends before /chat/completions.
        model: The model's name. If it is None, the server must have exactly one model.
        timeout: The limit in seconds for the whole of each attempt.
        retries: The number of retries after a transient failure.
        api_key: The bearer token. The default is the variable MEMONAUT_API_KEY.
        max_reply_tokens: A fixed limit, instead of one that grows when a reply is truncated.
        request_fields: Fields to add to each request. A value of None removes a default field.
    """

    url: str
    model: str | None = None
    timeout: float = 120
    retries: int = 3
    api_key: str | None = field(default=None, repr=False)
    _: KW_ONLY
    max_reply_tokens: int | None = None
    request_fields: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.url = self.url.rstrip("/").removesuffix("/chat/completions")
        _check_url(self.url)
        _check_request_fields(self.request_fields)
        if not self.timeout > 0:
            raise InputError(f"timeout must be above 0, got {self.timeout}.")
        if self.retries < 0:
            raise InputError(f"retries must be at least 0, got {self.retries}.")
        if self.max_reply_tokens is not None and self.max_reply_tokens < 1:
            raise InputError(f"max_reply_tokens must be at least 1, got {self.max_reply_tokens}.")
        self._refused_fields: frozenset[str] = frozenset()
        self._initial_limit = REPLY_TOKEN_LIMITS[0]

    @property
    def _client(self) -> ChatClient:
        return ChatClient(self.url, self.timeout, self.retries, self.api_key)

    @cached_property
    def model_name(self) -> str:
        """`model`, or else the server's only model. Raises `InputError` if the server has none or several."""
        if self.model:
            return self.model
        names = [entry.id for entry in self._client.send_with_retries(ModelList, None).data]
        if len(names) != 1:
            listed_names = ", ".join(names[:MAX_LISTED_MODELS])
            raise InputError(f"{self.url} has {len(names)} models. Name one with --model: {listed_names}")
        return names[0]

    def generate_text(self, messages: list[Message], truncate_at: int | None = None) -> str:
        """Return the text of the complete reply to `messages`, or of its first `truncate_at` tokens.

        Raises `PolicyError` as `generate_reply` does.
        """
        if truncate_at is None:
            return self.generate_reply(messages).text
        encoded = list(map(encode_message, messages))
        response = self._request_completion(encoded, truncate_at, {}, math.inf)
        return self._extract_text(response.choices[0])

    def generate_reply(
        self, messages: list[Message], optional_fields: Mapping[str, Any] | None = None, deadline: float = math.inf
    ) -> Reply:
        """Return the complete reply to `messages`, with the usage of all its requests.

        `optional_fields` are sent unless the server refuses them. Raises `DeadlineError` once `time.monotonic()`
        passes `deadline`, and `PolicyError` for a failed request, a refusal, or a truncated prompt or reply.
        """
        encoded = list(map(encode_message, messages))
        growing_limits = [limit for limit in REPLY_TOKEN_LIMITS if limit >= self._initial_limit]
        limits = [self.max_reply_tokens] if self.max_reply_tokens else growing_limits
        usages = []
        for limit in limits:
            response = self._request_completion(encoded, limit, optional_fields or {}, deadline)
            usages.append(response.get_usage())
            self._check_prompt_usage(messages, usages[-1])
            choice = response.choices[0]
            if choice.finish_reason != "length":
                self._initial_limit = limit
                return Reply(self._extract_text(choice), choice.list_tokens(), sum_usage(usages))
        raise PolicyError(
            f"{self.url} truncated its reply with a limit of {limits[-1]:,} tokens. "
            "Raise --max-reply-tokens, or the server's context length."
        )

    def _request_completion(
        self, messages: list[dict[str, Any]], limit: int, optional_fields: Mapping[str, Any], deadline: float
    ) -> ChatResponse:
        """Repeat the request without each default field that the server refuses. The user's fields always stay."""
        defaults = {**dict.fromkeys(LIMIT_FIELDS, limit), "temperature": 0, **optional_fields}
        required = {name: value for name, value in self.request_fields.items() if value is not None}
        required["model"] = self.model_name
        required["messages"] = messages
        refused = set(self._refused_fields)
        omitted = set(self.request_fields)
        while True:
            optional = {name: value for name, value in defaults.items() if name not in refused | omitted}
            try:
                response = self._client.send_with_retries(ChatResponse, optional | required, deadline)
            except RequestError as error:
                if error.status == 400 and LIMIT_TOO_LARGE.search(error.body):
                    if self.max_reply_tokens or omitted.issuperset(LIMIT_FIELDS):
                        raise
                    omitted.update(LIMIT_FIELDS)  # the server then uses the rest of its context
                elif names := _find_refused_fields(error, optional):
                    refused.update(names)
                    if self.max_reply_tokens and refused.issuperset(LIMIT_FIELDS):
                        raise
                else:
                    raise
            else:
                self._refused_fields |= refused
                return response

    def _check_prompt_usage(self, messages: list[Message], usage: Usage | None) -> None:
        min_tokens = estimate_min_tokens(messages)
        if usage and MIN_TRUNCATED_PROMPT_TOKENS <= usage.prompt_tokens < min_tokens:
            raise PolicyError(
                f"{self.url} truncated the prompt: it read {usage.prompt_tokens:,} of at least {min_tokens:,} tokens. "
                "Raise the server's context length, which for Ollama is OLLAMA_CONTEXT_LENGTH."
            )

    def _extract_text(self, choice: ChatChoice) -> str:
        if choice.message.refusal:
            raise PolicyError(f"The model at {self.url} refused: {choice.message.refusal[:MAX_ERROR_CHARACTERS]}")
        if choice.finish_reason == "content_filter":
            raise PolicyError(f"{self.url} withheld its reply, with the finish_reason content_filter.")
        text = choice.message.content or ""
        if len(text) > MAX_REPLY_CHARACTERS:
            raise PolicyError(f"{self.url} sent a reply of more than {MAX_REPLY_CHARACTERS:,} characters.")
        return unescape_text(text)


def _find_refused_fields(error: RequestError, sent_fields: Collection[str]) -> list[str]:
    """Return the first of `sent_fields` that `error` names, or if it names none, those that not every server has."""
    if error.status not in (400, 403, 422):  # OpenAI refuses logprobs with 403
        return []
    for name in sent_fields:
        if name in error.body.lower():
            return [name]
    if error.status == 403:
        return []
    names = [name for name in sent_fields if name not in STANDARD_FIELDS]
    if "max_tokens" in names and "max_completion_tokens" not in sent_fields:
        names.remove("max_tokens")
    return names


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid or "@" in parts.netloc or parts.query:  # the URL may contain a key, so the error omits it
        raise InputError(f"An endpoint is a URL such as http://127.0.0.1:8000/v1. A key goes in {KEY_VARIABLE}.")


def _check_request_fields(request_fields: Mapping[str, Any]) -> None:
    if not isinstance(request_fields, Mapping):
        raise InputError(f"request_fields must be a JSON object, got {type(request_fields).__name__}.")
    try:
        json.dumps(dict(request_fields), allow_nan=False, ensure_ascii=False, sort_keys=True).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"request_fields can't be encoded as JSON: {error}.") from None
    for name in RESERVED_FIELDS:
        if name in request_fields:
            raise InputError(f"request_fields can't set {name!r}. See --model and --max-reply-tokens.")
