"""Teacher-forced scoring: each memory decides every recorded step, given the correct history."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from memonaut.agent.deliberation import Deliberation
from memonaut.agent.types import Decision, Policy, Situation
from memonaut.envs.actions import Action
from memonaut.envs.task_metadata import get_url_source
from memonaut.eval.reference_episodes import ReferenceEpisode
from memonaut.memory.episodes import Episode, Source, Step
from memonaut.memory.evidence import RECENT_STEPS, format_action_line, format_step_text, get_action_key
from memonaut.memory.interface import Memory

BASELINE_ARM = "none"
GATE_ARM = "injected"  # the arm whose gate scores are collected


@dataclass
class DecisionArm:
    """A memory, the earlier episodes that it gets for a reference episode, and its scores so far."""

    memory: Memory | None
    get_earlier: Callable[[ReferenceEpisode], Sequence[Episode]]
    scores: list[list[bool]] = field(default_factory=list)  # for each episode, whether each decision was correct


class _StepCachedPolicy:
    """A policy for one step, which decides once for each distinct memory input."""

    def __init__(self, policy: Policy) -> None:
        self.name = policy.name
        self._policy = policy
        self._decisions: dict[Hashable, Decision] = {}

    def decide(self, situation: Situation, latents: Tensor | None) -> Decision:
        latent_bytes = None if latents is None else latents.cpu().numpy().tobytes()
        key = (situation.recalled.lines, situation.recalled.image, latent_bytes)
        if key not in self._decisions:
            self._decisions[key] = self._policy.decide(situation, latents)
        return self._decisions[key]


def _is_same_action(action: Action, expected: Action, ignore_case: bool) -> bool:
    if (action.kind, action.element) != (expected.kind, expected.element):
        return False
    if ignore_case:
        return (action.value or "").casefold().split() == (expected.value or "").casefold().split()
    return action.value == expected.value


def _supports_step(source: Source, source_steps: Sequence[Step], step: Step) -> bool:
    """Return whether the evidence of `source` contains the action of `step`, or the text that the action uses."""
    if source.role == "episodic":
        return format_action_line(step) in map(format_action_line, source_steps)
    text = step.action.value or get_action_key(step)[1]
    return any(
        text in format_step_text(source_steps, index) for index in range(source.first_step, source.last_step + 1)
    )


class DecisionScorer:
    """Appends to the `scores` of `arms`, whose first must be `BASELINE_ARM`.

    With `only_missed`, a step that the baseline decides correctly is skipped in all arms.
    """

    def __init__(self, policy: Policy, arms: Mapping[str, DecisionArm], only_missed: bool) -> None:
        self._policy = policy
        self._arms = arms
        self._only_missed = only_missed
        self.required_block_scores: list[float] = []
        self.irrelevant_block_scores: list[float] = []

    def score_episode(self, reference: ReferenceEpisode, padding_steps: Sequence[Step] = ()) -> None:
        """Score each step of `reference` in each arm. Only the memories see `padding_steps`, before its own steps."""
        earlier_by_arm = {name: arm.get_earlier(reference) for name, arm in self._arms.items()}
        step_scores = []
        for index in range(len(reference.episode.steps)):
            if scores := self._score_step(reference, index, padding_steps, earlier_by_arm):
                step_scores.append(scores)
        if step_scores:
            for name, arm in self._arms.items():
                arm.scores.append([scores[name] for scores in step_scores])

    def _score_step(
        self,
        reference: ReferenceEpisode,
        index: int,
        padding_steps: Sequence[Step],
        earlier_by_arm: Mapping[str, Sequence[Episode]],
    ) -> dict[str, bool]:
        episode = reference.episode
        step = episode.steps[index]
        history = episode.steps[:index]
        past = replace(episode, steps=[*padding_steps, *history] if index >= RECENT_STEPS else history)
        situation = Situation(episode.task, step.observation, history)
        policy = _StepCachedPolicy(self._policy)
        ignore_case = not get_url_source(episode.url).has_full_pages  # no page text shows the value's spelling
        is_correct: dict[str, bool] = {}
        for name, arm in self._arms.items():
            attempt = Deliberation(policy, arm.memory, past, situation, earlier_by_arm[name]).choose_attempt()
            is_correct[name] = _is_same_action(attempt.decision.action, step.action, ignore_case)
            if self._only_missed and is_correct[BASELINE_ARM]:
                return {}
            if name == GATE_ARM:
                self._collect_gate_scores(attempt.sources, step, [past, *reference.earlier], is_correct[BASELINE_ARM])
        return is_correct

    def _collect_gate_scores(
        self, sources: Sequence[Source], step: Step, relevant_episodes: Sequence[Episode], is_baseline_correct: bool
    ) -> None:
        relevant_steps = {episode.id: episode.steps for episode in relevant_episodes}
        supporting_scores = []
        for source in sources:
            if source.episode not in relevant_steps:
                self.irrelevant_block_scores.append(source.score)
            elif _supports_step(source, relevant_steps[source.episode], step):
                supporting_scores.append(source.score)
        if supporting_scores and not is_baseline_correct:
            self.required_block_scores.append(max(supporting_scores))
