"""One answer of a policy at one step, with its sources and costs, and the choice between two such answers."""

from dataclasses import dataclass, replace

from memonaut.agent.types import Decision
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Claim, Decider, Handover, PromptMemory, Source, Step, Usage

# Chosen on development seeds.
MIN_REPLACEMENT_PROBABILITY = 0.5  # of an attempt that replaces an invalid one
UNTRUSTED_EPISODE_DISCOUNT = 0.1  # of the probability, for following an episode whose trust is 0


@dataclass(frozen=True)
class Attempt:
    """A decision, and what it rests on. The other fields have the same meaning as in `Step`.

    Attributes:
        sources: What memory offered, including what only a discarded attempt received.
        tokens: The tokens that memory added, over this attempt and the discarded ones.
        is_redundant: Whether it would type the text that the field already has.
    """

    decision: Decision
    claims: tuple[Claim, ...]
    sources: tuple[Source, ...] = ()
    memory_tokens: int = 0
    is_redundant: bool = False
    given: PromptMemory | None = None
    usage: Usage | None = None
    decider: Decider = "policy"
    workflow_id: str | None = None
    handover: Handover | None = None

    @property
    def is_valid(self) -> bool:
        """Whether it makes progress, and each value that it types or answers has a source."""
        if self.decision.error or self.decision.action.kind == "give_up" or self.is_redundant:
            return False
        return all(claim.source for claim in self.claims)

    @property
    def episode_trust_scores(self) -> list[float]:
        """The trust in each earlier episode that the policy received."""
        return [source.score for source in self.sources if source.admitted and source.role == "episodic"]

    @property
    def probability(self) -> float:
        """The decision's probability, or 1 without one, discounted since a policy also follows untrusted episodes."""
        if self.decision.probability is None:
            return 1
        distrust = 1 - max(self.episode_trust_scores, default=1)
        return self.decision.probability * (1 - UNTRUSTED_EPISODE_DISCOUNT * distrust)

    def create_step(self, observation: Observation, seconds: dict[str, float]) -> Step:
        """Return the step that records this attempt on the page `observation`, with the time `seconds` by phase."""
        decision = self.decision
        return Step(
            observation,
            decision.action,
            probability=decision.probability,
            alternatives=decision.alternatives,
            recalled=self.sources,
            seconds=seconds,
            reply=decision.reply,
            claims=self.claims,
            memory_tokens=self.memory_tokens,
            given=self.given,
            workflow=self.workflow_id,
            usage=self.usage,
            log_probabilities=decision.log_probabilities,
            decider=self.decider,
            requested_screenshot=decision.requested_screenshot,
            handover=self.handover,
        )


def select_attempt(first: Attempt, second: Attempt) -> Attempt:
    """Return `second` if it is valid and more probable than `first`, and else `first`, with the sources of both."""
    min_probability = first.probability if first.is_valid else MIN_REPLACEMENT_PROBABILITY
    if second.is_valid and second.probability > min_probability:
        return merge_attempts(second, first)
    return merge_attempts(first, second)


def merge_attempts(selected: Attempt, discarded: Attempt) -> Attempt:
    """Return `selected` with the memory tokens of `discarded`, and with its other sources as not admitted."""
    selected_keys = {source.evidence_key for source in selected.sources}
    other_sources = [
        replace(source, admitted=False) for source in discarded.sources if source.evidence_key not in selected_keys
    ]
    return replace(
        selected,
        sources=(*other_sources, *selected.sources),
        memory_tokens=selected.memory_tokens + discarded.memory_tokens,
    )
