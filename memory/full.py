"""Latent blocks, with optical recall as the fallback. `agent/deliberation.py` decides when they were not enough."""

from collections.abc import Sequence
from dataclasses import dataclass

from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode
from memonaut.memory.interface import Memory, Recollection
from memonaut.memory.optical.memory import OpticalMemory


@dataclass
class FullMemory:
    """Recalls with `latent`, and keeps the index of `fallback` up to date for a second attempt."""

    latent: Memory
    fallback: OpticalMemory
    mode = "full"

    def recall(self, episode: Episode, observation: Observation, earlier: Sequence[Episode] = ()) -> Recollection:
        """Return the latent memory's recollection. `Memory.recall` describes the parameters."""
        self.fallback.update_index(episode, earlier)
        return self.latent.recall(episode, observation, earlier)
