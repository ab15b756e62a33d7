"""The benchmarks by name. Importing this module loads none of them.

A benchmark is the module of its name in this package. It defines `run_benchmark`, whose keywords are its options and
whose result is JSON, and `format_result`, which returns that result as lines of text.
"""

from collections.abc import Mapping
from importlib import import_module

from memonaut.core.errors import InputError

BENCHMARK_OPTIONS = {
    "browser": ("repeats", "docs"),
    "policy": ("repeats", "server"),
    "memory": ("repeats",),
    "recall": ("docs",),
    "provenance": ("repeats", "docs"),
    "runner": ("repeats",),
    "store": (),
    "commands": ("docs",),
    "teaching": ("repeats",),
    "diagnosis": ("repeats", "episodes"),
    "writes": ("only", "runs"),
    "fallback": ("only", "tasks", "out"),
    "gpu": ("episodes", "decisions", "steps"),
    "migration": ("policy", "compressor", "retriever", "out", "seeds", "parts"),
    "unlearning": ("out", "max_steps", "seeds", "arms"),
}
OPTION_MINIMUMS = {"repeats": 1, "runs": 1, "decisions": 1, "steps": 2, "seeds": 1, "max_steps": 1}


def _format_flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def run_named_benchmark(name: str, options: Mapping[str, object]) -> tuple[object, list[str]]:
    """Run the benchmark `name` with `options`, and return its result as JSON data and as lines of text.

    Raises `InputError` for an option that the benchmark does not take, or whose value is too small.
    """
    for option, value in options.items():
        if option not in BENCHMARK_OPTIONS[name]:
            flags = ", ".join(map(_format_flag, BENCHMARK_OPTIONS[name])) or "no options"
            raise InputError(f"{_format_flag(option)} does not apply to the benchmark {name}, which takes {flags}.")
        if isinstance(value, int) and value < OPTION_MINIMUMS.get(option, value):
            raise InputError(f"{_format_flag(option)} must be at least {OPTION_MINIMUMS[option]}, got {value}.")
    benchmark = import_module(f"{__package__}.{name}")
    result = benchmark.run_benchmark(**options)
    return result, benchmark.format_result(result)
