"""A workflow whose parameters the user names, by their old values."""

from collections.abc import Collection
from urllib.parse import unquote_plus

from memonaut.agent.workflows.element_matching import SCOPES
from memonaut.agent.workflows.substitution import contains_value
from memonaut.agent.workflows.text_template import ValuePart
from memonaut.agent.workflows.workflow import Workflow, WorkflowStep, derive_with_values, derive_workflow
from memonaut.core.errors import InputError
from memonaut.envs.actions import FINAL_KINDS
from memonaut.memory.episodes import Episode


def _depends_on(step: WorkflowStep, value: str) -> bool:
    recorded = step.recorded
    texts = [] if recorded.action.kind in FINAL_KINDS else [unquote_plus(recorded.action.value or "")]
    if recorded.element:
        texts += [recorded.element.name, recorded.element.value]
        texts += [text for scope in SCOPES for text in scope(recorded.element, recorded.page)]
    if step.text:
        texts += [part.old_value for part in step.text.parts if isinstance(part, ValuePart)]
        for location in (location for reading in step.text.readings for location in reading.locations):
            texts += [location.label, *location.anchors]
    return any(contains_value(text, value) for text in texts)


def derive_overridable(episode: Episode, old_values: Collection[str]) -> tuple[Workflow, list[str]]:
    """Return a workflow in which `old_values` can be replaced, and the old values of all its parameters.

    Without `old_values` it is verbatim. Raises `InputError` for a value that no action depends on.
    """
    derived = derive_workflow(episode) if old_values else None
    if derived is None:
        return derive_with_values(episode, ()), []
    if any(not value.strip() for value in old_values):
        raise InputError("An old value is blank. Give a value that the episode typed, chose or clicked.")
    usable = [parameter.value for parameter in derived.parameters if parameter.use not in ("shown", "absent")]
    if set(old_values) <= set(usable):
        return derived, derived.values
    unchanged_values = [value for value in usable if not any(contains_value(value, old) for old in old_values)]
    values = [*old_values, *unchanged_values]
    workflow = derive_with_values(episode, values)
    for value in old_values:
        if not any(_depends_on(step, value) for step in workflow.steps):
            hint = f" Its task's values are {', '.join(map(repr, usable))}." if usable else ""
            raise InputError(f"No action of episode {episode.id} depends on {value!r}.{hint}")
    return workflow, values
