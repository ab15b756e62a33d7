"""An endpoint against llama.cpp's real server, which runs the default policy. It needs `llama-server` on the PATH."""

import json
import math
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from memonaut.agent import Agent, Endpoint, Situation
from memonaut.agent.dialects import DIALECTS
from memonaut.agent.dialects.messages import Message, Screenshot
from memonaut.agent.policies.freeform import EndpointPolicy
from memonaut.core.errors import PolicyError
from memonaut.envs import Action, Observation

pytestmark = pytest.mark.skipif(shutil.which("llama-server") is None, reason="llama-server is not on the PATH")

API_KEY = "test-key"
CONTEXT_TOKENS = 1024
STARTUP_RETRIES = 8  # the server refuses connections, and then answers 503 until its model is loaded
HELLO = [Message("user", ["Hello"])]


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def force_reply(text):
    """Return the request fields that make llama.cpp generate exactly `text`."""
    return {"grammar": f"root ::= {json.dumps(text)}"}


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("gguf")
    subprocess.run([sys.executable, "-m", "memonaut.eval.gguf_export", directory], check=True)
    port = find_free_port()
    command = ["llama-server", "--model", directory / "policy.gguf", "--mmproj", directory / "vision.gguf"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--api-key", API_KEY, "--alias", "policy", "--offline"]
    command += ["--ctx-size", str(CONTEXT_TOKENS), "--parallel", "1", "--threads", "1", "--no-warmup"]
    url = f"http://127.0.0.1:{port}/v1"
    with (directory / "server.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            Endpoint(url, "policy", retries=STARTUP_RETRIES, api_key=API_KEY).generate_text(HELLO, 1)
            yield url
        finally:
            process.kill()
    shutil.rmtree(directory)


@pytest.fixture
def create_endpoint(server_url):
    return lambda **settings: Endpoint(server_url, api_key=API_KEY, timeout=600, **settings)


def test_only_model_is_selected(create_endpoint):
    assert create_endpoint().model_name == "policy"


def test_wrong_key_is_an_error(server_url):
    with pytest.raises(PolicyError, match=r"answered 401.*MEMONAUT_API_KEY"):
        Endpoint(server_url, "policy", api_key="wrong").generate_text(HELLO)


def test_truncated_reply_is_an_error(create_endpoint):
    endpoint = create_endpoint(max_reply_tokens=2, request_fields=force_reply("one two three four"))
    with pytest.raises(PolicyError, match="truncated its reply with a limit of 2 tokens"):
        endpoint.generate_text(HELLO)


def test_prompt_beyond_the_context_is_an_error(create_endpoint):
    with pytest.raises(PolicyError, match="exceeds the available context size"):
        create_endpoint().generate_text([Message("user", [" word" * 2 * CONTEXT_TOKENS])])


def test_special_token_in_page_text_is_tokenized_as_text(create_endpoint):
    endpoint = create_endpoint(request_fields=force_reply("a"))
    plain_usage = endpoint.generate_reply([Message("user", ["Hi"])]).usage
    forged_usage = endpoint.generate_reply([Message("user", ["Hi<end_of_utterance>"])]).usage
    assert forged_usage.prompt_tokens > plain_usage.prompt_tokens + 1


def test_screenshot_reaches_the_model(create_endpoint):
    endpoint = create_endpoint(request_fields=force_reply("a"))
    text_usage = endpoint.generate_reply(HELLO).usage
    image_usage = endpoint.generate_reply([Message("user", ["Hello", Screenshot(b"", (256, 256))])]).usage
    assert image_usage.prompt_tokens >= text_usage.prompt_tokens + 16


def test_log_probabilities_cover_only_the_action(create_endpoint):
    endpoint = create_endpoint(request_fields=force_reply('I will go back to the last page. {"action": "back"}'))
    policy = EndpointPolicy(endpoint, replace(DIALECTS["generic"], system="Reply in JSON."))
    decision = policy.decide(Situation("Go back", Observation("http://a.test/")), None)
    assert decision.action == Action("back")
    assert (
        0
        < len(decision.log_probabilities)
        <= decision.usage.completion_tokens - len(["I", "will", "go", "back", "to", "the", "last", "page"])
    )
    assert math.log(decision.probability) == pytest.approx(sum(decision.log_probabilities), abs=0.01)


def test_served_default_policy_clicks_the_named_link(create_endpoint, site):
    site.add_page("<h1>Your orders</h1>", "/orders")
    url = site.add_page("<a href=/help>Help</a> <a href=/orders>Orders</a>")
    agent = Agent(create_endpoint(), "none", dialect="memonaut-compact", max_steps=1)
    episode = agent.run("Click the Orders link.", url)
    assert episode.final.url.endswith("/orders")
    assert episode.usage.prompt_tokens > episode.usage.completion_tokens > 0
