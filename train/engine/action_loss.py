"""The policy's teacher-forced logits for recorded actions."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from memonaut.agent.model.backbone import Backbone, Span

LENGTH_MULTIPLE = 16  # tokens. Lengths are padded to a multiple, because a CPU compiles its kernels for each shape


@dataclass(frozen=True)
class ActionSample:
    """An embedded prompt, and the token ids of the action that follows it."""

    prompt: Span
    action: list[int]


def compute_action_logits(backbone: Backbone, samples: Sequence[ActionSample], cache: object = None) -> Tensor:
    """Return the logits for the action tokens of all `samples` in order, [tokens, vocabulary].

    `cache` is the key-value cache of the tokens that precede the prompts, if there are any.
    """
    rows = [sample.prompt.append_embeddings(backbone.embed_tokens(sample.action[:-1])) for sample in samples]
    states = backbone.compute_hidden_states(rows, cache, LENGTH_MULTIPLE)  # [samples, length, width]
    action_states = [states[index, len(samples[index].prompt) - 1 : len(row)] for index, row in enumerate(rows)]
    return backbone.compute_logits(torch.cat(action_states))
