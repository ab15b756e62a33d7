"""Endpoints against a mock server, without a browser. Errors have the form that each real server gives them."""

import gzip
import itertools
import json
import math
import time
from argparse import ArgumentParser
from dataclasses import replace

import pytest

from memonaut.agent import Agent, Endpoint, Situation
from memonaut.agent.deliberation import Deliberation
from memonaut.agent.dialects import DIALECTS
from memonaut.agent.dialects.messages import Message
from memonaut.agent.policies.freeform import EndpointPolicy
from memonaut.cli.options import add_agent_options, create_agent
from memonaut.core.errors import InputError, PolicyError
from memonaut.envs import Action, Observation
from memonaut.memory.episodes import Episode, Source, Usage
from memonaut.memory.interface import Recollection

HELLO = [Message("user", ["Hello"])]
SITUATION = Situation("Go back", Observation("http://a.test/"))
BACK = '{"action": "back"}'
FARA_ANSWER = '<tool_call>{"arguments": {"action": "terminate", "answer": "a"}}</tool_call>'


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    """The backoff delays, which are recorded instead of slept."""
    recorded = []
    monkeypatch.setattr("memonaut.agent.policies.chat_client.sleep", recorded.append)
    return recorded


def create_completion(text, finish_reason="stop", usage=None, tokens=None, refusal=None):
    choice = {"message": {"content": text, "refusal": refusal}, "finish_reason": finish_reason}
    if tokens:
        choice["logprobs"] = {"content": [{"token": token, "logprob": value} for token, value in tokens]}
    payload = {"choices": [choice]}
    if usage:
        payload["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return payload


def create_error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def answer_as_reasoning_model(body):
    if "max_tokens" in body:
        message = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
        return create_error(400, message, param="max_tokens", code="unsupported_parameter")
    if "temperature" in body:
        message = "Unsupported value: 'temperature' does not support 0 with this model."
        return create_error(400, message, param="temperature", code="unsupported_value")
    if "logprobs" in body:
        return create_error(403, "You are not allowed to request logprobs from this model")
    if body["max_completion_tokens"] < 3000:  # reasoning uses the whole limit
        return create_completion("", "length", (500, body["max_completion_tokens"]))
    return create_completion(BACK, usage=(500, 3000))


def create_policy(server, dialect="generic", **settings):
    return EndpointPolicy(Endpoint(server.url, "m", **settings), DIALECTS[dialect])


def drip_bytes():
    for _ in range(1200):
        time.sleep(0.05)
        yield b" "


def test_reasoning_model_works_and_its_constraints_are_remembered(server):
    server.replies = [answer_as_reasoning_model]
    policy = create_policy(server)
    decision = policy.decide(SITUATION, None)
    assert decision.action == Action("back")
    assert decision.usage == Usage(1000, 4024)
    assert decision.probability is None
    server.bodies.clear()
    assert policy.decide(SITUATION, None).usage == Usage(500, 3000)
    assert [set(body) for body in server.bodies] == [{"model", "messages", "max_completion_tokens"}]


def test_unexplained_rejection_is_retried_with_standard_fields(server):
    server.replies = [lambda body: 400 if "logprobs" in body else BACK]
    assert create_policy(server).decide(SITUATION, None).action == Action("back")
    assert set(server.bodies[-1]) == {"model", "messages", "temperature", "max_completion_tokens"}


def test_fields_are_not_remembered_as_refused_if_the_request_still_fails(server):
    overflow = create_error(400, "the request exceeds the available context size", type="exceed_context_size_error")
    server.replies = [overflow, overflow, BACK]  # llama.cpp
    policy = create_policy(server)
    with pytest.raises(PolicyError, match="exceeds the available context size"):
        policy.decide(SITUATION, None)
    policy.decide(SITUATION, None)
    assert server.bodies[-1]["logprobs"] is True


def test_request_fields_add_and_remove_fields(server):
    Endpoint(server.url, request_fields={"reasoning_effort": "low", "temperature": None}).generate_text(HELLO)
    assert server.bodies[0]["reasoning_effort"] == "low"
    assert "temperature" not in server.bodies[0]


def test_refused_request_field_is_an_error(server):
    server.replies = [answer_as_reasoning_model]
    with pytest.raises(PolicyError, match="'temperature' does not support"):
        Endpoint(server.url, request_fields={"temperature": 0.2}).generate_text(HELLO)


@pytest.mark.parametrize("max_reply_tokens, expected_limits", [(None, [1024, 4096, 16384]), (200, [200])])
def test_reply_truncated_at_every_limit_is_an_error(server, max_reply_tokens, expected_limits):
    server.replies = [create_completion("1. The", "length")]
    with pytest.raises(PolicyError, match="--max-reply-tokens"):
        Endpoint(server.url, max_reply_tokens=max_reply_tokens).generate_text(HELLO)
    assert [body["max_completion_tokens"] for body in server.bodies] == expected_limits
    assert [body["max_tokens"] for body in server.bodies] == expected_limits  # the field that Ollama reads


def test_truncate_at_returns_a_truncated_reply(server):
    server.replies = [create_completion("1. The", "length")]
    assert Endpoint(server.url).generate_text(HELLO, 3) == "1. The"


def test_limit_beyond_vllm_context_is_omitted_for_one_request(server):
    too_large = create_error(400, "This model's maximum context length is 2048 tokens. However, you requested 2500")
    server.replies = [too_large, "Hi"]
    endpoint = Endpoint(server.url)
    assert [endpoint.generate_text(HELLO), endpoint.generate_text(HELLO)] == ["Hi", "Hi"]
    assert [body.get("max_completion_tokens") for body in server.bodies] == [1024, None, 1024]


@pytest.mark.parametrize(
    "reply, expected_message",
    [
        (create_completion(None, refusal="I can't help"), "refused: I can't help"),
        (create_completion("Some", "content_filter"), "content_filter"),
        (create_error(429, "Check your plan", code="insufficient_quota"), "Check your plan"),
        ((307, {}, {"Location": "/elsewhere"}), "answered 307"),
        ((200, b"[" * 200_000), "OpenAI-compatible"),
        ((404, b"[" * 200_000), "answered 404"),
        ({"choices": []}, "OpenAI-compatible"),
        (create_completion("a" * 250_001), "250,000 characters"),
        ((200, gzip.compress(b"{}"), {"Content-Encoding": "gzip"}), "compressed"),
    ],
)
def test_permanent_failure_is_not_retried(server, reply, expected_message):
    server.replies = [reply]
    with pytest.raises(PolicyError, match=expected_message):
        Endpoint(server.url).generate_text(HELLO)
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    "failure",
    [
        408,
        501,
        529,
        create_error(503, "Loading model"),
        create_error(200, "Provider returned error", code=502),
        create_completion("Ha", "error"),
        0.0,  # the connection closes without a response
    ],
)
def test_transient_failure_is_retried(server, failure):
    server.replies = [failure, "Hi"]
    assert Endpoint(server.url).generate_text(HELLO) == "Hi"


