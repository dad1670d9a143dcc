"""Tests of datasets in the window: pausing, resuming, the overview and the history."""

import math

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication, QMessageBox

from kernelpair.api import runs
from support import read_rows, replay_recording, write_dataset

LEFT_BUTTON = Qt.MouseButton.LeftButton


def open_history(driver):
    driver.window.commands.history.trigger()
    dialog = QApplication.activeModalWidget()
    driver.wait_until(dialog.table.get_rows)
    return dialog


def test_run_pauses_stops_and_resumes_from_start_page(driver, tmp_path):
    commands, session = driver.window.commands, driver.session
    driver.drop_files(write_dataset(tmp_path / "rows.jsonl", 150))
    driver.choose_device("cpu")
    commands.run.trigger()
    driver.wait_until(lambda: session.finished_count >= 3)
    commands.pause.trigger()
    driver.wait_until(lambda: not any(item.live_result for item in driver.items))
    assert driver.window.statusBar().state_label.text().startswith("Paused")
    count_at_pause = session.finished_count
    commands.resume.trigger()
    driver.wait_until(lambda: session.finished_count > count_at_pause + 5)
    commands.stop.trigger()
    driver.wait_until(lambda: not session.running_items)
    stored_before_resume = [item.stored for item in driver.items]
    assert commands.resume.isVisible() and None in stored_before_resume
    commands.close_all.trigger()
    driver.wait_until(lambda: f"({session.finished_count} of 150)" in driver.window.start_page.resume.text())
    driver.window.start_page.resume.click()
    driver.wait_until(lambda: len(session.summaries) == 150 and not session.running_items)
    assert all(
        item.stored == stored
        for item, stored in zip(driver.items, stored_before_resume, strict=True)
        if stored
    )
    assert (runs()[0].progress, commands.resume.isVisible()) == ("150", False)


@pytest.fixture
def batch_driver(driver, tmp_path):
    driver.drop_files(write_dataset(tmp_path / "rows.jsonl", 60))
    with replay_recording():
        driver.run_all_pairs()
    driver.window.workspace.refresh_overview()
    driver.window.workspace.overview.drawing.run_remaining_steps()
    QApplication.processEvents()
    return driver


def test_overview_point_click_selects_pair(batch_driver, qtbot):
    workspace = batch_driver.window.workspace
    chart = workspace.overview.scatter.chart
    slowest = max(
        (item for item in batch_driver.items if item.summary.kernel_us),
        key=lambda item: item.summary.kernel_us,
    )
    point = QPointF(*map(math.log10, (slowest.summary.reference_us, slowest.summary.kernel_us)))
    assert workspace.overview.isVisible()
    qtbot.mouseClick(chart.viewport(), LEFT_BUTTON, pos=chart.mapFromScene(chart.view.mapViewToScene(point)))
    assert (workspace.pairs.current, workspace.headline.isVisible()) == (slowest, True)


def test_cause_click_filters_pairs_for_export_and_rerun(batch_driver, qtbot, tmp_path):
    workspace, commands = batch_driver.window.workspace, batch_driver.window.commands
    causes = workspace.overview.causes
    table_row = causes.get_rows()[0]
    count, cause = int(table_row.text(0)), table_row.text(2)
    qtbot.mouseClick(causes.viewport(), LEFT_BUTTON, pos=causes.visualItemRect(table_row).center())
    workspace.pairs.view.selectAll()
    selected_items = workspace.pairs.selected
    assert [item.summary.cause for item in selected_items] == [cause] * count
    batch_driver.save_as(commands.export_selected.trigger, tmp_path / "some.csv")
    assert [row["row"] for row in read_rows(tmp_path / "some.csv")] == [
        item.entry.row for item in selected_items
    ]
    commands.run_selected.trigger()
    batch_driver.wait_until(lambda: not batch_driver.session.running_items)
    assert [item for item in batch_driver.items if not item.finished_result.device.is_gpu] == selected_items


def test_sorting_and_filtering_preserve_selection(batch_driver):
    pairs, model = batch_driver.select_pair("Layer9").pairs, batch_driver.session.pairs
    current, orders = pairs.current, {action.text(): action for action in pairs.orders.actions()}
    orders["Best GPU Speedup"].trigger()
    assert pairs.selected == [current]
    pairs.filter.setText("correct")
    speedups = [item.summary.gpu_speedup for item in model.visible_items]
    assert speedups == sorted(
        (summary.gpu_speedup for summary in batch_driver.session.summaries if summary.verdict == "correct"),
        reverse=True,
    )
    pairs.filter.clear()
    orders["As Opened"].trigger()
    assert (model.visible_items, pairs.selected) == (batch_driver.items, [current])


def test_filter_updates_as_pairs_finish(driver, tmp_path):
    driver.drop_files(write_dataset(tmp_path / "few.jsonl", 3))
    driver.window.workspace.pairs.filter.setText("wrong values")
    assert not driver.session.pairs.visible_items
    driver.run_all_pairs()
    assert [item.entry.row for item in driver.session.pairs.visible_items] == ["1"]


def test_history_dialog_opens_and_deletes_run(batch_driver):
    summaries, count = batch_driver.session.summaries, len(runs())
    batch_driver.session.clear()
    open_history(batch_driver).open_run.click()
    batch_driver.wait_until(lambda: batch_driver.items)
    assert batch_driver.session.summaries == summaries
    dialog = open_history(batch_driver)
    batch_driver.handle_modal_dialog(
        dialog.delete.click, lambda box: box.button(QMessageBox.StandardButton.Yes).click()
    )
    batch_driver.wait_until(lambda: len(dialog.table.get_rows()) == count - 1)
    dialog.reject()
    assert len(runs()) == count - 1
