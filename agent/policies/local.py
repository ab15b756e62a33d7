"""A model on this machine as a policy: under the page's grammar in our own dialect, or writing freely in another."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from memonaut.agent.dialects import Dialect, OwnDialect
from memonaut.agent.dialects.compact import LOOK, CompactDialect
from memonaut.agent.dialects.messages import Message
from memonaut.agent.dialects.native import restore_task_spelling
from memonaut.agent.listing import choices, list_page
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.completion import CompletionCheck
from memonaut.agent.model.decoding import Restriction, decode_action, generate_text
from memonaut.agent.model.grammar import GrammarNode, build_grammar
from memonaut.agent.model.kv_cache import PrefixCache
from memonaut.agent.model.prompt import build_prompt
from memonaut.agent.policies.action_prior import ActionPrior
from memonaut.agent.policies.completion_evidence import compute_completion_evidence
from memonaut.agent.policies.freeform import DialectPolicy
from memonaut.agent.policies.reply import Reply, Token
from memonaut.agent.types import Decision, Policy, Situation
from memonaut.envs.actions import Action

SCREENSHOT_REQUEST = Action("wait", value=LOOK)  # a leaf of the grammar that never reaches the browser


class GrammarPolicy:
    """Writes one of the page's actions. In the compact dialect it may first ask for the screenshot."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.name = f"{backbone.name}@{backbone.fingerprint}"
        self._dialect = backbone.native_dialect
        self._context = PrefixCache(backbone)
        if isinstance(self._dialect, CompactDialect):
            self.name += f" ({self._dialect.name})"  # the viewer rebuilds a recorded prompt in this dialect

    @torch.inference_mode()
    def decide(self, situation: Situation, latents: Tensor | None) -> Decision:
        """Return the action for `situation`. `latents` are the recalled blocks, [tokens, width], if any."""
        if isinstance(self._dialect, CompactDialect):
            decision = self._decide_compactly(self._dialect, situation, latents)
        else:
            decision = self._decode(situation, latents, build_grammar(self.backbone, _list_choices(situation)))
        value = decision.action.value and restore_task_spelling(decision.action.value, situation.task)
        return replace(decision, action=replace(decision.action, value=value))

    def _decide_compactly(self, dialect: CompactDialect, situation: Situation, latents: Tensor | None) -> Decision:
        screenshot = situation.observation.screenshot
        prior = ActionPrior(situation)
        pruned = dialect.prepare(situation, prior.scores)
        actions = _list_choices(pruned)
        check = CompletionCheck(self.backbone, prior.completion_logit, compute_completion_evidence(situation))
        if screenshot:
            best_bias = max(map(prior.get_bias, actions.values()))  # the ranker sees no pixels, so it has no opinion

            def get_bias(action: Action) -> float:
                return best_bias if action is SCREENSHOT_REQUEST else prior.get_bias(action)

            grammar = build_grammar(self.backbone, actions | {LOOK: SCREENSHOT_REQUEST}, get_bias, prior.suggest_values)
            decision = self._decode(pruned, latents, grammar, check.restrict_grammar)
            if decision.action is not SCREENSHOT_REQUEST:
                return check.confirm_claim(decision)
            pruned = replace(pruned, observation=replace(pruned.observation, screenshot=screenshot))
        grammar = build_grammar(self.backbone, actions, prior.get_bias, prior.suggest_values)
        decision = check.confirm_claim(self._decode(pruned, latents, grammar, check.restrict_grammar))
        return replace(decision, requested_screenshot=bool(screenshot))

    def _decode(
        self, situation: Situation, latents: Tensor | None, grammar: GrammarNode, restrict: Restriction | None = None
    ) -> Decision:
        prompt = build_prompt(self.backbone, self._dialect.render(situation, latents))
        return decode_action(self.backbone, self._context, prompt, grammar, restrict)


def _list_choices(situation: Situation) -> dict[str, Action]:
    return choices(
        situation.observation, list_page(situation.observation, situation.task), situation.ineffective_actions
    )


def create_writer(backbone: Backbone) -> Callable[[list[Message]], Reply]:
    """Return a function that generates `backbone`'s reply to a prompt, without a grammar."""
    context = PrefixCache(backbone)

    @torch.inference_mode()
    def write(messages: list[Message]) -> Reply:
        tokens: list[Token] = []
        text = generate_text(backbone, context, build_prompt(backbone, messages), tokens=tokens)
        return Reply(text, tokens)

    return write


def create_local_policy(backbone: Backbone, dialect: Dialect) -> Policy:
    """Return `backbone` as a policy in `dialect`: under the page's grammar in our own dialects, and otherwise free."""
    if isinstance(dialect, OwnDialect):
        return GrammarPolicy(backbone)
    return DialectPolicy(f"{backbone.name}@{backbone.fingerprint}", dialect, create_writer(backbone))
