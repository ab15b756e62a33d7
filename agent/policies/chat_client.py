"""Requests to a Chat Completions server, with retries of transient failures."""

import json
import math
import os
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Any

from pydantic import BaseModel, ValidationError

from memonaut.core.errors import DeadlineError, InputError, PolicyError

KEY_VARIABLE = "MEMONAUT_API_KEY"  # not OpenAI's, whose key must not go to whatever server is named
INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 60
RATE_LIMIT_WAIT_SECONDS = 90  # longer than the window of a per-minute quota
MAX_ERROR_CHARACTERS = 300
TRANSIENT_CLIENT_STATUSES = (408, 409, 429)
FAILED_FINISH_REASONS = ("error", "abort")


class RequestError(PolicyError):
    """A failed request. `status` is None if there was no response."""

    def __init__(self, message: str, status: int | None = None, body: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.body = body
        self.retry_after = retry_after

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed later."""
        if self.status is None or self.status == 200 or self.status >= 500:
            return True
        return self.status in TRANSIENT_CLIENT_STATUSES and "insufficient_quota" not in self.body


@dataclass(frozen=True)
class ChatClient:
    """A client for the server at `url`. The fields have the same meaning as in `Endpoint`."""

    url: str
    timeout: float
    retries: int
    api_key: str | None = field(repr=False)

    def send_with_retries[T: BaseModel](
        self, schema: type[T], body: dict[str, Any] | None, deadline: float = math.inf
    ) -> T:
        """Return the validated response to a chat completion of `body`, or to the model list if `body` is None.

        Raises `DeadlineError` once `time.monotonic()` passes `deadline`, and `PolicyError` for any other failure.
        """
        retry_count = 0
        rate_limit_seconds = 0.0
        backoff = INITIAL_BACKOFF_SECONDS
        while True:
            try:
                return schema.model_validate(self._send_once(body, deadline))
            except ValidationError:
                raise self._create_format_error() from None
            except RequestError as error:
                delay = max(backoff, error.retry_after)
                if not error.is_transient:
                    raise
                if error.status == 429 and self.retries and rate_limit_seconds < RATE_LIMIT_WAIT_SECONDS:
                    rate_limit_seconds += delay
                elif error.status != 429 and retry_count < self.retries:
                    retry_count += 1
                else:
                    raise
                if monotonic() + delay >= deadline:  # the server has used up the time, so it is not a timeout
                    raise
            sleep(delay)
            backoff = min(2 * backoff, MAX_BACKOFF_SECONDS)

    def _send_once(self, body: dict[str, Any] | None, deadline: float) -> Any:
        from memonaut.agent.policies.chat_transport import send_request

        api_key = self._get_api_key()
        remaining_seconds = deadline - monotonic()
        deadline_error = DeadlineError(f"max_seconds elapsed before {self.url} answered.")
        if remaining_seconds <= 0:
            raise deadline_error
        try:
            response = send_request(self.url, api_key, body, min(self.timeout, remaining_seconds))
        except TimeoutError:
            if remaining_seconds <= self.timeout:
                raise deadline_error from None
            message = f"{self.url} gave no answer in {self.timeout:g} s. Check the server, or raise --request-timeout."
            raise RequestError(message) from None
        except ConnectionError:
            raise RequestError(f"{self.url} could not be reached. Check that it is running.") from None
        text = response.content.decode("utf-8-sig", "replace")
        status = response.status_code
        if status == 200:
            try:
                payload = json.loads(text)
            except ValueError, RecursionError:
                raise self._create_format_error() from None
            if not _reports_failure(payload):
                return payload
            if isinstance(payload.get("error"), dict) and payload["error"].get("code") in (429, "429"):
                status = 429
        if api_key:
            text = text.replace(api_key, "[key]")
        retry_after = _parse_retry_after(response.headers.get("retry-after", ""))
        raise RequestError(self._format_failure(status, text), status, text, retry_after)

    def _get_api_key(self) -> str:
        api_key = (self.api_key or os.environ.get(KEY_VARIABLE, "")).strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise InputError(f"api_key or {KEY_VARIABLE} contains a character that is not printable ASCII.")
        return api_key

    def _format_failure(self, status: int, text: str) -> str:
        excerpt = " ".join(text[: 10 * MAX_ERROR_CHARACTERS].split())[:MAX_ERROR_CHARACTERS]
        message = f"{self.url} answered {status}: {excerpt}"
        if status in (401, 403):
            message += f" Check {KEY_VARIABLE}."
        if "embeds" in excerpt:
            message += " Latents need vLLM with --enable-prompt-embeds."
        return message

    def _create_format_error(self) -> PolicyError:
        return PolicyError(f"{self.url} did not answer as an OpenAI-compatible server does. Is /v1 missing?")


def _reports_failure(payload: Any) -> bool:
    """Return whether a body with status 200 is an error, as from a gateway that has already sent its headers."""
    match payload:
        case {"error": error} if error:
            return True
        case {"object": "error"}:
            return True
        case {"choices": [{"finish_reason": finish_reason}, *_]}:
            return finish_reason in FAILED_FINISH_REASONS
    return False


def _parse_retry_after(header: str) -> float:
    """Return the header's delay in seconds, capped, or 0 if it is not a number."""
    try:
        seconds = float(header)
    except ValueError:
        return 0
    return min(seconds, MAX_RETRY_AFTER_SECONDS) if seconds > 0 else 0
