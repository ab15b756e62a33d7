"""Debian's DokuWiki on flat files: installation, configuration and state."""

import hashlib
import json
import re
import shutil
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.dokuwiki.seed import ADMINISTRATOR, PAGES, USERS, hash_password
from memonaut.envs.apps.applications.dokuwiki.steps import submit_login
from memonaut.envs.apps.applications.dokuwiki.templates import TEMPLATES
from memonaut.envs.apps.debian import extract_debian_packages
from memonaut.envs.apps.installation import run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.php import build_php_command
from memonaut.envs.apps.state import Row, State
from memonaut.envs.tasks import Script

PACKAGE_DIRECTORY = Path(__file__).parent
DOCUMENT_ROOT = "usr/share/dokuwiki"
DEBIAN_PACKAGES = {
    "dokuwiki": "0.0.20220731.a-",
    "libjs-jquery": "3.6.1",
    "libjs-jquery-cookie": "12-",
    "libjs-jquery-ui": "1.13.2",
    "libphp-simplepie": "1.3.1",
    "php-geshi": "1.0.9.1",
    "php-phpseclib": "2.0.42",
    "php-random-compat": "2.0.21",
}
ABSOLUTE_LIBRARY_PATH = re.compile(rb"'/usr/share/(?:php|javascript)")
REMOTE_EMBED = re.compile(rb"\{\{ ?(?:rss>|https?:).*?\}\}")
DEFAULT_CONFIGURATION_FILES = ("manifest.json", "plugins.php", "plugins.required.php")
CONFIGURATION_FILES = {
    "local.php": """<?php
$conf['title'] = 'Company Wiki';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
// Saving any setting also writes this default.
$conf['plugin']['authldap']['attributes'] = array();
""",
    "local.protected.php": """<?php
$conf['savedir'] = DOKU_CONF . '../data';
$conf['passcrypt'] = 'sha1';
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
$conf['jquerycdn'] = 0;
""",
    "plugins.protected.php": """<?php
// Both plugins make outbound requests.
$plugins['extension'] = 0;
$plugins['popularity'] = 0;
""",
    "acl.auth.php": "*\t@ALL\t1\n*\t@user\t8\n",
}
SETTING_ASSIGNMENT = re.compile(r"^\$conf\['(.+?)'\] = (.*);$", re.MULTILINE)
USER_COLUMNS = ("login", "password_hash", "name", "email", "groups")


def _relocate_library_paths(document_root: Path) -> None:
    """Prefix the absolute library paths that Debian patches in with `DEBIAN_ROOT`, which hosted_prepend.php defines."""
    for path in document_root.rglob("*.php"):
        source, match_count = ABSOLUTE_LIBRARY_PATH.subn(rb"DEBIAN_ROOT . \g<0>", path.read_bytes())
        if match_count:
            path.write_bytes(source)


def _remove_remote_embeds(pages_directory: Path) -> None:
    """Remove the remote feeds and images from the bundled help pages, so that no page causes an outbound request."""
    for path in pages_directory.rglob("*.txt"):
        path.write_bytes(REMOTE_EMBED.sub(b"", path.read_bytes()))


def _build_php_command(software_directory: Path, data_directory: Path) -> list[str]:
    settings = {
        "auto_prepend_file": PACKAGE_DIRECTORY / "hosted_prepend.php",
        "session.save_path": data_directory / "sessions",
    }
    return build_php_command(software_directory, settings)


def _build_environment(software_directory: Path, data_directory: Path) -> dict[str, str]:
    return {"MEMONAUT_SOFTWARE_DIRECTORY": str(software_directory), "MEMONAUT_DATA_DIRECTORY": str(data_directory)}


def _read_pages(pages_directory: Path) -> dict[str, Row]:
    """Return each page's source by identifier, with each run of whitespace as one space."""
    pages = {}
    for path in pages_directory.rglob("*.txt"):
        identifier = ":".join(path.relative_to(pages_directory).with_suffix("").parts)
        pages[identifier] = {"identifier": identifier, "text": " ".join(path.read_text(encoding="utf-8").split())}
    return pages


def _read_users(users_file: Path) -> dict[str, Row]:
    lines = users_file.read_text(encoding="utf-8").splitlines()
    records = [re.split(r"(?<!\\):", line) for line in lines if line and not line.startswith("#")]
    return {record[0]: dict(zip(USER_COLUMNS, record, strict=True)) for record in records}


def _hash_other_files(data_directory: Path) -> dict[str, Row]:
    """Return the digests of the media files, the access rules and the template styles, by relative path."""
    patterns = ("data/media/**/*", "conf/acl.auth.php", "conf/tpl/**/*")
    paths = [path for pattern in patterns for path in data_directory.glob(pattern) if path.is_file()]
    return {
        path.relative_to(data_directory).as_posix(): {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        for path in paths
    }


class DokuWikiApplication(Application):
    """DokuWiki, licensed under GPL-2.0."""

    name = "dokuwiki"
    version = "2022-07-31b"
    home_path = "/doku.php"
    templates = TEMPLATES

    @override
    def install(self, software_directory: Path) -> None:
        extract_debian_packages(software_directory, DEBIAN_PACKAGES)
        _relocate_library_paths(software_directory / DOCUMENT_ROOT)

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        shutil.copytree(software_directory / "var/lib/dokuwiki/data", data_directory / "data")
        _remove_remote_embeds(data_directory / "data/pages")
        (data_directory / "sessions").mkdir()
        configuration_directory = data_directory / "conf"
        configuration_directory.mkdir()
        for name in DEFAULT_CONFIGURATION_FILES:
            shutil.copy(software_directory / "etc/dokuwiki" / name, configuration_directory)
        for name, content in CONFIGURATION_FILES.items():
            (configuration_directory / name).write_text(content)
        user_lines = [
            f"{user.login}:{hash_password(user.password)}:{user.name}:{user.login}@example.com:{user.groups}\n"
            for user in (ADMINISTRATOR, *USERS)
        ]
        (configuration_directory / "users.auth.php").write_text("".join(user_lines))
        run_command(
            [*_build_php_command(software_directory, data_directory), PACKAGE_DIRECTORY / "hosted_seed.php"],
            environment=_build_environment(software_directory, data_directory),
            standard_input=json.dumps({page.identifier: page.source for page in PAGES}),
        )
        cache_directory = data_directory / "data/cache"  # its keys are derived from absolute paths
        shutil.rmtree(cache_directory)
        cache_directory.mkdir()

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        php = _build_php_command(software_directory, data_directory)
        return ServerCommand(
            [*php, "-S", f"127.0.0.1:{port}", "-t", software_directory / DOCUMENT_ROOT],
            _build_environment(software_directory, data_directory),
        )

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        local_settings = (data_directory / "conf/local.php").read_text(encoding="utf-8")
        return {
            "pages": _read_pages(data_directory / "data/pages"),
            "users": _read_users(data_directory / "conf/users.auth.php"),
            "settings": {
                name: {"value": value.strip("'")} for name, value in SETTING_ASSIGNMENT.findall(local_settings)
            },
            "files": _hash_other_files(data_directory),
        }

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator, ADMINISTRATOR)
