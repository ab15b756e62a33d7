"""The default policy in llama.cpp's format, at our screenshot size, as a second baseline for `memonaut bench policy`.

pip install gguf
python -m memonaut.eval.gguf_export runs/gguf
llama-server -m runs/gguf/policy.gguf --mmproj runs/gguf/vision.gguf --port 8080
"""

import argparse
import json
from pathlib import Path

import gguf
import torch
from einops import rearrange
from torch import Tensor

from memonaut.agent.dialects.native import IMAGE_SIZE
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.lora import load_backbone
from memonaut.core.entry_point import run_program
from memonaut.core.errors import InputError


def _write_weights(
    writer: gguf.GGUFWriter, architecture: gguf.MODEL_ARCH, layer_count: int, weights: dict[str, Tensor]
) -> None:
    """Write the metadata of `writer` and `weights` under llama.cpp's tensor names, and close the file."""
    names = gguf.get_tensor_name_map(architecture, layer_count)
    for name, weight in weights.items():
        dtype = torch.float16 if weight.dim() == 2 and "position" not in name else torch.float32
        gguf_name = names.get_name(name, (".weight", ".bias"))
        if gguf_name is None:
            raise InputError(f"llama.cpp has no name for the tensor {name}. Give --policy a SmolVLM model.")
        writer.add_tensor(gguf_name, weight.to(dtype).contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _export_language_model(backbone: Backbone, path: Path) -> None:
    config = backbone.text_model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(backbone.tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    token_types = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    writer.add_token_types([token_types[token in backbone.added_ids] for token in range(config.vocab_size)])
    writer.add_token_merges(
        [" ".join(pair) for pair in json.loads(backbone.template.plain_tokenizer.to_str())["model"]["merges"]]
    )
    writer.add_eos_token_id(backbone.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(backbone.template.source)
    weights = {f"model.{name}": weight for name, weight in backbone.text_model.state_dict().items()}
    for name, weight in weights.items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp's rotary embedding rotates adjacent pairs
            weights[name] = rearrange(weight, "(h two d) i -> (h d two) i", two=2, d=config.head_dim // 2)
    weights["lm_head.weight"] = backbone.model.lm_head.weight
    _write_weights(writer, gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers, weights)


def _export_vision_model(backbone: Backbone, path: Path) -> None:
    model = backbone.model
    writer = gguf.GGUFWriter(path, "clip")
    config = model.config.vision_config
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_image_size(IMAGE_SIZE[0])
    writer.add_vision_patch_size(config.patch_size)
    writer.add_vision_embedding_length(config.hidden_size)
    writer.add_vision_feed_forward_length(config.intermediate_size)
    writer.add_vision_block_count(config.num_hidden_layers)
    writer.add_vision_head_count(config.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(config.layer_norm_eps)
    writer.add_vision_projection_dim(backbone.text_model.config.hidden_size)
    writer.add_vision_projector_scale_factor(model.config.scale_factor)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    weights = {
        name: weight for name, weight in model.state_dict().items() if "vision_model" in name or "connector" in name
    }
    name = "model.vision_model.embeddings.position_embedding.weight"
    stride = config.image_size // IMAGE_SIZE[0]
    grid = weights[name].unflatten(0, (config.image_size // config.patch_size, -1))
    weights[name] = grid[::stride, ::stride].flatten(0, 1)  # the positions that transformers uses for a smaller tile
    _write_weights(writer, gguf.MODEL_ARCH.MMPROJ, config.num_hidden_layers, weights)


def main() -> None:
    """Write policy.gguf and vision.gguf to the directory that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="the output directory")
    parser.add_argument("--policy", help="a SmolVLM directory from train/policy.py, instead of the shipped one")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    backbone = load_backbone(options.policy, torch.bfloat16)
    backbone.model.cpu()
    _export_language_model(backbone, options.out / "policy.gguf")
    _export_vision_model(backbone, options.out / "vision.gguf")


if __name__ == "__main__":
    run_program(main)
