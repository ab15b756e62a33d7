"""Unpacking Debian packages into a directory, without root access and without running their scripts."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.envs.apps.installation import run_command


def _find_version(package: str, version_prefix: str) -> str:
    listing = run_command(["apt-cache", "madison", package])
    versions = [line.split("|")[1].strip() for line in listing.splitlines()]
    for version in versions:
        if version.startswith(version_prefix):
            return version
    raise InputError(
        f"The package {package} {version_prefix}* from Debian 12 is required, and apt offers {versions or 'none'}. "
        "On Debian 12, run: sudo apt-get update"
    )


def extract_debian_packages(directory: Path, packages: Mapping[str, str]) -> None:
    """Unpack `packages`, given as name and version prefix, into `directory`. A prefix admits security updates."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise InputError(f"{next(iter(packages))} comes from Debian 12's archive, and apt-get is not installed here.")
    pins = [f"{package}={_find_version(package, prefix)}" for package, prefix in packages.items()]
    with tempfile.TemporaryDirectory() as downloads:
        run_command(["apt-get", "download", *pins], Path(downloads))
        for archive in sorted(Path(downloads).glob("*.deb")):
            run_command(["dpkg-deb", "--extract", archive, directory])
    for link in [path for path in directory.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
        target = directory / link.readlink().relative_to("/")
        link.unlink()
        link.symlink_to(target.relative_to(link.parent, walk_up=True))
