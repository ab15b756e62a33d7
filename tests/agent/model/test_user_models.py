"""A user's own model, tiny and with random weights, as a policy and in memory training."""

import itertools
import logging
import time

import pytest
import torch

from memonaut.agent import Agent
from memonaut.agent.model import decoding
from memonaut.agent.model.lora import load_backbone
from memonaut.core.checkpoint import Checkpoint
from memonaut.core.errors import ModelError
from memonaut.envs.tasks import Task
from memonaut.eval.benchmarks import gpu
from memonaut.train import stage_b

COUNTER_PAGE = "<p id=n>0<script>setInterval(() => n.innerText++, 5)</script>"


def test_model_without_a_compressor_uses_optical_recall_and_warns_once(get_tiny_model, site, caplog, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_REPLY_TOKENS", 4)
    agent = Agent(get_tiny_model("qwen3_5"), max_steps=1)
    with caplog.at_level(logging.WARNING, "memonaut"):
        episodes = [agent.run("Go", url=site.add_page("<button>Go</button>")) for _ in range(2)]
    assert caplog.text.count("stage_b") == 1
    assert (episodes[0].memory, episodes[0].status) == ("optical", "max_steps")
    assert "could not be read" in episodes[0].steps[0].error  # random weights write no action


def test_shipped_compressor_is_refused_for_another_model(get_tiny_model):
    with pytest.raises(ModelError, match="made for another policy"):
        Agent(get_tiny_model("qwen3_5"), "latent").describe_settings()


@pytest.mark.parametrize("model_type, bits", [("qwen3_5", None), ("qwen3_vl", 4)])
def test_latents_of_a_trained_compressor_reach_the_model(
    get_tiny_model, model_type, bits, demonstration_directory, site, tmp_path, monkeypatch, short_validation
):
    settings = {"policy": str(get_tiny_model(model_type)), "bits": bits, "max_steps": 2, "batch_size": 2}
    stage_b.train(
        stage_b.StageBConfig(demonstration_directory, out=tmp_path, without="gate", policy_share=1, **settings)
    )
    stage_a_weights = Checkpoint.load(tmp_path / "stage-a", "compressor").weights
    stage_b_weights = Checkpoint.load(tmp_path, "compressor").weights
    assert not stage_a_weights["gist.weight"].equal(stage_b_weights["gist.weight"])

    monkeypatch.setattr(decoding, "MAX_REPLY_TOKENS", 2)
    agent = Agent(get_tiny_model(model_type), "latent", compressor=tmp_path, bits=bits, max_steps=5)
    model_inputs = []
    agent.backbone.text_model.register_forward_pre_hook(
        lambda _, __, inputs: model_inputs.append(inputs["inputs_embeds"][0]), with_kwargs=True
    )
    given_latents = []
    decide = agent.policy.decide

    def record_latents(situation, latents):
        if latents is not None:
            given_latents.extend(latents)
        return decide(situation, latents)

    monkeypatch.setattr(agent.policy, "decide", record_latents)
    with agent.session() as loop:
        loop.run(Task("", "Go", site.add_page(COUNTER_PAGE)))
    input_rows = torch.cat(model_inputs)
    assert given_latents
    for latent in given_latents:
        assert (input_rows == latent.to(input_rows)).all(-1).any()


def test_gpu_benchmark_times_replies_of_equal_length(get_tiny_model, working_episodes, monkeypatch):
    backbone = load_backbone(get_tiny_model("qwen3_vl"))
    forward_passes = []
    backbone.text_model.register_forward_hook(lambda *_: forward_passes.append(None))
    monkeypatch.setattr(time, "perf_counter", lambda: float(len(forward_passes)))  # a pass takes one second
    monkeypatch.setattr(gpu, "read_and_reset_peak_gb", lambda: 0)
    monkeypatch.setattr(gpu, "REPLY_TOKENS", 3)
    acting = gpu.measure_acting(backbone, working_episodes, 1)
    assert (acting["steps"], acting["step_ms"], acting["stock_ms"]) == (1, 3000, 3000)


def test_gpu_benchmark_reports_the_training_phases_in_order(
    get_tiny_model, demonstration_directory, tmp_path, monkeypatch, short_validation
):
    ticks = itertools.count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) ** 2 / 1000)  # each step is slower than the last
    monkeypatch.setattr(gpu, "read_and_reset_peak_gb", lambda: 0)
    stages = gpu.measure_training(load_backbone(get_tiny_model("qwen3_5")), demonstration_directory, tmp_path, 2)
    assert stages["stage_a"]["step_ms"] < stages["stage_b"]["step_ms"] < stages["stage_b"]["policy_step_ms"]
