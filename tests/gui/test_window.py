import subprocess
import sys

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from kernelpair.examples import RECORDING
from kernelpair.model.pair import Side
from support import (
    format_hanging_pair,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    is_running,
    read_pids,
    read_rows,
    write_files,
)


def get_populated_titles(workspace):
    return {panel.title for panel in workspace.panels if panel.has_content} - {"Log"}


def test_dropped_files_run_and_export_to_csv(driver, device, tmp_path):
    files = {
        "norm.py": format_reference_source(name="Norm"),
        "k.py": format_kernel_source(name="NormNew"),
        "bad.py": format_pair_source("x"),
    }
    driver.drop_files(*write_files(tmp_path, files))
    assert [item.status for item in driver.items] == ["not run"] * 2
    driver.run_all_pairs(device)

    workspace = driver.select_pair("Norm")
    assert workspace.headline.verdict.text() == "Correct"
    gpu_only_titles = set() if device == "cpu" else {"Latency", "Timeline", "GPU"}
    assert (
        get_populated_titles(workspace)
        == {"Findings", "Occupancy", "Memory", "Check", "Kernels"} | gpu_only_titles
    )
    assert workspace.banner.text.startswith("Nothing was timed") == (device == "cpu")
    workspace.source.select_tab("ptx")
    assert ".entry elementwise" in workspace.source.listing.toPlainText()

    driver.save_as(driver.window.commands.export_csv.trigger, tmp_path / "out")
    rows = read_rows(tmp_path / "out.csv")
    assert {row["name"]: row["verdict"] for row in rows} == {"Norm": "correct", "bad": "incorrect"}


def test_kernel_dropped_before_reference_is_paired(driver, tmp_path):
    kernel, reference = write_files(
        tmp_path, {"k.py": format_kernel_source(), "m.py": format_reference_source()}
    )
    driver.drop_files(kernel)
    assert not driver.items
    assert "k.py contains a kernel" in driver.window.banner.text
    driver.drop_files(reference)
    assert [item.entry.file for item in driver.items] == [str(kernel)]


def test_error_is_plain_text_and_highlights_its_line(driver, tmp_path):
    text = format_pair_source(forward="raise ValueError('<b>bold</b>')")
    driver.drop_files(*write_files(tmp_path, {"raises.py": text}))
    driver.run_all_pairs()
    workspace = driver.select_pair("raises")
    assert "<b>bold</b>" in workspace.headline.reason.text()
    assert workspace.headline.reason.textFormat() == Qt.TextFormat.PlainText
    (marked_line,) = workspace.source.sides[Side.KERNEL].marked_lines
    assert "raise ValueError" in text.split("\n")[marked_line - 1]


def test_stop_cancels_run_and_next_run_succeeds(driver, tmp_path):
    (path,) = write_files(tmp_path, {"spins.py": format_hanging_pair(tmp_path / "pids")})
    driver.drop_files(path)
    driver.choose_device("cpu")
    driver.window.commands.run.trigger()
    driver.wait_until((tmp_path / "pids").exists)
    driver.window.commands.stop.trigger()
    driver.wait_until(
        lambda: not driver.session.running_items and not is_running(read_pids(tmp_path / "pids")[0]), 10
    )
    assert driver.items[0].status == "not run"
    driver.session.engine.stop()  # This simulates a second click after the run has ended.
    path.write_text(format_pair_source())
    driver.run_all_pairs()
    assert driver.items[0].status == "correct"


def test_recorded_run_populates_panels_and_is_labeled(driver):
    driver.drop_files(RECORDING)
    workspace = driver.select_pair("bias_gelu")
    assert get_populated_titles(workspace) == {panel.title for panel in workspace.panels} - {"Log", "Tune"}
    assert workspace.banner.text.startswith("Recorded on NVIDIA")
    assert workspace.headline.gpu.value.text().endswith("faster")


def test_narrow_window_keeps_names_and_verdict_visible(driver):
    driver.drop_files(RECORDING)
    workspace = driver.select_pair("bias_gelu")
    remark = workspace.headline.gpu.caption
    for width, has_remarks in ((1400, True), (850, False), (1400, True)):
        driver.window.resize(width, 700)
        driver.run_event_loop(0.2)
        assert (driver.window.width(), remark.isVisible()) == (width, has_remarks)
        assert not has_remarks or remark.width() >= remark.sizeHint().width()
        assert min(workspace.pairs.view.width(), 1.5 * workspace.headline.reason.width()) > 200


def test_pair_list_passes_qt_model_tester(driver, qtmodeltester):
    driver.drop_files(RECORDING)
    qtmodeltester.check(driver.session.pairs)
    assert driver.session.pairs.rowCount() == 8


def test_gui_does_not_import_torch():
    modules = "kernelpair.cli.main, kernelpair.gui.application, kernelpair.gui.workspace, kernelpair.api"
    code = f"import sys, {modules}; print({{'torch', 'triton'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_export_does_not_overwrite_open_reference_file(driver, tmp_path):
    kernel, reference = write_files(
        tmp_path, {"k.py": format_kernel_source(), "m.py": format_reference_source()}
    )
    driver.drop_files(kernel, reference)
    driver.run_all_pairs()

    def enter_file_name(dialog):
        dialog.setOption(dialog.Option.DontConfirmOverwrite)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(reference))
        dialog.accept()

    driver.handle_modal_dialog(driver.window.commands.export_csv.trigger, enter_file_name)
    driver.wait_until(lambda: not driver.window.files.pending_write_count)
    assert reference.read_text() == format_reference_source()
    assert "would be overwritten" in driver.window.banner.text
