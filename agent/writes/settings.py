"""The user's settings of the write check."""

from dataclasses import dataclass
from typing import Literal, get_args

from memonaut.core.errors import InputError

Approval = Literal["auto", "ask", "all"]
APPROVAL_MODES: tuple[Approval, ...] = get_args(Approval)


@dataclass(frozen=True)
class WriteSettings:
    """Which writes may be sent.

    Attributes:
        approval: "auto" sends the writes that the task requests and asks about the others. "ask" asks about every
            write. "all" sends every write.
        read_only: Whether to refuse every write without asking, whatever `approval` is.
        is_unattended: Whether to refuse instead of asking, even on a terminal.

    Raises:
        InputError: If `approval` is not a mode.
    """

    approval: Approval = "auto"
    read_only: bool = False
    is_unattended: bool = False

    def __post_init__(self) -> None:
        if self.approval not in APPROVAL_MODES:
            raise InputError(f"approval must be one of {', '.join(APPROVAL_MODES)}, got {self.approval!r}.")

    @property
    def sends_all(self) -> bool:
        """Whether every write is sent without asking."""
        return self.approval == "all" and not self.read_only
