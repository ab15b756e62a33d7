"""The time that memory adds to a step, early and late in an episode, and the time of a search in a large bank."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from statistics import fmean, median
from typing import NamedTuple, TypedDict

import numpy as np
from tqdm import trange

from memonaut.agent.agent import Agent
from memonaut.agent.deliberation import Deliberation
from memonaut.agent.memory_factory import build_memory
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.policies.local import GrammarPolicy
from memonaut.agent.types import Situation
from memonaut.checkpoints import COMPRESSOR
from memonaut.envs.observation import Observation
from memonaut.envs.pydocs import DEBIAN_DOCS
from memonaut.envs.suites import open_suite_tasks
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.envs.trails.sampler import WordSampler
from memonaut.envs.trails.suite import GROUPS, generate_site
from memonaut.eval.benchmarks.timing import convert_to_ms, time_call
from memonaut.eval.reference_episodes import ReferenceEpisode, create_padding_steps, record_expert_episodes
from memonaut.memory.baselines import TEXT_TOKEN_BUDGET
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.evidence import RECENT_STEPS
from memonaut.memory.interface import Memory
from memonaut.memory.latent.memory import load_compressor
from memonaut.memory.modes import MEMORY_MODES
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.retrieval.embedders import EpisodeEmbedder, get_episode_embedder
from memonaut.memory.storage.store import Store

MODES = ("none", "latent", "full", "replay")
PADDING_STEP_COUNTS = (10, 200)
PYDOCS_TASKS = ("open-faq", "search-word", "search-and-open", "read-rfc")
PYDOCS_MAX_STEPS = 8
BANK_SIZE = 100_000  # in episodes
SEARCH_COUNT = 20
MAX_TASK_SPECS = 2000


class StepTimes(TypedDict):
    """The mean time to recall and decide in each mode, from step number `step` on. It excludes the browser."""

    suite: str
    step: int
    none_ms: float
    latent_ms: float
    recall_ms: float  # the part of `latent_ms` that is spent on recall
    full_ms: float
    replay_ms: float


class SearchTimes(TypedDict):
    """The times of searches in a bank of `episodes` on one site, which is the worst case."""

    episodes: int
    first_ms: float
    median_ms: float
    slowest_ms: float


class MemoryResult(TypedDict):
    """The result of `memonaut bench memory`."""

    baseline: str
    speedup: float
    ratio_to_none: dict[str, float]  # by mode
    steps: list[StepTimes]
    search: SearchTimes


class _StepSeconds(NamedTuple):
    total: float
    recall: float


def _time_decisions(
    backbone: Backbone, memory: Memory | None, reference: ReferenceEpisode, step_indices: range
) -> list[_StepSeconds]:
    episode = reference.episode
    policy = GrammarPolicy(backbone)
    backbone.encode_screenshot_cached.cache_clear()
    durations = []
    for index in step_indices:
        past = replace(episode, steps=episode.steps[:index])
        situation = Situation(episode.task, episode.steps[index].observation, past.steps)
        start = time.perf_counter()
        deliberation = Deliberation(policy, memory, past, situation, reference.earlier)
        deliberation.choose_attempt()
        durations.append(_StepSeconds(time.perf_counter() - start, deliberation.seconds.get("recall", 0)))
    return durations


def _time_steps(backbone: Backbone, suite: str, references: Sequence[ReferenceEpisode], first_step: int) -> StepTimes:
    """Time each mode on `references`, with `first_step` steps of other episodes before each episode's own."""
    compressor = load_compressor(COMPRESSOR, backbone)
    durations: dict[str, list[_StepSeconds]] = defaultdict(list)
    for index, reference in enumerate(references):
        other_episodes = [other.episode for other in references if other is not reference]
        steps = create_padding_steps(other_episodes, first_step) + reference.episode.steps
        padded = reference._replace(episode=replace(reference.episode, steps=steps))
        for mode in reversed(MODES) if index % 2 else MODES:
            mode_compressor = compressor if MEMORY_MODES[mode].compressor else None
            memory = build_memory(
                mode, mode_compressor, lambda text: len(backbone.encode_text(text)), TEXT_TOKEN_BUDGET
            )
            # Untimed steps fill the caches, as in a running episode. Replay has no cache, and is too slow for more.
            warm_up_count = 0 if mode == "replay" else RECENT_STEPS + 1
            stop = first_step + 1 if mode == "replay" else len(steps)
            step_indices = range(first_step - warm_up_count, stop)
            durations[mode] += _time_decisions(backbone, memory, padded, step_indices)[warm_up_count:]
    mean_ms = {mode: convert_to_ms(fmean(duration.total for duration in durations[mode])) for mode in MODES}
    return StepTimes(
        suite=suite,
        step=first_step,
        none_ms=mean_ms["none"],
        latent_ms=mean_ms["latent"],
        recall_ms=convert_to_ms(fmean(duration.recall for duration in durations["latent"])),
        full_ms=mean_ms["full"],
        replay_ms=mean_ms["replay"],
    )


