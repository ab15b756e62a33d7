"""Recorded steps timed with our policy and with stock `generate`, on the same weights, prompt and pixels."""

import resource
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NotRequired, TypedDict

import torch

from memonaut.agent.agent import Agent
from memonaut.agent.dialects.messages import Message, Screenshot
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.grammar import tokenize_action
from memonaut.agent.model.lora import load_backbone
from memonaut.agent.model.prompt import build_prompt
from memonaut.agent.model.vision import GridVision
from memonaut.agent.policies.endpoint import Endpoint
from memonaut.agent.policies.local import GrammarPolicy
from memonaut.agent.types import Situation
from memonaut.envs.pydocs import DEBIAN_DOCS
from memonaut.envs.suites import open_suite_tasks
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.eval.benchmarks.timing import convert_to_ms, time_call
from memonaut.memory.baselines import TextMemory
from memonaut.memory.episodes import Episode

SUITE_GROUPS = {
    "miniwob": ["click-checkboxes", "email-inbox-forward", "enter-text", "login-user"],
    "trails": ["working", "visual", "plain"],
    "pydocs": ["open-faq", "search-word", "search-and-open", "read-version", "read-rfc"],
}
STOCK_ATTENTION = "sdpa"  # transformers' default


class SpeedComparison(TypedDict):
    """The mean time of a step with our policy, with stock `generate` and, if there is one, with a server."""

    steps: int
    step_ms: float
    stock_ms: float
    speedup: float
    server_ms: NotRequired[float]
    server_speedup: NotRequired[float]


class PolicyResult(SpeedComparison):
    """The comparison over all steps, and over those of each suite."""

    baseline: str
    peak_mb: int
    suites: dict[str, SpeedComparison]


@dataclass
class TimedStep:
    """A prompt, the token count of its reply, and the seconds that each implementation took."""

    messages: list[Message]
    token_count: int
    own_seconds: float
    stock_seconds: float
    server_seconds: float | None = None


def build_stock_inputs(
    backbone: Backbone, token_ids: list[int], screenshots: Sequence[Screenshot]
) -> dict[str, torch.Tensor]:
    """Return the batch of size 1 that the model's own processor would make of `token_ids` and `screenshots`."""
    input_ids = torch.tensor([token_ids], device=backbone.device)  # (1, tokens)
    inputs = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
    is_grid = isinstance(backbone.vision, GridVision)
    if is_grid:
        inputs["mm_token_type_ids"] = (input_ids == backbone.vision.image_token_id).int()
    images = list(map(backbone.vision.preprocess_screenshot, screenshots))
    if images:
        inputs |= {key: torch.cat([image[key] for image in images], dim=0 if is_grid else 1) for key in images[0]}
    return inputs


@torch.inference_mode()
def time_stock_generate(backbone: Backbone, messages: Sequence[Message], token_count: int) -> float:
    """Return the seconds that `generate` takes for `token_count` tokens after `messages`, without preprocessing."""
    screenshots = [part for message in messages for part in message.parts if isinstance(part, Screenshot)]
    inputs = build_stock_inputs(backbone, build_prompt(backbone, messages).ids, screenshots)
    limits = {"min_new_tokens": token_count, "max_new_tokens": token_count}
    return time_call(lambda: backbone.model.generate(**inputs, **limits).cpu())


def compare_speeds(steps: Sequence[TimedStep]) -> SpeedComparison:
    """Return the mean times of `steps`, and each baseline's time as a multiple of ours."""
    own_seconds = fmean(step.own_seconds for step in steps)
    stock_seconds = fmean(step.stock_seconds for step in steps)
    comparison = SpeedComparison(
        steps=len(steps),
        step_ms=convert_to_ms(own_seconds),
        stock_ms=convert_to_ms(stock_seconds),
        speedup=round(stock_seconds / own_seconds, 2),
    )
    if server_seconds := [step.server_seconds for step in steps if step.server_seconds is not None]:
        comparison["server_ms"] = convert_to_ms(fmean(server_seconds))
        comparison["server_speedup"] = round(fmean(server_seconds) / own_seconds, 2)
    return comparison


