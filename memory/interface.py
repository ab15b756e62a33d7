"""The protocol that every memory mode implements, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from memonaut.envs.observation import Observation
from memonaut.memory.episodes import Episode, Source

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Recollection:
    """What memory adds to the policy's prompt at one step, and where it came from."""

    facts: tuple[str, ...] = ()  # facts that the user stated
    lines: tuple[str, ...] = ()  # verbatim evidence, as memory/evidence.py writes it
    image: bytes = field(default=b"", repr=False)  # an earlier screenshot, with numbered boxes
    latents: Tensor | None = None  # [tokens, width]
    sources: tuple[Source, ...] = ()


class Memory(Protocol):
    """Selects the evidence for each step of a running episode."""

    @property
    def mode(self) -> str:
        """The name of the memory mode, such as "text"."""
        ...

    def recall(self, episode: Episode, observation: Observation, earlier: Sequence[Episode] = ()) -> Recollection:
        """Return the evidence for the next step of the running `episode`, which is at `observation`.

        `earlier` are the other episodes that may be recalled, oldest first.
        """
        ...
