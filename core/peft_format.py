"""The files of a LoRA adapter as `peft.PeftModel.from_pretrained` reads them."""

import json

from torch import Tensor

ADAPTER_WEIGHTS_NAME = "adapter_model.safetensors"
ADAPTER_CONFIG_NAME = "adapter_config.json"
KEY_PREFIX = "base_model.model."
DOWN_WEIGHT_SUFFIX = ".lora_A.weight"
UP_WEIGHT_SUFFIX = ".lora_B.weight"


def list_target_modules(weights: dict[str, Tensor]) -> list[str]:
    """Return the sorted names of the modules that the adapter with the state dict `weights` modifies."""
    down_keys = sorted(key for key in weights if key.endswith(DOWN_WEIGHT_SUFFIX))
    return [key.removeprefix(KEY_PREFIX).removesuffix(DOWN_WEIGHT_SUFFIX) for key in down_keys]


def encode_adapter_config(weights: dict[str, Tensor], rank: int, base_model: str, revision: str | None) -> bytes:
    """Return adapter_config.json for `weights`, a LoRA of `rank` with a scale of 1 for `base_model` at `revision`."""
    config = {
        "peft_type": "LORA",
        "base_model_name_or_path": base_model,
        "revision": revision,
        "r": rank,
        "lora_alpha": rank,
        "target_modules": list_target_modules(weights),
    }
    return json.dumps(config, indent=1).encode() + b"\n"
