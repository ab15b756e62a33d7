"""Asking the user on the terminal whether a write may be sent."""

import sys
import threading

from memonaut.memory.writes import Write

MAX_VISIBLE_LENGTH = 200  # characters of each value
_PROMPT_LOCK = threading.Lock()  # parallel episodes share the terminal


def has_terminal() -> bool:
    """Return whether both stdin and stderr are a terminal."""
    return all(stream is not None and not stream.closed and stream.isatty() for stream in (sys.stdin, sys.stderr))


def format_write(write: Write) -> list[str]:
    """Return the lines that describe `write`. Control characters in the page's text are escaped."""
    lines = [
        f"The agent is about to send a write of the kind {write.kind!r}. {write.reason}",
        f"  Control: {write.control!r}",
        f"  Request: {write.method} {write.url[:MAX_VISIBLE_LENGTH]}",
    ]
    for change in write.fields:
        lines.append(f"  {change.name}: {_shorten_value(change.old)!r} -> {_shorten_value(change.new)!r}")
    return ["".join(char if char.isprintable() else repr(char)[1:-1] for char in line) for line in lines]


def _shorten_value(value: str) -> str:
    if len(value) <= MAX_VISIBLE_LENGTH:
        return value
    return f"{value[: MAX_VISIBLE_LENGTH // 2]}...{value[-MAX_VISIBLE_LENGTH // 2 :]}"


def ask_on_terminal(write: Write) -> bool:
    """Show `write` on stderr, and return whether the user answers yes."""
    with _PROMPT_LOCK:
        print(*format_write(write), "Send it? [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().casefold() in ("y", "yes")
