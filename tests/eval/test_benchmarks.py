import inspect
from importlib import import_module

import pytest

from memonaut.envs import InputError
from memonaut.eval.benchmarks import store
from memonaut.eval.benchmarks.browser import compare_timings
from memonaut.eval.benchmarks.registry import BENCHMARK_OPTIONS, run_named_benchmark


@pytest.mark.parametrize("name", BENCHMARK_OPTIONS)
def test_benchmark_takes_its_registered_options_and_requires_none(name):
    benchmark = import_module(f"memonaut.eval.benchmarks.{name}")
    parameters = inspect.signature(benchmark.run_benchmark).parameters
    assert set(BENCHMARK_OPTIONS[name]) <= parameters.keys()
    assert [parameter.name for parameter in parameters.values() if parameter.default is parameter.empty] == []
    assert callable(benchmark.format_result)


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("store", {"repeats": 2}, "--repeats does not apply to the benchmark store"),
        ("policy", {"repeats": 0}, "--repeats must be at least 1, got 0"),
        ("migration", {}, "'to other' needs --policy and --compressor"),
        ("migration", {"parts": ["encodr"]}, "got 'encodr'"),
        ("unlearning", {"arms": ["memorised", "parameters only"]}, "needs the results of 'both'"),
    ],
)
def test_invalid_option_is_refused_before_any_output(name, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run_named_benchmark(name, options)
    assert list(tmp_path.iterdir()) == []


def test_store_benchmark_runs_each_command(monkeypatch):
    monkeypatch.setattr(store, "STORE_SIZES", (8,))
    result, lines = run_named_benchmark("store", {})
    assert list(result["8"]) == [line.split()[2] for line in lines] == ["open", "list", "index", "search", "forget"]


def test_browser_speedup_is_against_the_fastest_peer_on_each_page():
    def create_timings(small_page, large_page):
        pages = {"small": small_page, "large": large_page}
        return {page: {"observe": observe_ms, "step": step_ms} for page, (observe_ms, step_ms) in pages.items()}

    result = compare_timings(
        {
            "memonaut": create_timings((10, 20), (30, 40)),
            "floor": create_timings((10, None), (15, None)),
            "browser-use 1": create_timings((20, 900), (None, None)),
            "browser-use 0": create_timings((70, 50), (990, 400)),
            "browsergym": create_timings((90, 40), (960, 320)),
        }
    )
    assert (result["observe_speedup"], result["step_speedup"], result["worst_ratio_to_floor"]) == (8, 4, 2)
