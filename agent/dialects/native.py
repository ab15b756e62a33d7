"""The native dialect: actions by label, on the whole listing and a screenshot.

What changes least comes first, so that it can stay cached: task, page, screenshot, recent steps, then memory.
"""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from memonaut.agent.dialects.messages import Message, Part, Screenshot
from memonaut.agent.dialects.protocol import build_memory_parts
from memonaut.agent.listing import FREE_TEXT, choices, list_page, list_recent
from memonaut.agent.types import Situation
from memonaut.envs.actions import Action

if TYPE_CHECKING:
    from torch import Tensor

IMAGE_SIZE = (256, 256)  # a screenshot gives layout and colour, and the page's text comes as text
OPENING_QUOTE = re.compile(r"""(?<!\S)(["'“‘])(?=\S)""")  # noqa: RUF001
SPACED_QUOTE = re.compile(r"""(?<!\S)(["'“‘]) """)  # noqa: RUF001


def format_task(text: str) -> str:
    """Return `text` with a space after each opening quote, so that a quoted word has its usual tokens."""
    return OPENING_QUOTE.sub(r"\1 ", text)


def restore_task_spelling(value: str, task: str) -> str:
    """Return `value`, which was copied from the prompt's task, without the spaces that `format_task` added."""
    unspaced = SPACED_QUOTE.sub(r"\1", value)
    return unspaced if value not in task and unspaced in task else value


class OwnDialect:
    """The dialect of adapters that read the whole listing and a screenshot at each step."""

    name = "memonaut"
    viewport = None

    def prepare(self, situation: Situation) -> Situation:
        """Return the part of `situation` that the prompt shows, and that the reply's labels refer to."""
        return situation

    def messages(self, situation: Situation, latents: Tensor | None = None) -> list[Message]:
        """Return the prompt for `situation`. `latents` are the recalled blocks, [tokens, width]."""
        return self.render(self.prepare(situation), latents)

    def render(self, situation: Situation, latents: Tensor | None = None) -> list[Message]:
        """Return the prompt for a situation that `prepare` returned."""
        task = situation.task
        observation = situation.observation
        parts: list[Part] = [
            f"Task: {format_task(task)}\nPage:\n{list_page(observation, task).text}",
            Screenshot(observation.screenshot, IMAGE_SIZE),
            list_recent(situation.history, observation, task),
        ]
        return [Message("user", parts + build_memory_parts(situation.recalled, latents, IMAGE_SIZE))]

    def parse(self, reply: str, situation: Situation) -> list[Action]:
        """Return the action in an unconstrained `reply`. Raise `ValueError` if the page doesn't offer it."""
        observation = self.prepare(situation).observation
        written = reply.lstrip()
        for head, action in choices(observation, list_page(observation, situation.task)).items():
            if action.kind in FREE_TEXT and f"{written} ".startswith(f"{head} "):
                return [replace(action, value=restore_task_spelling(written[len(head) + 1 :], situation.task))]
            if written.rstrip() == head:
                return [action]
        raise ValueError("that is not an action on this page")
