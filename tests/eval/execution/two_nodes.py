"""Runs the same tasks serially and on two nodes, one of which is killed after the third result."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ray.cluster_utils import Cluster

from memonaut.eval import evaluate
from memonaut.eval.results.run_directory import read_results

directory = Path(sys.argv[1])
selection = {"only": ["plain"], "seeds": range(100_000, 100_012)}
evaluate("trails", directory / "serial", **selection)
node_options = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
cluster = Cluster(initialize_head=True, head_node_args=node_options | {"include_dashboard": False})
try:
    second_node = cluster.add_node(**node_options)
    with ThreadPoolExecutor(1) as executor:
        run = executor.submit(evaluate, "trails", directory / "cluster", ray=cluster.address, **selection)
        while len(read_results(directory / "cluster")) < 3 and not run.done():
            time.sleep(0.05)
        cluster.remove_node(second_node, allow_graceful=False)
        run.result()
finally:
    cluster.shutdown()
