import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest

from kernelpair.api import SetupError, overview, read_report, results_of, runs
from kernelpair.client.transports import connectors
from kernelpair.examples import RECORDING
from kernelpair.model.execution_host import ExecutionHost
from remote_hosts import SYSTEM_PATH, require
from support import scale_gpu_times, write_dataset

ROW_COUNT = 60
# The PID namespace ensures that every process of the cluster exits with the test.
UNSHARE_COMMAND = [
    "unshare",
    "--map-root-user",
    "--net",
    "--uts",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]


def build_offline_ray_environment(home):
    """Return environment variables that disable Ray's usage statistics and address discovery.

    The bootstrap config names a provider, so that Ray queries no cloud metadata service.
    """
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    disabled_options = (
        "RAY_USAGE_STATS_ENABLED",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
        "RAY_ENABLE_AUTO_CONNECT",
    )
    inherited_variables = {
        name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
    }
    return (
        inherited_variables | dict.fromkeys(disabled_options, "0") | {"HOME": str(home), "PATH": SYSTEM_PATH}
    )


@pytest.mark.parametrize("gpu_count", [1, 0])
def test_pairs_of_lost_node_are_rerun_and_recorded_once(isolated_home, minimal_python, tmp_path, gpu_count):
    require(find_spec("ray"), "Ray")
    require(not subprocess.run([*UNSHARE_COMMAND, "true"], capture_output=True).returncode, "namespaces")
    dataset = write_dataset(tmp_path / "rows.jsonl", ROW_COUNT)
    print_node_source = "\nimport os, time\nprint(os.environ['RAY_RAYLET_PID'])\ntime.sleep(0.2)\n"
    rows = map(json.loads, dataset.read_text().splitlines())
    dataset.write_text(
        "\n".join(json.dumps(row | {"triton_code": row["triton_code"] + print_node_source}) for row in rows)
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as short_directory:  # socket paths have a length limit
        environment = build_offline_ray_environment(tmp_path) | {
            "RAY_TMPDIR": short_directory,
            "TMPDIR": short_directory,
            "PYTHONPATH": str(Path(__file__).parents[1]),
        }
        command = [
            *UNSHARE_COMMAND,
            sys.executable,
            Path(__file__).with_name("two_nodes.py"),
            dataset,
            minimal_python,
            str(gpu_count),
        ]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert process.returncode == 0, process.stderr[-3000:]

    (run,) = runs()
    results = list(results_of(run.id))
    assert [(result.pair.row, result.outcome.verdict) for result in results] == [
        (str(row), "incorrect" if row % 7 == 1 else "correct") for row in range(ROW_COUNT)
    ], process.stderr[-3000:]
    assert Counter(re.findall(r"row (\d+)", process.stdout)) == Counter(map(str, range(ROW_COUNT)))
    counts_by_node = Counter(result.log.strip() for result in results)
    assert len(counts_by_node) == 2
    assert 0 < counts_by_node[re.search(r"Killed (\d+)", process.stdout)[1]] < ROW_COUNT / 2


def test_ray_client_address_without_grpcio_names_the_package(monkeypatch):
    require(find_spec("ray"), "Ray")
    monkeypatch.setattr(connectors, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"pip install 'ray\[client\]'"):
        connectors.create_connector(ExecutionHost(ray="ray://127.0.0.1:10001"))


def test_summary_separates_gpu_models():
    first = next(result for result in read_report(RECORDING) if result.timing)
    other_device = replace(first.device, model=replace(first.device.model, name="T4"))
    summary = overview([first, first, replace(scale_gpu_times(first, 2), device=other_device)])
    assert (summary.gpu_speedup, summary.verdicts.total()) == (None, 3)
    speedups = {name: device_summary.gpu_speedup for name, device_summary in summary.by_device.items()}
    assert speedups["T4"] == pytest.approx(speedups[first.device.checked_on] / 2)
    assert "On T4: 1 pair" in str(summary)
