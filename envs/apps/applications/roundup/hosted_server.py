"""Serve the tracker in the working directory on the loopback port that the first argument gives."""

import sys
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

from roundup.cgi.wsgi_handler import RequestDispatcher


class ThreadingServer(ThreadingMixIn, WSGIServer):
    """Uses a thread for each connection, so that a browser's idle connection blocks no request."""


port = int(sys.argv[1])
dispatcher = RequestDispatcher(str(Path.cwd()))
dispatcher.tracker.config["TRACKER_WEB"] = f"http://127.0.0.1:{port}/"
make_server("127.0.0.1", port, dispatcher, ThreadingServer).serve_forever()
