"""From a page to one decision: the policy is asked with memory, and again with other memory if it is in doubt."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from memonaut.agent.attempt import Attempt, select_attempt
from memonaut.agent.output_schema import decode_answer, list_leaves
from memonaut.agent.source_check import find_replacement
from memonaut.agent.types import Decision, Policy, Situation
from memonaut.envs.actions import Action
from memonaut.memory.episodes import Claim, Episode, PromptMemory, Usage, sum_usage
from memonaut.memory.evidence import normalize_line
from memonaut.memory.facts.pii import classify_field, classify_label, has_same_label, split_sentences
from memonaut.memory.facts.provenance import list_claims
from memonaut.memory.full import FullMemory
from memonaut.memory.interface import Memory, Recollection
from memonaut.memory.modes import get_memory_mode
from memonaut.memory.stated import Statements

# Probabilities of a whole action, chosen on development seeds.
RETRY_WITHOUT_EPISODES_THRESHOLD = 0.999  # below it, the policy is also asked without the earlier episodes
OPTICAL_RECALL_THRESHOLD = 0.9  # below it, the policy is also asked with optical recall
MAX_CITED_VALUES = 500  # of a structured answer. Further values are reported as having no source


@contextmanager
def measure_phase(seconds: dict[str, float], phase: str) -> Iterator[None]:
    """Add the duration of the `with` block to `seconds[phase]`."""
    start = time.perf_counter()
    try:
        yield
    finally:
        seconds[phase] = round(seconds.get(phase, 0) + time.perf_counter() - start, 4)


@dataclass
class Deliberation:
    """The attempts of `policy` at one step of `episode`.

    Attributes:
        earlier: The other episodes that memory may use, and that may be a value's source.
        statements: The facts that the user has stated.
        measure: Returns the number of prompt tokens of a recollection.
        seconds: The time spent so far, by phase.
    """

    policy: Policy
    memory: Memory | None
    episode: Episode
    situation: Situation
    earlier: Sequence[Episode] = ()
    statements: Statements = field(default_factory=Statements)
    count_memory_tokens: Callable[[Recollection], int] = lambda _: 0
    seconds: dict[str, float] = field(default_factory=lambda: {"recall": 0.0, "decide": 0.0})
    _usages: list[Usage | None] = field(default_factory=list, init=False)  # of each attempt

    def choose_attempt(self) -> Attempt:
        """Ask the policy one to four times, and return the best attempt with the token usage of all."""
        recalled = self._recall_from(self.memory, self.earlier)
        best = self._ask_policy(recalled)
        if best.episode_trust_scores and best.probability < RETRY_WITHOUT_EPISODES_THRESHOLD:
            best = select_attempt(best, self._ask_policy(self._recall_from(self.memory, ())))
        if not best.is_valid and self._uses_stated_facts:
            best = self._retry_with_user_details(best, recalled.facts)
        is_doubtful = not best.is_valid or best.probability < OPTICAL_RECALL_THRESHOLD
        if is_doubtful and isinstance(self.memory, FullMemory):
            evidence = self._recall_from(self.memory.fallback, self.earlier)
            if evidence.sources:
                best = select_attempt(best, self._ask_policy(evidence))
        return replace(best, usage=sum_usage(self._usages))

    def create_attempt(self, decision: Decision) -> Attempt:
        """Return an attempt for `decision`, with the source of each value that it types or answers."""
        action = decision.action
        target = self.situation.observation.element(action.element)
        is_redundant = action.kind == "type" and target is not None and target.value == action.value
        return Attempt(decision, self._cite_action(action), is_redundant=is_redundant)

    def apply_source_check(self, attempt: Attempt, allow_invented: bool = False) -> Attempt:
        """Return `attempt`, with the decision that the source check gives instead if it fails that check."""
        observation = self.situation.observation
        decision = find_replacement(
            attempt.decision, observation, self.episode, self.earlier, self.statements, allow_invented
        )
        return replace(attempt, decision=decision, claims=()) if decision else attempt

    @property
    def _uses_stated_facts(self) -> bool:
        return self.memory is not None and get_memory_mode(self.memory.mode).uses_optical_recall

    def _cite_action(self, action: Action) -> tuple[Claim, ...]:
        """Return the claims of `action`. Each value of a structured answer is cited by itself, with its path."""
        schema = self.situation.output_schema
        if action.kind != "answer" or schema is None:
            return self._find_claims(action)
        claims: list[Claim] = []
        for index, (path, text) in enumerate(list_leaves(decode_answer(action.value or "", schema))):
            value_claims = (
                self._find_claims(Action("answer", value=text)) if index < MAX_CITED_VALUES else [Claim(text)]
            )
            claims += [replace(claim, path=path) for claim in value_claims]
        return tuple(claims)

    def _find_claims(self, action: Action) -> tuple[Claim, ...]:
        return list_claims(action, self.situation.observation, self.episode, self.earlier, self.statements)

    def _retry_with_user_details(self, best: Attempt, facts: Sequence[str]) -> Attempt:
        """Ask again with the user's details for the empty fields as recalled text, which a small policy attends to.

        If a detail has an empty field's exact label, the policy may not give up. The new attempt replaces `best` only
        if it types a stated value.
        """
        empty_fields = [
            element
            for element in self.situation.observation.elements
            if element.is_form_field and element.accepts_text and not element.value
        ]
        categories = set(map(classify_field, empty_fields)) - {None}
        details = [
            *facts,
            *(sentence for sentence in split_sentences(self.episode.task) if classify_label(sentence) in categories),
        ]
        if not (empty_fields and details):
            return best
        has_exact_label = any(has_same_label(detail, element.name) for detail in details for element in empty_fields)
        excluded_actions = [Action("give_up")] if has_exact_label else []
        lines = ("from the user", *(f"- {normalize_line(detail)}" for detail in details))
        retry = self._ask_policy(Recollection(lines=lines), excluded_actions)
        tokens = best.memory_tokens + retry.memory_tokens
        types_stated_value = retry.decision.action.kind == "type" and all(
            claim.kind == "stated" for claim in retry.claims
        )
        if not (retry.is_valid and types_stated_value):
            return replace(best, memory_tokens=tokens)
        unused_sources = tuple(replace(source, admitted=False) for source in best.sources)
        return replace(retry, sources=unused_sources, memory_tokens=tokens)

    def _recall_from(self, memory: Memory | None, earlier: Sequence[Episode]) -> Recollection:
        if memory is None:
            return Recollection()
        observation = self.situation.observation
        with measure_phase(self.seconds, "recall"):
            recalled = memory.recall(self.episode, observation, earlier)
            facts = (
                self.statements.select_relevant_facts(self.episode.task, observation) if self._uses_stated_facts else ()
            )
            return replace(recalled, facts=facts)

    def _list_demonstrations(self) -> list[Episode]:
        """Return the verified episodes among `earlier`, in a memory mode that follows demonstrations."""
        if self.memory is None or not get_memory_mode(self.memory.mode).uses_workflows:
            return []
        return [episode for episode in self.earlier if episode.outcome == "verified"]

    def _ask_policy(self, recalled: Recollection, excluded_actions: Sequence[Action] = ()) -> Attempt:
        with measure_phase(self.seconds, "decide"):
            demonstrations = self._list_demonstrations()
            situation = replace(
                self.situation,
                recalled=recalled,
                ineffective_actions=[*self.situation.ineffective_actions, *excluded_actions],
                demonstrations=demonstrations,
            )
            decision = self.policy.decide(situation, recalled.latents)
            self._usages.append(decision.usage)
            latent_count = 0 if recalled.latents is None else len(recalled.latents)
            given = PromptMemory(
                recalled.facts, recalled.lines, latent_count, tuple(episode.id for episode in demonstrations)
            )
            attempt = self.create_attempt(decision)
            return replace(
                attempt, sources=recalled.sources, memory_tokens=self.count_memory_tokens(recalled), given=given
            )
