import sys

import pytest
from PySide6.QtWidgets import QApplication

from kernelpair.gui.editor import build_editor_command
from kernelpair.model.pair import Location
from support import (
    format_hanging_pair,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    read_rows,
    wait_until,
    write_dataset,
    write_files,
)


def submit_dialog(driver, action, **fields):
    action.trigger()
    dialog = QApplication.activeModalWidget()
    for name, text in fields.items():
        getattr(dialog, name).setText(text)
    dialog.accept()


def test_watch_reruns_on_save_and_panels_show_baseline_diff(driver, device, tmp_path):
    (path,) = write_files(tmp_path, {"k.py": format_pair_source()})
    driver.drop_files(path)
    driver.choose_device(device)
    commands, workspace = driver.window.commands, driver.window.workspace
    commands.watch.trigger()
    driver.wait_until(lambda: len(workspace.pair_history.revisions) == 1 and not driver.session.running_items)
    commands.pin.trigger()
    driver.wait_until(lambda: workspace.pair_history.pinned_revision)

    path.write_text(format_hanging_pair(tmp_path / "pids"))
    driver.wait_until((tmp_path / "pids").exists)
    path.write_text(format_pair_source("3 * x"))
    driver.wait_until(lambda: len(workspace.pair_history.revisions) == 2 and not driver.session.running_items)
    driver.wait_until_drawn()
    assert workspace.headline.verdict.text() == "Incorrect"
    assert [dot.symbol for dot in workspace.revisions.chart.dots] == ["o", "x"]
    assert workspace.revisions.gate.text() == "Gate fails: verdict got worse"
    assert "verdict correct → incorrect" in workspace.check.changes.text()
    assert "+    tl.store(y_ptr + i, 3 * x" in workspace.source.extra_views["diff"].toPlainText()
    commands.copy_comparison.trigger()
    assert "regression in 1 of 1 pair" in QApplication.clipboard().text()
    driver.save_as(commands.export_revisions.trigger, tmp_path / "out")
    assert [row["verdict"] for row in read_rows(tmp_path / "out.csv")] == ["correct", "incorrect"]

    path.write_text(format_pair_source(forward="return launch(x.clone())").replace("256", "512"))
    driver.wait_until(lambda: len(workspace.pair_history.revisions) == 3 and not driver.session.running_items)
    driver.wait_until_drawn()
    for panel in (panel for panel in workspace.panels if panel.has_content):
        workspace.show_page(panel)
        assert panel.changes.isVisible(), panel.title
    assert workspace.headline.baseline.isVisible() == (device != "cpu")


def test_stop_cancels_watched_run_until_next_save(driver, tmp_path):
    (path,) = write_files(tmp_path, {"k.py": format_hanging_pair(tmp_path / "pids")})
    driver.drop_files(path)
    driver.choose_device("cpu")
    commands = driver.window.commands
    commands.watch.trigger()
    driver.wait_until((tmp_path / "pids").exists)
    commands.stop.trigger()
    driver.wait_until(lambda: not driver.session.running_items)
    driver.wait_until_drawn()
    assert (driver.session.running_items, commands.watch.isChecked()) == ((), True)
    path.write_text(format_pair_source())
    driver.wait_until(lambda: driver.items[0].finished_result)
    assert driver.items[0].finished_result.outcome.verdict == "correct"


def test_watch_uses_current_options_and_save_interrupts_manual_run(driver, tmp_path):
    spin_while_marker_exists = (
        f"import os\nwhile os.path.exists({str(tmp_path / 'marker')!r}): "
        f"open({str(tmp_path / 'spinning')!r}, 'w').close()\n"
    )
    (path,) = write_files(tmp_path, {"k.py": format_pair_source() + spin_while_marker_exists})
    driver.drop_files(path)
    driver.choose_device("cpu")
    commands, (item,) = driver.window.commands, driver.items
    commands.watch.trigger()
    driver.wait_until(lambda: item.finished_result and not driver.session.running_items)
    (tmp_path / "marker").touch()
    commands.run.trigger()
    driver.wait_until((tmp_path / "spinning").exists)
    commands.backward.trigger()
    path.write_text(format_pair_source("3 * x"))
    driver.wait_until(lambda: item.finished_result.outcome.verdict == "incorrect")
    commands.backward.trigger()
    assert item.finished_result.settings.backward


