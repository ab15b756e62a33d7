"""When a policy is asked again within one step, and which attempt is selected."""

import pytest

from memonaut.agent.deliberation import Deliberation
from memonaut.agent.memory_factory import build_memory
from memonaut.agent.types import Decision, Situation
from memonaut.envs import Action
from memonaut.memory import Episode, Step
from memonaut.memory.baselines import estimate_tokens
from memonaut.memory.full import FullMemory
from memonaut.memory.interface import Recollection
from memonaut.train.data.drills import build_page, create_click_step


class RecallDependentPolicy:
    """Returns one decision when it has recalled text, and another when it has none."""

    name = "recall-dependent"

    def __init__(self, without_recall, with_recall):
        self.without_recall = without_recall
        self.with_recall = with_recall
        self.call_count = 0

    def decide(self, situation, latents):
        self.call_count += 1
        return self.with_recall if situation.recalled.lines else self.without_recall


class EmptyMemory:
    def recall(self, episode, observation, earlier=()):
        return Recollection()


def create_memory(mode):
    return build_memory(mode, None, estimate_tokens, 99)


def decide_with_full_memory(first_decision):
    """Return the attempt and the episode for a field whose value only optical recall provides."""
    observations = [build_page(["Batch code: K7M2Q"], "Order"), *[build_page([])] * 4]
    episode = Episode("Confirm", "", steps=[Step(observation, Action("wait")) for observation in observations])
    policy = RecallDependentPolicy(first_decision, Decision(Action("type", 0, "K7M2Q"), 0.8))
    memory = FullMemory(EmptyMemory(), create_memory("optical"))
    situation = Situation("Confirm", build_page([("textbox", "Batch code")]), episode.steps)
    deliberation = Deliberation(
        policy, memory, episode, situation, count_memory_tokens=lambda recalled: len(recalled.lines)
    )
    return deliberation.choose_attempt(), episode


@pytest.mark.parametrize(
    "probability_without, probability_with, follows_episode, expected_call_count",
    [(0.99, 0.7, False, 2), (0.5, 0.9, True, 2), (0.5, 1.0, True, 1)],
)
def test_earlier_episode_is_followed_only_if_it_makes_the_policy_more_certain(
    probability_without, probability_with, follows_episode, expected_call_count
):
    observation = build_page([("link", "Orders"), ("link", "Help")])
    earlier = Episode("Open help", "", success=True, steps=[create_click_step(observation, "Help")])
    policy = RecallDependentPolicy(
        Decision(Action("click", 0), probability_without), Decision(Action("click", 1), probability_with)
    )
    situation = Situation("Open it", observation)
    attempt = Deliberation(policy, create_memory("text"), Episode("Open it", ""), situation, [earlier]).choose_attempt()
    assert attempt.decision is (policy.with_recall if follows_episode else policy.without_recall)
    assert policy.call_count == expected_call_count
    assert [source.admitted for source in attempt.sources] == [follows_episode]


@pytest.mark.parametrize(
    "first_decision",
    [
        Decision(Action("type", 0, "K7M2X"), 0.99),
        Decision(Action("give_up", value="missing"), 0.99),
        Decision(Action("back"), 0.4),
    ],
)
def test_optical_recall_replaces_an_unsourced_value_a_give_up_or_an_improbable_action(first_decision):
    attempt, episode = decide_with_full_memory(first_decision)
    assert (attempt.decision.action.value, attempt.memory_tokens) == ("K7M2Q", 2)
    assert [claim.source for claim in attempt.claims] == [f"{episode.id}/0/0"]


def test_confident_valid_decision_skips_optical_recall():
    decision = Decision(Action("back"), 0.99)
    attempt, _ = decide_with_full_memory(decision)
    assert (attempt.decision, attempt.memory_tokens) == (decision, 0)
