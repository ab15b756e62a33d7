"""Reading the user's input while a browser window is open."""

import sys
import threading
from collections.abc import Callable


def read_line() -> str | None:
    """Return the next line of standard input, stripped, or None at its end.

    The read is unbuffered, since Python can't exit while a daemon thread holds the lock of `sys.stdin`.
    """
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stream:
        line = stream.readline()
    return line.decode(errors="replace").strip() if line else None


class BackgroundPrompt:
    """Prints `message` and passes the next input line to `on_line`, without blocking the caller."""

    def __init__(self, message: str, on_line: Callable[[str], None]) -> None:
        self._message = message
        self._on_line = on_line
        self._thread = threading.Thread(target=self._forward_line, daemon=True)

    def start_once(self) -> None:
        """Print the message and start reading. Later calls do nothing."""
        if self._thread.ident is None:
            print(self._message, file=sys.stderr)
            self._thread.start()

    def _forward_line(self) -> None:
        line = read_line()
        if line is not None:
            self._on_line(line)
