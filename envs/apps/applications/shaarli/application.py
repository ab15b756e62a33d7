"""Installing, seeding and serving Shaarli."""

import hashlib
import json
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.shaarli import edit_templates, read_templates
from memonaut.envs.apps.applications.shaarli.seed import PASSWORD, USERNAME, load_bookmarks
from memonaut.envs.apps.applications.shaarli.steps import submit_login
from memonaut.envs.apps.debian import extract_debian_packages
from memonaut.envs.apps.installation import run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.php import build_php_command
from memonaut.envs.apps.state import State
from memonaut.envs.tasks import Script

PACKAGE_DIRECTORY = Path(__file__).parent
SOURCE_PATH = "usr/share/shaarli"
DOCUMENT_ROOT = "www"
PACKAGES = {
    "shaarli": "0.12.1",
    "fonts-fork-awesome": "1.2.0",
    "php-arthurhoaro-web-thumbnailer": "2.1.0",
    "php-gettext-languages": "2.9.0",
    "php-klogger": "1.2.2",
    "php-malkusch-lock": "2.2.1",
    "php-netscape-bookmark-parser": "3.2.0",
    "php-nikic-fast-route": "1.3.0",
    "php-oscarotero-gettext": "4.8.7",
    "php-parsedown": "1.7.4",
    "php-parsedown-extra": "0.8.1",
    "php-pimple": "3.5.0",
    "php-psr-container": "1.1.2",
    "php-psr-http-message": "1.0.1",
    "php-psr-log": "1.1.4",
    "php-pubsubhubbub-publisher": "0~~20181009",
    "php-slim": "3.12.4",
    "php-text-template": "2.0.4",
}
# Debian patches system paths into these files, and no setting overrides them. Upstream's paths are relative.
RELOCATED_FILES = ("index.php", "init.php", "application/config/ConfigManager.php")
RELATIVE_PATHS = {
    "'/usr/share/shaarli/": "__DIR__ . '/",
    "'/var/lib/shaarli/": "'",
    "'/var/cache/shaarli/": "'",
}
WRITABLE_DIRECTORIES = ("cache", "data", "pagecache", "tmp")
SALT = "5f0c1b7e9a3d4c62"
CONFIGURATION = {
    "credentials": {
        "login": USERNAME,
        "salt": SALT,
        "hash": hashlib.sha1(f"{PASSWORD}{USERNAME}{SALT}".encode()).hexdigest(),
    },
    "general": {"title": "Shared bookmarks", "timezone": "Europe/London", "retrieve_description": False},
    "security": {"ban_after": 1000},
    "updates": {"check_updates": False},
    "thumbnails": {"mode": "none"},
    "translation": {"language": "en"},
    "api": {"enabled": False, "secret": "c41d7e02b9f6"},
}


class Shaarli(Application):
    """The document root links to the software, and holds the directories that Shaarli writes."""

    name = "shaarli"
    version = "0.12.1"
    templates = (*read_templates.TEMPLATES, *edit_templates.TEMPLATES)

    @override
    def install(self, software_directory: Path) -> None:
        extract_debian_packages(software_directory, PACKAGES)
        for name in RELOCATED_FILES:
            path = software_directory / SOURCE_PATH / name
            source = path.read_text(encoding="utf-8")
            for system_path, relative_path in RELATIVE_PATHS.items():
                source = source.replace(system_path, relative_path)
            path.write_text(source, encoding="utf-8")

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        (data_directory / "sessions").mkdir()
        document_root = data_directory / DOCUMENT_ROOT
        for name in WRITABLE_DIRECTORIES:
            (document_root / name).mkdir(parents=True)
        for path in (software_directory / SOURCE_PATH).iterdir():
            if path.name not in WRITABLE_DIRECTORIES:
                (document_root / path.name).symlink_to(path)
        (document_root / "data/config.json.php").write_text(f"<?php /*{json.dumps(CONFIGURATION)}*/ ?>")
        command: list[str | Path] = [*build_php_command(software_directory), PACKAGE_DIRECTORY / "create_data.php"]
        run_command(command, document_root, standard_input=json.dumps(load_bookmarks()))

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        settings = {"session.save_path": data_directory / "sessions", "session.gc_probability": 0}
        php = build_php_command(software_directory, settings)
        return ServerCommand([*php, "-S", f"127.0.0.1:{port}", "-t", data_directory / DOCUMENT_ROOT])

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        php = build_php_command(software_directory, {"opcache.enable_cli": 0})
        data = json.loads(run_command([*php, PACKAGE_DIRECTORY / "read_state.php"], data_directory / DOCUMENT_ROOT))
        return {
            "bookmarks": {bookmark["id"]: bookmark for bookmark in data["bookmarks"]},
            "settings": data["settings"],
        }

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator)
