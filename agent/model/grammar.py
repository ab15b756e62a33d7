"""The actions of one page as a token trie, which restricts decoding to actions that the page offers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from memonaut.agent.listing import FREE_TEXT, format_action_head
from memonaut.agent.model.backbone import Backbone
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation


@dataclass
class GrammarNode:
    """A node of the trie. An action's head is its text up to its free text, if it takes any."""

    children: dict[int, GrammarNode] = field(default_factory=dict)  # by token id
    heads: list[str] = field(default_factory=list)  # of the actions in this subtree
    action: Action | None = None  # set at a leaf. Free text, if its kind takes any, follows until the end token
    bias: float = -math.inf  # the maximum over the subtree's actions, which decoding adds to the token's logit
    suggestions: dict[tuple[int, ...], float] = field(default_factory=dict)  # free texts, and each token's bonus


def _tokenize_head(backbone: Backbone, head: str, action: Action) -> list[int]:
    """Return the token ids of `head`, followed by the end token unless `action` takes free text."""
    token_ids = backbone.encode_text(f" {head}")
    if action.kind in FREE_TEXT:
        return token_ids
    return [*token_ids, backbone.eos_token_id]


def build_grammar(
    backbone: Backbone,
    choices: dict[str, Action],
    get_bias: Callable[[Action], float] | None = None,
    suggest_values: Callable[[Action], dict[str, float]] | None = None,
) -> GrammarNode:
    """Return the root of the trie of `choices`, which maps each head to its action.

    `backbone` tokenizes the heads. `get_bias` returns an action's log prior, which is 0 by default.
    `suggest_values` returns likely free texts of an action, each with a bonus for the logits of its tokens.
    """
    root = GrammarNode()
    for head, action in choices.items():
        bias = get_bias(action) if get_bias else 0.0
        node = root
        for token_id in _tokenize_head(backbone, head, action):
            if token_id not in node.children:
                node.children[token_id] = GrammarNode()
            node = node.children[token_id]
            node.heads.append(head)
            node.bias = max(node.bias, bias)
        node.action = action
        for text, bonus in suggest_values(action).items() if suggest_values else ():
            node.suggestions[*backbone.encode_text(f" {text}"), backbone.eos_token_id] = bonus
    return root


def tokenize_action(backbone: Backbone, action: Action, observation: Observation) -> list[int]:
    """Return the token ids that decode to `action` on `observation`, with the end token. They are a training target."""
    head_ids = _tokenize_head(backbone, format_action_head(action, observation), action)
    if action.kind not in FREE_TEXT:
        return head_ids
    value_ids = backbone.encode_text(f" {action.value or ''}")
    return [*head_ids, *value_ids, backbone.eos_token_id]