def _record_episodes(agent: Agent, seed_count: int) -> dict[str, list[Episode]]:
    seeds = range(FIRST_TEST_SEED, FIRST_TEST_SEED + seed_count)
    episodes = {}
    with tempfile.TemporaryDirectory() as store_directory, agent.session(store_directory) as loop:
        for suite, groups in SUITE_GROUPS.items():
            if suite != "pydocs" or DEBIAN_DOCS.exists():
                with open_suite_tasks(suite, groups, seeds) as tasks:
                    episodes[suite] = [loop.run(task) for task in tasks]
    return episodes


def _iterate_situations(episode: Episode, backbone: Backbone) -> Iterator[Situation]:
    memory = TextMemory(count_tokens=lambda text: len(backbone.encode_text(text)))
    for index, step in enumerate(episode.steps):
        past = replace(episode, steps=episode.steps[:index])
        yield Situation(episode.task, step.observation, past.steps, recalled=memory.recall(past, step.observation))


def _time_episode(episode: Episode, backbone: Backbone, stock_backbone: Backbone) -> Iterator[TimedStep]:
    policy = GrammarPolicy(backbone)  # each episode starts from cold caches
    backbone.encode_screenshot_cached.cache_clear()
    for situation, step in zip(_iterate_situations(episode, backbone), episode.steps, strict=True):
        token_count = len(tokenize_action(backbone, step.action, step.observation))
        messages = backbone.native_dialect.messages(situation)
        own_seconds = time_call(policy.decide, situation, None)
        yield TimedStep(messages, token_count, own_seconds, time_stock_generate(stock_backbone, messages, token_count))


def _measure_peak_megabytes() -> int:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6)


def run_benchmark(repeats: int = 5, server: str | None = None) -> PolicyResult:
    """Record `repeats` seeds of `SUITE_GROUPS`, and time each step. `server` is an endpoint with the same weights."""
    endpoint = Endpoint(server) if server else None
    agent = Agent(memory="text")
    episodes = _record_episodes(agent, repeats)
    peak_megabytes = _measure_peak_megabytes()
    backbone = agent.backbone
    stock_backbone = load_backbone()
    stock_backbone.model.set_attn_implementation(STOCK_ATTENTION)
    first_situation = next(_iterate_situations(episodes["miniwob"][0], backbone))
    time_stock_generate(stock_backbone, backbone.native_dialect.messages(first_situation), 2)  # loads the kernels
    steps_by_suite = {
        suite: [step for episode in episodes[suite] for step in _time_episode(episode, backbone, stock_backbone)]
        for suite in episodes
    }
    all_steps = [step for steps in steps_by_suite.values() for step in steps]
    if endpoint:  # last, since a server's threads keep spinning after it has answered
        for step in all_steps:
            step.server_seconds = time_call(endpoint.generate_text, step.messages, step.token_count)
    return {
        **compare_speeds(all_steps),
        "baseline": f"transformers generate in {stock_backbone.dtype} on {stock_backbone.device}",
        "peak_mb": peak_megabytes,
        "suites": {suite: compare_speeds(steps) for suite, steps in steps_by_suite.items()},
    }


def format_speeds(name: str, comparison: SpeedComparison) -> str:
    """Return `comparison` as one line of text that starts with `name`."""
    template = "{steps:>4} steps: {step_ms} ms against {stock_ms} ms, {speedup}x"
    if "server_ms" in comparison:
        template += "; the server takes {server_ms} ms, {server_speedup}x"
    return f"{name:<8} {template.format_map(comparison)}"


def format_result(result: PolicyResult) -> list[str]:
    """Return a line for each suite of `result`, followed by its summary."""
    return [
        *(format_speeds(suite, comparison) for suite, comparison in result["suites"].items()),
        format_speeds("all", result),
        f"The baseline is {result['baseline']}. Our peak memory was {result['peak_mb']} MB.",
    ]
