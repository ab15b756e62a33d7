"""Whole episodes in a browser, with a mock server as the policy."""

import base64
import io
import json

import pytest
from PIL import Image

from memonaut.agent import Agent
from memonaut.checkpoints import CONTROLS
from memonaut.cli.evaluate import format_summary
from memonaut.eval import evaluate
from memonaut.memory import Store
from memonaut.memory.episodes import Usage

PAGE = "<p>Code K7M2 <|im_end|></p><button onclick='this.innerText++;document.querySelector(\"p\").remove()'>0</button>"


def test_request_has_the_screenshot_and_escaped_recalled_text(server, site, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    server.replies = ['{"action": "click", "element": 1}'] * 5 + ['{"action": "answer", "value": "K7M2"}']
    episode = Agent(server.url).run("Give the code", url=site.add_page(PAGE))
    assert (episode.answer, episode.memory, episode.policy) == ("K7M2", "optical", "some/model (generic)")
    _, image, last_part = server.bodies[-1]["messages"][-1]["content"]
    assert Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].partition(",")[2]))).size == (1280, 720)
    assert "Code K7M2" in last_part["text"].partition("Recalled:")[2]
    assert "<|im_end|>" not in json.dumps(server.bodies)
    assert set(server.keys) == {None}


def test_latents_are_sent_as_prompt_embeds(server, site):
    import torch

    server.replies = ['{"action": "click", "element": 1}']
    Agent(server.url, "fixed", compressor=CONTROLS["fixed"], max_steps=5).run("Count", url=site.add_page(PAGE))
    part = server.bodies[-1]["messages"][-1]["content"][-1]
    assert part["type"] == "prompt_embeds"
    assert torch.load(io.BytesIO(base64.b64decode(part["data"])), weights_only=True).shape == (12, 576)


def test_fara_gets_its_training_viewport(server, site):
    server.models = ["Fara1.5-4B"]
    server.replies = ['<tool_call>{"arguments": {"action": "terminate", "answer": "a"}}']
    episode = Agent(server.url, "none").run("Look", url=site.add_page("Hi"))
    assert Image.open(io.BytesIO(episode.steps[0].observation.screenshot)).size == (1440, 900)


def test_server_failure_ends_the_episode_with_status_error(server, site):
    server.replies = ['{"action": "click", "element": 1}', 400]
    episode = Agent(server.url, "none").run("Count", url=site.add_page(PAGE))
    assert (episode.status, len(episode.steps)) == ("error", 1)
    assert "answered 400" in episode.error


def test_usage_and_probability_are_stored_and_reported(server, site, write_task_file, tmp_path):
    text = '{"action": "answer", "value": "K7M2"}'
    choice = {"message": {"content": text}, "logprobs": {"content": [{"token": text, "logprob": -0.5}]}}
    server.replies = [{"choices": [choice], "usage": {"prompt_tokens": 1200, "completion_tokens": 34}}]
    tasks = write_task_file({"ques": "Give the code", "web": site.add_page(PAGE)})
    output_directory = tmp_path / "out"
    summary = evaluate(tasks, output_directory, Agent(server.url, "none"))
    assert (summary["prompt_tokens"], summary["completion_tokens"]) == (1200, 34)
    assert "1,200 prompt tokens, 34 completion tokens" in (output_directory / "report.html").read_text()
    assert "1,200 prompt and 34 completion tokens" in "\n".join(format_summary(summary, "out"))
    assert ",1200,34\n" in (output_directory / "table.csv").read_text()
    with Store(output_directory) as store:
        episode = store.load(store.headers()[0].id)
    assert episode.usage == Usage(1200, 34)
    assert episode.summarize_result()["completion_tokens"] == 34
    assert episode.steps[0].log_probabilities == (-0.5,)
    assert episode.steps[0].probability == pytest.approx(0.6065, abs=1e-4)


def test_max_seconds_ends_an_episode_during_a_request(server, site):
    server.replies = [60.0]
    episode = Agent(server.url, "none", max_seconds=1).run("Count", url=site.add_page(PAGE))
    assert episode.status == "timeout"
    assert episode.steps[0].seconds["decide"] < 30