@pytest.mark.parametrize("status", [429, 200])
def test_rate_limit_is_retried_for_more_than_a_minute(server, delays, status):
    server.replies = [create_error(status, "Rate limit reached", code=429)]
    with pytest.raises(PolicyError, match="answered 429"):
        Endpoint(server.url).generate_text(HELLO)
    assert 90 <= sum(delays) <= 120


@pytest.mark.parametrize("header, expected_delay", [("7", 7), ("86400", 60), ("nan", 0.5), ("soon", 0.5)])
def test_retry_after_sets_a_bounded_delay(server, delays, header, expected_delay):
    server.replies = [(429, {}, {"Retry-After": header}), "Hi"]
    Endpoint(server.url).generate_text(HELLO)
    assert delays == [expected_delay]


@pytest.mark.parametrize("status, attempt_count, expected_message", [(500, 2, "answered 500"), (401, 1, "API_KEY")])
def test_failure_names_its_cause_without_the_key(server, monkeypatch, status, attempt_count, expected_message):
    monkeypatch.setenv("MEMONAUT_API_KEY", "sk-private")
    server.replies = [status]
    with pytest.raises(PolicyError, match=expected_message) as failure:
        Endpoint(server.url, retries=1).generate_text(HELLO)
    assert server.keys == ["Bearer sk-private"] * attempt_count
    assert "sk-private" not in str(failure.value)


