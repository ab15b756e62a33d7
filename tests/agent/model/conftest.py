"""Tiny models of the supported architectures, with random weights, saved in the layout of a hub repository."""

from functools import cache

import pytest

SMOL_END_TOKEN = "<end_of_utterance>"
SMOL_SPECIAL_TOKENS = ["<|im_start|>", SMOL_END_TOKEN, "<fake_token_around_image>", "<global-img>", "<image>"]
SMOL_TEMPLATE = (
    "<|im_start|>{% for m in messages %}{{ m.role }}: "
    "{% for p in m.content %}{{ p.text if p.type == 'text' else '<image>' }}{% endfor %}<end_of_utterance>{% endfor %}A:"
)
TEXT_CONFIG = {
    "vocab_size": 272,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 4,
    "head_dim": 32,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 16384,
    "initializer_range": 0.1,
}
VISION_CONFIG = {"hidden_size": 32, "intermediate_size": 64, "patch_size": 16}
QWEN_ROPE = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [6, 5, 5], "partial_rotary_factor": 1.0}
LINEAR_ATTENTION_CONFIG = {
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
EXPERTS_CONFIG = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
QWEN_MAX_PIXELS = 40_000


def create_byte_tokenizer():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "Ġplum", "Ġtea", "Ġjam"]
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def save_qwen(model_type, directory):
    from memonaut.eval.benchmarks.random_qwen import save_random_qwen

    text_config = TEXT_CONFIG | {"rope_parameters": QWEN_ROPE}
    vision_config = VISION_CONFIG | {"depth": 2, "num_heads": 2}
    if model_type.startswith("qwen3_5"):
        text_config |= LINEAR_ATTENTION_CONFIG
    elif model_type.startswith("qwen3_vl"):
        vision_config |= {"deepstack_visual_indexes": [0, 1]}
    else:
        vision_config |= {"fullatt_block_indexes": [1], "patch_size": 14}
    if model_type.endswith("_moe"):
        text_config |= EXPERTS_CONFIG
    save_random_qwen(directory, model_type, text_config, vision_config, create_byte_tokenizer(), QWEN_MAX_PIXELS)


def save_smolvlm(model_type, directory):
    from transformers import AutoConfig, AutoModelForImageTextToText, PreTrainedTokenizerFast

    backend = create_byte_tokenizer()
    backend.add_special_tokens(SMOL_SPECIAL_TOKENS)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=SMOL_END_TOKEN, chat_template=SMOL_TEMPLATE)
    token_ids = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": None}
    vision_sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 128, "initializer_range": 0.1}
    config = AutoConfig.for_model(
        model_type,
        text_config=TEXT_CONFIG | token_ids | {"model_type": "llama"},
        vision_config=VISION_CONFIG | vision_sizes,
        image_token_id=backend.token_to_id("<image>"),
        scale_factor=2,
        pad_token_id=None,
    )
    AutoModelForImageTextToText.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)


@pytest.fixture(scope="session")
def get_tiny_model(tmp_path_factory):
    """A function that returns the directory of a tiny model, given its `model_type`."""

    @cache
    def get_directory(model_type):
        import torch

        directory = tmp_path_factory.mktemp(model_type)
        save_model = save_qwen if model_type.startswith("qwen") else save_smolvlm
        torch.manual_seed(0)
        save_model(model_type, directory)
        return directory

    return get_directory
