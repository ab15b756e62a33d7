"""Roundup's classic tracker on SQLite: installation, configuration and state."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.roundup.seed import ADMINISTRATOR, ISSUES, USERS
from memonaut.envs.apps.applications.roundup.steps import submit_login
from memonaut.envs.apps.applications.roundup.templates import TEMPLATES
from memonaut.envs.apps.installation import get_python, install_python_packages, run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.state import State, query_state
from memonaut.envs.tasks import Script

PACKAGE_DIRECTORY = Path(__file__).parent
DATABASE_PATH = "db/db"
SETTINGS = {
    "admin_email": "admin@example.com",
    "indexer": "native",
    "password_pbkdf2_default_rounds": "1000",
    "tracker_web": "http://127.0.0.1/",  # hosted_server.py adds the port
    "mail_domain": "example.com",
    "mail_host": "127.0.0.1",
    "mail_debug": "mail.log",  # mail is appended to this file, and not sent
    "sessiondb_backend": "anydbm",
    "web_dynamic_compression": "no",
    "web_login_attempts_min": "0",
    "web_migrate_passwords": "no",
}
QUERIES = {
    "issues": """
        SELECT id, _title AS title, __retired__ AS retired,
            (SELECT _name FROM _priority WHERE id = issue._priority) AS priority,
            (SELECT _name FROM _status WHERE id = issue._status) AS status,
            (SELECT _username FROM _user WHERE id = issue._assignedto) AS assignee,
            (SELECT group_concat(linkid) FROM issue_keyword WHERE nodeid = issue.id) AS keywords,
            (SELECT group_concat(linkid) FROM issue_superseder WHERE nodeid = issue.id) AS superseders,
            (SELECT group_concat(linkid) FROM issue_files WHERE nodeid = issue.id) AS files,
            (SELECT group_concat(_username) FROM issue_nosy JOIN _user ON _user.id = linkid
                WHERE nodeid = issue.id) AS nosy
        FROM _issue AS issue""",
    "messages": """
        SELECT id, __retired__ AS retired,
            (SELECT CAST(nodeid AS INTEGER) FROM issue_messages WHERE linkid = _msg.id) AS issue_id
        FROM _msg""",
    "users": """
        SELECT _username, id, _realname, _organisation, _phone, _address, _alternate_addresses, _roles, _timezone,
            _password, __retired__ AS retired
        FROM _user""",
    "keywords": "SELECT id, _name, __retired__ FROM _keyword",
    "priorities": "SELECT id, _name, _order, __retired__ FROM _priority",
    "statuses": "SELECT id, _name, _order, __retired__ FROM _status",
    "queries": "SELECT id, _name, _url, _private_for, __retired__ FROM _query",
    "files": "SELECT id, _name, __retired__ FROM _file",
}


class RoundupApplication(Application):
    """Roundup, licensed under MIT, ZPL-2.0 and PSF-2.0."""

    name = "roundup"
    version = "2.6.0"
    templates = TEMPLATES

    @override
    def install(self, software_directory: Path) -> None:
        install_python_packages(software_directory, PACKAGE_DIRECTORY / "requirements.txt")

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        python = get_python(software_directory)
        settings = ",".join(f"{name}={value}" for name, value in SETTINGS.items())
        run_command([python.with_name("roundup-admin"), "-i", data_directory, "install", "classic", "sqlite", settings])
        seed = {
            "administrator": ADMINISTRATOR._asdict(),
            "users": [user._asdict() for user in USERS],
            "issues": [issue._asdict() for issue in ISSUES],
        }
        run_command([python, PACKAGE_DIRECTORY / "hosted_seed.py"], data_directory, standard_input=json.dumps(seed))
        with closing(sqlite3.connect(data_directory / DATABASE_PATH)) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")  # so that a reset restores one file

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        return ServerCommand([get_python(software_directory), PACKAGE_DIRECTORY / "hosted_server.py", str(port)])

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        state = query_state(data_directory / DATABASE_PATH, QUERIES)
        for issue in state["issues"].values():
            issue["nosy"] = set(issue["nosy"].split(",")) if issue["nosy"] else set()
        for message_id, message in state["messages"].items():
            content_file = data_directory / f"db/files/msg/{message_id // 1000}/msg{message_id}"
            message["content"] = " ".join(content_file.read_text(encoding="utf-8").split())
        return state

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator, ADMINISTRATOR)
