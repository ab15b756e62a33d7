"""Log in to a site in a browser window, and save the login for --state."""

import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path

from memonaut.cli.output import print_result
from memonaut.cli.terminal import BackgroundPrompt
from memonaut.core.errors import InputError

PROMPT = "Log in in the window. Then press Enter here, or close the window."
DEFAULT_STATE_FILE = "login.json"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut login` to `parser`."""
    parser.add_argument("url", metavar="URL", help="the site's login page")
    parser.add_argument(
        "--state",
        type=Path,
        metavar="FILE",
        help=f"where to save it, beside earlier logins (default: {DEFAULT_STATE_FILE} in the home directory)",
    )


def execute(options: Namespace) -> None:
    """Open a window at `options.url`, and save its cookies and storage when the user is done."""
    from memonaut.core.settings import get_home_directory
    from memonaut.envs.env import BrowserEnv

    path = options.state
    if path is None:
        get_home_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        path = get_home_directory() / DEFAULT_STATE_FILE
    if not path.parent.is_dir():
        raise InputError(f"--state must be in an existing directory, got {str(path)!r}.")
    finished = threading.Event()
    prompt = BackgroundPrompt(PROMPT, lambda _: finished.set())
    with BrowserEnv(options.url, headed=True, storage_state=path if path.exists() else None) as env:
        env.reset()
        for _ in env.capture_user_steps(finished, lambda _: prompt.start_once()):
            pass
        env.save_state(path)
    print_result(options, {"state": str(path)}, [f"Saved. Use it with: --state {path}"])
