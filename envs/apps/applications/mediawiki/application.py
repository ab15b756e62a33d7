"""Installing, seeding and serving MediaWiki."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.mediawiki import account_templates, page_templates, read_templates, seed
from memonaut.envs.apps.applications.mediawiki.queries import STATE_QUERIES
from memonaut.envs.apps.applications.mediawiki.steps import submit_login
from memonaut.envs.apps.debian import extract_debian_packages
from memonaut.envs.apps.installation import run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.php import build_php_command
from memonaut.envs.apps.state import State, query_state
from memonaut.envs.tasks import Script

PACKAGE_DIRECTORY = Path(__file__).parent
SOURCE_PATH = "usr/share/mediawiki"
DATABASE_FILE = "wiki.sqlite"
PACKAGES = {
    "mediawiki": "1:1.39.",
    "mediawiki-classes": "1:1.39.",
    "php8.2-apcu": "5.1.22",  # keeps compiled stylesheets and minified scripts across resets
}


def _build_environment(software_directory: Path, data_directory: Path, origin: str) -> dict[str, str]:
    return {
        "MW_INSTALL_PATH": str(software_directory / SOURCE_PATH),
        "MW_CONFIG_FILE": str(PACKAGE_DIRECTORY / "LocalSettings.php"),
        "WIKI_CACHE_DIRECTORY": str(software_directory / "var/cache/mediawiki"),
        "WIKI_DATA_DIRECTORY": str(data_directory),
        "WIKI_ORIGIN": origin,
    }


class MediaWiki(Application):
    """The data directory holds one SQLite database, which includes the sessions."""

    name = "mediawiki"
    version = "1.39"
    home_path = "/index.php?title=Main_Page"
    templates = (*read_templates.TEMPLATES, *page_templates.TEMPLATES, *account_templates.TEMPLATES)

    @override
    def install(self, software_directory: Path) -> None:
        extract_debian_packages(software_directory, PACKAGES)

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        php = build_php_command(software_directory, {"opcache.enable_cli": 0})
        with tempfile.TemporaryDirectory() as output_directory:
            options = ["--dbtype=sqlite", "--dbname=wiki", f"--dbpath={output_directory}"]
            options += [f"--confpath={output_directory}", f"--pass={seed.PASSWORD}"]
            installer = software_directory / SOURCE_PATH / "maintenance/install.php"
            run_command([*php, installer, *options, "Valleypedia", seed.USERNAME])
            shutil.copy(Path(output_directory, DATABASE_FILE), data_directory)
        records = {
            "username": seed.USERNAME,
            "password": seed.PASSWORD,
            "authors": seed.AUTHORS,
            "watchlist": seed.WATCHED_TITLES,
            "revisions": seed.build_revisions(),
        }
        run_command(
            [*php, PACKAGE_DIRECTORY / "create_data.php"],
            environment=_build_environment(software_directory, data_directory, "http://127.0.0.1"),
            standard_input=json.dumps(records),
        )

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        (apcu_extension,) = software_directory.glob("usr/lib/php/*/apcu.so")
        php = build_php_command(software_directory, {"extension": apcu_extension, "apc.enable_cli": 1})
        return ServerCommand(
            [*php, "-S", f"127.0.0.1:{port}", "-t", software_directory / SOURCE_PATH],
            _build_environment(software_directory, data_directory, f"http://127.0.0.1:{port}"),
        )

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        return query_state(data_directory / DATABASE_FILE, STATE_QUERIES)

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator)
