"""Finding, launching and attaching to Chromium."""

import os
import shutil
from pathlib import Path

from playwright.async_api import Browser, Error, Playwright

from memonaut.core.errors import BrowserError
from memonaut.core.settings import get_setting

ATTACH_TIMEOUT_MILLISECONDS = 10_000
BROWSER_COMMANDS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome")
DISABLED_FEATURES = (
    # Even when headless, each new context renders these parts of Chrome's own window: a third of a CPU-second.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI",
    # Chromium reads only the last --disable-features, so this repeats the one that Playwright 1.66 passes.
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable",
    "LensOverlay,MediaRouter,PaintHolding,SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning",
    "AvoidCorsURLLoaderRestartOnRedirect,TcpPortRandomizationWin,OptimizationHints,NetworkTimeServiceQuerying",
    "AimEnabled,PreconnectToSearch,msForceBrowserSignIn,msEdgeUpdateLaunchServicesPreferredVersion",
)
QUIET_FLAGS = (
    f"--disable-features={','.join(DISABLED_FEATURES)}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-pings",
    "--disable-smooth-scrolling",
)
# UDP would bypass the proxy. Chrome reads the first flag, and its headless shell the second.
WEBRTC_FLAGS = (
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)


def is_root() -> bool:
    """Return whether this process runs as the superuser."""
    return hasattr(os, "geteuid") and os.geteuid() == 0


def get_error_summary(error: Error) -> str:
    """Return the message of Playwright's `error` without the name of the call and its log."""
    line = error.message.partition("\n")[0]
    return line.partition(": ")[2] or line


def find_browser(playwright_path: str) -> str | None:
    """Return the path of the `browser` setting, else of Chrome or Chromium on PATH, else `playwright_path`.

    Returns None if none of them exists. Raises `BrowserError` if the setting names no executable.
    """
    configured_command = get_setting("browser")
    if not configured_command:
        return next(filter(None, map(shutil.which, (*BROWSER_COMMANDS, playwright_path))), None)
    if executable := shutil.which(str(Path(configured_command).expanduser())):
        return executable
    raise BrowserError(
        f"MEMONAUT_BROWSER is {configured_command!r}, which is not a program. Point it at Chrome or unset it."
    )


async def launch_browser(playwright: Playwright, headed: bool, staging_directory: Path) -> Browser:
    """Return a new browser, with a window if `headed`, that downloads to `staging_directory`.

    Raises `BrowserError` if it is missing or doesn't start.
    """
    executable = find_browser(playwright.chromium.executable_path)
    if executable is None:
        raise BrowserError(
            "No Chrome or Chromium was found. Run `python -m memonaut.envs.install`, or name one in MEMONAUT_BROWSER."
        )
    try:
        return await playwright.chromium.launch(
            executable_path=executable,
            artifacts_dir=staging_directory,
            headless=not headed,
            args=(*QUIET_FLAGS, *WEBRTC_FLAGS),
            chromium_sandbox=not is_root(),  # Chromium refuses to start its sandbox as root
            handle_sigint=False,  # Python handles Ctrl-C: it saves the episode and then closes the browser
        )
    except Error as error:
        advice = "Name a working Chrome or Chromium in MEMONAUT_BROWSER."
        if headed and ("XServer" in error.message or "DISPLAY" in error.message):
            advice = "A headed browser needs a display."
        elif "sandbox" in error.message.partition("<launched>")[2].lower():
            advice = "Its sandbox is not available. Install your distribution's Chromium package, which has one."
        raise BrowserError(f"{executable} did not start ({get_error_summary(error)}). {advice}") from error


async def attach_to_browser(playwright: Playwright, cdp_url: str, staging_directory: Path) -> Browser:
    """Return the running browser whose DevTools endpoint is `cdp_url`, set to download to `staging_directory`.

    Raises `BrowserError` if none answers.
    """
    try:
        return await playwright.chromium.connect_over_cdp(
            cdp_url, artifacts_dir=staging_directory, timeout=ATTACH_TIMEOUT_MILLISECONDS
        )
    except Error as error:
        raise BrowserError(
            f"No browser answers at {cdp_url} ({get_error_summary(error)}). Start Chrome with --remote-debugging-port."
        ) from error
