"""The `kernelpair run` in an Nsight Compute command selects the same pair with the same settings."""

import shlex
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from kernelpair.api import read_report, results_of, runs
from kernelpair.cli.main import main
from kernelpair.examples import RECORDING
from kernelpair.formats.discover import discover
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.settings import Settings
from kernelpair.model.setup import Setup
from kernelpair.reporting.ncu import build_ncu_command
from support import (
    DATA,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    replay_recording,
    write_dataset,
    write_files,
)

RECORDED = next(result for result in read_report(RECORDING) if result.timing)
FILES = {
    "pair.py": format_pair_source(),
    "k.py": format_kernel_source(),
    "k.py.ref.py": format_reference_source(),
    "problem/task.yml": "tests:\n  - {size: 4, seed: 1}\n  - {size: 8, seed: 1}\n",
    "problem/reference.py": "def generate_input(size, seed): ...\ndef ref_kernel(data): ...\n",
    "mine.py": "def custom_kernel(data): ...\n",
}


def build_command(pair, **settings):
    return build_ncu_command(replace(RECORDED, pair=pair, settings=Settings(**settings)), RECORDED.kernels[0])


def parse_run_arguments(command):
    tokens = shlex.split(command)
    return tokens[tokens.index("kernelpair") + 1 :]


@pytest.mark.parametrize(
    ("names", "reference"),
    [
        (["pair.py"], None),
        (["k.py"], "k.py.ref.py"),
        (["rows.jsonl"], None),
        (["rows.jsonl"], "k.py.ref.py"),
        (["problem", "mine.py"], None),
        ([DATA / "inductor/torch_compile_debug"], None),
        ([DATA / "inductor/torch_2_11.log"], None),
        ([DATA / "readers/chat_completion.jsonl"], None),
    ],
)
def test_command_reproduces_pair_and_settings(isolated_home, tmp_path, names, reference):
    write_files(tmp_path, FILES)
    write_dataset(tmp_path / "rows.jsonl", 3)
    setup = Setup(dtype="float16", rtol="1e-3", domain="-1..1")
    pair = (
        discover([tmp_path / name for name in names], reference and tmp_path / reference, setup)
        .entries[-1]
        .read()
    )
    with replay_recording():
        invocation = CliRunner().invoke(main, parse_run_arguments(build_command(pair, backward=True, seed=7)))
    assert invocation.exit_code in (0, 1), invocation.output
    (result,) = results_of(runs()[0].id)
    assert (result.pair, result.settings.backward, result.settings.seed) == (pair, True, 7)


def test_command_names_only_a_local_python():
    assert f"--python={sys.executable}" in build_command(
        RECORDED.pair, execution_host=ExecutionHost(sys.executable)
    )
    assert "--python" not in build_command(RECORDED.pair, execution_host=ExecutionHost("python3", "gpu-box"))


def test_sweep_point_has_no_command():
    assert build_command(replace(RECORDED.pair, setup=Setup(resize="100=8"))) is None
