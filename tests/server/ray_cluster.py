"""Runs a batch on two Ray nodes, and kills one in the middle of a take. Only for a namespace of its own.

python -m tests.server.ray_cluster JOBS.toml
"""

import os
import subprocess
import sys
from contextlib import suppress

import psutil
from ray.cluster_utils import Cluster

from tests.server.helpers import WCRAFTER, until


def frozen_in_a_take(node):
    """Stops the node's process that is writing a take, if there is one."""
    for process in node.children(recursive=True):
        with suppress(psutil.Error):
            if "wcrafter_server.base.children" in process.cmdline():
                process.suspend()
                if any(".batch/staging" in file.path for file in process.open_files()):
                    return True
                process.resume()
    return False


def main(job_file):
    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    # Ray only counts GPUs, so the nodes can claim one each.
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    node = {"num_cpus": 1, "num_gpus": 1, "object_store_memory": 80_000_000, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    try:
        second = psutil.Process(cluster.add_node(**node).all_processes["raylet"][0].process.pid)
        batch = subprocess.Popen([*WCRAFTER, "batch", job_file, "--ray", cluster.gcs_address])
        until(lambda: batch.poll() is not None or frozen_in_a_take(second), "a take on the second node")
        for process in (second, *second.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return batch.wait(300)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
