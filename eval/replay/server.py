"""The viewer on loopback. It answers only requests that have the token of its URL and come from its own page."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from memonaut.core.errors import InputError, MemonautError
from memonaut.envs.http_server import QuietBaseHandler, serve_handler
from memonaut.eval.replay.images import read_image
from memonaut.eval.replay.page import encode_json, render_page
from memonaut.eval.replay.repository import EpisodeRepository
from memonaut.eval.replay.source_views import SourceResolver, SourceView
from memonaut.eval.replay.views import build_episode_view, build_step_view
from memonaut.memory.modes import MEMORY_MODES
from memonaut.memory.storage.store import Store

if TYPE_CHECKING:
    from memonaut.agent.agent import Agent

MAX_BODY_BYTES = 100_000
MAX_LENGTH_DIGITS = 8  # of a Content-Length that is parsed
SERVED_SOURCES = "img-src 'self' data:; connect-src 'self'"
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class _Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


class _WhatIfRequest(BaseModel):
    episode: str
    step: int
    memory: str | None = None
    without: list[tuple[str, int]] = []


@dataclass(frozen=True)
class _WhatIfView:
    action: str
    has_changed: bool
    is_same_policy: bool
    probability: float | None
    alternatives: tuple[tuple[str, float], ...]
    recalled_lines: tuple[str, ...]
    sources: list[SourceView]


def _create_json_response(content: object) -> _Response:
    return _Response(encode_json(content).encode(), "application/json")


def _create_default_agent() -> Agent:
    from memonaut.agent.agent import Agent

    return Agent()


class _Viewer:
    def __init__(self, repository: EpisodeRepository, create_agent: Callable[[], Agent]) -> None:
        self.token = secrets.token_urlsafe(24)
        self._repository = repository
        self._get_agent = cache(create_agent)
        self._model_lock = threading.Lock()

    def get_resource(self, path: str) -> _Response:
        if not path:
            modes = [mode.name for mode in MEMORY_MODES.values() if not mode.shuffles_blocks]
            return _Response(render_page({"modes": modes}, SERVED_SOURCES), "text/html; charset=utf-8")
        if image := read_image(self._repository, path):
            return _Response(image, "image/jpeg")
        return _create_json_response(self._build_view(path))

    def _build_view(self, path: str) -> object:
        repository = self._repository
        kind, _, name = path.partition("/")
        if kind == "episodes":
            return repository.list_episodes()
        if kind == "episode" and (stored := repository.get_episode(name)):
            return build_episode_view(stored, repository.diagnose_episode(stored))
        episode_id, _, step_text = name.rpartition("/")
        stored = repository.get_episode(episode_id) if kind == "step" else None
        if stored and step_text in map(str, range(len(stored.episode.steps))):
            return build_step_view(stored.episode, int(step_text), SourceResolver(repository))
        raise InputError(f"{path} is not in this store.")

    def decide_again(self, body: bytes) -> _Response:
        from memonaut.eval.replay.whatif import what_if

        request = _WhatIfRequest.model_validate_json(body)
        stored = self._repository.find_episode(request.episode)
        with self._model_lock, Store(self._repository.stores[stored.arm].directory) as store:
            agent = self._get_agent()
            result = what_if(
                store, stored.episode.id, request.step, agent, memory=request.memory, without=request.without
            )
        admitted_sources = [source for source in result.sources if source.admitted]
        view = _WhatIfView(
            action=result.text,
            has_changed=result.changed,
            is_same_policy=result.same_policy,
            probability=result.decision.probability,
            alternatives=result.decision.alternatives,
            recalled_lines=result.recalled_lines,
            sources=SourceResolver(self._repository).resolve_sources(admitted_sources, result.recalled_lines),
        )
        return _create_json_response(view)


class _Handler(QuietBaseHandler, BaseHTTPRequestHandler):
    def __init__(self, viewer: _Viewer, *arguments: Any) -> None:
        self._viewer = viewer
        super().__init__(*arguments)

    def do_GET(self) -> None:
        self._send_response(self._handle_request(self._viewer.get_resource, HTTPStatus.NOT_FOUND))

    def do_POST(self) -> None:
        self._send_response(self._handle_request(self._handle_post, HTTPStatus.BAD_REQUEST))

    def _handle_post(self, path: str) -> _Response:
        if path != "whatif":
            raise InputError(f"The viewer takes a POST only at whatif, got {path!r}.")
        length = self.headers["Content-Length"] or ""
        if not (length.isdecimal() and len(length) <= MAX_LENGTH_DIGITS and int(length) <= MAX_BODY_BYTES):
            raise InputError(f"Content-Length must be at most {MAX_BODY_BYTES}, got {length!r}.")
        return self._viewer.decide_again(self.rfile.read(int(length)))

    def _is_own_page(self) -> bool:
        port = self.connection.getsockname()[1]
        host = self.headers["Host"]
        return host in (f"127.0.0.1:{port}", f"localhost:{port}") and self.headers["Origin"] in (None, f"http://{host}")

    def _handle_request(self, handle_path: Callable[[str], _Response], error_status: HTTPStatus) -> _Response:
        token, separator, path = self.path[1:].partition("/")
        has_token = bool(separator) and secrets.compare_digest(token.encode(), self._viewer.token.encode())
        if not (has_token and self._is_own_page()):
            return _Response(b"Open the address that `memonaut replay` printed.", status=HTTPStatus.FORBIDDEN)
        try:
            return handle_path(unquote(path))
        except (MemonautError, ValidationError) as error:
            return _Response(str(error).encode(), status=error_status)

    def _send_response(self, response: _Response) -> None:
        self.send_response(response.status)
        content_headers = {"Content-Type": response.content_type, "Content-Length": str(len(response.body))}
        for name, value in (SECURITY_HEADERS | content_headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)


@contextmanager
def serve_viewer(
    repository: EpisodeRepository, create_agent: Callable[[], Agent] = _create_default_agent
) -> Iterator[str]:
    """Serve the episodes of `repository`, and yield the viewer's URL. `create_agent` runs at the first what-if."""
    viewer = _Viewer(repository, create_agent)
    with serve_handler(partial(_Handler, viewer)) as origin:
        yield f"{origin}/{viewer.token}/"
