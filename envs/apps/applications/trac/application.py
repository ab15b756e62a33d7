"""Installing, serving and reading Trac."""

from configparser import ConfigParser
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.trac.routes import submit_login
from memonaut.envs.apps.applications.trac.seed import PASSWORD, SEED_FILE
from memonaut.envs.apps.applications.trac.templates import TEMPLATES
from memonaut.envs.apps.installation import get_python, install_python_packages, run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.state import State, query_state
from memonaut.envs.tasks import Script

PACKAGE_DIRECTORY = Path(__file__).parent
STATE_QUERIES = {
    "tickets": """
        SELECT id, summary, type, priority, component, status, reporter,
            trim(ifnull(description, '')) AS description,
            ifnull(milestone, '') AS milestone, ifnull(version, '') AS version, ifnull(owner, '') AS owner,
            ifnull(resolution, '') AS resolution, ifnull(keywords, '') AS keywords, ifnull(cc, '') AS cc
        FROM ticket""",
    "comments": """
        SELECT ticket || '/' || time, ticket, trim(newvalue) AS text
        FROM ticket_change WHERE field = 'comment' AND newvalue != ''""",
    "wiki": "SELECT name, text, readonly, max(version) AS version FROM wiki GROUP BY name",
    "milestones": """
        SELECT name, ifnull(due, 0) AS due, ifnull(completed, 0) AS completed,
            trim(ifnull(description, '')) AS description
        FROM milestone""",
    "components": "SELECT name, ifnull(owner, '') AS owner, ifnull(description, '') AS description FROM component",
    "versions": "SELECT name, time, description FROM version",
    "enums": "SELECT type || '/' || name, value, description FROM enum",
    "reports": "SELECT id, title, query, description FROM report",
    "permissions": "SELECT username || '/' || action, username, action FROM permission",
    "attachments": "SELECT type || '/' || id || '/' || filename, description FROM attachment",
    "subscriptions": "SELECT id, sid, class, adverb FROM notify_subscription",
    "accounts": """
        SELECT sid || '/' || name, value FROM session_attribute
        WHERE authenticated AND (
            name IN ('name', 'email', 'password', 'tz', 'lc_time', 'dateinfo', 'accesskeys', 'default_handler')
            OR name LIKE 'ui.%'
        )""",
}


def _build_launcher(software_directory: Path) -> list[str | Path]:
    return [get_python(software_directory), "-E", PACKAGE_DIRECTORY / "hosted_launcher.py"]


class Trac(Application):
    """Trac with the AccountManager plugin, served by its standalone server."""

    name = "trac"
    version = "1.6"
    templates = TEMPLATES

    @override
    def install(self, software_directory: Path) -> None:
        install_python_packages(software_directory, PACKAGE_DIRECTORY / "requirements.txt")

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        run_command([*_build_launcher(software_directory), "hosted_seed", data_directory, SEED_FILE, PASSWORD])

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        options = ["--single-env", "--hostname=127.0.0.1", f"--port={port}"]
        return ServerCommand([*_build_launcher(software_directory), "trac.web.standalone", *options, data_directory])

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        state = query_state(data_directory / "db/trac.db", STATE_QUERIES)
        settings = ConfigParser(interpolation=None)
        settings.read(data_directory / "conf/trac.ini", encoding="utf-8")
        state["settings"] = {section: dict(settings[section]) for section in settings.sections()}
        return state

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator)
