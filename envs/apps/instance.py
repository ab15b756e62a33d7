"""One running copy of an application: its server, its private data, its login, and the reset between tasks."""

import json
import os
import shutil
import socket
import subprocess
import time
from functools import cached_property
from pathlib import Path

import psutil

from memonaut.core.errors import BrowserError
from memonaut.envs.apps.application import Application
from memonaut.envs.apps.installation import MAX_ERROR_CHARACTERS, install_application
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.state import State

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.05


def _reserve_port() -> socket.socket:
    """Return a bound socket that does not listen, so that its port refuses connections and no other server gets it."""
    reservation = socket.socket()
    reservation.bind((HOST, 0))
    return reservation


def _get_signature(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _restore_directory(source: Path, destination: Path) -> None:
    """Make `destination` equal to `source`. Files are rewritten in place, since a server may hold them open."""
    for path in sorted(destination.rglob("*"), reverse=True):
        if (source / path.relative_to(destination)).exists(follow_symlinks=False):
            continue
        if path.is_dir(follow_symlinks=False):
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for path in sorted(source.rglob("*")):
        target = destination / path.relative_to(source)
        if path.is_dir(follow_symlinks=False):
            target.mkdir(exist_ok=True)
        elif not path.is_symlink() and not (target.exists() and _get_signature(target) == _get_signature(path)):
            shutil.copy2(path, target)


class Instance:
    """Installs at construction, and starts the server at the first `reset`. It serves one task at a time."""

    def __init__(self, application: Application, directory: Path) -> None:
        self.application = application
        self._software_directory, seed_directory = install_application(application)
        self._data_directory = directory / "data"
        self._snapshot_directory = directory / "snapshot"
        self._log_file = directory / "server.log"
        shutil.copytree(seed_directory, self._data_directory, symlinks=True)
        self.login_file = directory / "login.json"
        self.login_file.write_text(json.dumps({"cookies": []}))
        self.seed_state = self.read_state()
        self._reservation = _reserve_port()
        self._closed_proxy = _reserve_port()
        self._port = self._reservation.getsockname()[1]
        self.origin = f"http://{HOST}:{self._port}"
        self._server: psutil.Popen | None = None

    def read_state(self) -> State:
        """Return the application's current data."""
        return self.application.read_state(self._software_directory, self._data_directory)

    def reset(self) -> None:
        """Restore the seed data and the default user's session, and make sure that the server is running."""
        if not self._snapshot_directory.exists():
            self._start_server()
            self._log_in()
            shutil.copytree(self._data_directory, self._snapshot_directory, symlinks=True)
            return
        if self.application.restarts_on_reset:
            self._stop_server()
        _restore_directory(self._snapshot_directory, self._data_directory)
        self._start_server()

    def close(self) -> None:
        """Stop the server and release its ports."""
        self._stop_server()
        self._reservation.close()
        self._closed_proxy.close()

    @cached_property
    def _proxy_variables(self) -> dict[str, str]:
        """Point HTTP clients at a closed loopback port, so that an outbound request fails on this machine."""
        proxy = f"http://{HOST}:{self._closed_proxy.getsockname()[1]}"
        variables = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ""}
        return variables | {name.upper(): value for name, value in variables.items()}

    def _start_server(self) -> None:
        if self._server and self._server.poll() is None:
            return
        command = self.application.build_command(self._software_directory, self._data_directory, self._port)
        self._reservation.close()
        with self._log_file.open("wb") as log:
            self._server = psutil.Popen(
                [str(argument) for argument in command.arguments],
                cwd=self._data_directory,
                env={**os.environ, **self._proxy_variables, **command.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while self._server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, self._port)) == 0:
                    return
            time.sleep(POLL_SECONDS)
        self._stop_server()
        output = self._log_file.read_text(errors="replace")[-MAX_ERROR_CHARACTERS:]
        raise BrowserError(f"The {self.application.name} server did not start:\n{output}")

    def _stop_server(self) -> None:
        if self._server and self._server.poll() is None:
            children = self._server.children(recursive=True)
            self._server.kill()
            self._server.wait()
            for child in filter(psutil.Process.is_running, children):
                child.kill()
        self._server = None

    def _log_in(self) -> None:
        from memonaut.envs.env import BrowserEnv

        with BrowserEnv(self.origin + self.application.home_path, allowed_domains=[self.origin]) as env:
            observations = [env.reset()[0]]
            for action in self.application.log_in(Navigator(lambda: observations[-1])):
                observations.append(env.step(action)[0])
            env.save_state(self.login_file)
