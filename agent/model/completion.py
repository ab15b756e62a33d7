"""The completion check: whether the task is finished, by the ranker and by a second readout of the policy's prompt.

Both are also trained on states that are known to be unfinished, from which no action is learned. The readout uses the
hidden state that yields the action's first token, so it costs no extra pass.
"""

from dataclasses import replace

from torch import Tensor

from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.grammar import GrammarNode
from memonaut.agent.types import Decision
from memonaut.envs.actions import Action

RANKER_SHARE = 0.5
MIN_ANSWER_PROBABILITY = 0.3  # below it, the policy may not answer
MIN_CLAIM_PROBABILITY = 0.65  # below it, the agent gives up instead of claiming `done`
FORCED_ANSWER_PROBABILITY = 0.9  # above it, the policy must answer


def compute_completion_logit(backbone: Backbone, states: Tensor) -> Tensor:
    """Return the log odds that the task is finished, [...], from the states at a prompt's last token, [..., width]."""
    logits = backbone.compute_logits(states, [backbone.encode_text(word)[0] for word in (" yes", " no")])
    return logits[..., 0] - logits[..., 1]


class CompletionCheck:
    """One decision's check. `ranker_logit` is the ranker's log odds that the task is finished.

    `evidence` is added to the two models' weighted log odds.
    """

    def __init__(self, backbone: Backbone, ranker_logit: float, evidence: float = 0.0) -> None:
        self._backbone = backbone
        self._ranker_logit = ranker_logit
        self._evidence = evidence
        self.probability = 0.0  # known once `restrict_grammar` has run

    def restrict_grammar(self, grammar: GrammarNode, state: Tensor) -> GrammarNode:
        """Return `grammar` without `answer` if the task is unfinished, or with `answer` alone if it is finished."""
        policy_logit = compute_completion_logit(self._backbone, state)
        logit = RANKER_SHARE * self._ranker_logit + (1 - RANKER_SHARE) * policy_logit + self._evidence
        self.probability = float(logit.sigmoid())
        answer_token = self._backbone.encode_text(" answer")[0]
        if self.probability < MIN_ANSWER_PROBABILITY:
            return GrammarNode({token: node for token, node in grammar.children.items() if token != answer_token})
        if self.probability > FORCED_ANSWER_PROBABILITY and answer_token in grammar.children:
            return GrammarNode({answer_token: grammar.children[answer_token]})
        return grammar

    def confirm_claim(self, decision: Decision) -> Decision:
        """Return `decision`, or giving up in the place of a `done` that the check can't confirm."""
        if decision.action == Action("answer", value="done") and self.probability < MIN_CLAIM_PROBABILITY:
            return replace(decision, action=Action("give_up", value="could not confirm that the task is finished"))
        return decision
