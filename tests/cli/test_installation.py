import configparser
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

from click.testing import CliRunner

from kernelpair.cli.main import main

ROOT = Path(__file__).parents[2]


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_wheel_contains_exactly_the_package_files(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel_files = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert wheel_files == {
        str(path.relative_to(ROOT / part))
        for part in ("app", "profiler", "resources")
        for path in (ROOT / part / "kernelpair").rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_examples_are_copied_without_overwriting(tmp_path):
    assert invoke_cli("examples", tmp_path).exit_code == 0
    assert len(invoke_cli("list", tmp_path).output.splitlines()) == 8
    (edited := tmp_path / "matmul.py").write_text("mine")
    assert (invoke_cli("examples", tmp_path).exit_code, edited.read_text()) == (2, "mine")


def test_launcher_ignores_shadowing_modules_and_can_be_removed(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("app", "profiler", "kernelpair", "click"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a shadowing module was imported')")
    assert invoke_cli("launcher").exit_code == 0
    (entry := configparser.ConfigParser(interpolation=None)).read(
        tmp_path / "applications/kernelpair.desktop"
    )
    *command, files = shlex.split(entry["Desktop Entry"]["Exec"])
    process = subprocess.run([*command, "--help"], cwd=tmp_path, capture_output=True, text=True)
    assert (files, "Open the window" in process.stdout) == ("%F", True)
    assert list(tmp_path.rglob(f"{entry['Desktop Entry']['Icon']}.svg"))
    assert invoke_cli("launcher", "--remove").exit_code == 0
    assert not [*tmp_path.rglob("*.svg"), *tmp_path.rglob("*.desktop")]


def test_doctor_reports_missing_dependencies_with_remedies(isolated_home, tmp_path, monkeypatch):
    monkeypatch.setattr("kernelpair.engine.fork_server.find_spec", lambda name: name != "triton")
    for name in ("PATH", "CUDA_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    invocation = invoke_cli("doctor")
    lines = {line.split()[1]: line for line in invocation.output.splitlines()}
    remedies = {
        "Workers": "pip install",
        "nvcc": "CUDA toolkit",
        "ssh": "openssh",
        "Launcher": "kernelpair launcher",
    }
    assert (invocation.exit_code, "no triton" in lines["Workers"]) == (1, True)
    assert [topic for topic, remedy in remedies.items() if remedy not in lines[topic]] == []
