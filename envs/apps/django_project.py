"""What the Django applications have in common: installation, the server, the login and the reading of state.

An application's package has `requirements.txt`, `hosted_settings.py`, `hosted_urls.py` and `hosted_seed.py`.
"""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.installation import get_python, install_python_packages, run_command
from memonaut.envs.apps.state import Row, State, query_state

if TYPE_CHECKING:
    from faker import Faker

ADMIN_USERNAME = "admin"
ADMIN_EMAIL = "admin@example.com"
ADMIN_PASSWORD = "quartz-Lantern-58"
DATABASE_NAME = "database.sqlite3"
USER_QUERY = """
    SELECT id, username, email, first_name, last_name, password, is_active, is_staff, is_superuser,
        first_name || ' ' || last_name AS full_name
    FROM auth_user
"""


class DjangoProject(Application):
    """A reusable Django application from PyPI, in a minimal project without Django's admin site.

    Attributes:
        queries: The SQL query for each table of the state.
    """

    queries: Mapping[str, str]

    @property
    def package_directory(self) -> Path:
        """The directory with the requirements and the project's modules."""
        return Path(__file__).parent / "applications" / self.name

    def install(self, software_directory: Path) -> None:
        """Install the packages, and migrate an empty database that `create_data` copies."""
        install_python_packages(software_directory, self.package_directory / "requirements.txt")
        self.generate_sources(software_directory)
        self._run_python(software_directory, software_directory, ["-m", "django", "migrate", "--skip-checks"])

    def generate_sources(self, software_directory: Path) -> None:
        """Generate any project code that the migrations need. The default generates none."""

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        shutil.copy(software_directory / DATABASE_NAME, data_directory)
        arguments = ["-m", "hosted_django_seed", ADMIN_USERNAME, ADMIN_EMAIL, ADMIN_PASSWORD]
        self._run_python(software_directory, data_directory, arguments)

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        server = ["-m", "waitress", f"--listen=127.0.0.1:{port}", "--threads=2"]
        entry_point = ["--call", "django.core.wsgi:get_wsgi_application"]
        arguments = [str(get_python(software_directory)), *server, *entry_point]
        return ServerCommand(arguments, self._build_environment(data_directory))

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        return query_state(data_directory / DATABASE_NAME, self.queries)

    def _build_environment(self, data_directory: Path) -> dict[str, str]:
        return {
            "PYTHONPATH": os.pathsep.join([str(self.package_directory), str(Path(__file__).parent)]),
            "PYTHONDONTWRITEBYTECODE": "",  # without cached bytecode, each start compiles Django again
            "DJANGO_SETTINGS_MODULE": "hosted_settings",
            "PROJECT_DATABASE": str(data_directory / DATABASE_NAME),
        }

    def _run_python(self, software_directory: Path, data_directory: Path, arguments: Sequence[str]) -> None:
        command = [str(get_python(software_directory)), *arguments]
        run_command(command, data_directory, self._build_environment(data_directory))


def choose_row(fake: Faker, state: State, table: str, predicate: Callable[[Row], object] = bool) -> Row:
    """Return a random row of `table` that satisfies `predicate`."""
    return fake.random.choice([row for row in state[table].values() if predicate(row)])


def list_other_values(state: State, table: str, column: str, excluded_value: object) -> list[str]:
    """Return the distinct values of `column` other than `excluded_value`, as text."""
    values = {row[column] for row in state[table].values()}
    return sorted(str(value) for value in values - {excluded_value, None, ""})


def match_text(expected: str) -> Callable[[Any], bool]:
    """Return a predicate for text that equals `expected`, apart from surrounding whitespace."""
    return lambda value: (value or "").strip() == expected
