"""A step against stock `generate`, and both training stages, on a GPU with a model of Fara1.5-4B's size.

The weights are random, so every reply is cut at one length. The pages are those of recorded episodes.
"""

import gc
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from typing import NotRequired, TypedDict

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tokenizers import Tokenizer

from memonaut.agent.dialects import DIALECTS
from memonaut.agent.dialects.messages import Message
from memonaut.agent.model.backbone import DEFAULT_MODEL, Backbone
from memonaut.agent.model.decoding import generate_text
from memonaut.agent.model.kv_cache import PrefixCache
from memonaut.agent.model.lora import load_backbone
from memonaut.agent.model.prompt import build_prompt
from memonaut.agent.types import Situation
from memonaut.core.errors import InputError
from memonaut.core.hub import locate_model
from memonaut.core.settings import get_home_directory
from memonaut.eval.benchmarks.policy import (
    STOCK_ATTENTION,
    SpeedComparison,
    TimedStep,
    compare_speeds,
    format_speeds,
    time_stock_generate,
)
from memonaut.eval.benchmarks.random_qwen import TEXT_CONFIG_4B, VISION_CONFIG_4B, save_random_qwen
from memonaut.eval.benchmarks.timing import time_call
from memonaut.memory.episodes import Episode
from memonaut.train import stage_a, stage_b
from memonaut.train.collect import collect_demonstrations, load_demonstrations
from memonaut.train.engine.memory_stage import MemoryDataset
from memonaut.train.engine.trainer import CURVES_DIRECTORY_NAME

REPLY_TOKENS = 80  # a short thought and a tool call
MAX_PIXELS = 4096 * 4096
RECORDED_SEEDS = range(4)


class ActingCost(SpeedComparison):
    """The times of a decision, its mean prompt length and its peak GPU memory."""

    prompt_tokens: int
    peak_gb: float


class StageCost(TypedDict):
    """The median time of a training step, and the stage's peak GPU memory."""

    step_ms: float
    policy_step_ms: NotRequired[float]  # of stage B's steps through the policy
    peak_gb: float


class TrainingCost(TypedDict):
    """The cost of both stages."""

    stage_a: StageCost
    stage_b: StageCost


class PrecisionResult(TrainingCost):
    """All measurements with the weights in one precision."""

    device: str
    weights: str
    acting: ActingCost


def read_and_reset_peak_gb() -> float:
    """Return the peak of allocated GPU memory since the last call, in gigabytes."""
    peak_bytes = torch.cuda.max_memory_allocated()
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    return round(peak_bytes / 1e9, 1)


def _iterate_prompts(episodes: Sequence[Episode], backbone: Backbone) -> Iterator[list[Message]]:
    """Yield each step's prompt in Fara's dialect. Page text substitutes for the earlier replies."""
    for episode in episodes:
        steps = [
            replace(step, reply=backbone.tokenizer.decode(backbone.encode_text(step.observation.text)[:REPLY_TOKENS]))
            for step in episode.steps
        ]
        for index, step in enumerate(steps):
            yield DIALECTS["fara"].messages(Situation(episode.task, step.observation, steps[:index]))


@torch.inference_mode()
def measure_acting(backbone: Backbone, episodes: Sequence[Episode], decision_count: int) -> ActingCost:
    """Time `decision_count` steps of `episodes` with our decoding and with stock `generate`, after one warm-up each."""
    prompts = list(islice(_iterate_prompts(episodes, backbone), decision_count + 1))
    cache = PrefixCache(backbone)
    prompt_lengths = []

    def generate_reply(messages: list[Message]) -> None:
        prompt = build_prompt(backbone, messages)
        generate_text(backbone, cache, prompt, REPLY_TOKENS)
        prompt_lengths.append(len(prompt.ids))

    own_seconds = [time_call(generate_reply, messages) for messages in prompts]
    peak_gb = read_and_reset_peak_gb()
    own_attention = backbone.text_model.config._attn_implementation
    backbone.text_model.set_attn_implementation(STOCK_ATTENTION)
    steps = [
        TimedStep(messages, REPLY_TOKENS, seconds, time_stock_generate(backbone, messages, REPLY_TOKENS))
        for messages, seconds in zip(prompts, own_seconds, strict=True)
    ]
    backbone.text_model.set_attn_implementation(own_attention)
    return {**compare_speeds(steps[1:]), "prompt_tokens": round(fmean(prompt_lengths[1:])), "peak_gb": peak_gb}


