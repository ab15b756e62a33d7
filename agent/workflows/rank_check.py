"""Checks that a record which the demonstration chose by its rank, as in "the newest ticket", still has that rank."""

from memonaut.agent.workflows.layout import Layout
from memonaut.agent.workflows.lexicon import MODIFIERS, list_stems
from memonaut.agent.workflows.substitution import contains_value
from memonaut.agent.workflows.text_template import MismatchError
from memonaut.agent.workflows.workflow import Workflow

RANK_MODIFIERS = frozenset({"newest", "oldest", "maximum", "minimum", "second", "third"})


def check_ranked_choice(workflow: Workflow, position: int, page: Layout) -> None:
    """Raise `MismatchError` if the step at `position` clicks a record by its rank, and `page` lists other values.

    A control that the demonstration's next page also has is navigation, and not a record.
    """
    step = workflow.steps[position]
    element = step.recorded.element
    task = workflow.episode.task
    if workflow.is_verbatim or step.identifiers or step.label or step.recorded.action.kind != "click":
        return
    if element is None or all(RANK_MODIFIERS.isdisjoint(MODIFIERS.get(stem, ())) for stem in list_stems(task)):
        return
    is_record = bool(element.context) or (element.role == "link" and not contains_value(task, element.name))
    next_elements = [other for later in workflow.steps[position + 1 :][:1] for other in later.recorded.page.elements]
    is_navigation = any((other.name, other.context) == (element.name, element.context) for other in next_elements)
    if is_record and not is_navigation and _list_texts(page) != _list_texts(step.recorded.page):
        raise MismatchError(f"The list has changed, so {element.name!r} may no longer have the requested rank.")


def _list_texts(page: Layout) -> list[str]:
    return [*page.lines, *(element.name for element in page.elements if element.role == "link")]
