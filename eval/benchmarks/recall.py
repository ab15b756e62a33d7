"""The recall and speed of each method on needles in 32,000 tokens of real pages, and an episode's size on disk."""

import sqlite3
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, median
from typing import TypedDict

from tqdm import tqdm

from memonaut.checkpoints import LOCATOR, PIXELS_ONLY
from memonaut.envs.observation import Observation
from memonaut.eval.benchmarks.environment import locate_python_docs
from memonaut.eval.benchmarks.needles import Needle, TokenCounter, browse_docs, create_token_counter, load_needle_set
from memonaut.eval.benchmarks.timing import time_call
from memonaut.eval.results.metrics import compute_wilson_interval
from memonaut.memory.ageing import age
from memonaut.memory.baselines import TEXT_TOKEN_BUDGET
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.ledger import search
from memonaut.memory.optical.memory import MAX_HIT_COUNT, OpticalMemory, format_hits
from memonaut.memory.optical.rendering import restore_screenshot
from memonaut.memory.retrieval.sentence_encoder import get_sentence_encoder
from memonaut.memory.storage.store import Store
from memonaut.memory.storage.thumbnails import age_observation

TOKEN_BUDGETS = (600, TEXT_TOKEN_BUDGET)  # OCR-Memory's prompts take about the first
STORED_EPISODE_STEPS = 15
USED_BYTES_QUERY = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class MethodMetrics(TypedDict):
    """The recall of one method within one token budget, over `n` needles and in each category."""

    budget: int
    method: str
    n: int
    recall: float
    ci95: list[float]
    tokens: int  # the mean length of what was recalled
    alike: float
    reworded: float


class RecallResult(TypedDict):
    """The result of `memonaut bench recall`."""

    steps: int
    needles: list[MethodMetrics]
    verbatim: float  # the share of the locator's `lines` that occur on a page
    lines: int
    median_ms: int
    slowest_ms: int
    encoding_ms: int  # for each step
    restoring_ms: int
    fresh_kb: int
    aged_kb: int


@dataclass
class _BudgetRun:
    encoding_seconds: float
    recall_seconds: list[float] = field(default_factory=list)
    recalled_lines: dict[str, list[Sequence[str]]] = field(default_factory=lambda: defaultdict(list))  # by method


def _fetch_best_passages(
    memory: OpticalMemory, scores: Mapping[int, float], episode: Episode, token_budget: int, count_tokens: TokenCounter
) -> list[str]:
    """Return the lines of the passages with the highest `scores`, under the locator's own limits."""
    entries = [memory.index.entries[row] for row in sorted(scores, key=lambda row: -scores[row])]
    hits = [(entry, 1.0) for entry in entries if entry.passage][:MAX_HIT_COUNT]
    return format_hits(hits, episode.id, token_budget, count_tokens)[0]


def _recall_needles(
    history: Episode, needles: Sequence[Needle], token_budget: int, count_tokens: TokenCounter
) -> _BudgetRun:
    memory = OpticalMemory(token_budget, count_tokens, LOCATOR)
    pixels_only_memory = OpticalMemory(token_budget, count_tokens, PIXELS_ONLY)
    pixels_only_memory.index = memory.index
    run = _BudgetRun(time_call(memory.update_index, history))
    blank_page = Observation("")
    for needle in tqdm(needles, "Recalling", leave=False):
        episode = replace(history, task=needle.question)
        start = time.perf_counter()
        run.recalled_lines["locator"].append(memory.recall(episode, blank_page).lines)
        run.recall_seconds.append(time.perf_counter() - start)
        run.recalled_lines["pixels-only"].append(pixels_only_memory.recall(episode, blank_page).lines)
        cosines = memory.index.arrays["vectors"] @ get_sentence_encoder().embed([needle.question])[0]
        baseline_scores = {
            "bm25": memory.index.ranking.score_texts((needle.question, 1)),
            "dense": dict(enumerate(cosines)),
        }
        for method, scores in baseline_scores.items():
            run.recalled_lines[method].append(_fetch_best_passages(memory, scores, episode, token_budget, count_tokens))
    return run


