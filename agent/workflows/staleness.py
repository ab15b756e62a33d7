"""Detecting from newer episodes that a site has changed since a demonstration."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from memonaut.agent.workflows.layout import TOGGLE_ROLES, VALUE_ROLES
from memonaut.agent.workflows.substitution import Substitution, contains_value, normalize_text
from memonaut.agent.workflows.workflow import Workflow
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode


def _list_controls(observation: Observation) -> set[tuple[str, str]]:
    """Return the role and normalized name of each form control."""
    controls = (element for element in observation.all_elements if element.role in VALUE_ROLES | TOGGLE_ROLES)
    return {(element.role, normalize_text(element.name)) for element in controls}


def is_outdated(workflow: Workflow, substitution: Substitution, newer_episodes: Iterable[Episode]) -> bool:
    """Return whether a newer episode had the form control that the task names on another page than `workflow` has.

    A page with most of the same controls is the same form, as it is for another record.
    """
    pages = [step.observation for episode in newer_episodes for step in episode.steps]
    for step in workflow.steps:
        element = step.recorded.element
        if element is None or element.role not in VALUE_ROLES | TOGGLE_ROLES:
            continue
        if not any(contains_value(element.name, value) for value in step.identifiers):
            continue
        control = (element.role, normalize_text(substitution.apply(element.name)))
        recorded = step.recorded.page.observation
        sightings = [page for page in pages if control in _list_controls(page)]
        if sightings and not any(_is_same_form(recorded, page) for page in sightings):
            return True
    return False


def _is_same_form(first: Observation, second: Observation) -> bool:
    if urlsplit(first.url).path == urlsplit(second.url).path:
        return True
    controls = _list_controls(first)
    return 2 * len(controls & _list_controls(second)) > len(controls)
