"""The raw record of an episode, from which all other memory is derived. Field names are a storage format."""

import hashlib
import secrets
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.envs.security.redaction import Redactor
from memonaut.memory.writes import Write

Decider = Literal["policy", "fallback", "workflow", "script", "person"]
HandoverReason = Literal[
    "low_probability",
    "submit",
    "answer",
    "give_up",
    "unsourced_value",
    "action_error",
    "refused_write",
    "loop",
    "step_limit",
    "instructions",
]
Role = Literal["working", "episodic"]
FactKind = Literal["stated", "observed", "inferred"]
Outcome = Literal["verified", "claimed", "failed"]
GateResult = Literal["passed", "low_score", "unusable", "other_route", "block_limit", "switched_off"]
Status = Literal[
    "running",  # also what a killed process leaves behind
    "answered",
    "gave_up",
    "needs_approval",  # the write check refused a write
    "finished",  # a task's checker ended it
    "max_steps",
    "timeout",
    "stuck",
    "interrupted",
    "error",
]


@dataclass(frozen=True)
class AttendedWord:
    """The position of a word that the readout attended to, and its attention weight."""

    step: int  # -1 is the episode's task
    line: int  # an index into `evidence.step_lines`
    word: int  # an index into the line's words
    share: float  # the word's fraction of the attention within its block


@dataclass(frozen=True)
class Source:
    """The origin of a candidate latent block or of a recalled passage."""

    episode: str  # an episode id
    first_step: int
    last_step: int
    role: str
    score: float  # a block's trust, or a passage's match score relative to the best one
    admitted: bool = True  # whether the policy received it
    attention: tuple[AttendedWord, ...] = ()
    segment: int | None = None  # the `order` of the segment that optical recall fetched
    image: bool = False  # whether optical recall fetched the step's screenshot
    gate_result: GateResult | None = None  # of a latent block

    @property
    def evidence_key(self) -> tuple[object, ...]:
        """A key that is equal for two sources of the same evidence, whatever their scores."""
        return self.episode, self.first_step, self.last_step, self.segment, self.image


@dataclass(frozen=True)
class Claim:
    """A typed value or an entity in an answer, with the kind and source of the fact that contains it, if any."""

    text: str
    kind: FactKind | None = None
    source: str | None = None
    # The JSON Pointer of the value in a structured answer that contains `text`.
    path: str | None = field(default=None, metadata={"exclude_if": lambda path: path is None})

    @property
    def source_id(self) -> str:
        """The id of the episode or stated fact that `source` refers to. Empty without a source."""
        return (self.source or "").partition("/")[0]

    def to_json(self) -> dict[str, str]:
        """Return the fields that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class PromptMemory:
    """What memory added to a prompt. Together with the step's observation, it reproduces the prompt's text."""

    facts: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    latents: int = 0  # the number of latent tokens
    demonstrations: tuple[str, ...] = ()  # the ids of the episodes in the situation's `demonstrations`


@dataclass(frozen=True)
class Usage:
    """Token counts as an endpoint reports them. `completion_tokens` includes reasoning."""

    prompt_tokens: int = 0
    completion_tokens: int = 0


def sum_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """Return the total of the `usages` that are not None, or None if there are none."""
    reported = [usage for usage in usages if usage]
    if not reported:
        return None
    prompt_tokens = sum(usage.prompt_tokens for usage in reported)
    completion_tokens = sum(usage.completion_tokens for usage in reported)
    return Usage(prompt_tokens, completion_tokens)


@dataclass(frozen=True)
class Handover:
    """The fallback policy, named `policy`, took the episode over at this step."""

    policy: str
    reason: HandoverReason


@dataclass(frozen=True)
class Verification:
    """The verdict with which a run ended. `verifier` is "checker", or "judge" followed by the judge's name."""

    verifier: str
    success: bool


def hash_instructions(instructions: str | None) -> str | None:
    """Return the value of `Step.instructions_hash` for the user's standing `instructions`."""
    return hashlib.blake2b(instructions.encode(), digest_size=8).hexdigest() if instructions else None