def test_ambient_credentials_and_platform_headers_are_not_sent(server, monkeypatch):
    monkeypatch.delenv("MEMONAUT_API_KEY", raising=False)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Key: ambient")
    Endpoint(server.url).generate_text(HELLO)
    assert set(server.headers[0]) == {
        "host",
        "accept",
        "accept-encoding",
        "content-type",
        "content-length",
        "user-agent",
    }
    assert server.headers[0]["user-agent"] == "memonaut"


def test_prompt_truncated_by_ollama_is_an_error(server):
    server.replies = [create_completion("Hi", usage=(2050, 2))]
    with pytest.raises(PolicyError, match="read 2,050 of at least"):
        Endpoint(server.url).generate_text([Message("user", ["[12] link Blue kettle\n" * 700])])


@pytest.mark.parametrize("prompt_tokens", [0, 3000])
def test_complete_or_uncounted_prompt_is_accepted(server, prompt_tokens):
    server.replies = [create_completion("Hi", usage=(prompt_tokens, 2))]
    assert Endpoint(server.url).generate_text([Message("user", [" information" * 3000])]) == "Hi"


def test_timeout_covers_a_response_that_drips(server):
    server.replies = [lambda _: (200, drip_bytes())]
    with pytest.raises(PolicyError, match=r"no answer in 0\.5 s"):
        Endpoint(server.url, "m", timeout=0.5, retries=0).generate_text(HELLO)


def test_timeout_is_retried(server):
    server.replies = [30.0, "Hi"]
    assert Endpoint(server.url, "m", timeout=1).generate_text(HELLO) == "Hi"


def test_episode_deadline_cancels_a_request(server):
    server.replies = [lambda _: (200, drip_bytes())]
    start = time.monotonic()
    decision = create_policy(server).decide(replace(SITUATION, deadline=start + 0.5), None)
    assert "max_seconds elapsed" in decision.error
    assert time.monotonic() - start < 30


@pytest.mark.parametrize("status", [200, 500])
def test_oversized_response_is_an_error(server, status):
    server.replies = [(status, itertools.repeat(b" " * 1_000_000, 100))]
    with pytest.raises(PolicyError, match="more than 32,000,000 bytes"):
        Endpoint(server.url).generate_text(HELLO)


def test_lone_surrogate_in_a_reply_is_replaced(server):
    server.replies = ["a\ud800b"]
    assert Endpoint(server.url).generate_text(HELLO) == "a\ufffdb"


def test_escaped_surrogate_in_an_action_is_a_failed_step(server):
    server.replies = [json.dumps({"action": "answer", "value": "\ud800"})]
    assert "lone surrogate" in create_policy(server).decide(SITUATION, None).error


def test_malformed_usage_and_logprobs_are_ignored(server):
    server.replies = [create_completion(BACK, usage=(None, "many"), tokens=[(BACK, math.nan)])]
    decision = create_policy(server).decide(SITUATION, None)
    assert (decision.action, decision.usage, decision.probability) == (Action("back"), None, None)


def test_probability_covers_only_the_action(server):
    tokens = [("Café, so", -3.0), (' {"action":', -0.1), (' "back"}', -0.2), ("<|im_end|>", -2.0)]
    server.replies = [create_completion(f"Café, so {BACK}", tokens=tokens)]
    decision = create_policy(server).decide(SITUATION, None)
    assert decision.log_probabilities == (-0.1, -0.2)
    assert decision.probability == pytest.approx(math.exp(-0.3))


