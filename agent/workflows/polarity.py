"""Tasks that ask for the opposite state of a checkbox, as "make it public" does after "make it private"."""

from dataclasses import dataclass, replace

from memonaut.agent.workflows.lexicon import OPPOSITES, list_stems, stem_word
from memonaut.agent.workflows.tokens import Token, tokenize
from memonaut.agent.workflows.workflow import Workflow, WorkflowStep
from memonaut.envs.actions import Action


@dataclass(frozen=True)
class Inversion:
    """`task` has the demonstration's word for the state, and `workflow` leaves the checkbox in the opposite state."""

    task: str
    workflow: Workflow


def _list_states(task: str) -> list[Token]:
    words = [token for token in tokenize(task) if token.kind == "word" and not token.is_name]
    return [token for token in words if stem_word(token.text) in OPPOSITES]


def find_inversion(workflow: Workflow, task: str) -> Inversion | None:
    """Return the inversion if the two tasks name opposite states of exactly one recorded checkbox, or else None."""
    old_states = _list_states(workflow.episode.task)
    new_states = _list_states(task)
    if len(old_states) != 1 or len(new_states) != 1:
        return None
    old = old_states[0]
    new = new_states[0]
    if OPPOSITES[stem_word(old.text)] != stem_word(new.text):
        return None
    steps = _invert_checkbox(workflow.steps, {stem_word(old.text), stem_word(new.text)})
    if steps is None:
        return None
    return Inversion(task[: new.start] + old.text.lower() + task[new.end :], replace(workflow, steps=steps))


def _invert_checkbox(steps: list[WorkflowStep], stems: set[str]) -> list[WorkflowStep] | None:
    """Return `steps` with the opposite result for the checkbox named by `stems` on the last submitted form."""
    for position, step in reversed(list(enumerate(steps))):
        recorded = step.recorded
        checkboxes = [element for element in recorded.page.elements if element.role in ("checkbox", "switch")]
        named = [element for element in checkboxes if not stems.isdisjoint(list_stems(element.name))]
        if len(named) == 1 and recorded.element and recorded.element.role == "button":
            checkbox = named[0]
            # The follower clicks a checkbox only if it is in its recorded state, which here is the submitted one.
            click = replace(recorded, action=Action("click", checkbox.id), element=checkbox)
            earlier = [s for s in steps[:position] if not _is_operated(s, checkbox.role, checkbox.name)]
            return [*earlier, WorkflowStep(click), *steps[position:]]
    return None


def _is_operated(step: WorkflowStep, role: str, name: str) -> bool:
    element = step.recorded.element
    return element is not None and (element.role, element.name) == (role, name)
