"""The state from which an interrupted training run resumes."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import safe_open
from torch import Tensor

from memonaut.core.errors import InputError
from memonaut.core.files import write_atomically

PROGRESS_NAME = "progress.safetensors"


@dataclass
class Progress:
    """The live `tensors` (weights and buffers) and `optimizer` of the run `run_id`, and its best weights so far."""

    path: Path
    run_id: str
    tensors: dict[str, Tensor]
    optimizer: torch.optim.Optimizer
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_metrics: dict[str, float] = field(default_factory=dict)

    def save_state(self, next_step: int) -> None:
        """Write the state to `path` atomically, so that the run can resume at `next_step`."""
        tensors = {f"{name}:best": weight for name, weight in self.best_weights.items()}
        for name, weight in self.tensors.items():
            parts = {"weight": weight, **self.optimizer.state.get(weight, {})}
            tensors |= {f"{name}:{part}": tensor for part, tensor in parts.items()}
        cpu_tensors = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
        metadata = {"step": str(next_step), "run": self.run_id, "scores": json.dumps(self.best_metrics)}
        write_atomically(self.path, safetensors.torch.save(cpu_tensors, metadata))

    def restore_state(self) -> int:
        """Load the state in `path` in place, and return the step to resume at, or 0 if there is no such file.

        Raises `InputError` if the file is from another run.
        """
        if not self.path.exists():
            return 0
        with safe_open(self.path, "pt") as file:
            metadata = file.metadata()
            if metadata["run"] != self.run_id:
                raise InputError(
                    f"{self.path} is from an unfinished run with other data or settings. Delete it, or change --out."
                )
            for key in file.keys():  # noqa: SIM118
                name, _, part = key.rpartition(":")
                tensor = file.get_tensor(key).to(self.tensors[name].device).clone()
                if part == "weight":
                    self.tensors[name].data.copy_(tensor)
                elif part == "best":
                    self.best_weights[name] = tensor
                else:
                    self.optimizer.state[self.tensors[name]][part] = tensor
        self.best_metrics = json.loads(metadata["scores"])
        return int(metadata["step"])
