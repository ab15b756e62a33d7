"""Selects the device and the floating-point precision for models."""

import torch


def select_device() -> torch.device:
    """Return the current accelerator, or else the CPU. It has an index, since the current one is per thread."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return torch.device("cpu")
    return torch.device(accelerator.type, torch.accelerator.current_device_index())


def select_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, and otherwise float32. Emulation is several times slower."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":
        has_bfloat16 = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        has_bfloat16 = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if has_bfloat16 else torch.float32
