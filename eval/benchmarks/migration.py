"""What a bank loses when it is migrated between two policies, in each direction, and to another sentence encoder.

A migrated bank is the worst case here: all its screenshots are thumbnails.
"""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TypedDict

from tqdm import tqdm

from memonaut.agent.agent import Agent
from memonaut.core.errors import InputError
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.eval.decision_scoring import BASELINE_ARM, DecisionArm, DecisionScorer
from memonaut.eval.paired import DECIMALS, Comparison, EpisodeScores, compare_scores, format_comparison
from memonaut.eval.reference_episodes import ReferenceEpisode, record_expert_episodes
from memonaut.eval.results.run_directory import read_json, write_json
from memonaut.memory import Episode, Store
from memonaut.memory.ageing import age
from memonaut.memory.evidence import format_action_line
from memonaut.memory.migration import RecallResult, measure_recall, migrate
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.retrieval.embedders import get_episode_embedder

REVERSE_DIRECTIONS = {"to other": "to shipped", "to shipped": "to other"}
PARTS = (*REVERSE_DIRECTIONS, "encoder")
COMPARED_ARMS = {  # the baseline and the arm of each comparison
    "loss": ("own", "migrated"),
    "writing": ("own", "written"),
    "retrieval": ("written", "migrated"),
    "gain": (BASELINE_ARM, "own"),
}


class RetrievalMetrics(RecallResult):
    """The recall of `memory migrate`'s probe, and of the earlier episode that has a task's action sequence."""

    tasks: int
    telling: float  # the share of `tasks` for which that episode is retrieved


MigrationResult = TypedDict(
    "MigrationResult",
    {"encoder": dict[str, RetrievalMetrics], "to other": dict[str, Comparison], "to shipped": dict[str, Comparison]},
)


def _copy_store(source_directory: Path, directory: Path) -> Store:
    shutil.rmtree(directory, ignore_errors=True)
    return Store(shutil.copytree(source_directory, directory, ignore=shutil.ignore_patterns("bank.db*")))


def _find_ids(bank: Bank, reference: ReferenceEpisode) -> list[str]:
    return bank.search_ids(reference.episode, reference.episode.steps[0].observation.screenshot)


def _load_matches(bank: Bank, store: Store, reference: ReferenceEpisode) -> list[Episode]:
    return list(map(store.load, _find_ids(bank, reference)))


def _score_direction(
    raw_directory: Path, directory: Path, references: Sequence[ReferenceEpisode], old_agent: Agent, new_agent: Agent
) -> dict[str, EpisodeScores]:
    """Return the scores of `new_agent` in each arm.

    `own` has a bank that it encoded at full size, and `migrated` one that was migrated from `old_agent`. `written`
    reads the migrated bank's episodes, but retrieves them as `own` does.
    """
    with (
        _copy_store(raw_directory, directory / "own") as own_store,
        _copy_store(raw_directory, directory / "migrated") as migrated_store,
    ):
        migrated_store.configure(full_size=0)
        age(migrated_store)
        migrate(own_store, policy=new_agent.backbone)
        migrate(migrated_store, policy=old_agent.backbone)
        migrate(migrated_store, policy=new_agent.backbone)
        with Bank(own_store) as own_bank, Bank(migrated_store) as migrated_bank:

            def create_arm(searched_bank: Bank, read_bank: Bank, read_store: Store) -> DecisionArm:
                return DecisionArm(
                    new_agent.create_memory(read_bank), partial(_load_matches, searched_bank, read_store)
                )

            arms = {
                BASELINE_ARM: DecisionArm(None, lambda _: ()),
                "own": create_arm(own_bank, own_bank, own_store),
                "written": create_arm(own_bank, migrated_bank, migrated_store),
                "migrated": create_arm(migrated_bank, migrated_bank, migrated_store),
            }
            scorer = DecisionScorer(new_agent.policy, arms, only_missed=False)
            for reference in tqdm(references, "Deciding", unit="episode"):
                scorer.score_episode(reference)
    return {name: arm.scores for name, arm in arms.items()}


def _find_relevant_episode(reference: ReferenceEpisode) -> Episode:
    """Return the earlier episode that shares the most actions with `reference`. The oldest is outdated."""
    actions = set(map(format_action_line, reference.episode.steps))
    return max(
        reference.earlier[1:], key=lambda episode: len(actions.intersection(map(format_action_line, episode.steps)))
    )


