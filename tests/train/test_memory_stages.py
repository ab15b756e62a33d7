import random
import shutil
import socket
import subprocess
import sys
from functools import partial

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from memonaut.agent.dialects import OwnDialect
from memonaut.agent.model.prompt import build_prompt
from memonaut.checkpoints import COMPRESSOR
from memonaut.core.checkpoint import Checkpoint
from memonaut.memory.latent.memory import load_compressor
from memonaut.train import stage_b
from memonaut.train.data.augmentation import Vocabulary
from memonaut.train.data.cases import Cases
from memonaut.train.data.examples import list_examples
from memonaut.train.data.recall_drills import recall_drills
from memonaut.train.engine import trainer
from memonaut.train.engine.action_loss import ActionSample, compute_action_logits
from memonaut.train.engine.prefix_cache import PrefixCache
from memonaut.train.engine.progress import Progress

SHORT_RUN_SCRIPT = """
from memonaut.train import stage_a, stage_b
from memonaut.train.engine import memory_stage

memory_stage.DEFAULT_SOURCES = ()
memory_stage.DRILLS = stage_a.VALIDATION_EXAMPLES = stage_b.VALIDATION_EXAMPLES = 2
stage_b.main()
"""


def load_weights(directory):
    return Checkpoint.load(directory, "compressor").weights


def test_both_stages_train_their_own_parts_and_leave_the_policy_unchanged(
    backbone, demonstration_directory, tmp_path, short_validation
):
    policy_weights = {name: weight.clone() for name, weight in backbone.model.state_dict().items()}
    stage_b.train(stage_b.StageBConfig(demonstration_directory, out=tmp_path, max_steps=2, batch_size=2), backbone)
    assert all(torch.equal(weight, policy_weights[name]) for name, weight in backbone.model.state_dict().items())
    stage_a_weights = load_weights(tmp_path / "stage-a")
    assert stage_a_weights["gist.weight"].any()  # only the losses through the policy reach it
    assert not stage_a_weights["readout.adapter.query.weight"].any()
    assert load_weights(tmp_path)["readout.adapter.query.weight"].any()
    command = Checkpoint.load(tmp_path, "compressor").manifest.command
    assert "stage_a.py" in command
    assert "--max-steps 2" in command
    assert str(tmp_path.parent) not in (tmp_path / "manifest.json").read_text()
    curves = EventAccumulator(str(tmp_path / "curves")).Reload()
    assert [point.step for point in curves.Scalars("loss")] == [1, 2]
    assert [point.step for point in curves.Scalars("validation/found")] == [2]


def test_resumed_stage_b_gives_the_weights_of_an_uninterrupted_run(
    backbone, demonstration_directory, tmp_path, monkeypatch, short_validation
):
    config = stage_b.StageBConfig(
        demonstration_directory, out=tmp_path, start_from=COMPRESSOR, max_steps=4, batch_size=2, policy_share=0.5
    )
    monkeypatch.setattr(trainer, "SAVE_INTERVAL_STEPS", 3)
    stage_b.train(config, backbone)
    expected = load_weights(tmp_path)
    save_state = Progress.save_state

    def save_then_interrupt(progress, next_step):
        save_state(progress, next_step)
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "save_state", save_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        stage_b.train(config, backbone)
    stage_b.train(config, backbone)
    assert all(weight.equal(expected[name]) for name, weight in load_weights(tmp_path).items())


def test_two_processes_train_both_stages_from_a_toml_file(demonstration_directory, home, tmp_path, monkeypatch):
    shutil.copytree(demonstration_directory, home / "training")
    (tmp_path / "b.toml").write_text("max_steps = 3\nbatch_size = 2\npolicy_share = 0.5")
    (tmp_path / "short_run.py").write_text(SHORT_RUN_SCRIPT)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*launcher, f"--master-port={port}", "short_run.py", "--config", "b.toml", "--out", "out"]
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=240)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Saved to") == 2
    assert load_weights(tmp_path / "out")["readout.adapter.query.weight"].any()


@pytest.fixture
def build_messages(working_episodes):
    return partial(OwnDialect().messages, list_examples(working_episodes)[5].situation)


def test_prefix_cache_logits_match_uncached_logits(backbone, build_messages):
    cache = PrefixCache(backbone, cache_mb=100)
    target = backbone.encode_text(" click Next")
    for text in (" one two three", " four"):  # a cache miss, then a hit
        latents = backbone.embed_tokens(backbone.encode_text(text))
        sample = ActionSample(build_prompt(backbone, build_messages(latents)).span, target)
        cached_logits = cache.compute_logits("key", build_messages, latents, target)
        assert torch.allclose(cached_logits, compute_action_logits(backbone, [sample]), atol=2e-3)


def test_memoryless_distribution_from_a_cached_prefix_matches_the_uncached_one(backbone, build_messages):
    cache = PrefixCache(backbone, cache_mb=100)
    target = backbone.encode_text(" click Next")
    cached = cache.get_memoryless_distribution("key", build_messages, target)
    uncached = cache.get_teacher_distribution("other", build_messages(None), target)
    assert torch.allclose(cached.probabilities, uncached.probabilities, atol=1e-3)


def test_batched_scores_match_single_scores(backbone, working_episodes):
    compressor = load_compressor(COMPRESSOR, backbone)
    case_builder = Cases(backbone, working_episodes, cached=True)
    examples = [example for example in list_examples(working_episodes) if example.evidence][::4]
    cases = [case_builder.misleading(example, random.Random(seed)) for seed, example in enumerate(examples)]
    batch = compressor.score_batch([case.items for case in cases], [case.state for case in cases])
    assert len(batch) > 1
    for case, batched in zip(cases, batch, strict=True):
        single = compressor.score_items(case.items, case.state)
        assert torch.allclose(batched.readout.scores, single.readout.scores, atol=1e-3)
        assert torch.allclose(batched.log_alpha, single.log_alpha, atol=1e-3)


def test_attention_label_points_at_the_words_of_the_action(backbone, working_episodes):
    drills, _ = recall_drills(Vocabulary(backbone).sample_word, 60, random.Random(0))
    examples = [example for example in list_examples(working_episodes) if example.recalled]
    examples += [example for example in drills if not example.earlier]
    case_builder = Cases(backbone, working_episodes, cached=True)
    assert examples
    for example in examples:
        case = case_builder.clean(example)
        step, line, column = case.expected_positions[""][0]
        encoded = next(item.encoded for item in case.items if step in item.steps)
        words = encoded.words
        (start,) = words.token[(words.step == step) & (words.line == line) & (words.column == column)]
        assert backbone.tokenizer.decode(encoded.tokens[start:]).lstrip().startswith(example.words)