def _read_step_ms(checkpoint_directory: Path) -> list[int]:
    events = EventAccumulator(str(checkpoint_directory / CURVES_DIRECTORY_NAME)).Reload().Scalars("seconds")
    return [round(1000 * event.value) for event in events]


def measure_training(
    backbone: Backbone, store_directory: Path, output_directory: Path, step_count: int
) -> TrainingCost:
    """Train each stage for `step_count` steps on `store_directory`, into `output_directory`, and return its cost.

    The second half of stage B's steps go through the policy.
    """
    directory_a = output_directory / "a"
    directory_b = output_directory / "b"
    read_and_reset_peak_gb()
    config_a = stage_a.StageAConfig(store_directory, out=directory_a, max_steps=step_count)
    stage_a.train(config_a, backbone, MemoryDataset(config_a, backbone))
    cost_a = StageCost(step_ms=median(_read_step_ms(directory_a)), peak_gb=read_and_reset_peak_gb())
    config_b = stage_b.StageBConfig(
        store_directory, start_from=directory_a, out=directory_b, max_steps=step_count, policy_share=0.5
    )
    stage_b.train(config_b, backbone, MemoryDataset(config_b, backbone))
    step_ms = _read_step_ms(directory_b)
    cost_b = StageCost(
        step_ms=median(step_ms[: step_count // 2]),
        policy_step_ms=median(step_ms[step_count // 2 :]),
        peak_gb=read_and_reset_peak_gb(),
    )
    return TrainingCost(stage_a=cost_a, stage_b=cost_b)


def run_benchmark(episodes: Path | None = None, decisions: int = 16, steps: int = 30) -> list[PrecisionResult]:
    """Time `decisions` decisions and `steps` steps of each stage, in bf16 and in 4-bit, on the store `episodes`.

    Without `episodes`, experts record one in the home directory. Raises `InputError` if there is no CUDA GPU.
    """
    if not torch.cuda.is_available():
        raise InputError("torch finds no CUDA GPU. On a CPU, use `memonaut bench policy`.")
    store_directory = episodes or get_home_directory() / "training"
    if not episodes:
        collect_demonstrations(store_directory, "trails", ["working", "episodic", "plain"], RECORDED_SEEDS)
    verified_episodes = load_demonstrations(store_directory)
    tokenizer = Tokenizer.from_file(str(locate_model(DEFAULT_MODEL)[0] / "tokenizer.json"))
    results: list[PrecisionResult] = []
    with tempfile.TemporaryDirectory() as directory:
        model_directory = Path(directory, "model")
        torch.manual_seed(0)
        with torch.device("cuda"):
            save_random_qwen(model_directory, "qwen3_5", TEXT_CONFIG_4B, VISION_CONFIG_4B, tokenizer, MAX_PIXELS)
        for bits in (None, 4):
            read_and_reset_peak_gb()
            backbone = load_backbone(model_directory, bits=bits)
            results.append(
                {
                    "device": torch.cuda.get_device_name(),
                    "weights": f"{bits}-bit" if bits else str(backbone.dtype),
                    "acting": measure_acting(backbone, verified_episodes, decisions),
                    **measure_training(backbone, store_directory, Path(directory, str(bits)), steps),
                }
            )
            del backbone
            gc.collect()
    return results


def format_result(results: Sequence[PrecisionResult]) -> list[str]:
    """Return a heading and three lines for each precision in `results`."""
    lines = []
    for result in results:
        acting = result["acting"]
        lines += [
            f"{result['weights']} on {result['device']}:",
            f"{format_speeds('acting', acting)}, {acting['prompt_tokens']} prompt tokens, {acting['peak_gb']} GB",
            "stage A  {step_ms} ms a step, {peak_gb} GB".format_map(result["stage_a"]),
            "stage B  {step_ms} ms a step, {policy_step_ms} ms with the policy, {peak_gb} GB".format_map(
                result["stage_b"]
            ),
        ]
    return lines
