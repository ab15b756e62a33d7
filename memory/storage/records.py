"""Decodes the rows of episodes.db. A damaged part is replaced by a placeholder, and reported to `on_damage`."""

import json
import sqlite3
import zlib
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter

from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Step

DAMAGED = "[damaged]"
DAMAGED_ERROR = "The record of this is damaged."
UNDATED = "1970-01-01T00:00:00.000+00:00"
OBSERVATION_ADAPTER = TypeAdapter(Observation)
STEP_ADAPTER = TypeAdapter(Step)
EPISODE_ADAPTER = TypeAdapter(Episode)
DECODING_ERRORS = (ValueError, TypeError, RecursionError, zlib.error)
OnDamage = Callable[[str], None]  # receives a sentence that names the damaged item


def decode_header(row: sqlite3.Row, on_damage: OnDamage) -> Episode:
    """Return the episode of a row of `episodes`, without steps."""
    try:
        datetime.fromisoformat(row["started"])
        return EPISODE_ADAPTER.validate_python(dict(row))
    except DECODING_ERRORS:
        on_damage(f"The header of episode {row['id']} can't be read.")
    answer = row["answer"] and str(row["answer"])
    task = str(row["task"])
    return Episode(task, str(row["url"]), str(row["id"]), UNDATED, status="error", answer=answer, error=DAMAGED_ERROR)


def decode_observation(row: sqlite3.Row, on_damage: OnDamage) -> Observation:
    """Return the observation of a row of `steps`, without its screenshot."""
    content = row["observation"]
    try:
        return OBSERVATION_ADAPTER.validate_json(zlib.decompress(content) if isinstance(content, bytes) else content)
    except DECODING_ERRORS:
        on_damage(f"The page of step {row['number']} of episode {row['episode']} can't be read.")
        return Observation(DAMAGED)


def decode_step(row: sqlite3.Row, observation: Observation, on_damage: OnDamage) -> Step:
    """Return the step of a row of `steps`. If it or its observation is damaged, it is marked as failed."""
    try:
        step = STEP_ADAPTER.validate_python(json.loads(row["step"]) | {"observation": observation})
    except DECODING_ERRORS:
        on_damage(f"The action of step {row['number']} of episode {row['episode']} can't be read.")
        return Step(observation, Action("wait"), error=DAMAGED_ERROR)
    return replace(step, error=DAMAGED_ERROR) if observation.url == DAMAGED else step