class _RandomEmbedder(EpisodeEmbedder):
    """Gives episodes without a screenshot random vectors. A search costs the same, and the bank builds in seconds."""

    def embed(self, tasks: Sequence[str], screenshots: Sequence[bytes]) -> np.ndarray:
        if any(screenshots):
            return get_episode_embedder().embed(tasks, screenshots)
        return np.random.default_rng(0).normal(0, 0.04, (len(tasks), self.width))


def _fill_bank(store: Store, template: Episode, episode_count: int) -> None:
    seeds = range(min(episode_count, MAX_TASK_SPECS))
    specs = [generate_site(group, seed)[1] for seed, group in zip(seeds, cycle(GROUPS))]
    step = Step(Observation(""), template.steps[0].action)
    for index in trange(episode_count, desc="Filling the bank"):
        seed = index % len(specs)
        task = specs[seed].sample_instruction(WordSampler(seed, str(index)))
        store.save(Episode(task, template.url, status="answered", success=True, steps=[step]))
    with Bank(store, _RandomEmbedder) as bank:
        bank.search_episodes(template)


def _time_searches(store: Store, references: Sequence[ReferenceEpisode], bank_size: int) -> SearchTimes:
    _fill_bank(store, references[0].episode, bank_size)
    with Bank(store) as bank:
        first_seconds, *seconds = (
            time_call(bank.search_episodes, episode, episode.steps[0].observation.screenshot)
            for episode, _ in islice(cycle(references), SEARCH_COUNT + 1)
        )
    return SearchTimes(
        episodes=bank_size,
        first_ms=convert_to_ms(first_seconds),
        median_ms=convert_to_ms(median(seconds)),
        slowest_ms=convert_to_ms(max(seconds)),
    )


def _record_pydocs_episodes(agent: Agent, store_directory: str) -> list[ReferenceEpisode]:
    """Return the policy's own episodes, since these tasks have no expert. Each may recall all the others."""
    with agent.session(store_directory) as loop, open_suite_tasks("pydocs", PYDOCS_TASKS, range(1)) as tasks:
        episodes = [replace(loop.run(task), success=True) for task in tasks]
    return [ReferenceEpisode(episode, [other for other in episodes if other is not episode]) for episode in episodes]


def run_benchmark(repeats: int = 5, bank_size: int = BANK_SIZE) -> MemoryResult:
    """Time `MODES` on `repeats` seeds of Trails and on Python's docs, and searches of `bank_size` episodes."""
    agent = Agent(memory="none", max_steps=PYDOCS_MAX_STEPS)
    seeds = range(FIRST_TEST_SEED, FIRST_TEST_SEED + repeats)
    with tempfile.TemporaryDirectory() as store_directory, Store(store_directory) as store:
        references = {"trails": record_expert_episodes(store, "trails", ["working", "episodic"], seeds)}
        if DEBIAN_DOCS.exists():
            references["pydocs"] = _record_pydocs_episodes(agent, store_directory)
        _time_steps(agent.backbone, "trails", references["trails"][:2], PADDING_STEP_COUNTS[0])  # loads the kernels
        rows = [
            _time_steps(agent.backbone, suite, references[suite], first_step)
            for suite in references
            for first_step in PADDING_STEP_COUNTS
        ]
        search_times = _time_searches(store, references["trails"], bank_size)
    none_ms = sum(row["none_ms"] for row in rows)
    latent_ms = sum(row["latent_ms"] for row in rows)
    full_ms = sum(row["full_ms"] for row in rows)
    return MemoryResult(
        baseline="the same policy, given the raw history (--memory replay)",
        speedup=round(sum(row["replay_ms"] for row in rows) / latent_ms, 2),
        ratio_to_none={"latent": round(latent_ms / none_ms, 2), "full": round(full_ms / none_ms, 2)},
        steps=rows,
        search=search_times,
    )


def format_result(result: MemoryResult) -> list[str]:
    """Return a line for each suite and history length of `result`, followed by its summary."""
    step_template = (
        "{suite:<7} from step {step:>3}: none {none_ms} ms, latent {latent_ms} ms ({recall_ms} of them to recall), "
        "full {full_ms} ms, replay {replay_ms} ms"
    )
    search_template = (
        "A search of {episodes:,} episodes takes {median_ms} ms, at most {slowest_ms}, and {first_ms} the first time."
    )
    return [
        *map(step_template.format_map, result["steps"]),
        "Against none, latent takes {latent}x as long and full {full}x.".format_map(result["ratio_to_none"]),
        f"Latent is {result['speedup']}x as fast as {result['baseline']}.",
        search_template.format_map(result["search"]),
    ]
