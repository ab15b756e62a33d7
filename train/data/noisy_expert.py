"""Injected errors in a demonstration, each followed by its repair, so that the policy learns to recover."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import override

from memonaut.agent.policies.expert import ExpertPolicy
from memonaut.agent.types import Decision, Situation
from memonaut.envs.actions import Action
from memonaut.envs.experts import click_element, has_element
from memonaut.envs.observation import Element, Observation
from memonaut.envs.tasks import Observe, Script

ERROR_RATE = 0.1  # of the steps that allow one
MIN_MISTYPED_CHARACTERS = 4


class NoisyExpert(ExpertPolicy):
    """Runs `expert` with errors. An error is recorded with probability 0, which keeps it out of the training targets.

    With `follows_wrong_links` it also follows wrong links, which only some tasks allow.
    """

    def __init__(self, expert: Callable[[Observe], Script], rng: random.Random, follows_wrong_links: bool) -> None:
        super().__init__(lambda observe: self._inject_errors(expert(observe), observe))
        self._rng = rng
        self._roles = ("checkbox", "radio", "link") if follows_wrong_links else ("checkbox", "radio")
        self._injected_error: Action | None = None

    @override
    def decide(self, situation: Situation, latents: object) -> Decision:
        decision = super().decide(situation, latents)
        return replace(decision, probability=0.0) if decision.action is self._injected_error else decision

    def _inject_errors(self, script: Script, observe: Observe) -> Script:
        for action in script:
            target = observe().element(action.element)
            errors = []
            if target and self._rng.random() < ERROR_RATE:
                errors = list(self._list_errors(action, target, observe()))
            if not (errors and target):
                yield action
                continue
            self._injected_error = self._rng.choice(errors)
            yield self._injected_error
            if target.role == "checkbox":
                yield replace(self._injected_error)  # a copy, since the repair is a training target
            if target.role == "link" and not has_element(observe, target.name, "link"):
                yield Action("back")
            yield click_element(observe, target.name, "link") if target.role == "link" else action

    def _list_errors(self, action: Action, target: Element, observation: Observation) -> Iterator[Action]:
        text = action.value or ""
        if action.kind == "type" and "password" not in target.state and len(text) >= MIN_MISTYPED_CHARACTERS:
            yield from (replace(action, value=wrong) for wrong in (text[:-2], text[2:], f"{text} {text}"))
        elif action.kind == "select" and target.role == "combobox":
            yield from (replace(action, value=option) for option in target.options if option not in ("", action.value))
        elif action.kind == "click" and target.role in self._roles:
            for other in observation.elements:
                if other.role == target.role and other.name != target.name and "checked" not in other.state:
                    yield Action("click", other.id)
