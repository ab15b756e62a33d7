"""The readout scores each word of each item: a fixed query for the item's role, plus an adapter for the state.

Attribute names of modules are state-dict keys. A batch is several decisions, concatenated along the first axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.memory.evidence import LineKind
from memonaut.memory.latent.encoding import Array
from memonaut.memory.latent.items import State
from memonaut.memory.latent.matching import (
    MATCH_FEATURE_COUNT,
    WORD_FEATURE_COUNT,
    compute_match_features,
    compute_word_features,
)
from memonaut.memory.latent.shortlist import Shortlist, label_runs

HIDDEN_SIZE = 48
SEMANTIC_SIZE = 16
SEMANTIC_SCALE = 4
STATE_SIZE = SEMANTIC_SIZE + len(LineKind)
ROLE_COUNT = 2
POOLING_LEVEL_COUNT = 3  # words to lines, lines to steps, steps to items
MAX_QUERY_WORDS = 64  # of the task, and of the page, whose embeddings are compared with the evidence


@dataclass(frozen=True)
class ReadoutOutput:
    """The readout's result for one decision."""

    scores: Tensor  # [words], logits against 0 for reading nothing
    word_states: Tensor  # [words, HIDDEN_SIZE], independent of the state
    item_states: Tensor  # [items, HIDDEN_SIZE]
    contextual_states: Tensor  # [words, HIDDEN_SIZE], conditioned on the state


def _pool_newer_items(item_states: Tensor) -> Tensor:
    """Return for each item the maximum over the later items, which can supersede it."""
    return F.pad(F.relu(item_states[1:]), (0, 0, 0, 1)).flip(0).cummax(0).values.flip(0)


def _pool_mean(values: Tensor, groups: Tensor) -> Tensor:
    zeros = values.new_zeros(int(groups[-1]) + 1, values.shape[1])
    return zeros.index_add(0, groups, values) / torch.bincount(groups)[:, None]


def _pool_max(values: Tensor, groups: Tensor) -> Tensor:
    zeros = values.new_zeros(int(groups[-1]) + 1, values.shape[1])
    return zeros.scatter_reduce(0, groups[:, None].expand_as(values), values, "amax", include_self=False)


