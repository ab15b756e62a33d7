"""The training loop that every stage shares. It runs through accelerate, and resumes after an interruption."""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import nn
from torch.optim.lr_scheduler import LRScheduler
from tqdm import tqdm
from transformers.optimization import get_wsd_schedule

from memonaut.train.engine.progress import PROGRESS_NAME, Progress

CURVES_DIRECTORY_NAME = "curves"  # the directory of the TensorBoard logs
SAVE_INTERVAL_STEPS = 50
MAX_VALIDATION_COUNT = 10  # per run
MIN_SELECTION_FRACTION = 0.7  # of the run. Before that, the learning rate is too high for weights to be selected
WARMUP_FRACTION = 0.03
DECAY_FRACTION = 0.7
MIN_LEARNING_RATE_RATIO = 0.02
ADAM_BETAS = (0.9, 0.98)
MAX_GRADIENT_NORM = 1.0
LOSS_SMOOTHING = 0.05  # the weight of the newest loss in the progress bar
Metrics = dict[str, float]


@dataclass(frozen=True)
class Schedule:
    """The length, peak learning rate and seed of a run. Only a run with the same `run_id` is resumed."""

    steps: int
    learning_rate: float
    seed: int
    run_id: str


def _create_scheduler(optimizer: torch.optim.Optimizer, schedule: Schedule, first_step: int) -> LRScheduler:
    """Return a warmup-stable-decay scheduler that is positioned at `first_step`."""
    for group in optimizer.param_groups:
        group["initial_lr"] = schedule.learning_rate
    return get_wsd_schedule(
        optimizer,
        num_warmup_steps=int(WARMUP_FRACTION * schedule.steps),
        num_decay_steps=round(DECAY_FRACTION * schedule.steps),
        num_training_steps=schedule.steps,
        decay_type="linear",
        min_lr_ratio=MIN_LEARNING_RATE_RATIO,
        last_epoch=first_step - 1,
    )


class _Trainer:
    def __init__(self, objective: nn.Module, schedule: Schedule, output_directory: Path) -> None:
        ddp_options = DistributedDataParallelKwargs(find_unused_parameters=True)  # not every batch reaches every weight
        self.accelerator = Accelerator(
            log_with="tensorboard", project_dir=output_directory, kwargs_handlers=[ddp_options]
        )
        self._objective = objective
        self._schedule = schedule
        self._weights = {name: weight for name, weight in objective.named_parameters() if weight.requires_grad}
        optimizer = torch.optim.AdamW(self._weights.values(), schedule.learning_rate, betas=ADAM_BETAS, fused=True)
        self._model, self._optimizer = self.accelerator.prepare(objective, optimizer)  # this moves them to the device
        tensors = {**self._weights, **dict(objective.named_buffers(recurse=False))}
        self.progress = Progress(output_directory / PROGRESS_NAME, schedule.run_id, tensors, optimizer)
        self.first_step = self.progress.restore_state()
        self._scheduler = _create_scheduler(optimizer, schedule, self.first_step)
        self.accelerator.init_trackers(CURVES_DIRECTORY_NAME)

    def run_step(self, step: int, build_batches: Callable[[int, random.Random], Iterable[Any]]) -> float:
        """Take the optimizer step with the index `step`, and return its loss."""
        rng = random.Random(f"{self._schedule.seed}/{step}/{self.accelerator.process_index}")
        torch.manual_seed(rng.getrandbits(32))
        self._objective.train()
        start_time = time.perf_counter()
        loss = self._accumulate_gradients(list(build_batches(step, rng)))
        self.accelerator.clip_grad_norm_(self._weights.values(), MAX_GRADIENT_NORM)
        self._optimizer.step()
        self._optimizer.zero_grad()
        rate = self._scheduler.get_last_lr()[0]
        self._scheduler.step()
        self.accelerator.log({"loss": loss, "rate": rate, "seconds": time.perf_counter() - start_time}, step + 1)
        return loss

    def _accumulate_gradients(self, batches: Sequence[Any]) -> float:
        total_loss = 0.0
        for count, batch in enumerate(batches, 1):
            # Processes may have different numbers of batches, so they synchronize only in the last one.
            with nullcontext() if count == len(batches) else self.accelerator.no_sync(self._model):
                loss = self._model(batch)
                self.accelerator.backward(loss)
            total_loss += loss.item()
        return total_loss

    def validate_weights(self, step_count: int, validate: Callable[[], Metrics]) -> Metrics:
        """Return the metrics after `step_count` steps, and retain the weights if they are the best so far."""
        self._objective.eval()
        with torch.no_grad():
            metrics = {name: round(value, 4) for name, value in validate().items()}
        self.accelerator.log({f"validation/{name}": value for name, value in metrics.items()}, step_count)
        is_selectable = step_count >= MIN_SELECTION_FRACTION * self._schedule.steps
        if is_selectable and metrics["exact"] >= self.progress.best_metrics.get("exact", 0):
            self.progress.best_metrics = metrics | {"step": step_count}
            self.progress.best_weights = {name: weight.detach().clone() for name, weight in self._weights.items()}
        return metrics

    def finish_run(self, save: Callable[[Metrics], None]) -> None:
        """Restore the best weights, call `save` in the main process, and close the logs."""
        if self.accelerator.is_main_process:
            for name, weight in self.progress.best_weights.items():
                self._weights[name].data.copy_(weight)
            save(self.progress.best_metrics)
            self.progress.path.unlink(missing_ok=True)
        self.accelerator.wait_for_everyone()
        for tracker in self.accelerator.trackers:  # end_training would destroy the process group of a following stage
            tracker.finish()


def run_training_loop(
    objective: nn.Module,
    build_batches: Callable[[int, random.Random], Iterable[Any]],
    validate: Callable[[], Metrics],
    schedule: Schedule,
    output_directory: Path,
    save: Callable[[Metrics], None],
) -> None:
    """Minimize `objective(batch)`, summed over `build_batches(step, rng)`, for each step of `schedule`.

    Then restore the weights for which `validate` gave the highest "exact", the latest among equals, and call `save`
    with their metrics. Logs and resumable state go to `output_directory`. Resuming is exact if a step's batches depend
    only on its arguments and on the buffers of `objective`. Raises `InputError` if the state there is another run's.
    """
    trainer = _Trainer(objective, schedule, output_directory)
    is_main_process = trainer.accelerator.is_main_process
    validation_interval = max(SAVE_INTERVAL_STEPS, schedule.steps // MAX_VALIDATION_COUNT)
    steps = range(trainer.first_step, schedule.steps)
    progress_bar = tqdm(steps, "Training", schedule.steps, initial=trainer.first_step, disable=not is_main_process)
    smoothed_loss = None
    for step in progress_bar:
        loss = trainer.run_step(step, build_batches)
        smoothed_loss = loss if smoothed_loss is None else smoothed_loss + LOSS_SMOOTHING * (loss - smoothed_loss)
        progress_bar.set_postfix(loss=f"{smoothed_loss:.3f}", refresh=False)
        step_count = step + 1
        is_last_step = step_count == schedule.steps
        if is_main_process and (is_last_step or step_count % validation_interval == 0):
            metrics = trainer.validate_weights(step_count, validate)
            progress_bar.write(f"step {step_count}: validation {metrics}", file=progress_bar.fp)
        if is_main_process and not is_last_step and step_count % SAVE_INTERVAL_STEPS == 0:
            trainer.progress.save_state(step_count)
    trainer.finish_run(save)
