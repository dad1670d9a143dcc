"""Runs a batch on a two-node Ray cluster and kills a node: `two_nodes.py DATASET PYTHON GPUS_PER_NODE`.

It must be started in separate namespaces that have only a loopback interface.
"""

import socket
import subprocess
import sys

assert [name for _, name in socket.if_nameindex()] == ["lo"]
socket.sethostname("localhost")  # prevents a DNS lookup of the host name by Ray
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

from ray.cluster_utils import Cluster  # noqa: E402

from kernelpair.store import history  # noqa: E402
from support import wait_until  # noqa: E402

dataset, python, gpu_count = sys.argv[1:]
node_options = {
    "num_cpus": 1,
    "num_gpus": int(gpu_count),
    "node_ip_address": "127.0.0.1",
    "object_store_memory": 80 * 2**20,
}
health_check_config = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 5000,
}
cluster = Cluster(
    initialize_head=True,
    head_node_args=node_options | {"include_dashboard": False, "_system_config": health_check_config},
)
target_node = cluster.add_node(**node_options)
target_pid = target_node.all_processes["raylet"][0].process.pid
options = ["--ray", cluster.address, "--python", python, "--device", "cpu"]
with subprocess.Popen([sys.executable, "-m", "kernelpair.cli", "run", dataset, *options]) as batch:

    def has_target_node_result():
        assert batch.poll() is None, "the batch exited before the target node produced a result"
        return any(
            result.log.strip() == str(target_pid)
            for run in history.runs()
            for result in history.iter_run_results(run.id)
        )

    wait_until(has_target_node_result, 200)
    cluster.remove_node(target_node, allow_graceful=False)
    print(f"Killed {target_pid}", flush=True)
cluster.shutdown()