class _ResidualConvolution(nn.Module):
    """A convolution of width 3 that does not cross decisions. As a matrix product it needs no kernel per length."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear(3 * HIDDEN_SIZE, HIDDEN_SIZE)
        self.out = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)

    def forward(self, states: Tensor, decisions: Tensor) -> Tensor:  # [length, HIDDEN_SIZE], [length]
        normalized = F.layer_norm(states, (HIDDEN_SIZE,))
        is_same_decision = (decisions[1:] == decisions[:-1])[:, None]
        previous = F.pad(normalized[:-1] * is_same_decision, (0, 0, 1, 0))
        following = F.pad(normalized[1:] * is_same_decision, (0, 0, 0, 1))
        return states + self.out(F.relu(self.mix(torch.cat([previous, normalized, following], -1))))


class _ResidualMerge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE)
        self.out = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)

    def forward(self, states: Tensor, other_states: Tensor) -> Tensor:
        return states + self.out(F.relu(self.mix(torch.cat([states, other_states], -1))))


class StateAdapter(nn.Module):
    """Pools the matches from words up to lines, steps and items, and passes each level's result back down."""

    def __init__(self) -> None:
        super().__init__()
        self.matches = nn.Linear(MATCH_FEATURE_COUNT + 1, HIDDEN_SIZE)
        self.state = nn.Linear(STATE_SIZE, HIDDEN_SIZE)
        self.along = nn.ModuleList(_ResidualConvolution() for _ in range(POOLING_LEVEL_COUNT))
        self.up = nn.ModuleList(_ResidualMerge() for _ in range(POOLING_LEVEL_COUNT))
        self.down = nn.ModuleList(_ResidualMerge() for _ in range(POOLING_LEVEL_COUNT))
        self.newer = _ResidualMerge()
        self.last = _ResidualConvolution()
        self.query = nn.Linear(STATE_SIZE, HIDDEN_SIZE + MATCH_FEATURE_COUNT + 1)  # the state's residual query
        nn.init.zeros_(self.query.weight)
        nn.init.zeros_(self.query.bias)

    def forward(
        self, word_states: Tensor, matches: Tensor, summaries: Tensor, groups: list[Tensor], decisions: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the states of the words and of the items, conditioned on `summaries` ([decisions, STATE_SIZE]).

        At each level, `groups` has each element's parent, and `decisions` has the decision that it belongs to.
        """
        states = word_states + self.matches(matches) + self.state(summaries)[decisions[0]]
        skip_states = []
        for convolve, merge, parents, level_decisions in zip(self.along, self.up, groups, decisions, strict=False):
            states = convolve(states, level_decisions)
            skip_states.append(states)
            states = merge(_pool_max(states, parents), _pool_mean(states, parents))
        newer_states = torch.cat(list(map(_pool_newer_items, states.split(decisions[-1].bincount().tolist()))))
        item_states = self.newer(states, newer_states)
        states = item_states
        for merge, skip, parents in reversed(list(zip(self.down, skip_states, groups, strict=True))):
            states = merge(skip, states[parents])
        return self.last(states, decisions[0]), item_states


class Readout(nn.Module):
    """Scores the words of shortlisted evidence, for a policy whose embeddings have the size `width`."""

    centre: Tensor  # the mean embedding, which is subtracted before cosines are taken

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.meaning = nn.Linear(width, SEMANTIC_SIZE, bias=False)
        self.keys = nn.ModuleList([nn.Linear(WORD_FEATURE_COUNT, HIDDEN_SIZE), _ResidualConvolution()])
        self.queries = nn.Parameter(torch.zeros(ROLE_COUNT, HIDDEN_SIZE))
        self.adapter = StateAdapter()

    def _to_tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.centre.device)

    def _embed_tokens(self, table: Tensor, token_ids: Array) -> Tensor:
        return F.normalize(table[self._to_tensor(token_ids)].float() - self.centre, dim=-1)

    def forward(
        self, table: Tensor, shortlists: Sequence[Shortlist], roles: Tensor, states: Sequence[State] | None
    ) -> list[ReadoutOutput]:
        """Return an output for each of `shortlists`. Without `states`, only the fixed queries are used.

        `table` has the policy's input embeddings, and `roles` ([items]) has the role index of every item.
        """
        word_counts = [len(shortlist.words) for shortlist in shortlists]
        item_counts = [len(shortlist.items) for shortlist in shortlists]
        lines = [
            label_runs(shortlist.item_indexes, shortlist.words.step, shortlist.words.line) for shortlist in shortlists
        ]
        decisions = np.repeat(np.arange(len(shortlists)), word_counts)  # [words]
        items = label_runs(decisions, np.concatenate([shortlist.item_indexes for shortlist in shortlists]))  # [words]
        features = self._to_tensor(np.concatenate(list(map(compute_word_features, shortlists, lines, strict=True))))
        word_states = self.keys[1](self.keys[0](features), self._to_tensor(decisions))
        scores = (word_states * self.queries[roles][self._to_tensor(items)]).sum(-1)
        if states is None:
            contextual_states = word_states
            item_states = _pool_max(word_states, self._to_tensor(items))
        else:
            matched = [self._match_state(table, *args) for args in zip(shortlists, lines, states, strict=True)]
            summaries = torch.stack([summary for summary, _ in matched])
            matches = torch.cat([word_matches for _, word_matches in matched])
            steps = label_runs(items, np.concatenate([shortlist.words.step for shortlist in shortlists]))
            levels = [np.arange(len(items)), label_runs(decisions, np.concatenate(lines)), steps, items]
            hierarchy = self._build_hierarchy(levels, decisions)
            contextual_states, item_states = self.adapter(word_states, matches, summaries, *hierarchy)
            residuals = torch.cat([contextual_states, matches], -1) @ self.adapter.query(summaries).T
            scores = scores + residuals.gather(1, self._to_tensor(decisions)[:, None])[:, 0] / 2
        parts = (
            scores.split(word_counts),
            word_states.split(word_counts),
            item_states.split(item_counts),
            contextual_states.split(word_counts),
        )
        return list(map(ReadoutOutput, *parts, strict=True))

    def _build_hierarchy(self, levels: list[Array], decisions: Array) -> tuple[list[Tensor], list[Tensor]]:
        """Return the adapter's `groups` and `decisions`, from each word's index at each of `levels`."""
        start_masks = [np.diff(level, prepend=-1) > 0 for level in levels]
        groups = [self._to_tensor(upper[mask]) for (_, upper), mask in zip(pairwise(levels), start_masks, strict=False)]
        return groups, [self._to_tensor(decisions[mask]) for mask in start_masks]

    def _match_state(self, table: Tensor, shortlist: Shortlist, lines: Array, state: State) -> tuple[Tensor, Tensor]:
        """Return the summary of `state`, and each word's matches with it, [words, MATCH_FEATURE_COUNT + 1]."""
        steps = label_runs(shortlist.item_indexes, shortlist.words.step)
        token_ids, inverse = np.unique(shortlist.words.piece, return_inverse=True)
        summary, query_vectors = self._summarize_state(table, state, has_extremes=any(map(np.any, shortlist.extremes)))
        cosines = F.pad(self._embed_tokens(table, token_ids) @ query_vectors.T, (0, 1))
        best_cosines = cosines.amax(1, keepdim=True)[self._to_tensor(inverse)]
        features = self._to_tensor(compute_match_features(shortlist, lines, steps, state))
        return summary, torch.cat([features, best_cosines], -1)

    def _summarize_state(self, table: Tensor, state: State, has_extremes: bool) -> tuple[Tensor, Tensor]:
        """Return `state` as one vector [STATE_SIZE], and the embeddings of its task, title and field words.

        The semantic part is 0 unless there are numbers to compare, because the model would memorize it.
        """
        words = state.words
        task_vectors = self._embed_tokens(table, words.piece[words.kind == LineKind.TASK][:MAX_QUERY_WORDS])
        is_page_query = np.isin(words.kind, (LineKind.TITLE, LineKind.FIELD))
        page_vectors = self._embed_tokens(table, words.piece[is_page_query][:MAX_QUERY_WORDS])
        semantics = F.pad(SEMANTIC_SCALE * self.meaning(page_vectors), (0, 0, 0, 1)).amax(0) * has_extremes
        has_kind = self._to_tensor(np.bincount(words.kind, minlength=len(LineKind)) > 0)
        return torch.cat([semantics, has_kind]), torch.cat([task_vectors, page_vectors])
