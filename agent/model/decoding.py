"""Greedy decoding, with or without a grammar.

Under a grammar, forced tokens need no forward pass of their own. Each pass also verifies draft tokens, taken from the
grammar or copied from the prompt, as in speculative decoding. The draft never changes the result.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from memonaut.agent.listing import FREE_TEXT
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.grammar import GrammarNode
from memonaut.agent.model.kv_cache import PrefixCache
from memonaut.agent.model.prompt import Prompt
from memonaut.agent.policies.reply import Token
from memonaut.agent.types import Decision

MAX_FREE_TOKENS = 256  # of an action's free text
MAX_REPLY_TOKENS = 768  # of a reply without a grammar
MAX_DRAFT_TOKENS = 8
MAX_ALTERNATIVES = 5
LOOKUP_NGRAM_LENGTHS = (2, 1)  # in tokens, in the order in which they are tried
PROBABILITY_DECIMALS = 6

type Restriction = Callable[[GrammarNode, Tensor], GrammarNode]


class _ActionDecoder:
    """The state of decoding one action: the current grammar node, the generated tokens and their probability."""

    def __init__(self, backbone: Backbone, grammar: GrammarNode) -> None:
        self.node = grammar
        self.generated_ids: list[int] = []
        self._backbone = backbone
        self._free_text_ids: list[int] = []
        self._probability = 1.0
        self._alternatives: list[tuple[str, float]] = []

    @property
    def is_finished(self) -> bool:
        """Whether the end token was generated, or the free text has reached `MAX_FREE_TOKENS`."""
        return self.generated_ids[-1:] == [self._backbone.eos_token_id] or len(self._free_text_ids) >= MAX_FREE_TOKENS

    def append_forced_tokens(self) -> None:
        """Append tokens for as long as the grammar allows only one."""
        while len(self.node.children) == 1:
            (token_id,) = self.node.children
            self._append_token(token_id)

    def append_likeliest_token(self, state: Tensor) -> int:
        """Append and return the likeliest allowed token, given the last hidden `state`, [width]."""
        if self.node.children:
            token_id, probability = self._select_grammar_token(state)
        else:
            token_id, probability = self._select_free_text_token(state)
        self._probability *= probability
        self._append_token(token_id)
        return token_id

    def propose_draft(self, prompt_ids: list[int]) -> list[int]:
        """Return tokens that are likely to come next: from the grammar, or for free text from `prompt_ids`."""
        draft = _follow_likeliest_branch(self.node)
        if draft:
            return draft
        if suggestions := self._list_suggestions():
            return list(suggestions[-1][1][:MAX_DRAFT_TOKENS])
        if not self._free_text_ids:
            return self._backbone.encode_text(" done")
        return _look_up_continuation(self._free_text_ids, prompt_ids)

    def build_decision(self) -> Decision:
        """Return the decoded action with its probability and its likeliest alternatives."""
        action = self.node.action
        assert action
        if action.kind in FREE_TEXT:
            text = self._backbone.tokenizer.decode(self._free_text_ids, clean_up_tokenization_spaces=False)
            action = replace(action, value=text.removeprefix(" "))
        ranked = sorted(self._alternatives, key=lambda alternative: -alternative[1])
        alternatives = tuple(
            (head, round(probability, PROBABILITY_DECIMALS)) for head, probability in ranked[:MAX_ALTERNATIVES]
        )
        return Decision(action, self._probability, alternatives)

    def _append_token(self, token_id: int) -> None:
        self.generated_ids.append(token_id)
        if self.node.children:
            self.node = self.node.children[token_id]
        elif token_id != self._backbone.eos_token_id:
            self._free_text_ids.append(token_id)

    def _select_grammar_token(self, state: Tensor) -> tuple[int, float]:
        """Return the token id and probability of the node's likeliest child, and record the others as alternatives."""
        allowed_ids = list(self.node.children)
        children = list(self.node.children.values())
        logits = self._backbone.compute_logits(state, allowed_ids)
        logits += logits.new_tensor([child.bias for child in children])
        probabilities = logits.softmax(-1)
        best_index = int(probabilities.argmax())
        for index, probability in enumerate(probabilities.tolist()):
            if index != best_index:
                self._alternatives.append((_describe_subtree(children[index]), self._probability * probability))
        return allowed_ids[best_index], float(probabilities[best_index])

    def _list_suggestions(self) -> list[tuple[float, tuple[int, ...]]]:
        """Return the bonus and the remaining tokens of each suggestion that the free text begins, the best last."""
        prefix = tuple(self._free_text_ids)
        suggestions = self.node.suggestions.items()
        return sorted((bonus, ids[len(prefix) :]) for ids, bonus in suggestions if ids[: len(prefix)] == prefix)

    def _select_free_text_token(self, state: Tensor) -> tuple[int, float]:
        """Return the id and probability of the likeliest token. Of the added tokens, only the end token is allowed."""
        logits = self._backbone.compute_logits(state)
        excluded_ids = [token_id for token_id in self._backbone.added_ids if token_id != self._backbone.eos_token_id]
        logits[excluded_ids] = -math.inf
        bonuses = {remaining_ids[0]: bonus for bonus, remaining_ids in self._list_suggestions()}
        logits[list(bonuses)] += logits.new_tensor(list(bonuses.values()))
        probabilities = logits.softmax(-1)
        token_id = int(probabilities.argmax())
        return token_id, float(probabilities[token_id])


