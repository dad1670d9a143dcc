"""A corrupt history is reported with a command that lets the next run start."""

import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from click.testing import CliRunner

from kernelpair.cli.main import main
from kernelpair.model.errors import SetupError
from kernelpair.store.database import check_integrity, get_history_path
from support import replay_recording, write_dataset

FILE_CORRUPTIONS = {
    "not a database": lambda data: b"text" * 99,
    "truncated": lambda data: data[: len(data) // 2],
    "overwritten pages": lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
}
RECORD_CORRUPTIONS = [
    "DROP TABLE slots",
    "UPDATE results SET body = x'00'",
    "UPDATE results SET brief = '{'",
    "UPDATE runs SET settings = '7'",
    "UPDATE runs SET title = CAST(x'ff' AS TEXT)",
    "UPDATE slots SET plan = '{}'",
]


@pytest.fixture
def run_dataset(isolated_home, tmp_path):
    arguments = ["run", str(write_dataset(tmp_path / "rows.jsonl", 3)), "--resume"]

    def invoke_run():
        with replay_recording():
            return CliRunner().invoke(
                main, [*arguments, "--csv", str(tmp_path / "out.csv")], catch_exceptions=False
            )

    invoke_run()
    return invoke_run


def assert_recovery_command_unblocks_run(run_dataset):
    blocked = run_dataset()
    assert (blocked.exit_code, "is corrupt" in blocked.stderr) == (2, True)
    subprocess.run(re.search(r"`(mv .*)`", blocked.stderr)[1], shell=True, check=True)
    assert run_dataset().exit_code in (0, 1)


@pytest.mark.parametrize("name", FILE_CORRUPTIONS)
def test_corrupt_file_error_includes_recovery_command(run_dataset, name):
    check_integrity()
    get_history_path().write_bytes(FILE_CORRUPTIONS[name](get_history_path().read_bytes()))
    with pytest.raises(SetupError, match="is corrupt"):
        check_integrity()
    assert_recovery_command_unblocks_run(run_dataset)


@pytest.mark.parametrize("statement", RECORD_CORRUPTIONS)
def test_corrupt_record_error_includes_recovery_command(run_dataset, statement):
    with closing(sqlite3.connect(get_history_path())) as database, database:
        database.execute(statement)
    assert_recovery_command_unblocks_run(run_dataset)
