"""Detecting that an episode makes no progress, on one page or in a cycle of pages."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from memonaut.envs.actions import AGENT_KINDS, Action
from memonaut.envs.observation import Observation

MAX_REPEATS = 3  # of one action on one page with one outcome
MAX_UNCHANGED_STEPS = 5  # consecutive steps that change nothing


class _Transition(NamedTuple):
    source_page: Hashable
    action: Action  # its `element` is an index into the page's elements, since ids differ between visits
    target_page: Hashable


def _get_page_key(observation: Observation) -> Hashable:
    """Return the page's content, without the ids, focus and pixels, which change although nothing has happened."""
    elements = tuple(
        (element.role, element.name, element.value, frozenset(element.state) - {"focused"})
        for element in observation.elements
    )
    return observation.url, observation.text, observation.scroll, elements, len(observation.tabs)


def _replace_target(action: Action, new_ids: dict[int, int]) -> Action:
    return action if action.element is None else replace(action, element=new_ids.get(action.element, action.element))


class LoopDetector:
    """Follows one episode's steps, and keeps the list of actions that are not worth trying on the current page."""

    def __init__(self) -> None:
        self.ineffective_actions: list[Action] = []
        self._unchanged_actions: list[Action] = []
        self._transition_counts: Counter[_Transition] = Counter()

    def record_step(self, before: Observation, action: Action, after: Observation) -> bool:
        """Record that `action` led from the page `before` to `after`. Return whether the episode is stuck."""
        if action.kind in ("wait", *AGENT_KINDS) and not after.error:
            return False  # these are meant to be repeated, and the step and time limits end them
        source_page = _get_page_key(before)
        target_page = _get_page_key(after)
        if source_page == target_page:
            new_ids = {old.id: new.id for old, new in zip(before.elements, after.elements, strict=True)}
            actions = [*self._unchanged_actions, action]  # a page that was loaded again has new ids
            self._unchanged_actions = [_replace_target(unchanged, new_ids) for unchanged in actions]
        else:
            self._unchanged_actions.clear()
        element_ids = [element.id for element in before.elements]
        element_index = element_ids.index(action.element) if action.element in element_ids else None
        point = (action.point[0], action.point[1]) if action.point else None  # a list is not hashable
        transition = _Transition(source_page, Action(action.kind, element_index, action.value, point), target_page)
        self._transition_counts[transition] += 1
        self.ineffective_actions = self._unchanged_actions + self._list_cyclic_actions(after, target_page)
        is_cycle = self._transition_counts[transition] >= MAX_REPEATS
        return is_cycle or len(self._unchanged_actions) >= MAX_UNCHANGED_STEPS

    def _list_cyclic_actions(self, observation: Observation, page_key: Hashable) -> list[Action]:
        """Return the actions on this page whose next repetition would end the episode."""
        actions = []
        for transition, count in self._transition_counts.items():
            if count == MAX_REPEATS - 1 and transition.source_page == page_key:
                action = transition.action
                element_id = None if action.element is None else observation.elements[action.element].id
                actions.append(Action(action.kind, element_id, action.value))
        return actions