@dataclass(frozen=True)
class Step:
    """One observation and the action that followed it, with how the action was chosen."""

    observation: Observation  # what the policy saw
    action: Action
    error: str | None = None  # why the action failed
    probability: float | None = None  # of the action, under the grammar
    alternatives: tuple[tuple[str, float], ...] = ()
    recalled: tuple[Source, ...] = ()
    seconds: dict[str, float] = field(default_factory=dict)  # by phase
    reply: str | None = None  # all that the model wrote, where that is more than the action
    claims: tuple[Claim, ...] = ()
    memory_tokens: int = 0  # the tokens that memory added, over all attempts
    given: PromptMemory | None = None  # of the attempt that was executed. None if the policy was not called
    workflow: str | None = None  # the id of the episode whose workflow chose the action
    usage: Usage | None = None  # over all its attempts
    log_probabilities: tuple[float, ...] = ()  # of each token of the action, for a model that writes freely
    decider: Decider | None = None  # who chose the action. None in imported episodes and in those of 0.1.0
    result: str | None = None  # what an action returned that doesn't act on the page, such as a tool call
    requested_screenshot: bool = False  # whether a policy that normally reads only text asked to see the page
    writes: tuple[Write, ...] = ()  # that the action sent, or that the write check refused
    handover: Handover | None = None  # on the fallback policy's first step
    verification: Verification | None = None  # on the last step, if a checker or a judge gave a verdict
    instructions_hash: str | None = None  # of the standing instructions that the policy was given

    def remove_sources(self, removed_ids: Collection[str], is_retained: Callable[[str], bool]) -> Step:
        """Return a copy with no reference to the episodes or facts in `removed_ids`.

        A fact in `given` stays if `is_retained` accepts it. If the step used a removed source, its recalled lines
        are filtered in the same way, and its reply, note and `recall` result are dropped because they may quote it.
        """
        used_removed_source = any(source.admitted and source.episode in removed_ids for source in self.recalled)
        given = self.given
        if given:
            facts = tuple(filter(is_retained, given.facts))
            used_removed_source |= facts != given.facts
            lines = tuple(filter(is_retained, given.lines)) if used_removed_source else given.lines
            demonstrations = tuple(source for source in given.demonstrations if source not in removed_ids)
            given = replace(given, facts=facts, lines=lines, demonstrations=demonstrations)
        step = self
        if used_removed_source and self.action.kind == "recall":
            step = replace(self, result=None)
        elif used_removed_source and self.action.kind == "note":
            step = replace(self, action=Action("note"))
        return replace(
            step,
            recalled=tuple(source for source in self.recalled if source.episode not in removed_ids),
            claims=tuple(claim for claim in self.claims if claim.source_id not in removed_ids),
            reply=None if used_removed_source else self.reply,
            given=given,
            workflow=None if self.workflow in removed_ids else self.workflow,
        )

    def apply_redactor(self, redactor: Redactor) -> Step:
        """Return a copy in which `redactor` is applied to every text and to the screenshot."""
        redact = redactor.redact_text
        action = redactor.redact_action(self.action, self.observation)
        claims = self.claims
        if action != self.action:
            claims = tuple(claim for claim in claims if claim.text in (action.value or ""))
        given = self.given
        if given:
            given = replace(given, facts=tuple(map(redact, given.facts)), lines=tuple(map(redact, given.lines)))
        return replace(
            self,
            given=given,
            observation=redactor.redact_observation(self.observation),
            action=action,
            claims=claims,
            reply=self.reply and redact(self.reply),
            result=self.result and redact(self.result),
            error=self.error and redact(self.error),
            alternatives=tuple((redact(text), probability) for text, probability in self.alternatives),
            writes=tuple(write.map_texts(redact) for write in self.writes),
        )


@dataclass
class Episode:
    """One run of a task. A header is an episode whose `steps` and `final` are not loaded."""

    task: str
    url: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    task_id: str | None = None
    policy: str = ""
    memory: str = "none"
    status: Status = "running"
    answer: str | None = None  # or the reason for giving up
    success: bool | None = None  # a checker's, a judge's or a person's verdict. An answer alone is only a claim
    error: str | None = None
    steps: list[Step] = field(default_factory=list)
    final: Observation | None = None  # the observation after the last step
    # The validated answer of a run with an output schema. Only its JSON text, `answer`, is stored.
    output: Any = field(default=None, compare=False, metadata={"exclude": True})

    @property
    def output_sources(self) -> dict[str, list[Claim]]:
        """The claims of each value of a structured answer, by its JSON Pointer, such as `/items/0/price`."""
        sources: dict[str, list[Claim]] = {}
        for claim in self.steps[-1].claims if self.steps else ():
            if claim.path is not None:
                sources.setdefault(claim.path, []).append(claim)
        return sources

    @property
    def verified_by(self) -> str | None:
        """Who gave `success`: "checker", "judge NAME" or "person". None without a verdict, or if it is not recorded."""
        if self.success is None or not self.steps or self.steps[-1].decider is None:
            return None
        verification = self.steps[-1].verification
        return verification.verifier if verification and verification.success == self.success else "person"

    @property
    def claims(self) -> list[Claim]:
        """The distinct claims of all steps, in order."""
        return list(dict.fromkeys(claim for step in self.steps for claim in step.claims))

    def get_read_text(self, step_index: int) -> str:
        """Return the page text that the action `read` returned at `step_index`, or else an empty string."""
        if step_index < len(self.steps) and self.steps[step_index].action.kind == "read":
            return self.steps[step_index].result or ""
        return ""

    @property
    def usage(self) -> Usage | None:
        """The total of its steps, or None if no endpoint reported any."""
        return sum_usage(step.usage for step in self.steps)

    def summarize_result(self) -> dict[str, Any]:
        """Return the result as JSON: id, status, answer, step count, output, verdict, usage, error and claims."""
        result: dict[str, Any] = {"id": self.id, "status": self.status, "answer": self.answer, "steps": len(self.steps)}
        if self.output is not None:
            from pydantic_core import to_jsonable_python

            result["output"] = to_jsonable_python(self.output)
        if self.verified_by:
            result |= {"success": self.success, "verified_by": self.verified_by}
        if usage := self.usage:
            result |= vars(usage)
        if self.error:
            result["error"] = self.error
        result["sources"] = [claim.to_json() for claim in self.claims if claim.source]
        result["unsourced"] = [claim.text for claim in self.claims if not claim.source]
        return result

    @property
    def outcome(self) -> Outcome:
        """`verified` after a positive verdict, `claimed` for an answer with no verdict, and otherwise `failed`."""
        if self.success is None and self.status == "answered":
            return "claimed"
        return "verified" if self.success else "failed"
