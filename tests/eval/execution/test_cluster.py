"""A real Ray cluster of two nodes on loopback, in its own process."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from memonaut.eval.results.run_directory import read_results
from memonaut.memory import Store

TIMEOUT_SECONDS = 500


def list_outcomes(results):
    return {task_id: (result.success, result.steps, result.answer) for task_id, result in results.items()}


@pytest.mark.skipif(not find_spec("ray"), reason="Ray has no build for this Python")
def test_cluster_with_a_killed_node_records_each_task_once_as_a_serial_run_does(tmp_path):
    # Without this file a head node queries cloud metadata services, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 1")
    cache_variables = {
        "HF_HOME": str(Path.home() / ".cache/huggingface"),
        "PLAYWRIGHT_BROWSERS_PATH": str(Path.home() / ".cache/ms-playwright"),
    }
    overrides = {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    process = subprocess.run(
        [sys.executable, Path(__file__).with_name("two_nodes.py"), tmp_path],
        env=cache_variables | os.environ | overrides,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert process.returncode == 0, process.stderr[-3000:]
    serial_results = read_results(tmp_path / "serial")
    cluster_results = read_results(tmp_path / "cluster")
    lines = (tmp_path / "cluster/results.jsonl").read_text().splitlines()
    assert len(serial_results) == 12
    assert sorted(json.loads(line)["task"] for line in lines) == sorted(serial_results)
    assert list_outcomes(cluster_results) == list_outcomes(serial_results)
    assert max(result.attempts for result in cluster_results.values()) == 2
    with Store(tmp_path / "cluster") as store:
        episodes = [store.load(header.id) for header in store.headers()]
    assert sorted(episode.id for episode in episodes) == sorted(result.episode for result in cluster_results.values())
    assert all(step.observation.screenshot for episode in episodes for step in episode.steps)
