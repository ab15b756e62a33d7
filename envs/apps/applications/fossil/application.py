"""Installing, serving and reading Fossil."""

import hashlib
import json
import os
import re
import sqlite3
import tempfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.fossil.routes import submit_login
from memonaut.envs.apps.applications.fossil.seed import PASSWORD, SEED, START_TIME, USER_NAME, build_artifacts
from memonaut.envs.apps.applications.fossil.templates import TEMPLATES
from memonaut.envs.apps.debian import extract_debian_packages
from memonaut.envs.apps.installation import run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.state import State, query_state
from memonaut.envs.tasks import Script

EXECUTABLE = "usr/bin/fossil"
REPOSITORY = "lantern.fossil"
SETTINGS = {
    "project-name": "Lantern",
    "project-description": "A photo library for the desktop",
    "localauth": "1",  # require a login from localhost too
    "backoffice-disable": "1",
    "auto-hyperlink": "0",
    "search-tkt": "1",
    "search-wiki": "1",
    "search-forum": "1",
}
REPORTS = {"Open Tickets": "status = 'Open'", "Feature Requests": "type = 'Feature_Request'"}
REPORT_QUERY = "SELECT substr(tkt_uuid, 1, 10) AS '#', type, status, severity, priority, title FROM ticket WHERE {}"
STATE_QUERIES = {
    "tickets": """
        SELECT tkt_uuid AS id, title, type, status, severity, ifnull(foundin, '') AS foundin,
            ifnull(priority, '') AS priority, ifnull(resolution, '') AS resolution,
            ifnull(subsystem, '') AS subsystem, ifnull(comment, '') AS comment
        FROM ticket""",
    "comments": """
        SELECT tkt_rid, tkt_uuid AS ticket, trim(icomment, char(10, 13, 32)) AS text
        FROM ticketchng JOIN ticket USING (tkt_id) WHERE icomment != ''""",
    "users": "SELECT uid, login, pw AS password_hash, cap AS capabilities, info AS contact FROM user",
    "reports": "SELECT rn, title, owner, cols, sqlcode FROM reportfmt",
    "events": "SELECT objid, type FROM event WHERE type NOT IN ('t', 'f', 'w')",
    "attachments": "SELECT attachid, target, filename FROM attachment",
    "settings": """
        SELECT name, value FROM config
        WHERE name NOT GLOB 'baseurl:*' AND name NOT IN ('captcha-secret', 'backoffice', 'cfgcnt', 'hash-policy')""",
}
# Only Fossil's own SQL shell has content(), which undoes an artifact's compression.
DOCUMENT_QUERY = """
    SELECT json_group_array(json_object('hash', uuid, 'type', type, 'artifact', CAST(content(uuid) AS TEXT)))
    FROM event JOIN blob ON rid = objid WHERE type IN ('f', 'w');"""


def _build_environment(software_directory: Path, home_directory: Path) -> dict[str, str]:
    library_directories = [str(path.parent) for path in software_directory.glob("lib/*/libfuse.so.2")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(library_directories),
        "FOSSIL_HOME": str(home_directory),
        "FOSSIL_USER": USER_NAME,
    }


def _run_fossil(software_directory: Path, *arguments: str | Path, standard_input: str = "") -> str:
    """Run Fossil with a temporary global configuration, and return its standard output."""
    with tempfile.TemporaryDirectory() as home_directory:
        environment = _build_environment(software_directory, Path(home_directory))
        return run_command([software_directory / EXECUTABLE, *arguments], None, environment, standard_input)


def _insert_artifacts(repository: Path) -> None:
    """Store the seed artifacts, from which `fossil rebuild` derives all other tables."""
    with closing(sqlite3.connect(repository)) as connection, connection:
        for artifact in map(str.encode, build_artifacts()):
            content = len(artifact).to_bytes(4) + zlib.compress(artifact)
            row = (hashlib.sha3_256(artifact).hexdigest(), len(artifact), content)
            connection.execute("INSERT INTO blob (uuid, size, content) VALUES (?, ?, ?)", row)


def _configure_repository(repository: Path) -> None:
    with closing(sqlite3.connect(repository)) as connection, connection:
        connection.executemany("REPLACE INTO config (name, value, mtime) VALUES (?, ?, 0)", SETTINGS.items())
        connection.execute("UPDATE user SET cap = '', pw = '' WHERE login IN ('nobody', 'anonymous')")
        connection.executemany("INSERT INTO user (login, info, cap, pw, mtime) VALUES (?, ?, ?, '', 0)", SEED["users"])
        for title, condition in REPORTS.items():
            connection.execute(
                "INSERT INTO reportfmt (title, owner, cols, sqlcode, mtime) VALUES (?, '', '', ?, 0)",
                (title, REPORT_QUERY.format(condition)),
            )


def _parse_document(artifact: str) -> dict[str, str]:
    """Return the title, the parent's hash and the text of a wiki page or a forum post."""
    header, text = re.split(r"(?m)^W \d+\n", artifact, maxsplit=1)
    cards = {line[0]: line[2:].replace(r"\s", " ") for line in header.splitlines()}
    return {
        "title": cards.get("H") or cards.get("L", ""),
        "parent": cards.get("I", ""),
        "text": text.rpartition("\nZ ")[0].strip(),
    }


class Fossil(Application):
    """Fossil's built-in web server on one repository."""

    name = "fossil"
    version = "2.21"
    templates = TEMPLATES

    @override
    def install(self, software_directory: Path) -> None:
        extract_debian_packages(software_directory, {"fossil": f"1:{self.version}-", "libfuse2": "2.9.9-"})

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        repository = data_directory / REPOSITORY
        options = ["--admin-user", USER_NAME, "--date-override", START_TIME.isoformat()]
        _run_fossil(software_directory, "init", *options, repository)
        _run_fossil(software_directory, "user", "password", USER_NAME, PASSWORD, "-R", repository)
        _insert_artifacts(repository)
        _run_fossil(software_directory, "rebuild", repository)
        _configure_repository(repository)

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        options = ["--localhost", "--nojail", "--nocompress", "--port", str(port)]
        arguments: list[str | Path] = [software_directory / EXECUTABLE, "server", *options, data_directory / REPOSITORY]
        return ServerCommand(arguments, _build_environment(software_directory, data_directory))

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        repository = data_directory / REPOSITORY
        state: State = {**query_state(repository, STATE_QUERIES), "posts": {}, "wiki_revisions": {}}
        options = ["--readonly", "-R", str(repository)]
        output = _run_fossil(software_directory, "sql", *options, standard_input=f".mode list\n{DOCUMENT_QUERY}")
        for document in json.loads(output):
            table = "posts" if document["type"] == "f" else "wiki_revisions"
            state[table][document["hash"]] = _parse_document(document["artifact"])
        return state

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator)
