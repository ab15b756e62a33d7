"""Simulated user input: real mouse and keyboard events on a virtual X display, through Xvfb and xdotool."""

import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.envs.observation import Observation
from memonaut.eval.benchmarks.environment import override_variable

ACTION_INTERVAL_SECONDS = 0.6  # that of a fast user
OBSERVATION_TIMEOUT_SECONDS = 5
POLL_SECONDS = 0.02
PROBE_POINT = (500, 500)  # screen coordinates inside the browser's page


@contextmanager
def open_virtual_display() -> Iterator[None]:
    """Start Xvfb, and set DISPLAY to it inside the context. Raises `InputError` if Xvfb or xdotool is missing."""
    for program in ("Xvfb", "xdotool"):
        if not shutil.which(program):
            raise InputError(f"The program {program} is not on PATH. On Debian, install xvfb and xdotool.")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            with override_variable("DISPLAY", f":{server.stdout.readline().strip()}"):
                yield
        finally:
            server.terminate()


def run_xdotool(*arguments: object) -> None:
    """Run xdotool with `arguments` as strings. Raises `CalledProcessError` if it fails."""
    subprocess.run(["xdotool", *map(str, arguments)], check=True)


class InputSimulator:
    """Performs actions on a page whose top left pixel is at the screen coordinates `page_origin`.

    `observations` is the list that a running recording appends to.
    """

    def __init__(self, page_origin: tuple[int, int], observations: Sequence[Observation]) -> None:
        self._page_origin = page_origin
        self._observations = observations

    def move_pointer(self, x: float, y: float, *commands: object) -> None:
        """Move the pointer to the page coordinates `x` and `y`, then run xdotool's further `commands`."""
        run_xdotool("mousemove", round(self._page_origin[0] + x), round(self._page_origin[1] + y), *commands)

    def perform_action(self, action: Action) -> None:
        """Send the input events of `action`, and wait for the recording's next observation."""
        if element := self._observations[-1].element(action.element):
            box = element.box
            click_command = () if action.kind == "hover" else ("click", 1)
            self.move_pointer(box.x + box.width / 2, box.y + box.height / 2, *click_command)
        if action.kind in ("type", "select"):
            time.sleep(ACTION_INTERVAL_SECONDS / 2)
            run_xdotool("type", "--", action.value)
        if action.kind in ("press", "select"):
            run_xdotool("key", "Return" if action.kind == "select" or action.value == "Enter" else action.value)
        time.sleep(ACTION_INTERVAL_SECONDS)
        self._wait_for_observation()

    def _wait_for_observation(self) -> None:
        observation_count = len(self._observations)
        deadline = time.monotonic() + OBSERVATION_TIMEOUT_SECONDS
        while len(self._observations) == observation_count and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