def test_sweep_populates_panel_and_opens_point(driver, device, tmp_path):
    text = format_reference_source(inputs="[torch.rand(512)]") + format_kernel_source().replace(
        "triton.cdiv(x.numel(), 256)", "x.numel() // 256"
    )
    driver.drop_files(*write_files(tmp_path, {"k.py": text}))
    driver.choose_device(device)
    panel = driver.window.workspace.sweep
    submit_dialog(driver, driver.window.commands.sweep, sizes="256, 300")
    driver.wait_until(lambda: not driver.session.running_items and panel.table.topLevelItemCount() == 2)
    assert panel.summary.text().startswith("Incorrect at 300.")
    driver.save_as(panel.export_button.click, tmp_path / "out")
    assert [row["size"] for row in read_rows(tmp_path / "out.csv")] == ["256", "300"]
    panel.point_requested.emit(panel.curves[0].points[1].result)
    driver.wait_until(lambda: len(driver.items) == 2)
    assert driver.window.workspace.headline.verdict.text() == "Incorrect"


def test_tuning_lists_configs_and_offers_patch_on_gpu(driver, device, tmp_path):
    size = 400 if device == "cpu" else 2**22
    text = format_reference_source(inputs=f"[torch.rand({size})]") + format_kernel_source().replace(
        "256", "32"
    )
    (path,) = write_files(tmp_path, {"k.py": text})
    driver.drop_files(path)
    driver.choose_device(device)
    panel = driver.window.workspace.tune
    submit_dialog(driver, driver.window.commands.tune, values="BLOCK=128, 1024 num_warps=4")
    driver.wait_until(lambda: not driver.session.running_items and panel.table.topLevelItemCount() == 3)
    assert (path.read_text(), panel.apply_button.isVisible()) == (text, device != "cpu")
    if device != "cpu":
        panel.apply_button.click()
        assert "BLOCK=1024" in path.read_text()


def test_kernels_with_same_reference_are_ranked(driver, tmp_path):
    driver.drop_files(*write_files(tmp_path, {"a.py": format_pair_source("x"), "b.py": format_pair_source()}))
    driver.run_all_pairs()
    workspace = driver.select_pair("a")
    workspace.show_page(workspace.ranking)
    assert [table_row.text(0) for table_row in workspace.ranking.table.get_rows()] == ["b.py", "a.py"]


def test_dataset_row_must_be_saved_as_files_before_watch(driver, tmp_path, monkeypatch):
    driver.drop_files(write_dataset(tmp_path / "rows.jsonl", 1))
    commands = driver.window.commands
    commands.watch.trigger()
    assert (commands.watch.isChecked(), "Save as Files" in driver.window.banner.text) == (False, True)
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(tmp_path))
    commands.save_files.trigger()
    driver.wait_until(lambda: len(driver.items) == 2)
    assert driver.items[1].entry.file.endswith("_kernel.py")


def test_editor_receives_failing_line_and_path_as_one_argument(driver, tmp_path, monkeypatch):
    text = format_pair_source(forward="raise ValueError")
    path, editor = write_files(
        tmp_path, {"a $(b); c.py": text, "editor": "import sys; open(sys.argv[1], 'w').write(sys.argv[2])"}
    )
    monkeypatch.setenv(
        "KERNELPAIR_EDITOR", f"{sys.executable} {editor} {tmp_path / 'argument'} {{file}}:{{line}}"
    )
    driver.drop_files(path)
    driver.run_all_pairs()
    driver.window.commands.edit.trigger()
    editor_argument = wait_until(
        lambda: (tmp_path / "argument").exists() and (tmp_path / "argument").read_text()
    )
    assert editor_argument == f"{path}:{text[: text.index('raise ValueError')].count(chr(10)) + 1}"


@pytest.mark.parametrize(
    ("editor", "expected_argv"),
    [("code -r", ["code", "-r", "--goto", "/k.py:7"]), ("gvim", ["gvim", "+7", "/k.py"])],
)
def test_known_editor_needs_no_template(monkeypatch, editor, expected_argv):
    monkeypatch.setenv("KERNELPAIR_EDITOR", editor)
    assert build_editor_command(Location("/k.py", 7)) == expected_argv
