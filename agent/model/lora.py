"""The policy's LoRA adapter: attached for training, and merged into the base weights for inference."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from memonaut.agent.dialects import DIALECTS, Dialect, OwnDialect
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.onednn import pack_layers
from memonaut.agent.model.quantization import import_bitsandbytes
from memonaut.checkpoints import POLICY
from memonaut.core.checkpoint import MANIFEST_NAME, Checkpoint, Manifest
from memonaut.core.errors import ModelError
from memonaut.core.hub import locate_model
from memonaut.core.peft_format import DOWN_WEIGHT_SUFFIX, KEY_PREFIX, UP_WEIGHT_SUFFIX, list_target_modules
from memonaut.memory.checkpoint_guard import load_checkpoint

FINGERPRINT_HASH_CHARACTERS = 16


def _get_decoder_path(backbone: Backbone) -> str:
    """Return the name of the language model within the whole model, such as "model.text_model"."""
    return next(name for name, module in backbone.model.named_modules() if module is backbone.text_model)


def attach_lora(backbone: Backbone, rank: int, first_layer: int) -> Any:
    """Add a LoRA of `rank` to the language model's layers from `first_layer` on, in place. Returns the `PeftModel`."""
    import_bitsandbytes()
    from peft import LoraConfig, get_peft_model
    from peft.tuners.lora import Linear

    layer_indices = "|".join(map(str, range(first_layer, len(backbone.text_model.layers))))
    target_pattern = rf"{_get_decoder_path(backbone)}\.layers\.({layer_indices})\.(self_attn|mlp)\.\w+_proj"
    peft_model = get_peft_model(backbone.model, LoraConfig(r=rank, lora_alpha=rank, target_modules=target_pattern))
    if backbone.uses_cpu_kernels:
        for module in backbone.text_model.modules():
            if type(module) is Linear:
                module.forward = partial(_forward_fused_lora, module)  # type: ignore[method-assign]
    return peft_model


def _forward_fused_lora(layer: Any, inputs: Tensor) -> Tensor:
    """Return the output of peft's `layer` at a scale of 1, with an in-place addition, which is faster on a CPU."""
    rows = inputs.flatten(0, -2)  # [tokens, width]
    down_weight = layer.lora_A["default"].weight.to(rows)
    up_weight = layer.lora_B["default"].weight.to(rows)
    outputs = layer.base_layer(rows)
    outputs.addmm_(rows @ down_weight.T, up_weight.T)
    return outputs.unflatten(0, inputs.shape[:-1])


def get_lora_weights(peft_model: Any) -> dict[str, Tensor]:
    """Return the adapter's state dict in fp16, whose rounding error is far below that of merging into bf16 weights."""
    from peft import get_peft_model_state_dict

    state_dict = get_peft_model_state_dict(peft_model, save_embedding_layers=False)
    return {name: weight.half() for name, weight in state_dict.items()}


def convert_adapter_weights(backbone: Backbone, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return `weights` under peft's keys for the whole model. Version 0.1.0 named them within the language model."""
    old_prefix = f"{KEY_PREFIX}layers."
    new_prefix = f"{KEY_PREFIX}{_get_decoder_path(backbone)}.layers."
    return {name.replace(old_prefix, new_prefix, 1): weight for name, weight in weights.items()}


def _check_base_fingerprint(backbone: Backbone, manifest: Manifest) -> None:
    if backbone.fingerprint != manifest.fits:
        raise ModelError(
            f"The adapter was made for other weights than {backbone.name} has now "
            f"(revision {manifest.revision}, now {backbone.revision}). Train it again with train/policy.py."
        )


def _merge_lora(backbone: Backbone, checkpoint: Checkpoint) -> None:
    """Add the adapter to the base weights. This equals peft's merge, without the seconds that importing peft takes."""
    _check_base_fingerprint(backbone, checkpoint.manifest)
    weights = convert_adapter_weights(backbone, checkpoint.weights)
    for module_name in list_target_modules(weights):
        down_weight = weights[f"{KEY_PREFIX}{module_name}{DOWN_WEIGHT_SUFFIX}"]
        up_weight = weights[f"{KEY_PREFIX}{module_name}{UP_WEIGHT_SUFFIX}"]
        base_weight = backbone.model.get_parameter(f"{module_name}.weight")
        base_weight.data += (up_weight.float() @ down_weight.float()).to(base_weight.device)


def restore_lora(backbone: Backbone, checkpoint: Checkpoint) -> Any:
    """Attach the adapter in `checkpoint` to `backbone` without merging it, and return the trainable `PeftModel`.

    Raises `ModelError` if the adapter was trained on other base weights.
    """
    _check_base_fingerprint(backbone, checkpoint.manifest)
    settings = checkpoint.manifest.settings
    peft_model = attach_lora(backbone, settings["rank"], settings["first_layer"])
    from peft import set_peft_model_state_dict

    set_peft_model_state_dict(peft_model, convert_adapter_weights(backbone, checkpoint.weights))
    return peft_model


def get_dialect(manifest: Manifest) -> Dialect:
    """Return the dialect that the adapter of `manifest` was trained in."""
    return DIALECTS[manifest.settings.get("dialect", OwnDialect.name)]


def _load_adapted_backbone(directory: Path, dtype: torch.dtype | None, bits: int | None) -> Backbone:
    checkpoint = load_checkpoint(directory, "policy")
    backbone = Backbone(checkpoint.manifest.base_model, dtype, bits)
    if bits:  # merging into quantized weights would round the adapter away
        restore_lora(backbone, checkpoint).requires_grad_(False).eval()
    else:
        _merge_lora(backbone, checkpoint)
    backbone.fingerprint += f"+{checkpoint.manifest.sha256[:FINGERPRINT_HASH_CHARACTERS]}"
    backbone.dialect = get_dialect(checkpoint.manifest)
    return backbone


def load_backbone(
    policy: str | Path | None = None, dtype: torch.dtype | None = None, bits: int | None = None
) -> Backbone:
    """Return the frozen model of `policy` in `dtype`, quantized to `bits` unless that is None.

    `policy` is the hub name or directory of a model or of an adapter from train/policy.py, or None for the shipped
    adapter. Raises `ModelError` if it can't be loaded.
    """
    directory = locate_model(str(policy))[0] if policy else POLICY
    if not policy or (directory / MANIFEST_NAME).exists():
        backbone = _load_adapted_backbone(directory, dtype, bits)
    else:
        backbone = Backbone(str(policy), dtype, bits)
    if bits:
        backbone.fingerprint += f"+{bits}bit"
    return backbone


def load_inference_backbone(
    policy: str | Path | None = None, dtype: str | None = None, bits: int | None = None
) -> Backbone:
    """Return `load_backbone(policy, dtype, bits)` optimized for inference, so it may have no backward pass.

    `dtype` is the name of a torch dtype, such as "float32".
    """
    backbone = load_backbone(policy, getattr(torch, dtype) if dtype else None, bits)
    if backbone.uses_cpu_kernels:
        pack_layers(backbone.model.model)
    return backbone
