"""Measure one part of Memonaut against its baselines."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from memonaut.cli.options import parse_comma_list
from memonaut.cli.output import print_result
from memonaut.eval.benchmarks.registry import BENCHMARK_OPTIONS, run_named_benchmark


def _split_at_semicolons(text: str) -> list[str]:
    return text.split(";")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `memonaut bench` to `parser`. Each benchmark has its own defaults."""
    parser.add_argument("part", choices=BENCHMARK_OPTIONS)
    parser.add_argument("--repeats", type=int, metavar="N", help="per page, or seeds per suite (default: 5)")
    parser.add_argument("--server", metavar="URL", help="for policy: an endpoint with the same weights, to time too")
    parser.add_argument(
        "--docs", type=Path, metavar="DIR", help="Python's HTML docs (default: where python3-doc puts them)"
    )
    parser.add_argument("--episodes", type=Path, metavar="DIR", help="for gpu and diagnosis: a store to reuse")
    writes = parser.add_argument_group("writes and fallback")
    writes.add_argument(
        "--only",
        type=parse_comma_list,
        metavar="A,B",
        help="parts of apps (default: all but test for writes, and test for fallback)",
    )
    writes.add_argument("--tasks", type=int, metavar="N", help="in the fallback's stream (default: 200)")
    writes.add_argument("--runs", type=int, metavar="N", help="of the random policy (default: 300)")
    gpu = parser.add_argument_group("gpu")
    gpu.add_argument("--decisions", type=int, metavar="N", help="to time in each precision (default: 16)")
    gpu.add_argument("--steps", type=int, metavar="N", help="of each training stage (default: 30)")
    resumable = parser.add_argument_group("migration, unlearning and fallback")
    resumable.add_argument(
        "--out", type=Path, metavar="DIR", help="a run resumes from it (default: under runs/, or none for fallback)"
    )
    resumable.add_argument("--seeds", type=int, metavar="N", help="per group (default: 58 for migration, otherwise 2)")
    migration = parser.add_argument_group("migration")
    migration.add_argument("--policy", metavar="DIR", help="a second policy, from train/policy.py")
    migration.add_argument("--compressor", metavar="DIR", help="a compressor that was trained against it")
    migration.add_argument("--retriever", metavar="NAME", help="a second sentence encoder (default: all-mpnet-base-v2)")
    migration.add_argument("--parts", type=_split_at_semicolons, metavar="A;B", help="which to run (default: all)")
    unlearning = parser.add_argument_group("unlearning")
    unlearning.add_argument("--max-steps", type=int, metavar="N", help="of training the adapter (default: 340)")
    unlearning.add_argument("--arms", type=_split_at_semicolons, metavar="A;B", help="which to run (default: all)")


def execute(options: Namespace) -> None:
    """Run the benchmark `options.part` with the options that were given, and print its result."""
    names = {name for names in BENCHMARK_OPTIONS.values() for name in names}
    given_options = {name: value for name, value in vars(options).items() if name in names and value is not None}
    print_result(options, *run_named_benchmark(options.part, given_options))
