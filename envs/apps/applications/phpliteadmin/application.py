"""Installing, serving and reading phpLiteAdmin."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.phpliteadmin.routes import PAGE_SIZE, PASSWORD, submit_login
from memonaut.envs.apps.applications.phpliteadmin.templates import TEMPLATES
from memonaut.envs.apps.debian import extract_debian_packages
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.php import build_php_command
from memonaut.envs.apps.state import State, query_state
from memonaut.envs.tasks import Script

PACKAGE_DIRECTORY = Path(__file__).parent
DATABASE = "databases/wholesale.db"
TABLES = ("customers", "employees", "orders", "products", "suppliers")
CONFIGURATION = f"""<?php
$password = '{PASSWORD}';
$directory = 'databases';
$rowsNum = {PAGE_SIZE};
"""


class PhpLiteAdmin(Application):
    """phpLiteAdmin on the database of a small wholesaler."""

    name = "phpliteadmin"
    version = "1.9.8.2"
    home_path = "/phpliteadmin.php"
    templates = TEMPLATES

    @override
    def install(self, software_directory: Path) -> None:
        extract_debian_packages(software_directory, {"phpliteadmin": f"{self.version}-", "libjs-codemirror": "5.65."})

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        (data_directory / "databases").mkdir()
        (data_directory / "sessions").mkdir()
        (data_directory / "phpliteadmin.config.php").write_text(CONFIGURATION, encoding="utf-8")
        with closing(sqlite3.connect(data_directory / DATABASE)) as connection:
            connection.executescript((PACKAGE_DIRECTORY / "seed.sql").read_text(encoding="utf-8"))

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        router = (PACKAGE_DIRECTORY / "router.php").resolve()
        settings = {
            "session.save_path": data_directory / "sessions",
            "session.gc_probability": 0,
            # The SQL tab could otherwise attach any file of the user.
            "open_basedir": os.pathsep.join(map(str, [data_directory, software_directory, router])),
        }
        php = build_php_command(software_directory, settings)
        return ServerCommand([*php, "-S", f"127.0.0.1:{port}", "-t", software_directory / "usr/share", router])

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        database = data_directory / DATABASE
        state: State = {table: {} for table in (*TABLES, "schema")}  # a user can drop any table, or the database
        state["files"] = {path.name: {} for path in database.parent.iterdir()}
        if not database.exists():
            return state
        state |= query_state(database, {"schema": "SELECT name, sql FROM sqlite_master"})
        queries = {table: f"SELECT * FROM {table}" for table in TABLES if table in state["schema"]}
        return state | query_state(database, queries)

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator)
