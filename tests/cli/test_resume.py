import signal
import subprocess
import sys

from click.testing import CliRunner

from kernelpair.api import runs
from kernelpair.cli.main import main
from kernelpair.formats.discover import discover
from kernelpair.model.settings import Settings
from kernelpair.store.run import begin_or_reopen_run
from support import (
    format_kernel_source,
    format_reference_source,
    read_rows,
    replay_recording,
    write_dataset,
    write_files,
)


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_run_resumes_after_sigkill_and_sigint(tmp_path, isolated_home):
    command = [sys.executable, "-m", "kernelpair.cli", "run"]
    dataset, printed_rows, lines = write_dataset(tmp_path / "rows.jsonl", 120), [], []
    for arguments, stop_signal in (
        ([dataset, "--device=cpu"], signal.SIGKILL),
        (["--resume"], signal.SIGINT),
        ([dataset, "--device=cpu", "--resume", "--csv", tmp_path / "out.csv"], None),
    ):
        with subprocess.Popen(command + arguments, stdout=subprocess.PIPE, text=True) as run:
            for line in run.stdout:
                lines.append(" ".join(line.split()))
                if "  row " in line:
                    printed_rows.append(line.split()[-1])
                    if stop_signal and len(printed_rows) % 5 == 0:
                        run.send_signal(stop_signal)
        assert run.returncode == {signal.SIGKILL: -9, signal.SIGINT: 130, None: 1}[stop_signal]
        assert runs()[0].done >= len(printed_rows) == len(set(printed_rows))
    assert [(row["row"], row["verdict"]) for row in read_rows(tmp_path / "out.csv")] == [
        (str(row), "incorrect" if row % 7 == 1 else "correct") for row in range(120)
    ]
    assert len(runs()) == 1
    assert lines[-2:] == ["17 incorrect Wrong values: provided inputs", "This is run 1 in the history."]


def test_history_is_listed_exported_and_pruned(tmp_path, isolated_home):
    assert "There are no runs." in invoke_cli("history").output
    with replay_recording():
        summary = invoke_cli("run", write_dataset(tmp_path / "rows.jsonl", 30)).output.partition(
            "\n30 pairs"
        )[2]
    assert "fast_1" in summary and "Geometric mean" in summary
    assert invoke_cli("history", 1).output.endswith(summary.removesuffix("This is run 1 in the history.\n"))
    assert invoke_cli("export", 1, "--json", tmp_path / "r.json", "--csv", tmp_path / "a.csv").exit_code == 0
    assert invoke_cli("export", tmp_path / "r.json", "--csv", tmp_path / "b.csv").exit_code == 0
    assert read_rows(tmp_path / "a.csv") == read_rows(tmp_path / "b.csv") != []
    (isolated_home / "cache").mkdir()
    (isolated_home / "cache" / "built").write_bytes(bytes(2048))
    prune_output = invoke_cli("history", "--prune", 0, "--clear-caches").output
    assert (
        "Deleted 1 run." in prune_output
        and "Deleted 2.00 KiB of caches" in prune_output
        and not (isolated_home / "cache").exists()
    )
    for arguments, expected_message in (
        (("export", 1, "--csv", tmp_path / "c.csv"), "no run 1"),
        (("run", "--resume"), "No run is unfinished"),
        (("run", "--resume", "--seed", 3), "leave out --seed"),
        (("run",), "Missing argument"),
    ):
        invocation = invoke_cli(*arguments)
        assert (invocation.exit_code, expected_message in invocation.output) == (2, True), invocation.output


def test_resume_reruns_pair_if_imported_file_changed(engine, isolated_home, tmp_path):
    def resume_pair():
        with begin_or_reopen_run(discover([pair]).entries, Settings("cpu"), resume=True) as run:
            list(run.record(engine.run(run.iter_pending_pairs(), run.settings)))
        return run.pending_indices, run.stored[0].summary.verdict

    text = format_reference_source() + format_kernel_source("", "import factors\nreturn factors.FACTOR * x")
    pair, helper = write_files(tmp_path, {"pair.py": text, "factors.py": "FACTOR = 2"})
    assert [resume_pair(), resume_pair()] == [([0], "correct"), ([], "correct")]
    helper.write_text("FACTOR = 3")
    assert resume_pair() == ([0], "incorrect")