def test_probability_omits_coordinate_digits(server):
    tokens = [("Action:", -1.0), (" click(start_box='(", -0.1), ("7", -2.0), (",", 0), ("9", -2.0), (")')", 0)]
    server.replies = [create_completion("".join(token for token, _ in tokens), tokens=tokens)]
    assert create_policy(server, "ui-tars").decide(SITUATION, None).probability == pytest.approx(math.exp(-0.1))


def test_step_usage_includes_a_parse_retry_and_a_dropped_attempt(server):
    class RouteMemory:
        mode = "text"

        def recall(self, episode, observation, earlier):
            return Recollection(sources=(Source("earlier", 0, 0, "episodic", 0.5),))

    unsure = create_completion(BACK, usage=(100, 10), tokens=[(BACK, -1.0)])
    server.replies = [create_completion("Hm", usage=(100, 1)), unsure]
    attempt = Deliberation(create_policy(server), RouteMemory(), Episode("Go back", ""), SITUATION).choose_attempt()
    assert attempt.create_step(SITUATION.observation, {}).usage == Usage(300, 21)


@pytest.mark.parametrize(
    "dialect, reply, expected", [("fara", FARA_ANSWER, {"enable_thinking": False}), ("generic", BACK, None)]
)
def test_thinking_is_disabled_only_for_fara(server, dialect, reply, expected):
    server.replies = [reply]
    create_policy(server, dialect).decide(SITUATION, None)
    assert server.bodies[0].get("chat_template_kwargs") == expected


@pytest.mark.parametrize(
    "model, dialect, expects_warning",
    [
        ("microsoft/Fara-7B", None, True),
        ("ui_tars:7b", None, True),
        ("microsoft/Fara-7B", "generic", False),
        ("Fara1.5-4B", None, False),
        ("faraday", None, False),
    ],
)
def test_generic_fallback_logs_a_warning(server, caplog, model, dialect, expects_warning):
    assert Agent(Endpoint(server.url, model), "none", dialect=dialect).dialect
    assert ("--dialect" in caplog.text) == expects_warning


def test_command_line_options_reach_the_request(server, tmp_path):
    prompt_path = tmp_path / "prompt.txt"
    prompt_path.write_text("Answer in JSON.")
    parser = ArgumentParser()
    add_agent_options(parser)
    arguments = ["--policy", server.url, "--system-prompt", str(prompt_path)]
    arguments += ["--max-reply-tokens", "77", "--request-fields", '{"seed": 1}']
    server.replies = [BACK]
    create_agent(parser.parse_args(arguments)).policy.decide(SITUATION, None)
    (body,) = server.bodies
    assert (body["messages"][0]["content"], body["max_tokens"], body["seed"]) == ("Answer in JSON.", 77, 1)


def test_system_prompt_is_refused_for_the_native_dialect(server):
    with pytest.raises(InputError, match="got 'memonaut'"):
        Agent(server.url, "none", dialect="memonaut", system_prompt="Hi").describe_settings()


@pytest.mark.parametrize(
    "settings",
    [
        {"timeout": 0},
        {"retries": -1},
        {"max_reply_tokens": 0},
        {"request_fields": []},
        {"request_fields": {"stream": True}},
    ],
)
def test_invalid_setting_is_named(server, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Endpoint(server.url, **settings)


def test_url_without_v1_is_explained(server):
    with pytest.raises(PolicyError, match="/v1 missing"):
        Endpoint(server.url.removesuffix("/v1")).generate_text(HELLO)


def test_several_models_require_a_name(server):
    server.models = ["a", "b"]
    with pytest.raises(InputError, match="--model: a, b"):
        Endpoint(server.url).generate_text(HELLO)


def test_credentials_in_the_url_are_refused():
    with pytest.raises(InputError, match="A key goes in"):
        Endpoint("http://me:secret@127.0.0.1/v1")
