"""The ranker: a small transformer that scores a page's items, the next action's target, and the value to enter."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from einops import einsum, rearrange
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from memonaut.agent.page_items import PageItem
from memonaut.agent.ranking import features
from memonaut.agent.ranking.features import FIELD_COUNT, Features, build_features
from memonaut.agent.ranking.spans import list_spans
from memonaut.agent.ranking.word_vectors import WordVectors
from memonaut.envs.actions import Kind
from memonaut.envs.observation import Observation
from memonaut.memory.checkpoint_guard import load_checkpoint
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.retrieval.sentence_encoder import SENTENCE_EMBEDDING_SIZE

HIDDEN = 96
MATCH_WIDTH = 24
LAYER_COUNT = 4
HEAD_COUNT = 4
BACKWARD_SLOPES = (0.0, 0.0, 0.25, 3.0)  # by head: the attention penalty for each item back to an earlier item
FORWARD_SLOPES = (0.0, 0.0, 3.0, 0.25)  # and on to a later one
LABEL_RANGE = 4  # words between a value and its field's name in a task
LABEL_SCALE = 12.0  # so that few weights can outvote the states
VALUE_COUNT = 4  # the best spans that are reported for a field
WORD_DROPOUT = 0.35  # of whole vectors, so that the ranker relies on matches more than on a site's own words
PAGE_DROPOUT = 0.1  # of all the vectors of a task or a page
MAX_ITEMS = 600
MASKED = -1e4
PAGE_ACTIONS: tuple[Kind, ...] = ("answer", "give_up", "back", "press", "scroll", "wait")  # `wait` stands for any other


class RankerOutput(NamedTuple):
    """The scores of a batch of pages, and the states from which `score_spans` scores values."""

    relevance: Tensor  # [pages, entries], logits
    log_probabilities: Tensor  # [pages, entries + PAGE_ACTIONS], of being the next action's target or kind
    entry_states: Tensor  # [pages, entries, HIDDEN]
    word_states: Tensor  # [pages, words, HIDDEN]


class ValueScores(NamedTuple):
    """The log probabilities of what to enter into one field."""

    spans: dict[str, float]  # the likeliest spans of the task
    other: float  # of any text that is no span of the task


class PageScores(NamedTuple):
    """The scores of one page."""

    relevance: list[float]  # a logit for each item
    elements: dict[int, float]  # the log probability of being the next action's target, by element id
    page_actions: dict[Kind, float]  # the log probability of each of PAGE_ACTIONS
    values: dict[int, ValueScores]  # by the id of each text field and select


def get_page_action(kind: str) -> Kind:
    """Return the member of PAGE_ACTIONS that stands for an action of `kind` without an element."""
    return next((page_action for page_action in PAGE_ACTIONS if page_action == kind), "wait")


class _Layer(nn.Module):
    """A pre-norm transformer layer with an additive attention bias."""

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Sequential(nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, 3 * HIDDEN))
        self.output = nn.Linear(HIDDEN, HIDDEN)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, 2 * HIDDEN), nn.ReLU(), nn.Linear(2 * HIDDEN, HIDDEN)
        )

    def forward(self, states: Tensor, bias: Tensor) -> Tensor:
        query, key, value = rearrange(self.projection(states), "b n (k h d) -> k b h n d", k=3, h=HEAD_COUNT)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, bias)
        states = states + self.output(rearrange(attended, "b h n d -> b n (h d)"))
        return states + self.feed_forward(states)


class Ranker(nn.Module):
    """Attends over a page's entries and the task's words together. Its input is `Features`."""

    def __init__(self) -> None:
        super().__init__()
        self.vectors = WordVectors()
        self.task_words = nn.Linear(SENTENCE_EMBEDDING_SIZE, HIDDEN, bias=False)
        self.task_features = nn.Linear(features.TASK_FEATURES, HIDDEN)
        self.task_neighbours = nn.Conv1d(HIDDEN, HIDDEN, 5, padding=2)
        self.task_layer = _Layer()
        self.match_values = nn.Sequential(nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, FIELD_COUNT * MATCH_WIDTH))
        self.entry_words = nn.Linear(SENTENCE_EMBEDDING_SIZE, HIDDEN, bias=False)
        self.categories = nn.ModuleList(
            nn.Embedding(count, HIDDEN)
            for count in (len(features.ROLES), len(features.ACTION_KINDS), features.ACTION_COUNT + 1)
        )
        for embedding in self.categories:
            nn.init.normal_(embedding.weight, std=0.2)  # type: ignore[arg-type]
        input_width = HIDDEN + features.ENTRY_FEATURES + 2 * FIELD_COUNT * MATCH_WIDTH
        self.entry_network = nn.Sequential(nn.Linear(input_width, 2 * HIDDEN), nn.GELU(), nn.Linear(2 * HIDDEN, HIDDEN))
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYER_COUNT))
        self.norm = nn.LayerNorm(HIDDEN)
        self.entry_head = nn.Linear(HIDDEN, 2)
        self.span_query = nn.Linear(HIDDEN, 2 * HIDDEN + 1)  # for a span's first word, its last, and for no span
        self.span_neighbours = nn.Conv1d(2, 2, 2 * LABEL_RANGE + 1, padding=LABEL_RANGE, bias=False)
        nn.init.zeros_(self.span_neighbours.weight)
        self.page_head = nn.Linear(HIDDEN, len(PAGE_ACTIONS))

    def _drop_words(self, vectors: Tensor) -> Tensor:
        keep = torch.rand(*vectors.shape[:2], 1, device=vectors.device) > WORD_DROPOUT
        keep &= torch.rand(len(vectors), 1, 1, device=vectors.device) > PAGE_DROPOUT
        return 4 * (vectors * keep if self.training else vectors * (1 - WORD_DROPOUT))

    def _pad(self, arrays: Sequence[object], value: float = 0) -> Tensor:
        tensors = [torch.as_tensor(array) for array in arrays]
        return pad_sequence(tensors, batch_first=True, padding_value=value).to(self.norm.weight.device)

    def forward(self, pages: Sequence[Features]) -> RankerOutput:
        """Return the scores of a batch of pages. Padding, text and past actions have a probability of 0."""
        task_padding = self._pad([torch.zeros(len(page.task_vectors)) for page in pages], MASKED)  # [pages, words]
        task = self.task_words(self._drop_words(self._pad([page.task_vectors for page in pages])))
        task = task + self.task_features(self._pad([page.task_features for page in pages]))
        task = task * (task_padding == 0)[..., None]
        task = task + self.task_neighbours(task.mT).mT.relu()
        task = self.task_layer(task, task_padding[:, None, None])  # [pages, words, HIDDEN]

        word_count = task.shape[1]
        padded = [
            nn.functional.pad(torch.as_tensor(p.similarities), (0, word_count - len(p.task_vectors))) for p in pages
        ]
        similarities = self._pad(padded)  # [pages, entries, fields, words]
        weights = torch.stack([(similarities == 1).float(), ((similarities - 0.25) / 0.75).clamp(min=0)])
        values = rearrange(self.match_values(task), "b w (f d) -> b w f d", f=FIELD_COUNT)
        matches = einsum(weights, values, "k b n f w, b w f d -> b n k f d").flatten(2) / 2
        categories = self._pad([page.categories for page in pages])
        entries = self.entry_words(self._drop_words(self._pad([page.entry_vectors for page in pages])))
        entries = entries + sum(embedding(categories[..., index]) for index, embedding in enumerate(self.categories))
        inputs = [entries, self._pad([page.entry_features for page in pages]), matches]
        entries = entries + self.entry_network(torch.cat(inputs, -1))  # [pages, entries, HIDDEN]

        positions = self._pad([page.positions for page in pages], -2)
        mask = self._build_attention_mask(positions, task_padding)
        states = torch.cat([entries, task], 1)
        for layer in self.layers:
            states = layer(states, mask)
        states, word_states = self.norm(states).split([entries.shape[1], word_count], 1)
        relevance, target_logits = self.entry_head(states).unbind(-1)
        is_element = (positions >= 0) & (categories[..., 0] != features.ROLES.index("text"))
        logits = torch.cat([target_logits.masked_fill(~is_element, MASKED), self.page_head(states[:, 0])], -1)
        return RankerOutput(relevance, logits.log_softmax(-1), states, word_states)

    def score_spans(self, page: Features, entries: list[int], entry_states: Tensor, word_states: Tensor) -> Tensor:
        """Return the log probability that each of `entries` takes each span, or (last) none, [len(entries), spans + 1].

        `entry_states`, [entries, HIDDEN], and `word_states`, [words, HIDDEN], are those of `page`. A span also scores
        by where the words beside it match the field's name.
        """
        first_query, last_query, other_logit = self.span_query(entry_states[entries]).split([HIDDEN, HIDDEN, 1], -1)
        name_similarities = word_states.new_tensor(page.similarities[entries, 0])  # [fields, words]
        name_matches = torch.stack([name_similarities**2, name_similarities**6], 1)
        first_labels, last_labels = (LABEL_SCALE * self.span_neighbours(name_matches)).unbind(1)
        keys = word_states[: name_similarities.shape[1]].T / HIDDEN**0.5
        first_logits = (first_query @ keys + first_labels)[:, page.spans[:, 0]]
        last_logits = (last_query @ keys + last_labels)[:, page.spans[:, 1]]
        return torch.cat([first_logits + last_logits, other_logit], -1).log_softmax(-1)

    @staticmethod
    def _build_attention_mask(positions: Tensor, task_padding: Tensor) -> Tensor:
        """Return the attention bias, [pages, heads, tokens, tokens], for the entries followed by the task's words."""
        padding = torch.cat([(positions == -2) * MASKED, task_padding], 1)
        positions = nn.functional.pad(positions, (0, task_padding.shape[1]), value=-1)
        are_items = (positions[:, :, None] >= 0) & (positions[:, None] >= 0)
        distances = ((positions[:, :, None] - positions[:, None]).clamp(-40, 40) * are_items)[:, None]
        backward = padding.new_tensor(BACKWARD_SLOPES)[:, None, None] * distances.clamp(min=0)
        forward = padding.new_tensor(FORWARD_SLOPES)[:, None, None] * distances.clamp(max=0)
        return padding[:, None, None] - backward + forward

    def _score_values(self, task: str, page: Features, output: RankerOutput, entry: int) -> ValueScores:
        scores = self.score_spans(page, [entry], output.entry_states[0], output.word_states[0])
        *span_scores, other = scores[0].tolist()
        ranked = sorted(zip(span_scores, list_spans(task), strict=True))[-VALUE_COUNT:]
        return ValueScores({span.text: score for score, span in ranked}, other)

    @torch.inference_mode()
    def score_page(
        self,
        task: str,
        history: Sequence[Step],
        observation: Observation,
        items: Sequence[PageItem],
        demonstrations: Sequence[Episode] = (),
    ) -> PageScores:
        """Return the scores of `items`, the page `observation`. Past MAX_ITEMS, offscreen items get none."""
        indices = sorted(sorted(range(len(items)), key=lambda index: items[index].is_offscreen)[:MAX_ITEMS])
        page = build_features(self.vectors, task, history, observation, items, indices, demonstrations)
        output = self([page])
        relevance_logits = output.relevance[0].tolist()
        log_probabilities = output.log_probabilities[0].tolist()
        values = {}
        relevance = [MASKED] * len(items)
        elements = {}
        for entry, index in enumerate(page.positions.tolist()):
            if index < 0:
                continue
            relevance[index] = relevance_logits[entry]
            if element := items[index].element:
                elements[element.id] = log_probabilities[entry]
                relevance[index] = max(relevance_logits[entry], log_probabilities[entry] + 2)
                if element.options or element.accepts_text:
                    values[element.id] = self._score_values(task, page, output, entry)
        page_actions = dict(zip(PAGE_ACTIONS, log_probabilities[-len(PAGE_ACTIONS) :], strict=True))
        return PageScores(relevance, elements, page_actions, values)


@cache
def load_ranker(directory: Path) -> Ranker:
    """Return the ranker in the checkpoint `directory`, on the CPU. Raise `ModelError` if it can't be loaded."""
    ranker = Ranker()
    ranker.load_state_dict(load_checkpoint(directory, "ranker").weights)
    return ranker.eval()
