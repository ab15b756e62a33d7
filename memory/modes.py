"""The registry of memory modes. Code that depends on the mode reads these fields instead of comparing names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from memonaut.checkpoints import COMPRESSOR, CONTROLS
from memonaut.core.errors import InputError

DEFAULT_MEMORY_MODE = "full"
NO_MEMORY = "none"


@dataclass(frozen=True)
class MemoryMode:
    """What a memory mode consists of.

    Attributes:
        name: The value of `--memory`, and of an episode's `memory` field.
        compressor: The shipped compressor's directory, or None if the mode has no latent blocks.
        text_recall: The component that recalls verbatim text, or None if the mode has none.
        uses_workflows: Whether a verified episode that fits the task is followed without a model.
        records_candidates: Whether steps record every episode that was offered, including the rejected ones.
        shuffles_blocks: Whether each step gets the blocks of another step, as a control.
    """

    name: str
    compressor: Path | None = None
    text_recall: Literal["optical", "text", "replay"] | None = None
    uses_workflows: bool = False
    records_candidates: bool = False
    shuffles_blocks: bool = False

    @property
    def uses_optical_recall(self) -> bool:
        """Whether the mode uses the locator. Such a mode also recalls the facts that the user stated."""
        return self.text_recall == "optical"

    @property
    def requires_compressor(self) -> bool:
        """Whether latent blocks are the mode's only memory, so that it can't run without a compressor."""
        return self.compressor is not None and self.text_recall is None


MEMORY_MODES = {
    mode.name: mode
    for mode in (
        MemoryMode(DEFAULT_MEMORY_MODE, COMPRESSOR, "optical", uses_workflows=True, records_candidates=True),
        MemoryMode("latent", COMPRESSOR, records_candidates=True),
        MemoryMode("optical", text_recall="optical"),
        MemoryMode("text", text_recall="text"),
        MemoryMode("replay", text_recall="replay", records_candidates=True),
        MemoryMode(NO_MEMORY),
        MemoryMode("fixed", CONTROLS["fixed"], records_candidates=True),
        MemoryMode("task-only", CONTROLS["task-only"]),
        MemoryMode("shuffled", COMPRESSOR, shuffles_blocks=True),
    )
}


def get_memory_mode(name: str) -> MemoryMode:
    """Return the mode called `name`. Raises `InputError` if there is none."""
    if not isinstance(name, str) or name not in MEMORY_MODES:
        raise InputError(f"There is no memory mode {name!r}. Choose from: {', '.join(MEMORY_MODES)}.")
    return MEMORY_MODES[name]