def _describe_subtree(node: GrammarNode) -> str:
    """Return the first head under `node`, with the number of other heads if there are any."""
    other_count = len(node.heads) - 1
    if other_count:
        return f"{node.heads[0]} (or {other_count} like it)"
    return node.heads[0]


def _follow_likeliest_branch(node: GrammarNode) -> list[int]:
    """Return up to `MAX_DRAFT_TOKENS` token ids from `node`, preferring the highest bias and then the most actions."""
    token_ids: list[int] = []
    while node.children and len(token_ids) < MAX_DRAFT_TOKENS:
        token_id, node = max(node.children.items(), key=lambda child: (child[1].bias, len(child[1].heads)))
        token_ids.append(token_id)
    return token_ids


def _look_up_continuation(generated_ids: list[int], prompt_ids: list[int]) -> list[int]:
    """Return the tokens that follow the first occurrence in `prompt_ids` of the last n-gram of `generated_ids`."""
    for ngram_length in LOOKUP_NGRAM_LENGTHS:
        ngram = generated_ids[-ngram_length:]
        for start in range(len(prompt_ids) - len(ngram)):
            end = start + len(ngram)
            if prompt_ids[start:end] == ngram:
                return prompt_ids[end : end + MAX_DRAFT_TOKENS]
    return []


def decode_action(
    backbone: Backbone,
    context: PrefixCache,
    prompt: Prompt,
    grammar: GrammarNode,
    restrict: Restriction | None = None,
) -> Decision:
    """Return the action of `grammar` that `backbone` decodes greedily after `prompt`, using the cache in `context`.

    `restrict` returns a narrower grammar, given the grammar and the hidden state at the prompt's last token, [width].
    """
    decoder = _ActionDecoder(backbone, grammar)
    decoder.append_forced_tokens()
    while not decoder.is_finished:
        draft = decoder.propose_draft(prompt.ids) if backbone.can_crop_cache else []
        states = context.compute_last_states(prompt, decoder.generated_ids + draft, len(draft) + 1)
        if restrict and not decoder.generated_ids:
            decoder.node = restrict(decoder.node, states[0])
        for state, draft_id in zip(states, [*draft, None], strict=True):
            token_id = decoder.append_likeliest_token(state)
            if token_id != draft_id or decoder.is_finished:
                break
        decoder.append_forced_tokens()
    return decoder.build_decision()


def _get_stop_token_ids(backbone: Backbone) -> set[int]:
    configured = backbone.model.generation_config.eos_token_id
    if isinstance(configured, list):
        return {backbone.eos_token_id, *configured}
    return {backbone.eos_token_id, configured}


def generate_text(
    backbone: Backbone,
    context: PrefixCache,
    prompt: Prompt,
    max_tokens: int | None = None,
    tokens: list[Token] | None = None,
) -> str:
    """Return the text that `backbone` decodes greedily after `prompt` without a grammar, using the cache in `context`.

    `max_tokens` defaults to `MAX_REPLY_TOKENS`. Each generated token and its log-probability is appended to `tokens`.
    """
    stop_ids = _get_stop_token_ids(backbone)
    generated_ids: list[int] = []
    for _ in range(max_tokens or MAX_REPLY_TOKENS):
        logits = backbone.compute_logits(context.compute_last_states(prompt, generated_ids, 1))
        token_id = int(logits.argmax())
        if token_id in stop_ids:
            break
        generated_ids.append(token_id)
        if tokens is not None:
            log_probability = float(logits.log_softmax(-1).max())
            tokens.append(Token(backbone.tokenizer.decode([token_id]), log_probability))
    return backbone.tokenizer.decode(generated_ids, clean_up_tokenization_spaces=False)
