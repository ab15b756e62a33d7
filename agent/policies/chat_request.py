"""A dialect's messages in the Chat Completions format."""

import base64
import io
import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from memonaut.agent.dialects.messages import Markup, Message, Part, Screenshot
from memonaut.envs.tasks import SURROGATE

SPECIAL_TOKEN_START = re.compile(r"<(?=[|｜]|/?[a-z_-]+>)")  # noqa: RUF001
ESCAPED_TOKEN_START = "<\u200b"
# The units that a BPE pre-tokenizer splits ASCII text into. Each is at least one token.
PRETOKEN = re.compile(r"[^A-Za-z0-9]?[A-Za-z]+|[0-9]{1,3}|[^A-Za-z0-9]+")
MAX_CHARACTERS_PER_TOKEN = 6  # on average, in words that are not ASCII
TOKEN_COUNT_MARGIN = 0.9
JPEG_QUALITY = 92


def encode_message(message: Message) -> dict[str, Any]:
    """Return `message` as an item of a request's `messages`. Adjacent strings become one text part."""
    content: list[dict[str, Any]] = []
    for is_text, parts in groupby(message.parts, lambda part: isinstance(part, str)):
        if is_text:
            text = "".join(map(_escape_text, parts))
            content.append({"type": "text", "text": text})
        else:
            content.extend(map(_encode_binary_part, parts))
    is_only_text = len(content) == 1 and content[0]["type"] == "text"
    return {"role": message.role, "content": content[0]["text"] if is_only_text else content}


def unescape_text(text: str) -> str:
    """Return `text` without the zero-width spaces that `encode_message` inserts and a model may copy."""
    return text.replace(ESCAPED_TOKEN_START, "<")


def estimate_min_tokens(messages: Iterable[Message]) -> int:
    """Return a lower estimate of the tokens in the text of `messages`. Images and latents are not counted."""
    texts = [part for message in messages for part in message.parts if isinstance(part, str)]
    token_count = 0
    for word in " ".join(texts).split():
        if word.isascii():
            token_count += len(PRETOKEN.findall(word))
        else:
            token_count += max(1, len(word) // MAX_CHARACTERS_PER_TOKEN)
    return int(token_count * TOKEN_COUNT_MARGIN)


def _escape_text(text: Any) -> str:
    """Insert a zero-width space, so that the server doesn't parse a page's "<|im_end|>" as the special token."""
    if isinstance(text, Markup):
        return text
    escaped = SPECIAL_TOKEN_START.sub(ESCAPED_TOKEN_START, text)
    return SURROGATE.sub("\ufffd", escaped)


def _encode_binary_part(part: Part) -> dict[str, Any]:
    buffer = io.BytesIO()
    if isinstance(part, Screenshot):
        part.load_image().save(buffer, "JPEG", quality=JPEG_QUALITY)
        encoded = base64.b64encode(buffer.getvalue()).decode()
        return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}}
    import torch

    torch.save(part.detach().cpu().clone(), buffer)  # type: ignore[union-attr]  # the format that vLLM requires
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return {"type": "prompt_embeds", "data": encoded}
