"""The compressor turns an item of either role into one block of latent tokens.

Most of a block is the item's own input embeddings, copied from where the readout points, so that a frozen policy can
read it from the first training step. Before them comes the gist: learned queries for the item's role, over its text
and image features.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from einops import einsum
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.memory.evidence import MAX_BLOCKS, LineKind
from memonaut.memory.latent.encoding import Encoder
from memonaut.memory.latent.gate import TRUST_THRESHOLD, Gate, compute_trust
from memonaut.memory.latent.items import Item, State
from memonaut.memory.latent.readout import HIDDEN_SIZE, ROLE_COUNT, Readout, ReadoutOutput
from memonaut.memory.latent.shortlist import Shortlist, build_shortlist

GIST_TOKENS = 2
COPIED_TOKENS = 10
BLOCK_TOKENS = GIST_TOKENS + COPIED_TOKENS
PADDING_TEXT = "\n"  # its embedding fills the unused positions of a block
PARTS = ("roles", "readout", "gate", "evidence")  # an ablation disables some
GRADIENT_POSITION_COUNT = 4  # the best positions, which share a block's gradient
EMBEDDING_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class Candidates:
    """The shortlisted items of one decision, with where each is read and how much it is trusted."""

    evidence: Shortlist
    readout: ReadoutOutput
    roles: Tensor  # [items]
    word_spans: list[slice]  # each item's words in `evidence`
    peak_indexes: list[int]  # each item's best word, where copying starts
    log_alpha: Tensor  # [items]
    is_gated: bool
    is_usable: list[bool]  # an unusable item is not admitted, whatever its trust

    @property
    def trust(self) -> list[float]:
        """Each item's gate value or, without a gate, its share of the attention."""
        return (compute_trust(self.log_alpha) if self.is_gated else self.log_alpha.softmax(0)).tolist()

    def list_admitted(self, mask: Tensor | None = None) -> list[int]:
        """Return the indexes of the items for the prompt, the most trusted last. In training, `mask` replaces trust."""
        gate_values = self.trust if mask is None else mask.tolist()
        indexes = self.log_alpha.argsort(stable=True).tolist()
        if self.is_gated:
            indexes = [index for index in indexes if gate_values[index] > TRUST_THRESHOLD and self.is_usable[index]]
            episodic = [index for index in indexes if self.evidence.items[index].role == "episodic"]
            indexes = [index for index in indexes if index not in episodic[:-1]]  # a step can follow only one episode
        return indexes[-MAX_BLOCKS:]


def _is_usable(evidence: Shortlist, word_index: int, state: State) -> bool:
    """Return whether a block may start at `word_index`.

    In an earlier episode, that must be a verified action whose words are all in the task or the page's controls,
    so that no old value is offered.
    """
    item = evidence.items[evidence.item_indexes[word_index]]
    if item.role == "working":
        return True
    words = evidence.words
    if item.outcome != "verified" or words.kind[word_index] != LineKind.ACTION or words.column[word_index] != 0:
        return False
    item_words = item.encoded.words
    is_in_line = (item_words.step == words.step[word_index]) & (item_words.line == words.line[word_index])
    argument_hashes = item_words.key[is_in_line][1:]
    state_hashes = state.words.key[
        np.isin(state.words.kind, (LineKind.TASK, LineKind.CONTROL, LineKind.CHOICE, LineKind.FIELD))
    ]
    return bool(np.isin(argument_hashes, state_hashes).all())


