"""Qwen models with random weights, saved in the hub's format. Their compute cost is that of the real ones."""

from collections.abc import Mapping
from pathlib import Path

from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForImageTextToText, PreTrainedTokenizerFast, Qwen2VLImageProcessor

VISION_TOKENS = {
    "image": "image_pad",
    "video": "video_pad",
    "vision_start": "vision_start",
    "vision_end": "vision_end",
}
MIN_PIXELS = 56 * 56
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for p in m.content %}"
    "{{ p.text if p.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>\n{% endfor %}<|im_start|>assistant{{ '\\n' }}"
)
# The sizes of Qwen3.5-4B, which Fara1.5-4B is tuned from.
TEXT_CONFIG_4B = {
    "vocab_size": 248_320,
    "hidden_size": 2560,
    "intermediate_size": 9216,
    "num_hidden_layers": 32,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
    "tie_word_embeddings": True,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25},
}
VISION_CONFIG_4B = {"depth": 24, "hidden_size": 1024, "intermediate_size": 4096, "num_heads": 16, "patch_size": 16}


def save_random_qwen(
    directory: Path,
    model_type: str,
    text_config: Mapping[str, object],
    vision_config: Mapping[str, int],
    base_tokenizer: Tokenizer,
    max_pixels: int,
) -> None:
    """Save a random bf16 model of `model_type` in `directory`, with its tokenizer and an image limit of `max_pixels`.

    `text_config` and `vision_config` give its sizes. Qwen's special tokens are added to `base_tokenizer` in place. The
    model is created on torch's default device.
    """
    special_tokens = ("endoftext", "im_start", "im_end", *VISION_TOKENS.values())
    base_tokenizer.add_special_tokens([f"<|{token}|>" for token in special_tokens])
    base_tokenizer.add_tokens(["<tool_call>", "</tool_call>"])  # added, but not special, as in Qwen's own
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=base_tokenizer, eos_token="<|im_end|>", chat_template=CHAT_TEMPLATE
    )
    config = AutoConfig.for_model(
        model_type,
        text_config={**text_config, "bos_token_id": None, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": None},
        vision_config={**vision_config, "out_hidden_size": text_config["hidden_size"]},
        tie_word_embeddings=text_config.get("tie_word_embeddings", False),
        **{f"{name}_token_id": base_tokenizer.token_to_id(f"<|{token}|>") for name, token in VISION_TOKENS.items()},
    )
    AutoModelForImageTextToText.from_config(config, dtype="bfloat16").save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    size = {"shortest_edge": MIN_PIXELS, "longest_edge": max_pixels}
    Qwen2VLImageProcessor(patch_size=vision_config["patch_size"], size=size).save_pretrained(directory)
