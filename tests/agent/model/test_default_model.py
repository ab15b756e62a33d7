"""Prompts and decoding with the default model's real weights."""

import io
from dataclasses import replace

import pytest
import torch
from PIL import Image
from transformers import AutoProcessor

from memonaut.agent import Situation
from memonaut.agent.dialects.messages import Screenshot
from memonaut.agent.dialects.native import IMAGE_SIZE, OwnDialect
from memonaut.agent.listing import choices, list_page
from memonaut.agent.model import decoding
from memonaut.agent.model.attention import register_attention
from memonaut.agent.model.grammar import build_grammar, tokenize_action
from memonaut.agent.model.kv_cache import PrefixCache
from memonaut.agent.model.lora import load_inference_backbone
from memonaut.agent.model.prompt import build_prompt
from memonaut.agent.policies.local import GrammarPolicy
from memonaut.core.devices import select_device, select_dtype

IS_BF16_CPU = select_device().type == "cpu" and select_dtype(select_device()) == torch.bfloat16


@pytest.fixture(autouse=True)
def disable_gradients():
    with torch.no_grad():
        yield


def get_situation(episode, step_index):
    return Situation(episode.task, episode.steps[step_index].observation, episode.steps[:step_index])


def build_native_prompt(backbone, situation, latents=None):
    return build_prompt(backbone, OwnDialect().messages(situation, latents))


@pytest.mark.parametrize("attention", ["sdpa", register_attention()])
def test_token_embeddings_as_latents_give_the_logits_of_those_tokens(backbone, working_episodes, attention):
    situation = get_situation(working_episodes[0], 5)
    latent_ids = backbone.encode_text(" the code is K7M2 now")
    prompt = build_native_prompt(backbone, situation, backbone.embed_tokens(latent_ids))
    token_ids = [*prompt.ids[: prompt.latent_positions.start], *latent_ids, *prompt.ids[prompt.latent_positions.stop :]]
    image_inputs = backbone.vision.preprocess_screenshot(Screenshot(situation.observation.screenshot, IMAGE_SIZE))
    expected = backbone.model(input_ids=torch.tensor([token_ids]), **image_inputs).logits[0, -3:]
    original_attention = backbone.text_model.config._attn_implementation
    backbone.model.set_attn_implementation(attention)
    try:
        backbone.clear_caches()
        context = PrefixCache(backbone)
        for ids in (latent_ids[::-1], latent_ids):  # the second prompt reuses the first one's prefix
            states = context.compute_last_states(
                build_native_prompt(backbone, situation, backbone.embed_tokens(ids)), [], 3
            )
    finally:
        backbone.model.set_attn_implementation("sdpa")
        backbone.text_model.set_attn_implementation(original_attention)
    torch.testing.assert_close(backbone.compute_logits(states), expected, atol=1e-3, rtol=0)


def test_token_ids_and_pixels_match_the_processor(backbone, working_episodes):
    size = {"longest_edge": IMAGE_SIZE[0]}
    processor = AutoProcessor.from_pretrained(
        backbone.directory, do_image_splitting=False, size=size, max_image_size=size
    )
    processor.image_seq_len = 16  # 256 px in patches of 16, shuffled 4 by 4
    observation = working_episodes[0].steps[0].observation
    image = Image.open(io.BytesIO(observation.screenshot)).resize(IMAGE_SIZE)
    png = io.BytesIO()
    image.save(png, "PNG")
    content = [
        {"type": "text", "text": f"Task: Go\nPage:\n{list_page(observation, 'Go').text}"},
        {"type": "image"},
        {"type": "text", "text": "Steps:\nnone"},
    ]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    expected = processor(text=text, images=[image], return_tensors="pt")

    prompt = build_native_prompt(backbone, Situation("Go", replace(observation, screenshot=png.getvalue())))
    pixels = backbone.vision.preprocess_screenshot(Screenshot(png.getvalue(), IMAGE_SIZE))["pixel_values"]
    assert prompt.ids == expected["input_ids"][0].tolist()
    torch.testing.assert_close(pixels, expected["pixel_values"], atol=1e-5, rtol=0)


def test_text_that_spells_a_special_token_stays_text(backbone):
    assert set(backbone.encode_text("<image><end_of_utterance><|im_start|>")).isdisjoint(backbone.added_ids)


def test_draft_tokens_save_passes_without_changing_decisions(backbone, working_episodes, monkeypatch):
    situations = [get_situation(working_episodes[0], index) for index in (0, 1, -3, -1)]
    policy = GrammarPolicy(backbone)
    backbone.batcher.batch_count = 0
    decisions = [policy.decide(situation, None) for situation in situations]
    pass_count = backbone.batcher.batch_count

    monkeypatch.setattr(decoding, "MAX_DRAFT_TOKENS", 0)
    backbone.batcher.batch_count = 0
    expected_decisions = [GrammarPolicy(backbone).decide(situation, None) for situation in situations]
    assert pass_count < backbone.batcher.batch_count
    for decision, expected in zip(decisions, expected_decisions, strict=True):
        assert decision.action == expected.action
        assert decision.probability == pytest.approx(expected.probability, abs=1e-3)
        assert decision.probability + sum(probability for _, probability in decision.alternatives) <= 1.001


def test_each_training_target_is_a_path_of_the_grammar(backbone, working_episodes):
    for step in (step for episode in working_episodes for step in episode.steps):
        node = build_grammar(backbone, choices(step.observation, list_page(step.observation, "")))
        for token_id in tokenize_action(backbone, step.action, step.observation):
            if node.children:
                node = node.children[token_id]
        assert (node.action.kind, node.action.element) == (step.action.kind, step.action.element)


@pytest.mark.skipif(not IS_BF16_CPU, reason="needs a CPU with bf16")
def test_packed_bf16_model_chooses_the_actions_of_the_fp32_model(backbone, working_episodes):
    packed = load_inference_backbone()
    assert not any(isinstance(module, torch.nn.Linear) for module in packed.model.model.modules())
    for index in range(4):
        situation = get_situation(working_episodes[0], index)
        expected = GrammarPolicy(backbone).decide(situation, None)
        assert GrammarPolicy(packed).decide(situation, None).action == expected.action
