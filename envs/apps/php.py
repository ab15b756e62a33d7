"""Running PHP applications with PHP's built-in server, with its network functions disabled."""

import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.envs.apps.installation import run_command

INSTALL_COMMAND = "sudo apt-get install php-cli php-sqlite3 php-mbstring php-xml php-intl php-gd"
REQUIRED_EXTENSIONS = {"pdo_sqlite", "mbstring", "xml", "intl", "gd"}
SETTINGS = {
    "allow_url_fopen": "0",
    "disable_functions": "curl_init,curl_exec,curl_multi_exec,fsockopen,pfsockopen,stream_socket_client,mail",
    "display_errors": "0",
    "opcache.enable_cli": "1",
    "opcache.revalidate_freq": "0",
}


@cache
def _find_php() -> str:
    php = shutil.which("php")
    if php is None or not set(run_command([php, "-m"]).split()) >= REQUIRED_EXTENSIONS:
        raise InputError(
            f"This application needs PHP with {', '.join(sorted(REQUIRED_EXTENSIONS))}. Run: {INSTALL_COMMAND}"
        )
    return php


def build_php_command(software_directory: Path, settings: Mapping[str, object] | None = None) -> list[str]:
    """Return `php` with its options, to which a script or `-S` is appended. Raise `InputError` if PHP is missing."""
    options = {**SETTINGS, "include_path": f".:{software_directory / 'usr/share/php'}", **(settings or {})}
    return [_find_php(), *(f"-d{name}={value}" for name, value in options.items())]
