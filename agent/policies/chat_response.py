"""The fields of a server's responses that Memonaut reads. Servers omit many that OpenAI's schema requires."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from memonaut.agent.policies.reply import Token
from memonaut.envs.tasks import SURROGATE
from memonaut.memory.episodes import Usage


def _normalize_text(value: Any) -> Any:
    """Join a list of text parts, and replace lone surrogates, which can't be stored or printed."""
    if isinstance(value, list):
        texts = [part.get("text") for part in value if isinstance(part, dict)]
        value = "".join(text for text in texts if isinstance(text, str))
    return SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def _discard_invalid(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


Text = Annotated[str, BeforeValidator(_normalize_text)]
TokenCount = Annotated[int, Field(ge=0, lt=2**32)]
Byte = Annotated[int, Field(ge=0, le=255)]


class ChatToken(BaseModel):
    """One generated token. `utf8` is its bytes, which may be part of a character."""

    token: Text
    logprob: float = Field(allow_inf_nan=False)
    utf8: list[Byte] | None = Field(None, alias="bytes")


class ChatLogProbabilities(BaseModel):
    """The tokens of a reply."""

    content: list[ChatToken]


class ChatMessage(BaseModel):
    """The assistant's reply, or its reason for refusing."""

    content: Text | None = None
    refusal: Text | None = None


class ChatChoice(BaseModel):
    """One completion."""

    message: ChatMessage
    finish_reason: Text | None = None
    logprobs: Annotated[ChatLogProbabilities | None, WrapValidator(_discard_invalid)] = None

    def list_tokens(self) -> list[Token]:
        """Return the generated tokens, or an empty list if the server sent no log-probabilities."""
        tokens = []
        for entry in self.logprobs.content if self.logprobs else ():
            text = bytes(entry.utf8).decode(errors="replace") if entry.utf8 else entry.token
            tokens.append(Token(text, min(entry.logprob, 0.0)))
        return tokens


class ChatUsage(BaseModel):
    """The token counts of a request."""

    prompt_tokens: TokenCount
    completion_tokens: TokenCount


class ChatResponse(BaseModel):
    """The body of a response from /chat/completions."""

    choices: list[ChatChoice] = Field(min_length=1)
    usage: Annotated[ChatUsage | None, WrapValidator(_discard_invalid)] = None

    def get_usage(self) -> Usage | None:
        """Return the token counts, or None if the server sent none."""
        return Usage(self.usage.prompt_tokens, self.usage.completion_tokens) if self.usage else None


class ModelEntry(BaseModel):
    """One model that the server offers."""

    id: Text


class ModelList(BaseModel):
    """The body of a response from /models."""

    data: list[ModelEntry]
