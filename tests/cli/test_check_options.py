"""The options that declare a kernel's contract, and how skipped checks are reported."""

import pytest
from click.testing import CliRunner

from kernelpair.cli.main import main
from pair_cases import Case
from support import read_rows, write_files

BATCH_NORM = Case(
    "correct",
    "self.norm(x)",
    "F.batch_norm(x, None, None, training=True)",
    init="self.norm = nn.BatchNorm1d(100, affine=False)",
)
OVERWRITES = Case("incorrect", "x * 2", "x.mul_(2)")
OMITS_ABS = Case("incorrect", "x.abs() + y", "x + y", "torch.rand(99), torch.rand(99)", "x, y")


def run_case(directory, case, *options):
    (path,) = write_files(directory, {"pair.py": case.format_source()})
    arguments = ["run", str(path), "--device", "cpu", "--no-inspect", "--csv", str(directory / "out.csv")]
    output = CliRunner().invoke(main, [*arguments, *options]).output
    (row,) = read_rows(directory / "out.csv")
    return row, output


@pytest.mark.parametrize(
    ("case", "options", "expected_verdict", "expected_reason"),
    [
        (BATCH_NORM, [], "correct", "training mode"),
        (BATCH_NORM, ["--eval"], "incorrect", ""),
        (OVERWRITES, [], "incorrect", "--inplace x"),
        (OVERWRITES, ["--inplace", "x"], "correct", ""),
        (OMITS_ABS, ["--domain", "y=positive"], "incorrect", "mixed-sign inputs"),
        (OMITS_ABS, ["--domain", "y=-1..1", "--domain", "x=positive"], "correct", ""),
    ],
)
def test_option_decides_verdict(tmp_path, case, options, expected_verdict, expected_reason):
    row, _ = run_case(tmp_path, case, *options)
    assert row["verdict"] == expected_verdict
    assert expected_reason in row["reason"]


def test_skipped_check_appears_in_terminal_and_csv(tmp_path):
    row, output = run_case(tmp_path, Case("correct", "x.log()", "x.log()", "torch.rand(99) + 1"))
    assert "Mixed-sign inputs" in row["skipped_checks"]
    assert "Skipped: Mixed-sign inputs" in output
