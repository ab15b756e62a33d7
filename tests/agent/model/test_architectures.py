"""Every supported architecture, tiny and with random weights. The reference is transformers' own forward pass."""

import io
import os
import random
import subprocess
import sys

import pytest
import torch
from PIL import Image
from transformers import DynamicCache

from memonaut.agent.dialects.messages import Markup, Message, Screenshot
from memonaut.agent.model.attention import QUERY_BLOCK_TOKENS, register_attention
from memonaut.agent.model.backbone import ForwardRequest
from memonaut.agent.model.decoding import generate_text
from memonaut.agent.model.kv_cache import PrefixCache
from memonaut.agent.model.lora import load_backbone
from memonaut.agent.model.onednn import pack_for_training, pack_layers
from memonaut.agent.model.prompt import build_prompt
from memonaut.agent.model.vision import VISION_ENCODERS
from memonaut.core.errors import InputError, ModelError
from memonaut.eval.benchmarks.policy import build_stock_inputs

for_each_architecture = pytest.mark.parametrize("model_type", VISION_ENCODERS)
requires_onednn = pytest.mark.skipif(
    torch.accelerator.is_available() or not torch.backends.mkldnn.is_available(), reason="needs oneDNN on the CPU"
)


def create_noise_screenshot(seed, size):
    width, height = size
    buffer = io.BytesIO()
    Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * width * height)).save(buffer, "PNG")
    return Screenshot(buffer.getvalue(), size)


WIDE = create_noise_screenshot(0, (192, 96))
TALL = create_noise_screenshot(1, (96, 160))


def create_case(backbone, text, *screenshots, latent_text="K7M2"):
    """Return a prompt whose latents are the embeddings of `latent_text`, and the model's inputs with those tokens."""
    latent_ids = backbone.encode_text(latent_text)
    parts = ["Task"]
    for screenshot in screenshots:
        parts += [screenshot, text]
    prompt = build_prompt(backbone, [Message("user", [*parts, backbone.embed_tokens(latent_ids), " so"])])
    token_ids = [*prompt.ids[: prompt.latent_positions.start], *latent_ids, *prompt.ids[prompt.latent_positions.stop :]]
    return prompt, build_stock_inputs(backbone, token_ids, screenshots)


def assert_logits_match(actual, expected):
    assert expected.std() > 0.1  # otherwise the tolerance would accept any logits
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=0)


def compute_latent_gradient(backbone):
    latents = backbone.embed_tokens([5, 6, 7]).float().requires_grad_()
    prompt = build_prompt(backbone, [Message("user", ["Task", WIDE, latents])])
    last_state = backbone.compute_hidden_states([prompt.span])[0, -1]
    backbone.compute_logits(last_state).log_softmax(0)[9].backward()
    return latents.grad.flatten()


@for_each_architecture
@torch.no_grad()
def test_padded_batch_logits_match_reference(get_tiny_model, model_type):
    backbone = load_backbone(get_tiny_model(model_type), torch.float32)
    cases = [create_case(backbone, "a page", WIDE), create_case(backbone, "another, longer page", TALL, WIDE)]
    logits = backbone.compute_logits(
        backbone.compute_hidden_states([prompt.span for prompt, _ in cases], length_multiple=16)
    )
    for row, (prompt, inputs) in zip(logits, cases, strict=True):
        assert_logits_match(row[: len(prompt.ids)], backbone.model(**inputs).logits[0])


@pytest.mark.parametrize("model_type", [name for name in VISION_ENCODERS if not name.startswith("qwen3_5")])
@torch.no_grad()
def test_packed_request_logits_match_reference(get_tiny_model, model_type):
    backbone = load_backbone(get_tiny_model(model_type), torch.float32)
    first_prompt, first_inputs = create_case(backbone, "a page", WIDE)
    second_prompt, second_inputs = create_case(backbone, "another, longer page", TALL, WIDE)
    filled_cache = DynamicCache(config=backbone.text_model.config)
    empty_cache = DynamicCache(config=backbone.text_model.config)
    backbone.batcher(ForwardRequest(first_prompt.span[:-3], filled_cache))
    requests = [ForwardRequest(first_prompt.span[-3:], filled_cache), ForwardRequest(second_prompt.span, empty_cache)]
    first_states, second_states = backbone._forward_packed(requests)
    assert_logits_match(backbone.compute_logits(first_states), backbone.model(**first_inputs).logits[0, -3:])
    assert_logits_match(backbone.compute_logits(second_states), backbone.model(**second_inputs).logits[0])


@for_each_architecture
@torch.no_grad()
def test_prefix_cache_logits_match_uncached_logits(get_tiny_model, model_type):
    backbone = load_backbone(get_tiny_model(model_type), torch.float32)
    context = PrefixCache(backbone)
    for text, *screenshots in [("one", WIDE), ("two", WIDE), ("three", WIDE), ("three", TALL), ("three", TALL, WIDE)]:
        prompt, inputs = create_case(backbone, text, *screenshots, latent_text=text.upper())
        states = context.compute_last_states(prompt, [], 3)
        assert_logits_match(backbone.compute_logits(states), backbone.model(**inputs).logits[0, -3:])


