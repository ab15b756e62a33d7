"""4-bit and 8-bit weights, through bitsandbytes."""

import importlib
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from transformers import BitsAndBytesConfig

# These modules are small and sensitive to rounding.
UNQUANTIZED_MODULES = ["model.vision_model", "model.connector", "model.visual", "lm_head"]


@contextmanager
def _block_import(module_name: str) -> Iterator[None]:
    """Make importing `module_name` raise `ModuleNotFoundError`, which is what None in `sys.modules` does."""
    original = sys.modules.get(module_name)
    sys.modules[module_name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if original is None:
            del sys.modules[module_name]
        else:
            sys.modules[module_name] = original


@cache
def import_bitsandbytes() -> None:
    """Import bitsandbytes without the `kernels` package, through which it downloads compiled code on a bf16 CPU.

    Call this before using peft, which also imports bitsandbytes.
    """
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    with _block_import("kernels"):
        importlib.import_module("bitsandbytes")


def create_quantization_config(bits: int, dtype: torch.dtype) -> BitsAndBytesConfig:
    """Return the configuration that quantizes the language model to `bits`, 4 (NF4) or 8, and computes in `dtype`."""
    import_bitsandbytes()
    logging.getLogger("bitsandbytes.autograd._functions").setLevel(logging.ERROR)  # it logs a cast in every layer
    return BitsAndBytesConfig(
        load_in_4bit=bits == 4,
        load_in_8bit=bits == 8,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=UNQUANTIZED_MODULES,
    )


def disable_weight_repacking(model: Any) -> None:
    """Stop bitsandbytes from repacking the 4-bit weights of `model` for a bf16 CPU kernel that has no backward pass."""
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
