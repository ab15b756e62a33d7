"""Fixtures that all tests share: a site, a browser, a scripted policy, a fake endpoint and recorded episodes."""

import json
import os
import time
from functools import partial
from urllib.parse import urlsplit

import pytest

from memonaut.envs import Action, BrowserEnv
from memonaut.envs.http_server import QuietHandler, serve_handler


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The test's own home directory. The user's settings are ignored."""
    monkeypatch.setenv("MEMONAUT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MEMONAUT_CONFIG", os.devnull)
    return tmp_path / "home"


class Site:
    """A loopback server whose pages a test writes. `localhost` on the same port is another site."""

    def __init__(self):
        self.pages = {}
        self.requests = []  # the host and path of each request
        self.writes = []  # the method, path and body of each request other than GET

    def add_page(self, body, path="/", status=200, delay=0, **headers):
        """Serve `body` at `path` after `delay` seconds, and return its URL. A header's underscores become hyphens."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = (status, {"Content-Type": "text/html; charset=utf-8"} | headers, body, delay)
        return self.origin + path

    @property
    def other_origin(self):
        """The same server's origin under the host name `localhost`."""
        return self.origin.replace("127.0.0.1", "localhost")


@pytest.fixture
def site():
    site = Site()

    class Handler(QuietHandler):
        def do_GET(self):
            site.requests.append((self.headers["Host"].split(":")[0], self.path))
            status, headers, body, delay = site.pages.get(urlsplit(self.path).path, (404, {}, "", 0))
            time.sleep(delay)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            doctype = "<!doctype html>" if "html" in headers.get("Content-Type", "") else ""
            self.wfile.write((doctype + body).encode())

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            site.writes.append((self.command, self.path, body.decode()))
            self.do_GET()

        def do_PUT(self):
            self.do_POST()

        def do_PATCH(self):
            self.do_POST()

        def do_DELETE(self):
            self.do_POST()

    with serve_handler(Handler) as site.origin:
        yield site


class User:
    """Drives an environment by element names, always from the last observation."""

    def __init__(self, env):
        self.env = env

    def open(self, url):
        self.observation, _ = self.env.reset(options={"url": url})
        return self.observation

    @property
    def names(self):
        return [element.name for element in self.observation.elements]

    def element(self, name, nth=0):
        matches = [element for element in self.observation.elements if element.name == name]
        assert len(matches) > nth, f"{name!r} is not among {self.names}"
        return matches[nth]

    def try_action(self, kind, name=None, value=None, nth=0, **action_fields):
        """Act on the `nth` element called `name`, and return the next observation, which may have an error."""
        element = None if name is None else self.element(name, nth).id
        self.observation, _, _, _, self.info = self.env.step(Action(kind, element, value, **action_fields))
        return self.observation

    def perform_action(self, *args, **kwargs):
        """Perform an action that must succeed, and return the next observation."""
        assert self.try_action(*args, **kwargs).error is None
        return self.observation


@pytest.fixture(scope="session")
def shared_env(tmp_path_factory, pytestconfig):
    uploads = pytestconfig.rootpath / "tests/envs/pages"
    with BrowserEnv(upload_dir=uploads, download_dir=tmp_path_factory.mktemp("downloads")) as env:
        yield env


@pytest.fixture
def user(shared_env):
    return User(shared_env)


@pytest.fixture
def create_user():
    """A factory of `User`s, each in a new browser with the given settings."""
    envs = []

    def create(**settings):
        envs.append(BrowserEnv(**settings))
        return User(envs[-1])

    yield create
    for env in envs:
        env.close()


@pytest.fixture(scope="session")
def backbone():
    """The real default model with the shipped adapter, in fp32 so that results can be compared closely."""
    import torch

    from memonaut.agent.model.lora import load_backbone

    return load_backbone(dtype=torch.float32)


