"""The dialect protocol, and the prompt sections that dialects share."""

import json
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from memonaut.agent.dialects.messages import Message, Part, Screenshot
from memonaut.agent.types import Situation
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.memory.evidence import normalize_line
from memonaut.memory.interface import Recollection
from memonaut.memory.storage.thumbnails import get_full_size

if TYPE_CHECKING:
    from torch import Tensor

BLANK_SCREENSHOT_SIZE = (1280, 720)  # pixels


class Dialect(Protocol):
    """A model family's prompt format and reply parser."""

    @property
    def name(self) -> str:
        """The name that `--dialect` takes, and that is recorded with each episode."""
        ...

    @property
    def viewport(self) -> tuple[int, int] | None:
        """The viewport size in pixels that the model was trained with, or None if any size works."""
        ...

    def messages(self, situation: Situation, latents: Tensor | None = None) -> list[Message]:
        """Return the prompt for `situation`, with `latents`, [tokens, width], at its end."""
        ...

    def parse(self, reply: str, situation: Situation) -> list[Action]:
        """Return the actions in `reply`, in order. Raises `ValueError`, with a reason for the model, if it has none."""
        ...


@runtime_checkable
class ActionExtractor(Protocol):
    """A dialect whose replies include reasoning, which is excluded from the action's probability."""

    def extract_action(self, reply: str) -> str:
        """Return the part of `reply` that `parse` reads."""
        ...


def build_memory_parts(recalled: Recollection, latents: Tensor | None, image_size: tuple[int, int]) -> list[Part]:
    """Return the last parts of a prompt: the facts, text and screenshot in `recalled`, and then `latents`.

    The screenshot is given at `image_size`, in pixels.
    """
    parts: list[Part] = []
    if recalled.facts:
        parts.append("\nThe user says:" + "".join(f"\n- {normalize_line(fact)}" for fact in recalled.facts))
    if recalled.lines or recalled.image:
        parts.append("\nRecalled:")
        if recalled.image:
            parts.append(Screenshot(recalled.image, image_size))
        parts.append("".join(f"\n{line}" for line in recalled.lines))
    if latents is not None:
        parts += ["\nMemory:", latents]
    return parts


def format_user_request(situation: Situation) -> str:
    """Return the task of `situation`, followed by its instructions, earlier tasks and output schema, if it has any."""
    sections = [situation.task]
    if situation.instructions:
        sections.append(f"The user's instructions for every task:\n{situation.instructions}")
    if situation.previous_episodes:
        lines = ["This task follows up on these, oldest first:"]
        for episode in situation.previous_episodes:
            lines.append(f"- {episode.task}")
            lines.append(f"  {episode.status}: {episode.answer}" if episode.answer else f"  {episode.status}")
        sections.append("\n".join(lines))
    if situation.output_schema is not None:
        schema = json.dumps(dict(situation.output_schema), ensure_ascii=False)
        sections.append(f"The final answer must be JSON that conforms to this JSON Schema:\n{schema}")
    return "\n\n".join(sections)


def get_screenshot_size(observation: Observation) -> tuple[int, int]:
    """Return the width and height in pixels of the screenshot of `observation` when it was taken."""
    return get_full_size(observation) if observation.screenshot else BLANK_SCREENSHOT_SIZE