def _score_method(
    method: str,
    token_budget: int,
    needles: Sequence[Needle],
    recalled_lines: Sequence[Sequence[str]],
    count_tokens: TokenCounter,
) -> MethodMetrics:
    hits_by_category = defaultdict(list)
    for needle, lines in zip(needles, recalled_lines, strict=True):
        hits_by_category[needle.category].append(any(needle.text in line for line in lines))
    hit_count = sum(map(sum, hits_by_category.values()))
    return MethodMetrics(
        budget=token_budget,
        method=method,
        n=len(needles),
        recall=hit_count / len(needles),
        ci95=compute_wilson_interval(hit_count, len(needles)),
        tokens=round(fmean(count_tokens("\n".join(lines)) for lines in recalled_lines)),
        alike=fmean(hits_by_category["alike"]),
        reworded=fmean(hits_by_category["reworded"]),
    )


def _measure_store_bytes(directory: Path) -> int:
    """Return the size of the images, and of the database pages that are in use."""
    byte_count = sum(path.stat().st_size for path in directory.rglob("*.jpg"))
    for path in directory.glob("*.db"):
        with closing(sqlite3.connect(path)) as connection:
            byte_count += connection.execute(USED_BYTES_QUERY).fetchone()[0]
    return byte_count


def _measure_episode_kb(steps: Sequence[Step], is_aged: bool) -> int:
    """Return the mean size that an episode cut from `steps` adds to a store, with its share of the search index."""
    starts = range(0, len(steps) - STORED_EPISODE_STEPS, STORED_EPISODE_STEPS + 1)
    with tempfile.TemporaryDirectory() as directory, Store(directory) as store:
        search(store, "index")
        empty_bytes = _measure_store_bytes(store.directory)
        for start in starts:
            stop = start + STORED_EPISODE_STEPS
            final = steps[stop].observation
            store.save(Episode("Read", final.url, status="answered", steps=list(steps[start:stop]), final=final))
        search(store, "index")
        if is_aged:
            store.configure(full_size=0)
            age(store)
        return round((_measure_store_bytes(store.directory) - empty_bytes) / len(starts) / 1000)


def run_benchmark(docs: Path | None = None, split: str = "test") -> RecallResult:
    """Browse the documentation `docs`, age its screenshots, and recall the needles of `split` within each budget."""
    needle_set = load_needle_set(split)
    count_tokens = create_token_counter()
    steps = browse_docs(locate_python_docs(docs), needle_set, count_tokens)
    aged_steps = [replace(step, observation=age_observation(step.observation)) for step in steps]
    history = Episode("", steps[0].observation.url, steps=aged_steps)
    runs = {budget: _recall_needles(history, needle_set.needles, budget, count_tokens) for budget in TOKEN_BUDGETS}
    page_text = "\n".join(line for step in steps for line in step.observation.all_lines)
    locator_lines = [line for run in runs.values() for lines in run.recalled_lines["locator"] for line in lines]
    is_verbatim = [line.removeprefix("- ") in page_text for line in locator_lines if line.startswith("- ")]
    recall_seconds = [seconds for run in runs.values() for seconds in run.recall_seconds]
    return RecallResult(
        steps=len(steps),
        needles=[
            _score_method(method, budget, needle_set.needles, recalled_lines, count_tokens)
            for budget, run in runs.items()
            for method, recalled_lines in run.recalled_lines.items()
        ],
        verbatim=fmean(is_verbatim),
        lines=len(is_verbatim),
        median_ms=round(1000 * median(recall_seconds)),
        slowest_ms=round(1000 * max(recall_seconds)),
        encoding_ms=round(
            1000 * runs[TOKEN_BUDGETS[-1]].encoding_seconds / len(steps)
        ),  # the models are loaded by then
        restoring_ms=round(1000 * median(time_call(restore_screenshot, step.observation) for step in aged_steps)),
        fresh_kb=_measure_episode_kb(steps, is_aged=False),
        aged_kb=_measure_episode_kb(steps, is_aged=True),
    )


def format_result(result: RecallResult) -> list[str]:
    """Return a line for each method and budget of `result`, followed by its times and sizes."""
    method_template = (
        "{method:<11} within {budget} tokens: {recall:.0%} of {n} (95%: {ci95[0]:.0%} to {ci95[1]:.0%}), "
        "{alike:.0%} of the alike and {reworded:.0%} of the reworded, in {tokens} tokens"
    )
    summary_templates = (
        "{verbatim:.1%} of {lines} recalled lines are verbatim.",
        "A recall takes {median_ms} ms, at most {slowest_ms}. Restoring a thumbnail takes {restoring_ms} ms.",
        "Encoding takes {encoding_ms} ms for each of the {steps} steps.",
        "A 15-step episode takes {fresh_kb} kB, and {aged_kb} kB once aged.",
    )
    return [
        *map(method_template.format_map, result["needles"]),
        *(template.format_map(result) for template in summary_templates),
    ]
