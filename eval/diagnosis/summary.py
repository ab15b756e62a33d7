"""The diagnosis of an episode: its verdict, the reasons for it, its writes and its suspect steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from memonaut.agent.listing import write_action
from memonaut.eval.diagnosis.findings import Cause
from memonaut.eval.diagnosis.suspects import Suspect, rank_suspects
from memonaut.eval.results.metrics import Result
from memonaut.memory.episodes import Episode
from memonaut.memory.writes import Write

FAILED_OUTCOMES = ("failed", "judged failure", "error", "needs approval")
SUCCESSFUL_OUTCOMES = ("verified", "judged success")
ENDINGS = {
    "running": "It is still running, or its process was killed.",
    "answered": "The agent reported the task as done.",
    "gave_up": "The agent gave up.",
    "needs_approval": "It stopped for your approval.",
    "finished": "The task's checker ended it.",
    "max_steps": "It reached the step limit.",
    "timeout": "It reached the time limit.",
    "stuck": "It was stopped for repeating actions that changed nothing.",
    "interrupted": "It was interrupted.",
    "error": "It ended with an error.",
}


@dataclass(frozen=True)
class StepWrite:
    """A write, and the index of the step that caused it."""

    step_index: int
    write: Write


@dataclass(frozen=True)
class Reference:
    """The verified run that an episode was compared with.

    Attributes:
        episode_id: Its id.
        is_same_task: False if its task is a sibling, with other values or another wording.
        task: Its task, or None in a file that does not contain it.
        actions: Its actions as text, or none in a file that does not contain it.
    """

    episode_id: str
    is_same_task: bool
    task: str | None
    actions: list[str]


@dataclass(frozen=True)
class Diagnosis:
    """What an episode's record says about its outcome.

    Attributes:
        outcome: As `describe_outcome` returns it.
        ending: A sentence on how the episode ended.
        verdict: A sentence on who decided the outcome, or None if nobody did.
        rejection: The reasons that the checker or judge gave.
        suspects: The most suspect step first. A successful episode has none.
    """

    episode_id: str
    outcome: str
    has_failed: bool
    ending: str
    verdict: str | None
    rejection: list[str]
    writes: list[StepWrite]
    suspects: list[Suspect]
    reference: Reference | None

    @property
    def cause(self) -> Cause:
        """The cause of the strongest finding against the first suspect."""
        return self.suspects[0].findings[0].cause if self.suspects else "unknown"

    def remove_reference_content(self) -> Self:
        """Return a copy that names the verified run and quotes nothing from it, for a file that does not hold it."""
        return replace(self, reference=self.reference and replace(self.reference, task=None, actions=[]))


def describe_outcome(episode: Episode, result: Result | None = None) -> str:
    """Return the label of `episode` in the viewer. `result`, its line in an evaluation, has a judge's verdict."""
    if result and result.judge:
        return f"judged {result.outcome}"
    if episode.status == "needs_approval" and not episode.success:
        return "needs approval"
    if episode.status in ("running", "error") and episode.success is None:
        return episode.status
    return episode.outcome


def _describe_verdict(episode: Episode, result: Result | None) -> str | None:
    success = result.success if result and result.judge else episode.success
    if success is None:
        return "No checker, judge or person has verified the answer." if episode.status == "answered" else None
    verb = "accepted" if success else "rejected"
    verifier = episode.verified_by
    if result and result.judge:
        verifier = f"judge {result.judge}"
    elif result and verifier is None:  # an evaluation of 0.1.0, whose episodes don't record it
        verifier = "checker"
    if verifier is None:
        return f"It was {verb}."
    return f"A person {verb} it." if verifier == "person" else f"The {verifier} {verb} it."


def create_diagnosis(episode: Episode, result: Result | None = None, reference: Episode | None = None) -> Diagnosis:
    """Return the diagnosis of `episode`.

    `result` is its line in an evaluation. `reference` is a verified run of the same or a sibling task.
    """
    outcome = describe_outcome(episode, result)
    has_failed = outcome in FAILED_OUTCOMES
    is_successful = outcome in SUCCESSFUL_OUTCOMES
    reference_summary = None
    if reference and not is_successful:
        actions = [write_action(step.action, step.observation) for step in reference.steps]
        reference_summary = Reference(reference.id, reference.task == episode.task, reference.task, actions)
    return Diagnosis(
        episode_id=episode.id,
        outcome=outcome,
        has_failed=has_failed,
        ending=" ".join(filter(None, [ENDINGS.get(episode.status), episode.error])),
        verdict=_describe_verdict(episode, result),
        rejection=list(result.rejection) if result and has_failed else [],
        writes=[StepWrite(index, write) for index, step in enumerate(episode.steps) for write in step.writes],
        suspects=[] if is_successful else rank_suspects(episode, reference, has_failed),
        reference=reference_summary,
    )


def _format_writes(writes: list[StepWrite]) -> Iterator[str]:
    yield "Writes:" if writes else "No writes were recorded."
    for step_write in writes:
        write = step_write.write
        state = {"requested": "sent", "approved": "sent with approval"}.get(write.verdict, write.verdict)
        yield f"  Step {step_write.step_index + 1}: {write.kind}, {state}: {write.method} {write.url}"
        yield from (f"    {change.name}: {change.old!r} -> {change.new!r}" for change in write.fields)


def _format_suspects(suspects: list[Suspect], reference: Reference | None) -> Iterator[str]:
    yield "Suspect steps, most likely first:" if suspects else "No step is suspect."
    for suspect in suspects:
        yield f"  Step {suspect.step_index + 1}: {suspect.action}"
        for finding in suspect.findings:
            yield f"    {finding.reason}"
            index = finding.reference_step_index
            if reference and reference.actions and index is not None:
                yield f"    Verified run, step {index + 1}: {reference.actions[index]}"


def format_diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    """Yield `diagnosis` as lines of text. They count steps from 1, as the viewer does."""
    yield " ".join(filter(None, [f"{diagnosis.episode_id}: {diagnosis.outcome}.", diagnosis.ending, diagnosis.verdict]))
    yield from (f"  {reason}" for reason in diagnosis.rejection)
    yield from _format_writes(diagnosis.writes)
    if diagnosis.outcome in SUCCESSFUL_OUTCOMES:
        return
    reference = diagnosis.reference
    yield from _format_suspects(diagnosis.suspects, reference)
    if reference is None:
        yield "There is no verified run of this or a similar task to compare with."
        return
    relation = "the same task" if reference.is_same_task else f"a similar task: {reference.task}"
    yield f"Compared with the verified run {reference.episode_id} of {relation}"