class Compressor(nn.Module):
    """The trainable part of latent memory for the frozen policy `encoder`. Attribute names are state-dict keys."""

    used: Tensor  # whether each of `PARTS` is enabled
    spread: Tensor  # the standard deviation of the policy's embeddings
    name = "untrained"  # once loaded, the start of its checkpoint's hash

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        table = encoder.embedding_table
        width = table.shape[-1]
        self.encoder = encoder
        self._padding_token = encoder.tokenize(PADDING_TEXT)[0][0]
        embeddings = table[:: max(1, len(table) // EMBEDDING_SAMPLE_SIZE)].detach().float().cpu()
        self.register_buffer("used", torch.ones(len(PARTS), dtype=torch.bool))
        self.register_buffer("spread", embeddings.std())
        self.readout = Readout(width)
        self.gate = Gate()
        self.readout.centre.copy_(embeddings.mean(0))
        self.queries = nn.Parameter(torch.randn(ROLE_COUNT, GIST_TOKENS, HIDDEN_SIZE) / HIDDEN_SIZE**0.5)
        self.pictures = nn.Linear(width, HIDDEN_SIZE)  # projects image features
        self.gist = nn.Linear(HIDDEN_SIZE, width, bias=False)
        nn.init.zeros_(self.gist.weight)
        self.to(table.device)

    def is_enabled(self, part: str) -> bool:
        """Return whether `part`, which is one of `PARTS`, is in use."""
        return bool(self.used[PARTS.index(part)])

    def disable_parts(self, parts: Iterable[str]) -> None:
        """Disable `parts`, and enable all other `PARTS`."""
        disabled_parts = set(parts)
        self.used.copy_(torch.tensor([part not in disabled_parts for part in PARTS]))

    def score_items(self, items: Sequence[Item], state: State) -> Candidates:
        """Return the candidates among `items`, which are oldest first and not empty, for the decision at `state`."""
        return self.score_batch([items], [state])[0]

    def score_batch(self, item_lists: Sequence[Sequence[Item]], states: Sequence[State]) -> list[Candidates]:
        """Return `score_items` for each pair of `item_lists` and `states`, computed in one pass."""
        uses_state = self.is_enabled("readout")
        shortlists = [
            build_shortlist(items, state if uses_state else None)
            for items, state in zip(item_lists, states, strict=True)
        ]
        roles = list(map(self._get_role_indexes, shortlists))
        outputs = self.readout(
            self.encoder.embedding_table, shortlists, torch.cat(roles), states if uses_state else None
        )
        return list(map(self._apply_gate, shortlists, outputs, roles, states, strict=True))

    def _get_role_indexes(self, evidence: Shortlist) -> Tensor:
        uses_roles = self.is_enabled("roles")
        indexes = [int(uses_roles and item.role == "episodic") for item in evidence.items]
        return torch.tensor(indexes, device=self.used.device)

    def _apply_gate(self, evidence: Shortlist, output: ReadoutOutput, roles: Tensor, state: State) -> Candidates:
        item_ends = np.bincount(evidence.item_indexes).cumsum().tolist()
        spans = [slice(*bounds) for bounds in pairwise([0, *item_ends])]
        scores = output.scores.detach().cpu().numpy()
        peak_indexes = [span.start + int(scores[span].argmax()) for span in spans]
        log_alpha = output.scores[peak_indexes]
        if self.is_enabled("gate"):
            log_partition = F.pad(output.scores, (0, 1)).logsumexp(0)
            peak_states = output.contextual_states[peak_indexes]
            log_alpha = self.gate(output.item_states, peak_states, log_alpha.detach(), log_partition.detach())
        is_usable = [_is_usable(evidence, index, state) for index in peak_indexes]
        return Candidates(evidence, output, roles, spans, peak_indexes, log_alpha, self.is_enabled("gate"), is_usable)

    def build_latents(self, candidates: Candidates, indexes: Sequence[int], mask: Tensor | None = None) -> Tensor:
        """Return the blocks of the items at `indexes`, [len(indexes) * BLOCK_TOKENS, width].

        `mask` ([items]) interpolates each block between padding and its content, which passes a gradient to the gate.
        """
        padding = self.encoder.embedding_table[self._padding_token].float()
        blocks = [
            torch.cat([padding + self._compute_gist(candidates, index), self._copy_embeddings(candidates, index)])
            for index in indexes
        ]
        if mask is not None:
            blocks = [padding + mask[index] * (block - padding) for index, block in zip(indexes, blocks, strict=True)]
        return torch.cat(blocks)

    def _copy_embeddings(self, candidates: Candidates, index: int) -> Tensor:
        """Return the embeddings at the item's best word, [COPIED_TOKENS, width].

        A blend of two positions would spell neither, so the runners-up only receive a gradient.
        """
        span = candidates.word_spans[index]
        scores, order = candidates.readout.scores[span].sort(descending=True, stable=True)
        starts = candidates.evidence.words.token[span][order[:GRADIENT_POSITION_COUNT].tolist()]
        tokens = np.append(candidates.evidence.items[index].encoded.tokens, [self._padding_token] * COPIED_TOKENS)
        token_ids = tokens[starts[:, None] + np.arange(COPIED_TOKENS)]
        embeddings = self.encoder.embedding_table[
            torch.from_numpy(token_ids)
        ].float()  # [positions, COPIED_TOKENS, width]
        weights = scores[:GRADIENT_POSITION_COUNT].softmax(0)
        return embeddings[0] + einsum(weights - weights.detach(), embeddings, "n, n k d -> k d")

    def _compute_gist(self, candidates: Candidates, index: int) -> Tensor:
        """Return [GIST_TOKENS, width], bounded by the standard deviation of an embedding."""
        image = torch.tensor(candidates.evidence.items[index].get_image_features(), device=self.used.device)
        word_states = candidates.readout.word_states[candidates.word_spans[index]]
        image_states = self.pictures(F.layer_norm(image, image.shape[-1:]))
        keys = F.layer_norm(torch.cat([word_states, image_states]), (HIDDEN_SIZE,))
        attention = (self.queries[candidates.roles[index]] @ keys.T).softmax(-1)
        return self.spread * self.gist(attention @ keys).tanh()
