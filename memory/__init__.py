"""Episodes, their store, and the latent memory that is derived from them."""

from memonaut.memory.episodes import Episode, Source, Step
from memonaut.memory.storage.store import Store

__all__ = ["Episode", "Source", "Step", "Store"]
