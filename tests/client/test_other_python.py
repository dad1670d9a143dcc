import os
import subprocess
import sys

import pytest

from kernelpair.client.client import Client
from kernelpair.examples import EXAMPLES_DIRECTORY, RECORDING
from kernelpair.model.errors import InputError, SetupError
from kernelpair.model.execution_host import resolve_host
from kernelpair.model.tuning import TuneOptions
from remote_hosts import create_venv, write_script
from support import find_failures, format_pair_source, run_paths, run_sources

CLIENT_PACKAGES = (
    "cattrs",
    "click",
    "cloudpickle",
    "numpy",
    "nvidia-ml-py",
    "pygments",
    "pyqtgraph",
    "PySide6-Essentials",
)
NO_TORCH_SCRIPT = """
import sys
from importlib.util import find_spec
from pathlib import Path
from PySide6.QtWidgets import QApplication
from driver import WindowDriver
from kernelpair.gui.main_window import MainWindow

assert not (find_spec("torch") or find_spec("triton"))
report, pair, python = sys.argv[1:]
application, window = QApplication([]), MainWindow()
window.show()
user, picker = WindowDriver(window), window.picker
user.wait_until(lambda: picker.currentText() == "Nothing can run here")
user.drop_files(Path(report))
assert user.select_pair("bias_gelu").headline.gpu.value.text().endswith("faster")
assert not window.banner.text
user.session.clear()

picker.activated.emit(picker.findText("Another Python…"))
(dialog := application.activeModalWidget()).python.setText(python)
dialog.accept()
user.wait_until(lambda: picker.currentText().startswith(f"{python}: No GPU"))
user.drop_files(Path(pair))
window.commands.run.trigger()
user.wait_until(lambda: not user.session.running_items)
print(user.items[0].status)
window.close()

window = MainWindow()
window.show()
user.wait_until(lambda: window.picker.findText(python) >= 0)
window.close()
"""


def test_window_without_torch_opens_reports_runs_remotely_and_saves_host(
    isolated_home, minimal_python, tmp_path
):
    client = create_venv(tmp_path / "client", *CLIENT_PACKAGES, "qtawesome", "pyyaml")
    root = EXAMPLES_DIRECTORY.parents[2]
    path = os.pathsep.join(str(root / name) for name in ("app", "profiler", "resources", "tests"))
    command = [client, "-c", NO_TORCH_SCRIPT, RECORDING, EXAMPLES_DIRECTORY / "tiny_add.py", minimal_python]
    process = subprocess.run(
        command,
        env=os.environ | {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert (process.stdout.strip(), process.returncode) == ("correct", 0), process.stderr


def test_python_is_resolved_from_venv_directory_and_invalid_path_is_rejected(minimal_python):
    assert resolve_host(minimal_python.parents[1]).python == str(minimal_python)
    with pytest.raises(InputError, match="not an executable Python"):
        resolve_host(__file__)


@pytest.mark.gpu
def test_gpu_run_requires_only_torch_and_triton(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    host = resolve_host(create_venv(tmp_path / "minimal", "torch", "triton"))
    assert subprocess.run([host.python, "-c", "import numpy"], capture_output=True).returncode
    with Client() as client:
        correct, incorrect = run_sources(
            client,
            tmp_path,
            {"a": format_pair_source(), "b": format_pair_source("x")},
            "cuda:0",
            execution_host=host,
            inspect=True,
        ).values()
        (tuned,) = run_paths(client, [tmp_path / "a.py"], "cuda:0", execution_host=host, tune=TuneOptions())
    assert (find_failures([correct, tuned]), incorrect.outcome.verdict) == ({}, "incorrect")
    assert (correct.notes, tuned.notes) == ((), ())
    assert all((correct.timing, correct.samples, correct.ceilings, tuned.attempts[-1].gpu_time_us))


@pytest.mark.gpu
def test_missing_c_compiler_is_reported_with_remedy(tmp_path):
    host = resolve_host(write_script(tmp_path / "python", f'CC=none exec {sys.executable} "$@"'))
    with (
        Client() as client,
        pytest.raises(SetupError, match="needs a C compiler: sudo apt-get install gcc"),
    ):
        run_sources(client, tmp_path, {"k": format_pair_source()}, "cuda:0", execution_host=host)
