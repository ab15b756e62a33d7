"""The contract between the suite and one web application."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Template
from memonaut.envs.apps.state import State
from memonaut.envs.tasks import Script


@dataclass(frozen=True)
class ServerCommand:
    """A foreground process that serves the application on loopback, in the data directory."""

    arguments: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)


class Application(ABC):
    """An unmodified third-party application, with its seed data and task templates.

    Attributes:
        name: The package under `applications/`, and the name that `--only` takes.
        version: The pinned upstream version.
        data_revision: Raise it when the seed data or the configuration changes, so that the data is created again.
        home_path: Where a task starts by default.
        restarts_on_reset: Whether the server caches data, and so must restart when its files are restored.
        templates: Each function's name is the template's name.
    """

    name: str
    version: str
    data_revision: int = 1
    home_path: str = "/"
    restarts_on_reset: bool = False
    templates: Sequence[Template]

    @abstractmethod
    def install(self, software_directory: Path) -> None:
        """Download the pinned software into the empty `software_directory`."""

    @abstractmethod
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        """Write the configuration and the seed data into the empty `data_directory`, which is copied for each run."""

    @abstractmethod
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        """Return the command that serves a copy of the data on 127.0.0.1:`port`."""

    @abstractmethod
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        """Return all data that a user can change, without sessions, timestamps, logs and other bookkeeping."""

    @abstractmethod
    def log_in(self, navigator: Navigator) -> Script:
        """Yield the actions that log the default user in, from `home_path`."""


def load_application(name: str) -> Application:
    """Return the application that the package `applications/<name>` defines."""
    return import_module(f"memonaut.envs.apps.applications.{name}").APPLICATION
