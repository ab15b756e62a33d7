"""`memonaut ablate`: memories compared decision by decision, with one policy on recorded steps."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TypedDict

from tqdm import tqdm

from memonaut.agent.agent import Agent
from memonaut.agent.memory_factory import build_memory
from memonaut.agent.model.backbone import Backbone
from memonaut.checkpoints import COMPRESSOR
from memonaut.core.errors import InputError
from memonaut.envs.suites import SUITES
from memonaut.eval.decision_scoring import BASELINE_ARM, GATE_ARM, DecisionArm, DecisionScorer
from memonaut.eval.paired import Comparison, compare_scores, compute_auroc
from memonaut.eval.reference_episodes import (
    ReferenceEpisode,
    create_padding_steps,
    load_mind2web_references,
    record_expert_episodes,
)
from memonaut.eval.results.run_directory import lock_run_directory
from memonaut.eval.selection import DEFAULT_SEEDS
from memonaut.memory.episodes import Episode
from memonaut.memory.interface import Memory
from memonaut.memory.latent.memory import load_compressor
from memonaut.memory.modes import MEMORY_MODES
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.storage.external_copies import register_store
from memonaut.memory.storage.store import Store

INJECTED_EPISODE_COUNT = 3
COMPARED_BASELINES = (BASELINE_ARM, "latent")


@dataclass(frozen=True)
class _ArmConfig:
    mode: str = "latent"
    has_gate: bool = True
    injects_irrelevant: bool = False
    searches_bank: bool = False
    compressor: Path | None = None  # None is the mode's own


VARIANTS = {
    GATE_ARM: _ArmConfig(injects_irrelevant=True),
    "no-gate": _ArmConfig(has_gate=False),
    "injected-no-gate": _ArmConfig(has_gate=False, injects_irrelevant=True),
    "bank": _ArmConfig(searches_bank=True),
    "full-bank": _ArmConfig("full", searches_bank=True),
}


class GateMetrics(TypedDict):
    """How well the gate's scores separate `needed` blocks from `irrelevant` ones, with the count of each."""

    auroc: float
    needed: int
    irrelevant: int


class AblationResult(TypedDict):
    """The result of `ablate`."""

    episodes: int
    against: dict[str, dict[str, Comparison]]  # by baseline, then by arm
    gate: GateMetrics | None  # None without the arm `injected`


def _parse_arm(name: str) -> _ArmConfig:
    if name in MEMORY_MODES:
        return _ArmConfig(name)
    if name in VARIANTS:
        return VARIANTS[name]
    if Path(name).is_dir():
        return _ArmConfig(compressor=Path(name))
    raise InputError(f"The arm {name!r} is neither a directory nor one of: {', '.join((*MEMORY_MODES, *VARIANTS))}.")


def _build_arm_memory(
    config: _ArmConfig, backbone: Backbone, default_compressor: Path | None, token_budget: int
) -> Memory | None:
    directory = MEMORY_MODES[config.mode].compressor
    if directory == COMPRESSOR:
        directory = config.compressor or default_compressor or COMPRESSOR
    compressor = load_compressor(directory, backbone) if directory else None
    if compressor and not config.has_gate:
        compressor.disable_parts(["gate"])
    return build_memory(config.mode, compressor, lambda text: len(backbone.encode_text(text)), token_budget)


def _inject_irrelevant(references: Sequence[ReferenceEpisode], reference: ReferenceEpisode) -> list[Episode]:
    """Return the earlier episodes of `reference`, with episodes of other sites inserted at random indices."""
    rng = random.Random(reference.episode.task_id)
    earlier = list(reference.earlier)
    other_sites = [other for other in references if other.episode.url != reference.episode.url]
    similar = [other for other in other_sites if bool(other.earlier) == bool(earlier)] or other_sites
    for other in rng.sample(similar, min(INJECTED_EPISODE_COUNT, len(similar))):
        earlier.insert(rng.randint(0, len(earlier)), other.episode)
    return earlier


def _search_bank(bank: Bank, reference: ReferenceEpisode) -> list[Episode]:
    return bank.search_episodes(reference.episode, reference.episode.steps[0].observation.screenshot)


def _create_arm(
    config: _ArmConfig, memory: Memory | None, references: Sequence[ReferenceEpisode], bank: Bank
) -> DecisionArm:
    if config.searches_bank:
        return DecisionArm(memory, partial(_search_bank, bank))
    if config.injects_irrelevant:
        return DecisionArm(memory, partial(_inject_irrelevant, references))
    return DecisionArm(memory, attrgetter("earlier"))


def _summarize_arms(arms: dict[str, DecisionArm], scorer: DecisionScorer) -> AblationResult:
    episode_count = len(arms[BASELINE_ARM].scores)
    if not episode_count:
        raise InputError("There is no decision to score. Choose other tasks.")
    comparisons = {}
    for baseline in COMPARED_BASELINES:
        if baseline in arms:
            others = [name for name in arms if name not in (BASELINE_ARM, baseline)]
            comparisons[baseline] = {name: compare_scores(arms[baseline].scores, arms[name].scores) for name in others}
    required = scorer.required_block_scores
    irrelevant = scorer.irrelevant_block_scores
    gate = None
    if required and irrelevant:
        gate = GateMetrics(auroc=compute_auroc(required, irrelevant), needed=len(required), irrelevant=len(irrelevant))
    return AblationResult(episodes=episode_count, against=comparisons, gate=gate)


def ablate(
    source: str | Path,
    out: str | Path,
    arms: Sequence[str],
    *,
    policy: str | None = None,
    compressor: Path | None = None,
    only: Sequence[str] | None = None,
    seeds: range = DEFAULT_SEEDS,
    memory_tokens: int = 48,
    longer: int = 0,
    only_missed: bool = False,
) -> AblationResult:
    """Score each of `arms` on the recorded steps of `source`, and compare it with `none` and with `latent`.

    `source` is a suite, filtered by `only` and `seeds`, or the directory of Mind2Web's shards. Its episodes are stored
    in `out`. An arm is a memory mode, a key of `VARIANTS` or a compressor's directory. `policy` and `compressor`
    replace the shipped ones. `memory_tokens` limits recalled text. `longer` adds that many steps of other episodes to
    the evidence. `only_missed` scores only the steps that `none` gets wrong. Raises `InputError` for a bad argument.
    """
    configs = {name: _parse_arm(name) for name in (BASELINE_ARM, *arms)}
    if longer < 0:
        raise InputError(f"--longer must be at least 0, got {longer}.")
    if memory_tokens < 1:
        raise InputError(f"--memory-tokens must be at least 1, got {memory_tokens}.")
    with lock_run_directory(Path(out)), Store(out) as store, Bank(store) as bank:
        register_store(store.directory)
        agent = Agent(policy)
        if str(source) in SUITES:
            references = record_expert_episodes(store, str(source), only, seeds)
        else:
            references = load_mind2web_references(store, bank, Path(source))
        decision_arms = {}
        for name, config in configs.items():
            memory = _build_arm_memory(config, agent.backbone, compressor, memory_tokens)
            decision_arms[name] = _create_arm(config, memory, references, bank)
        scorer = DecisionScorer(agent.policy, decision_arms, only_missed)
        for index, reference in enumerate(tqdm(references, "Deciding", unit="episode")):
            other_episodes = [other.episode for other in references[index + 1 :] + references[:index]]
            scorer.score_episode(reference, create_padding_steps(other_episodes, longer))
    return _summarize_arms(decision_arms, scorer)