@pytest.fixture(scope="session")
def demonstration_directory(tmp_path_factory):
    """The directory of a store with experts' episodes: three that need memory, and a login."""
    from memonaut.train.collect import collect_demonstrations

    directory = tmp_path_factory.mktemp("demonstrations")
    for seed in (4, 6, 8):  # tasks that ask for a code
        collect_demonstrations(directory, "trails", ["working"], range(seed, seed + 1))
    collect_demonstrations(directory, "miniwob", ["login-user"], range(1))
    return directory


@pytest.fixture(scope="session")
def working_episodes(demonstration_directory):
    """The recorded episodes of Trails' group `working_episodes`."""
    from memonaut.train.collect import load_demonstrations

    return [episode for episode in load_demonstrations(demonstration_directory) if "working" in episode.task_id]


@pytest.fixture
def short_validation(monkeypatch):
    """Reduces the training stages' validation sets to two examples."""
    for name in ("stage_a.VALIDATION_EXAMPLES", "stage_b.VALIDATION_EXAMPLES", "engine.memory_stage.DRILLS"):
        monkeypatch.setattr(f"memonaut.train.{name}", 2)


class ScriptedPolicy:
    """Returns `actions` in turn, repeating the last. Each is (kind, element name, value), or an exception to raise."""

    name = "scripted"

    def __init__(self, *actions):
        self.actions = actions
        self.situations = []

    def decide(self, situation, latents):
        from memonaut.agent import Decision

        self.situations.append(situation)
        action = self.actions[min(len(situation.history), len(self.actions) - 1)]
        if isinstance(action, BaseException):
            raise action
        kind, name, value = action
        element_id = next((element.id for element in situation.observation.elements if element.name == name), None)
        return Decision(Action(kind, element_id, value))


@pytest.fixture
def create_scripted_policy():
    return ScriptedPolicy


class FakeEndpoint:
    """An OpenAI-compatible server that sends `replies` in turn, repeating the last, and records each request.

    A reply is a text, a status, seconds to stall, a JSON payload, a (status, payload or bytes or iterator of bytes,
    headers) tuple, or a function that takes the request's body and returns one of those.
    """

    def __init__(self):
        self.replies = ["Hi"]
        self.models = ["some/model"]
        self.bodies = []
        self.keys = []  # the Authorization header of each request
        self.headers = []


class EndpointHandler(QuietHandler):
    def __init__(self, endpoint, *arguments):
        self.endpoint = endpoint
        super().__init__(*arguments)

    def send_reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, dict | list | str):
            body = json.dumps(body).encode()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)

    def do_GET(self):
        models = {"data": [{"id": name} for name in self.endpoint.models]}
        self.send_reply(200, models if self.path == "/v1/models" else "?")

    def do_POST(self):
        endpoint = self.endpoint
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        endpoint.bodies.append(body)
        endpoint.keys.append(self.headers["Authorization"])
        endpoint.headers.append({name.lower(): value for name, value in self.headers.items()})
        reply = endpoint.replies[min(len(endpoint.bodies), len(endpoint.replies)) - 1]
        if callable(reply):
            reply = reply(body)
        match reply:
            case float():
                time.sleep(reply)
            case tuple():
                self.send_reply(*reply)
            case dict():
                self.send_reply(200, reply)
            case int():
                self.send_reply(reply, {"error": f"No, {self.headers['Authorization']}"})
            case _:
                self.send_reply(200, {"choices": [{"message": {"content": reply}}]})


@pytest.fixture
def server():
    endpoint = FakeEndpoint()
    with serve_handler(partial(EndpointHandler, endpoint)) as origin:
        endpoint.url = f"{origin}/v1"
        yield endpoint


@pytest.fixture
def public_data_directory(pytestconfig):
    """The directory of public data sets. The test is skipped without it."""
    if not (path := pytestconfig.rootpath.parent / "shared/data").exists():
        pytest.skip("the public data is not beside this checkout")
    return path


@pytest.fixture
def write_task_file(tmp_path):
    """A function that writes task records to a JSON file, and returns its path."""

    def write_records(*records, name="tasks.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(records))
        return tmp_path / name

    return write_records
