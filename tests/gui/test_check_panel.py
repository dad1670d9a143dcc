import json

import pyarrow.parquet

from pair_cases import Case
from support import DATA, write_files


def test_row_with_swapped_arguments_is_diagnosed_repaired_and_exported(driver, tmp_path):
    rows = pyarrow.parquet.read_table(DATA / "kernelbook/rows.parquet").to_pylist()
    driver.drop_files(
        *write_files(
            tmp_path, {"a.json": json.dumps([row for row in rows if row["entry_point"] == "RectifiedSkip"])}
        )
    )
    driver.run_all_pairs()
    workspace = driver.select_pair("RectifiedSkip")
    check = workspace.check
    assert (workspace.headline.verdict.text(), workspace.details.currentWidget()) == ("Incorrect", check)
    assert check.charts.isVisible()
    assert check.largest_errors_table.topLevelItemCount() == 10
    assert "arg0_1 takes input_1, not input_0" in check.repair.text

    driver.save_as(check.repaired_source_button.click, tmp_path / "mended.py")
    assert "arg0_1 = input_1" in (tmp_path / "mended.py").read_text()
    driver.save_as(check.reproducer_button.click, tmp_path / "script.py")
    assert "With mixed-sign inputs" in (tmp_path / "script.py").read_text()
    driver.save_as(driver.window.commands.export_verified.trigger, tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["kernelpair_status"].to_pylist() == ["mended"]


def test_headline_names_skipped_checks(driver, tmp_path):
    cases = {
        name: Case("correct", f"x.{name}()", f"x.{name}()", "torch.rand(99) + 1") for name in ("log", "sin")
    }
    driver.drop_files(
        *write_files(tmp_path, {f"{name}.py": case.format_source() for name, case in cases.items()})
    )
    driver.run_all_pairs()
    label = driver.select_pair("log").headline.skipped_checks
    assert label.isVisible()
    assert "Mixed-sign inputs" in label.toolTip()
    assert not driver.select_pair("sin").headline.skipped_checks.isVisible()
