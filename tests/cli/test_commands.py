import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kernelpair.api import profile, profile_all, read_report, write_csv
from kernelpair.cli.main import main
from support import (
    format_hanging_pair,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    read_pids,
    read_rows,
    write_files,
)

COMMAND = [sys.executable, "-m", "kernelpair.cli"]


@pytest.fixture(autouse=True)
def temporary_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(
        tmp_path,
        {
            "m.py": format_reference_source(),
            "k.py": format_kernel_source(),
            "wrong.py": format_pair_source("3 * x"),
        },
    )


def run_cli(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)


def test_correct_pair_exits_with_0_and_reports_no_timing_on_cpu(tmp_path):
    process = run_cli("run", "k.py", "--reference", "m.py", "--device", "cpu", "--json", "out.json")
    assert process.returncode == 0, process.stderr
    assert "Nothing is timed" in process.stdout
    assert [result.timing for result in read_report(tmp_path / "out.json")] == [None]


def test_incorrect_pair_exits_with_1_and_all_pairs_are_exported(tmp_path):
    assert run_cli("run", ".", "--device", "cpu", "--csv", "out.csv").returncode == 1
    rows = [(row["verdict"], row["blame"], row["checked_on"]) for row in read_rows(tmp_path / "out.csv")]
    assert rows == [("correct", "", "interpreter"), ("incorrect", "kernel", "interpreter")]


def test_interrupted_run_exports_finished_results(tmp_path):
    write_files(tmp_path, {"spins.py": format_hanging_pair(tmp_path / "pids")})
    command = [*COMMAND, "run", "wrong.py", "spins.py", "--device", "cpu", "--csv", "out.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("incorrect"))
        read_pids(tmp_path / "pids")
        run.send_signal(signal.SIGINT)
        assert "1 not run" in run.stdout.read()
    assert (run.returncode, [row["name"] for row in read_rows(tmp_path / "out.csv")]) == (130, ["wrong"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.py"], "absent.py does not exist"),
        (["run", "k.py"], "k.py contains a kernel"),
        (["run", "wrong.py", "--device", "tpu"], "Unknown device"),
        (["run", "wrong.py", "--timeout", "0"], "positive number"),
        (["run", "wrong.py", "--csv", "absent/out.csv"], "does not exist"),
        (["run", "wrong.py", "--csv", "wrong.py"], "would be overwritten"),
        (["run", "wrong.py", "--csv", "a.csv", "--samples", "./a.csv"], "named for two outputs"),
        (["run", "wrong.py", "--budget", "nan"], "budget must be above 0"),
        (["run", "wrong.py", "--sustain", "0.01"], "sustain must be from"),
        (["rnu"], "neither a file nor a command"),
    ],
)
def test_usage_error_exits_with_2_and_reports_cause(arguments, message):
    invocation = CliRunner().invoke(main, arguments)
    assert invocation.exit_code == 2
    assert message in invocation.stderr


def test_list_prints_one_line_per_pair_and_escapes_control_characters(tmp_path):
    write_files(tmp_path, {"a\x1b[2J\n.py": format_pair_source()})
    lines = CliRunner().invoke(main, ["list", "."], color=True).stdout.splitlines()
    assert len(lines) == 3
    assert lines[0].startswith(r"a\x1b[2J\n")


def test_doctor_reports_worker_versions():
    process = run_cli("doctor")
    assert process.returncode == 0
    assert "Triton 3." in process.stdout


def test_api_returns_same_verdicts_as_cli(tmp_path):
    assert profile("m.py", "k.py", device="cpu").outcome.verdict == "correct"
    write_csv(profile_all(".", rows=["wrong"], device="cpu"), "out.csv")
    assert [row["verdict"] for row in read_rows(tmp_path / "out.csv")] == ["incorrect"]
