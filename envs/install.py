"""Install a browser if none is found: `python -m memonaut.envs.install`."""

import shlex
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

from memonaut.core.entry_point import run_program
from memonaut.core.errors import BrowserError
from memonaut.envs.browser.chromium import find_browser, is_root

PLAYWRIGHT_INSTALL_COMMAND = [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]
PACKAGE_MANAGER_COMMANDS = {
    "apt-get": [
        ["apt-get", "update"],
        ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "chromium"],
    ],
    "dnf": [["dnf", "install", "-y", "chromium"]],
    "pacman": [["pacman", "-S", "--noconfirm", "chromium"]],
    "zypper": [["zypper", "--non-interactive", "install", "chromium"]],
}


def _run_command(command: list[str]) -> bool:
    """Run `command` with its output on stderr, and return whether it succeeded."""
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode == 0


def _get_package_commands() -> list[list[str]]:
    for manager, commands in PACKAGE_MANAGER_COMMANDS.items():
        if shutil.which(manager):
            return commands
    return []


def _run_as_root(commands: list[list[str]]) -> bool:
    """Run `commands` as root if that needs no password, and return whether all of them succeeded."""
    if is_root():
        return all(map(_run_command, commands))
    if not shutil.which("sudo"):
        return False
    return all(_run_command(["sudo", "-n", *command]) for command in [["true"], *commands])


def install_browser() -> str:
    """Return the path of a Chromium, installing Playwright's build or the distribution's package if necessary.

    Raises `BrowserError`, with the command to run, if both installations fail.
    """
    with sync_playwright() as playwright:
        bundled_path = playwright.chromium.executable_path
    if browser_path := find_browser(bundled_path):
        return browser_path
    # The download does not start without its system libraries.
    if _run_command(PLAYWRIGHT_INSTALL_COMMAND) and _run_command([bundled_path, "--version"]):
        return bundled_path
    commands = _get_package_commands()
    if commands and _run_as_root(commands) and (browser_path := find_browser(bundled_path)):
        return browser_path
    package_command = " && ".join(shlex.join(["sudo", *command]) for command in commands)
    command = package_command or shlex.join(PLAYWRIGHT_INSTALL_COMMAND)
    raise BrowserError(f"No browser could be installed. Run this, or name a Chrome in MEMONAUT_BROWSER:\n  {command}")


if __name__ == "__main__":
    run_program(lambda: print(f"Browser: {install_browser()}"))
