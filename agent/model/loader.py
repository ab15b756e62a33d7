"""Loading a supported model's weights from a directory."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from memonaut.agent.model.quantization import create_quantization_config, disable_weight_repacking
from memonaut.agent.model.vision import VISION_ENCODERS
from memonaut.core.errors import ModelError


def load_model(directory: Path, name: str, device: torch.device, dtype: torch.dtype, bits: int | None) -> Any:
    """Return the frozen model in `directory`, on `device` in `dtype`, and quantized to `bits` unless that is None.

    Raises `ModelError`, with the model's `name`, if its architecture is unsupported or can't be quantized.
    """
    model_type = AutoConfig.from_pretrained(directory).model_type
    if model_type not in VISION_ENCODERS:
        raise ModelError(f"{name} is a {model_type} model. Use a SmolVLM, SmolVLM2, Qwen2.5-VL, Qwen3-VL or Qwen3.5.")
    if bits and model_type.endswith("_moe"):
        raise ModelError(
            f"bits={bits} can't be used with {name}: bitsandbytes doesn't quantize the experts of a {model_type} "
            "model. Omit --bits, or serve the model as an endpoint."
        )
    options = {"quantization_config": create_quantization_config(bits, dtype)} if bits else {}
    model = AutoModelForImageTextToText.from_pretrained(
        directory,
        dtype=dtype,
        device_map=device,
        use_safetensors=True,
        use_kernels=False,  # otherwise transformers downloads compiled kernels from the hub and runs them
        **options,
    )
    disable_weight_repacking(model)
    return model.requires_grad_(False).eval()
