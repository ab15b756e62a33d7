"""The egress proxy, against servers on loopback. Names resolve through a stub, and 127.0.0.1 counts as public."""

import base64
import select
import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import trustme

from memonaut.envs import Action, BrowserEnv, InputError
from memonaut.envs.http_server import QuietHandler
from memonaut.envs.security import url_policy

PUBLIC_ADDRESS = "127.0.0.1"
PRIVATE_ADDRESS = "127.0.0.2"
OPEN_WORKER_SOCKET = """(url) => new Promise((resolve) => {
  const source = `new WebSocket("${url}").onclose = () => postMessage(0)`;
  new Worker(URL.createObjectURL(new Blob([source]))).onmessage = () => resolve();
})"""
GATHER_ICE_CANDIDATES = """async (urls) => {
  const connection = new RTCPeerConnection({ iceServers: [{ urls, username: "u", credential: "p" }] });
  connection.createDataChannel("data");
  await connection.setLocalDescription();
  await new Promise((resolve) => setTimeout(resolve, 700));
}"""


@pytest.fixture(autouse=True)
def dns_answers(monkeypatch):
    """The addresses that each name resolves to in turn. The last one repeats."""
    answers = {"shop.test": [PUBLIC_ADDRESS], "other.test": [PUBLIC_ADDRESS], "nas.test": [PRIVATE_ADDRESS]}

    def resolve_host(host):
        addresses = answers.get(host, [])
        return [addresses.pop(0)] if len(addresses) > 1 else addresses

    monkeypatch.setattr(url_policy, "resolve_host", resolve_host)
    monkeypatch.setattr(url_policy, "is_public_address", PUBLIC_ADDRESS.__eq__)
    monkeypatch.setenv("no_proxy", "*")
    return answers


@contextmanager
def run_server(handler, tls_context=None):
    """Yield the port of a server on loopback."""
    with ThreadingHTTPServer((PUBLIC_ADDRESS, 0), handler) as server:
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def tls_port():
    """The port of an HTTPS server whose certificate no browser trusts."""

    class Handler(QuietHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"Secure page")

    tls_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("shop.test").configure_cert(tls_context)
    with run_server(Handler, tls_context) as port:
        yield port


@pytest.fixture(scope="module")
def restricted_env():
    with BrowserEnv(allowed_domains=["shop.test", "nas.test", "rebind.test", "unknown.test"]) as env:
        yield env


def open_shop(env, site):
    port = urlsplit(site.add_page("Shop")).port
    env.reset(options={"url": f"http://shop.test:{port}/"})
    return port


def has_pending_input(listener):
    return bool(select.select([listener], [], [], 0)[0])


def test_websocket_of_a_worker_reaches_only_allowed_hosts(restricted_env, site):
    port = open_shop(restricted_env, site)
    for host in ("shop.test", "other.test", "localhost"):
        restricted_env.evaluate(OPEN_WORKER_SOCKET, f"ws://{host}:{port}/socket")
    assert [host for host, path in site.requests if path == "/socket"] == ["shop.test"]


def test_webrtc_reaches_no_host_outside_the_allow_list(restricted_env, site):
    open_shop(restricted_env, site)
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp_listener,
        socket.create_server((PUBLIC_ADDRESS, 0)) as tcp_listener,
    ):
        udp_listener.bind((PUBLIC_ADDRESS, 0))
        udp_address = "{}:{}".format(*udp_listener.getsockname())
        tcp_address = "{}:{}".format(*tcp_listener.getsockname())
        urls = [f"stun:{udp_address}", f"turn:{udp_address}", f"turn:{tcp_address}?transport=tcp"]
        restricted_env.evaluate(GATHER_ICE_CANDIDATES, urls)
        assert not has_pending_input(udp_listener)
        assert not has_pending_input(tcp_listener)


def test_name_that_resolves_differently_twice_keeps_its_checked_address(restricted_env, site, dns_answers):
    dns_answers["rebind.test"] = [PUBLIC_ADDRESS, PRIVATE_ADDRESS]
    port = open_shop(restricted_env, site)
    with socket.create_server((PRIVATE_ADDRESS, port)) as private_listener:
        observation, *_ = restricted_env.step(Action("goto", value=f"http://rebind.test:{port}/"))
        restricted_env.evaluate(OPEN_WORKER_SOCKET, f"ws://nas.test:{port}/socket")
        assert observation.text == "Shop"
        assert not has_pending_input(private_listener)


def test_error_names_the_cause_of_a_failed_connection(restricted_env):
    with pytest.raises(InputError, match="ERR_NAME_NOT_RESOLVED"):
        restricted_env.reset(options={"url": "http://unknown.test/"})
    with socket.socket() as unopened_socket:
        unopened_socket.bind((PUBLIC_ADDRESS, 0))
        with pytest.raises(InputError, match="ERR_CONNECTION_REFUSED"):
            restricted_env.reset(options={"url": f"https://shop.test:{unopened_socket.getsockname()[1]}/"})


def test_policy_cannot_accept_a_certificate_warning(restricted_env, site, tls_port):
    open_shop(restricted_env, site)
    observation, *_ = restricted_env.step(Action("goto", value=f"https://shop.test:{tls_port}/"))
    assert "ERR_CERT_AUTHORITY_INVALID" in observation.error
    for action in (Action("click", point=(400, 400)), Action("press", value="t"), Action("type", value="thisisunsafe")):
        assert "--accept-invalid-certificates" in restricted_env.step(action)[0].error
    assert restricted_env.step(Action("back"))[0].text == "Shop"


def test_users_proxy_carries_http_and_https_with_its_credentials(monkeypatch, tls_port):
    requests = []

    class UpstreamProxy(QuietHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"Forwarded page")

        def do_CONNECT(self):
            requests.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_response(200)
            self.end_headers()
            with socket.create_connection((PUBLIC_ADDRESS, tls_port)) as server:
                peers = {self.connection: server, server: self.connection}
                while chunk := (source := select.select(peers, [], [])[0][0]).recv(65536):
                    peers[source].sendall(chunk)

    with run_server(UpstreamProxy) as proxy_port, BrowserEnv(accept_invalid_certificates=True) as env:
        env.reset()  # the browser starts without the variables, so only the egress proxy can apply them
        monkeypatch.setenv("no_proxy", "")
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://anna:p%40ss@{PUBLIC_ADDRESS}:{proxy_port}")
        assert env.step(Action("goto", value="http://unknown.test/a?b"))[0].text == "Forwarded page"
        assert env.step(Action("goto", value="https://unknown.test/"))[0].text == "Secure page"
    authorization = "Basic " + base64.b64encode(b"anna:p@ss").decode()
    assert {("http://unknown.test/a?b", authorization), ("unknown.test:443", authorization)} <= set(requests)
