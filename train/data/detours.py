"""States that experts never reach, assembled from recorded pages: wrong links, and runs that did another task."""

import random
from collections.abc import Sequence
from dataclasses import replace

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.envs.task_metadata import parse_task_id
from memonaut.memory.episodes import Step
from memonaut.memory.evidence import format_action_line
from memonaut.train.data.examples import Example
from memonaut.train.data.relevance import extract_stems

INTERMEDIATE_STATE_RATE = 0.15


class Detours:
    """Indexes where each link of the recorded examples led."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._destinations: dict[tuple[str, str], Observation] = {}
        for example in examples:
            for step in example.history[-1:]:
                target = step.observation.element(step.action.element)
                has_navigated = step.observation.url != example.step.observation.url
                if target and target.role == "link" and not target.context and has_navigated:
                    self._destinations[example.site, target.name] = example.step.observation

    def create_example(self, example: Example, rng: random.Random) -> Example | None:
        """Return the decision after a wrong link was followed just before `example`, or None if none is known."""
        step = example.step
        target = step.observation.element(step.action.element)
        if target is None or any(past.action.kind != "click" for past in example.history[-1:]):
            return None
        links = [e for e in step.observation.all_elements if (example.site, e.name) in self._destinations]
        route = {other.observation.title for other in (step, *example.future)}
        links = [e for e in links if e.role == "link" and self._destinations[example.site, e.name].title not in route]
        task_stems = extract_stems(example.task)
        links = [link for link in links if not extract_stems(link.name) & task_stems]  # those may be another route
        if not links:
            return None
        link = rng.choice(links)
        destination = self._destinations[example.site, link.name]
        history = [*example.history, Step(step.observation, Action("click", link.id), probability=0.0)]
        for element in destination.all_elements:
            if target.role == "link" and (element.role, element.name, element.context) == ("link", target.name, ""):
                return replace(example, history=history, step=Step(destination, Action("click", element.id)))
        back = Step(destination, Action("back"))
        if rng.random() < 0.6:
            return replace(example, history=history, step=back, future=[step, *example.future])
        return replace(example, history=[*history, back])


def create_mismatched_example(example: Example, rng: random.Random) -> Example | None:
    """Return `example`'s state under the task of an episode that took other actions, as unfinished.

    Mostly it is a final state, which looks finished.
    """
    if not example.earlier or (example.step.action.kind != "answer" and rng.random() > INTERMEDIATE_STATE_RATE):
        return None
    template = example.metadata.template
    siblings = [other for other in example.earlier if parse_task_id(other.task_id).template == template]
    other = rng.choice(siblings if siblings and rng.random() < 0.5 else example.earlier)
    own_actions = set(map(format_action_line, example.history))
    other_actions = {format_action_line(step) for step in other.steps[:-1] if step.probability != 0}
    if other_actions <= own_actions or other.steps[-1].observation.lines == example.step.observation.lines:
        return None
    return replace(example, task=other.task, is_unfinished=True)
