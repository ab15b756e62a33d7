"""The small sentence encoder that the bank and the locator share. It is independent of the policy."""

import threading
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer

from memonaut.core.devices import select_dtype
from memonaut.core.hub import compute_fingerprint, locate_model, silence_model_loading

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE_EMBEDDING_SIZE = 384  # the embedding size of that model
MAX_TOKENS = 128  # per text
BATCH_CHARACTERS = 1500
MIN_TEXT_CHARACTERS = 20  # a shorter text counts as this long in a batch


def _batch_by_length(texts: Sequence[str]) -> Iterator[list[int]]:
    """Yield the indexes of `texts` in batches of similar length, longest first, to minimize padding."""
    indexes = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    while indexes:
        longest_length = max(MIN_TEXT_CHARACTERS, len(texts[indexes[-1]]))
        batch_size = max(1, BATCH_CHARACTERS // longest_length)
        yield indexes[-batch_size:]
        del indexes[-batch_size:]


class SentenceEncoder:
    """A mean-pooled transformer encoder. `name` is a hub name or a directory. Raises `ModelError` if it can't load."""

    def __init__(self, name: str = SENTENCE_MODEL) -> None:
        directory, self.revision = locate_model(name)
        self.name = name
        self.fingerprint = f"{name}@{self.revision or compute_fingerprint(directory)}"
        self._tokenizer_lock = threading.Lock()  # a tokenizer is not thread-safe
        with silence_model_loading(name):
            self._tokenizer = AutoTokenizer.from_pretrained(directory)
            dtype = select_dtype(torch.device("cpu"))
            self._model = AutoModel.from_pretrained(directory, use_safetensors=True, dtype=dtype).eval()
        self.width: int = self._model.config.hidden_size

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return a unit vector for each of `texts`, as float32 [len(texts), width]."""
        vectors = np.zeros((len(texts), self.width), np.float32)
        for indexes in _batch_by_length(texts):
            batch_texts = [texts[index] for index in indexes]
            with self._tokenizer_lock:
                batch = self._tokenizer(
                    batch_texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
                )
            states = self._model(**batch).last_hidden_state.float()  # [batch, tokens, width]
            state_sums = (states * batch["attention_mask"][..., None]).sum(1)
            vectors[indexes] = F.normalize(state_sums).numpy()
        return vectors


@cache
def get_sentence_encoder() -> SentenceEncoder:
    """Return the default sentence encoder, which is loaded once per process."""
    return SentenceEncoder()