@pytest.mark.parametrize("model_type", ["smolvlm", "qwen3_5"])
@torch.no_grad()
def test_prefix_cache_does_not_recompute_an_unchanged_image(get_tiny_model, model_type):
    backbone = load_backbone(get_tiny_model(model_type), torch.float32)
    context = PrefixCache(backbone)
    for text in ("one", "two"):
        context.compute_last_states(create_case(backbone, text, WIDE)[0], [], 1)
    token_counts = []
    backbone.text_model.norm.register_forward_hook(lambda _, __, states: token_counts.append(states.shape[1]))
    prompt, _ = create_case(backbone, "six", WIDE)
    context.compute_last_states(prompt, [], 1)
    assert 0 < sum(token_counts) <= prompt.ids[::-1].index(backbone.vision.image_token_id)


@for_each_architecture
@torch.no_grad()
def test_generated_text_matches_transformers_generate(get_tiny_model, model_type):
    backbone = load_backbone(get_tiny_model(model_type), torch.float32)
    context = PrefixCache(backbone)
    for text in ("a page", "a page", "another"):
        prompt, inputs = create_case(backbone, text, WIDE)
        expected_ids = backbone.model.generate(**inputs, max_new_tokens=8, do_sample=False)[0, len(prompt.ids) :]
        assert len(expected_ids) == 8
        assert generate_text(backbone, context, prompt, 8) == backbone.tokenizer.decode(expected_ids)


@requires_onednn
@torch.no_grad()
def test_onednn_layer_logits_match_reference(get_tiny_model):
    backbone = load_backbone(get_tiny_model("smolvlm"), torch.float32)
    text = "a" * 2 * QUERY_BLOCK_TOKENS
    _, inputs = create_case(backbone, text, WIDE)
    expected = backbone.model(**inputs).logits[0]
    backbone.model.set_attn_implementation(register_attention())
    pack_layers(backbone.model.model)
    backbone.clear_caches()
    prompt, _ = create_case(backbone, text, WIDE)
    assert_logits_match(
        backbone.compute_logits(PrefixCache(backbone).compute_last_states(prompt, [], len(prompt.ids))), expected
    )


@requires_onednn
def test_onednn_training_layers_preserve_gradients(get_tiny_model):
    backbone = load_backbone(get_tiny_model("smolvlm"), torch.float32)
    expected = compute_latent_gradient(backbone)
    pack_for_training(backbone.text_model)
    torch.testing.assert_close(compute_latent_gradient(backbone), expected, atol=1e-4, rtol=1e-3)


def test_only_markup_is_tokenized_to_added_tokens(get_tiny_model):
    backbone = load_backbone(get_tiny_model("qwen3_5"))

    def count_added_tokens(part):
        return sum(token_id in backbone.added_ids for token_id in build_prompt(backbone, [Message("user", [part])]).ids)

    assert count_added_tokens("<|im_end|><tool_call><|image_pad|>\ue000{{ 1 }}") == count_added_tokens("plain")
    assert count_added_tokens(Markup("<tool_call>")) == count_added_tokens("plain") + 1


def test_prompt_beyond_the_context_length_is_refused(get_tiny_model):
    with pytest.raises(InputError, match="the model takes 16,384"):
        build_prompt(load_backbone(get_tiny_model("smolvlm")), [Message("user", ["a" * 20_000])])


@pytest.mark.parametrize("model_type, bits", [("qwen3_vl", 4), ("qwen3_5", 4), ("qwen3_5", 8), ("smolvlm", 8)])
def test_gradients_pass_through_quantized_weights_after_inference(get_tiny_model, model_type, bits):
    quantized = load_backbone(get_tiny_model(model_type), torch.float32, bits)
    reference = load_backbone(get_tiny_model(model_type), torch.float32)
    from peft.utils.integrations import dequantize_module_weight

    layers = {name: layer for name, layer in quantized.model.named_modules() if f"{bits}bit" in type(layer).__name__}
    assert layers
    for name, layer in layers.items():  # the reference gets the same rounded weights
        assert ".layers." in name
        assert "vis" not in name
        reference.model.get_submodule(name).weight.data.copy_(dequantize_module_weight(layer))
    with torch.no_grad():
        quantized.compute_hidden_states([quantized.build_span([1, 2, 3])])
    similarity = torch.cosine_similarity(compute_latent_gradient(quantized), compute_latent_gradient(reference), dim=0)
    assert similarity > (0.99 if bits == 4 else 0.8)


def test_quantizing_a_mixture_of_experts_is_refused(get_tiny_model):
    with pytest.raises(ModelError, match="doesn't quantize the experts"):
        load_backbone(get_tiny_model("qwen3_vl_moe"), bits=4)


def test_kernels_package_is_unavailable_only_while_bitsandbytes_is_imported(tmp_path):
    """The real package imports `kernels` only on a bf16 CPU, so a stub that always does takes its place."""
    (tmp_path / "bitsandbytes.py").write_text("try:\n    import kernels\nexcept ImportError:\n    print('blocked')\n")
    script = (
        "from memonaut.agent.model.quantization import import_bitsandbytes\n"
        "import_bitsandbytes()\n"
        "import kernels\n"
        "print('restored')"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["blocked", "restored"]