def _measure_retrieval(store: Store, references: Sequence[ReferenceEpisode]) -> RetrievalMetrics:
    with Bank(store) as bank:
        is_retrieved = [
            _find_relevant_episode(reference).id in _find_ids(bank, reference)
            for reference in references
            if reference.earlier
        ]
        return {
            **measure_recall(store, bank),
            "tasks": len(is_retrieved),
            "telling": round(fmean(is_retrieved), DECIMALS),
        }


def _measure_encoder_migration(
    raw_directory: Path, directory: Path, references: Sequence[ReferenceEpisode], encoder_name: str
) -> dict[str, RetrievalMetrics]:
    with _copy_store(raw_directory, directory / "encoder") as store:
        metrics = {"old": _measure_retrieval(store, references)}
        with Bank(store, partial(get_episode_embedder, encoder_name)) as bank:
            bank.embed_all()
        # Simulates a migration that was killed halfway.
        with closing(sqlite3.connect(store.directory / "bank.db", autocommit=True)) as connection:
            connection.execute(
                "DELETE FROM embeddings WHERE model = ? AND number % 2", [get_episode_embedder(encoder_name).name]
            )
        metrics["half-migrated"] = _measure_retrieval(store, references)
        migrate(store, encoder_name)
        metrics["rebuilt"] = _measure_retrieval(store, references)
    return metrics


def _compare_direction(output_directory: Path, direction: str) -> dict[str, Comparison]:
    scores = read_json(output_directory / f"{direction}.json")
    if scores is None:
        return {}
    comparisons = {
        name: compare_scores(scores[baseline], scores[arm]) for name, (baseline, arm) in COMPARED_ARMS.items()
    }
    if reverse_scores := read_json(output_directory / f"{REVERSE_DIRECTIONS[direction]}.json"):
        comparisons["reading"] = compare_scores(reverse_scores["own"], scores["own"])
    return comparisons


def run_benchmark(
    policy: str | None = None,
    compressor: str | None = None,
    retriever: str = "sentence-transformers/all-mpnet-base-v2",
    out: Path = Path("runs/migration"),
    seeds: int = 58,
    parts: Sequence[str] = PARTS,
) -> MigrationResult:
    """Run the `parts` that the directory `out` lacks on `seeds` seeds of Trails, and return all that it has.

    `policy` and its `compressor` are compared with the shipped ones, and `retriever` with the default sentence encoder.
    Raises `InputError` for an unknown part, or for a direction without `policy` and `compressor`.
    """
    for part in parts:
        if part not in PARTS:
            raise InputError(f"--parts takes {';'.join(PARTS)}, got {part!r}.")
        if part in REVERSE_DIRECTIONS and not (policy and compressor):
            raise InputError(f"The part {part!r} needs --policy and --compressor. Give both, or --parts encoder.")
    raw_directory = out / "raw"
    with Store(raw_directory) as store:
        references = record_expert_episodes(
            store, "trails", ["working", "episodic"], range(FIRST_TEST_SEED, FIRST_TEST_SEED + seeds)
        )
    agents = {"to shipped": Agent(memory="latent"), "to other": Agent(policy, "latent", compressor=compressor)}
    for part in parts:
        path = out / f"{part}.json"
        if path.exists():
            continue
        if part == "encoder":
            write_json(path, _measure_encoder_migration(raw_directory, out / part, references, retriever))
        else:
            old_agent = agents[REVERSE_DIRECTIONS[part]]
            write_json(path, _score_direction(raw_directory, out / part, references, old_agent, agents[part]))
    return {
        "encoder": read_json(out / "encoder.json") or {},
        "to other": _compare_direction(out, "to other"),
        "to shipped": _compare_direction(out, "to shipped"),
    }


def format_result(result: MigrationResult) -> list[str]:
    """Return a line for each comparison and each state of the sentence encoder in `result`."""
    lines = [format_comparison(f"to other, {name}", comparison) for name, comparison in result["to other"].items()]
    lines += [format_comparison(f"to shipped, {name}", comparison) for name, comparison in result["to shipped"].items()]
    template = "probe recall {recall} of {probes}; the relevant episode is retrieved for {telling:.1%} of {tasks} tasks"
    return lines + [f"encoder, {state:<13} {template.format_map(row)}" for state, row in result["encoder"].items()]
