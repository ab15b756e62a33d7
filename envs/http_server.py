"""HTTP servers on a loopback port, for suites, benchmarks and the viewer."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SHUTDOWN_POLL_SECONDS = 0.05


class QuietBaseHandler(BaseHTTPRequestHandler):
    """A request handler that writes nothing to stderr."""

    def log_message(self, format: str, *args: Any) -> None:
        """Discard the log message."""

    def handle(self) -> None:
        """Handle the connection's requests, and close it silently if the client disconnects."""
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # browsers drop requests that they no longer need


class QuietHandler(QuietBaseHandler, SimpleHTTPRequestHandler):
    """A static file handler that logs nothing, and serves HTML as UTF-8."""

    extensions_map = SimpleHTTPRequestHandler.extensions_map | {".html": "text/html; charset=utf-8"}

    def send_html(self, html: str) -> None:
        """Respond with status 200 and the body `html`."""
        self.send_response(200)
        self.send_header("Content-Type", self.extensions_map[".html"])
        self.end_headers()
        self.wfile.write(html.encode())


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # past the default of 5, a page's parallel requests stall for a second


@contextmanager
def serve_handler(handler: Callable[..., BaseHTTPRequestHandler]) -> Iterator[str]:
    """Serve requests with `handler` on a free loopback port, and yield the server's origin."""
    with _Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(SHUTDOWN_POLL_SECONDS,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def serve_directory(directory: Path) -> AbstractContextManager[str]:
    """Return a context that serves the files in `directory` on a free loopback port, and yields the origin."""
    return serve_handler(partial(QuietHandler, directory=str(directory)))
