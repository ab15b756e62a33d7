"""Rebuilding the prompt of a recorded step, with the dialect that built it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from memonaut.agent.dialects import DIALECTS, Dialect, OwnDialect
from memonaut.agent.dialects.messages import Message, Screenshot
from memonaut.agent.types import Situation
from memonaut.core.errors import ModelError
from memonaut.memory.episodes import Episode, PromptMemory
from memonaut.memory.interface import Recollection

RECALLED_PLACEHOLDER = b"recalled"  # in place of the bytes of a recalled screenshot
CURRENT_PLACEHOLDER = b"current"


@dataclass(frozen=True)
class Slot:
    """A part of a prompt that is not text."""

    slot: str


@dataclass(frozen=True)
class PromptMessage:
    """One message of a prompt, before the model's chat template."""

    role: str
    parts: list[str | Slot]


def _find_dialect(policy_name: str) -> Dialect | None:
    """Return the dialect that a recorded `policy_name` states or implies. A script or a person has none."""
    names = [name for name in re.findall(r" \(([\w-]+)\)", policy_name) if name in DIALECTS]
    if names:
        return DIALECTS[names[-1]]
    return DIALECTS["memonaut"] if re.search(r"@[0-9a-f]{16}", policy_name) else None


def _describe_part(part: Any) -> str | Slot:
    if isinstance(part, str):
        return part
    if isinstance(part, Screenshot):
        return Slot("recalled screenshot" if part.data == RECALLED_PLACEHOLDER else "screenshot")
    return Slot(f"{len(part)} latent tokens")


def _build_messages(
    dialect: Dialect, episode: Episode, step_index: int, demonstrations: Sequence[Episode]
) -> list[Message]:
    step = episode.steps[step_index]
    memory = step.given or PromptMemory()
    has_recalled_image = any(source.image and source.admitted for source in step.recalled)
    recalled = Recollection(memory.facts, memory.lines, RECALLED_PLACEHOLDER if has_recalled_image else b"")
    latents: Any = range(memory.latents) or None  # only its length is used
    situation = Situation(episode.task, step.observation, episode.steps[:step_index], recalled=recalled)
    situation = replace(situation, demonstrations=demonstrations)
    if not (step.requested_screenshot and isinstance(dialect, OwnDialect)):
        return dialect.messages(situation, latents)
    prepared = dialect.prepare(situation)
    observation = replace(prepared.observation, screenshot=CURRENT_PLACEHOLDER)
    return dialect.render(replace(prepared, observation=observation), latents)


def rebuild_prompt(episode: Episode, step_index: int, demonstrations: Sequence[Episode] = ()) -> list[PromptMessage]:
    """Return the messages of the attempt that the step at `step_index` acted on, or none if no model was asked.

    `demonstrations` are those that the step was given, which affect the part of a page that the default policy reads.
    """
    step = episode.steps[step_index]
    dialect = _find_dialect(episode.policy)
    was_asked = step.given is not None or step.probability is not None or step.reply is not None
    if dialect is None or not was_asked or step.decider == "fallback":  # the fallback's dialect is not recorded
        return []
    try:
        messages = _build_messages(dialect, episode, step_index, demonstrations)
    except ModelError:  # the ranker's word vectors are not on this machine, and can't be downloaded
        return []
    return [PromptMessage(message.role, list(map(_describe_part, message.parts))) for message in messages]
