"""Tokenization of messages through the model's chat template. Text from a page or a user is never a special token."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from memonaut.agent.dialects.messages import Markup, Message, Part, Screenshot
from memonaut.core.errors import ModelError

if TYPE_CHECKING:
    from torch import Tensor

PLACEHOLDER = "\ue000"  # replaces untrusted text and latents while the template is rendered
MAX_CACHED_LAYOUTS = 64

type Layout = tuple[tuple[str, tuple[str | None, ...]], ...]  # each message's role and texts, with None for an image


def _get_template_text(part: Part) -> str | None:
    """Return what the template receives for `part`: markup itself, None for an image, or else `PLACEHOLDER`."""
    if isinstance(part, Screenshot):
        return None
    return str(part) if isinstance(part, Markup) else PLACEHOLDER


def _read_template_source(tokenizer: Any, directory: Path) -> str:
    processor_path = directory / "chat_template.json"  # where older processors store it
    if processor_path.exists():
        source = json.loads(processor_path.read_bytes())["chat_template"]
    else:
        source = tokenizer.chat_template
    if not source:
        raise ModelError(f"The model in {directory} has no chat template. Use an instruction-tuned one.")
    return source


class ChatTemplate:
    """The chat template of the model in `directory`. Raises `ModelError` if it has none."""

    def __init__(self, tokenizer: Any, directory: Path, image_token_id: int) -> None:
        self._tokenizer = tokenizer
        self._image_token_id = image_token_id
        self.source = _read_template_source(tokenizer, directory)
        backend = tokenizer.backend_tokenizer
        self.plain_tokenizer = Tokenizer(backend.model)  # the model's tokenizer without its added tokens
        self.plain_tokenizer.normalizer = backend.normalizer
        self.plain_tokenizer.pre_tokenizer = backend.pre_tokenizer
        self._added_token_ids = tokenizer.get_added_vocab()
        delimiters = [PLACEHOLDER, *sorted(self._added_token_ids, key=len, reverse=True)]
        self._delimiter_pattern = re.compile(f"({'|'.join(map(re.escape, delimiters))})")
        self._render_cached = lru_cache(maxsize=MAX_CACHED_LAYOUTS)(self._render_layout)

    def tokenize_messages(self, messages: Sequence[Message]) -> Iterator[list[int] | Screenshot | Tensor]:
        """Yield the prompt for `messages` in order, as lists of token ids, screenshots and latents."""
        pending_text = ""
        for item in self._substitute_parts(messages):
            if isinstance(item, str):
                pending_text += item
                continue
            yield self.plain_tokenizer.encode(pending_text).ids
            pending_text = ""
            yield item
        yield self.plain_tokenizer.encode(pending_text).ids

    def _substitute_parts(self, messages: Sequence[Message]) -> Iterator[Part | list[int]]:
        """Yield the rendered template's text, with its placeholders filled and each added token as a list of its id."""
        parts = [part for message in messages for part in message.parts]
        screenshots = (part for part in parts if isinstance(part, Screenshot))
        replaced_parts = (part for part in parts if not isinstance(part, Screenshot | Markup))
        layout = tuple((message.role, tuple(map(_get_template_text, message.parts))) for message in messages)
        for piece in self._render_cached(layout):
            token_id = self._added_token_ids.get(piece)
            if piece == PLACEHOLDER:
                yield next(replaced_parts)
            elif token_id is None:
                yield piece
            elif token_id == self._image_token_id:
                yield next(screenshots)
            else:
                yield [token_id]

    def _render_layout(self, layout: Layout) -> list[str]:
        """Return the template's output for `layout`, split around each placeholder and added token."""
        messages = []
        for role, texts in layout:
            content = [{"type": "text", "text": text} if text else {"type": "image"} for text in texts]
            messages.append({"role": role, "content": content})
        rendered = self._tokenizer.apply_chat_template(
            messages, chat_template=self.source, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return self._delimiter_pattern.split(rendered)
