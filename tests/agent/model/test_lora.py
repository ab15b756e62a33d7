"""Saving, loading and merging a policy adapter."""

import hashlib
import json
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from transformers import AutoModelForImageTextToText

from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.lora import attach_lora, get_lora_weights, load_backbone, restore_lora
from memonaut.core.checkpoint import Checkpoint, Manifest
from memonaut.core.errors import ModelError

TOKEN_IDS = [3, 1, 4, 1, 5, 9, 2, 6]
RANK = 4


def create_checkpoint(model_directory):
    """Return a random adapter for the model in `model_directory`."""
    backbone = Backbone(str(model_directory), torch.float32)
    torch.manual_seed(0)
    initial_weights = get_lora_weights(attach_lora(backbone, RANK, first_layer=1))
    weights = {name: torch.randn_like(weight) / 10 for name, weight in initial_weights.items()}
    settings = {"rank": RANK, "first_layer": 1}
    return Checkpoint(Manifest("policy", backbone.name, None, backbone.fingerprint, "", 0, settings, {}, {}), weights)


def save_as_first_release(checkpoint, directory):
    """Write `checkpoint` with the file name and keys of version 0.1.0, and return the hash of its weights."""
    weights = {name.replace("model.text_model.", ""): weight for name, weight in checkpoint.weights.items()}
    assert "base_model.model.layers.1.mlp.up_proj.lora_A.weight" in weights
    content = safetensors.torch.save(weights)
    digest = hashlib.sha256(content).hexdigest()
    directory.mkdir()
    (directory / "weights.safetensors").write_bytes(content)
    (directory / "manifest.json").write_text(json.dumps(vars(checkpoint.manifest) | {"sha256": digest, "format": 2}))
    return digest


@torch.no_grad()
def compute_logits(backbone):
    return backbone.compute_logits(backbone.compute_hidden_states([backbone.build_span(TOKEN_IDS)])).cpu()


@pytest.fixture
def checkpoint(get_tiny_model):
    return create_checkpoint(get_tiny_model("smolvlm"))


@pytest.mark.parametrize("model_type", ["smolvlm", "qwen3_vl"])
def test_peft_loads_a_saved_adapter_with_equal_logits(get_tiny_model, model_type, tmp_path):
    create_checkpoint(get_tiny_model(model_type)).save(tmp_path)
    from peft import PeftModel

    model = AutoModelForImageTextToText.from_pretrained(get_tiny_model(model_type), dtype=torch.float32)
    base_logits = model(input_ids=torch.tensor([TOKEN_IDS])).logits
    peft_logits = PeftModel.from_pretrained(model, tmp_path)(input_ids=torch.tensor([TOKEN_IDS])).logits
    assert (peft_logits - base_logits).abs().max() > 0.01
    torch.testing.assert_close(compute_logits(load_backbone(tmp_path, torch.float32)), peft_logits, atol=1e-4, rtol=0)


def test_merged_weights_equal_those_of_peft(checkpoint, tmp_path):
    checkpoint.save(tmp_path)
    expected = Backbone(checkpoint.manifest.base_model)
    restore_lora(expected, checkpoint).merge_and_unload()
    torch.testing.assert_close(load_backbone(tmp_path).model.state_dict(), expected.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("bits", [None, 4])
def test_first_release_adapter_gives_equal_logits(checkpoint, tmp_path, bits):
    save_as_first_release(checkpoint, tmp_path / "old")
    checkpoint.save(tmp_path / "new")
    old_logits = compute_logits(load_backbone(tmp_path / "old", torch.float32, bits))
    assert old_logits.equal(compute_logits(load_backbone(tmp_path / "new", torch.float32, bits)))
    assert not old_logits.equal(compute_logits(load_backbone(checkpoint.manifest.base_model, torch.float32, bits)))


def test_first_release_adapter_keeps_its_fingerprint(checkpoint, tmp_path):
    digest = save_as_first_release(checkpoint, tmp_path / "old")
    assert load_backbone(tmp_path / "old").fingerprint == f"{checkpoint.manifest.fits}+{digest[:16]}"


def test_saving_over_a_first_release_adapter_removes_its_weights(checkpoint, tmp_path):
    save_as_first_release(checkpoint, tmp_path / "old")
    checkpoint.save(tmp_path / "old")
    file_names = sorted(path.name for path in (tmp_path / "old").iterdir())
    assert file_names == ["adapter_config.json", "adapter_model.safetensors", "manifest.json"]


def test_adapter_for_other_base_weights_is_refused(checkpoint, tmp_path):
    replace(checkpoint, manifest=replace(checkpoint.manifest, fits="other")).save(tmp_path)
    with pytest.raises(ModelError, match="made for other weights"):
        load_backbone(tmp_path)


def test_directory_without_a_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="not a model that can be loaded"):
        load_backbone(tmp_path)


def test_unsupported_architecture_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ModelError, match="is a gpt2 model"):
        load_backbone(tmp_path)
