"""Tests of desktop behavior: shortcuts, accessibility, tooltips, themes, preferences and shutdown."""

import re
from collections import Counter
from contextlib import contextmanager

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QAction, QTextDocumentFragment
from PySide6.QtWidgets import QApplication, QLabel, QMenu, QWidget

from driver import WindowDriver
from kernelpair.api import runs
from kernelpair.examples import RECORDING
from kernelpair.gui import theme
from kernelpair.gui.main_window import MainWindow
from kernelpair.gui.widgets.figure import Figure
from kernelpair.gui.widgets.table import Table
from support import (
    format_hanging_pair,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    is_running,
    read_pids,
    write_files,
)

CTRL, ALT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.AltModifier
MARKUP = "<img src=x><b>R&D"


@contextmanager
def open_window():
    window = MainWindow()
    window.show()
    try:
        yield WindowDriver(window)
    finally:
        window.close()


def iter_shown_pages(workspace):
    for page in workspace.pages:
        workspace.show_page(page)
        QApplication.processEvents()
        yield page


def get_accessible_name(widget):
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def test_shortcuts_and_mnemonics_are_unique(driver):
    driver.drop_files(RECORDING)
    actions = [action for action in driver.window.findChildren(QAction) if action.isVisible()]
    assert Counter(action.shortcut().toString() for action in actions).most_common(2)[1][1] == 1
    for menu in driver.window.findChildren(QMenu):
        mnemonics = [
            letter.lower() for action in menu.actions() for letter in re.findall(r"&(\w)", action.text())
        ]
        assert len(mnemonics) == len(set(mnemonics)), menu.title()


def test_keyboard_reaches_every_pair_and_panel(driver, qtbot):
    driver.drop_files(RECORDING)
    window, workspace = driver.window, driver.window.workspace
    window.activateWindow()
    driver.wait_until(window.isActiveWindow)
    qtbot.keyClick(window, Qt.Key.Key_Down, CTRL)
    assert workspace.pairs.current is driver.items[1]
    assert window.windowTitle().startswith(driver.items[1].entry.name)
    for modifier, pages in zip((CTRL, ALT), workspace.pages_by_tab_widget.values(), strict=True):
        for number, page in enumerate(pages, 1):
            qtbot.keyClick(window, str(number), modifier)
            assert page.isVisible()
    qtbot.keyClick(window, "l", CTRL)
    qtbot.keyClicks(window.focusWidget(), "tiny")
    qtbot.keyClick(window.focusWidget(), Qt.Key.Key_Return)
    assert workspace.pairs.current.entry.name == "tiny_add"
    qtbot.keyClick(window, "w", CTRL)
    assert "tiny_add" not in [item.entry.name for item in driver.items]
    assert workspace.pairs.current in driver.items


def test_controls_are_in_tab_order_and_have_accessible_names(driver, qtbot):
    driver.drop_files(RECORDING)
    window, workspace = driver.window, driver.select_pair("bias_gelu")
    window.activateWindow()
    driver.wait_until(window.isActiveWindow)
    for page in iter_shown_pages(workspace):
        controls = {
            widget
            for widget in window.findChildren(QWidget)
            if widget.isVisible() and widget.isEnabled() and widget.focusProxy() is None
            if widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        }
        visited = set()
        for _ in range(2 * len(controls)):
            qtbot.keyClick(window.focusWidget(), Qt.Key.Key_Tab)
            visited.add(window.focusWidget())
        assert controls <= visited, page.title
        assert [widget for widget in controls if not get_accessible_name(widget)] == [], page.title


def test_every_metric_has_tooltip(driver):
    workspace = driver.window.workspace
    undefined = [
        (table.accessibleName(), heading.text(column))
        for table in workspace.findChildren(Table)
        for heading in [table.headerItem()]
        for column in range(table.columnCount())
        if heading.textAlignment(column) & Qt.AlignmentFlag.AlignRight.value and not heading.toolTip(column)
    ]
    assert undefined == []
    assert all(figure.toolTip() for figure in workspace.findChildren(Figure))


@pytest.mark.parametrize(
    ("command", "text"), [("verdicts", "Suspect"), ("shortcuts", "Alt+5"), ("about", "Qt")]
)
def test_help_dialog_opens(driver, command, text):
    driver.drop_files(RECORDING)
    getattr(driver.window.commands, command).trigger()
    dialog = QApplication.activeModalWidget()
    assert any(text in label.text() for label in dialog.findChildren(QLabel))
    dialog.reject()


def test_markup_in_names_sources_and_errors_is_escaped(driver, tmp_path):
    text = format_pair_source(forward=f"print({MARKUP!r})\nraise ValueError({MARKUP!r})")
    driver.drop_files(*write_files(tmp_path, {f"{MARKUP}.py": text}))
    driver.run_all_pairs()
    window, label_texts = driver.window, []
    for _ in iter_shown_pages(window.workspace):
        for label in window.findChildren(QLabel):
            assert "<b>" not in label.text() or label.textFormat() == Qt.TextFormat.PlainText
            label_texts.append(label.text())
        for widget_or_action in (*window.findChildren(QWidget), *window.recent_menu.entries):
            assert "<b>" not in widget_or_action.toolTip()
    assert any(MARKUP in text for text in label_texts)
    assert MARKUP in window.workspace.log.text.toPlainText()
    entry = window.recent_menu.entries[0]
    assert entry.text() == "<img src=x><b>R&&D.py"
    assert MARKUP in QTextDocumentFragment.fromHtml(entry.toolTip()).toPlainText()


def test_theme_applies_immediately_and_preserves_selection(driver, request):
    driver.drop_files(RECORDING)
    window, current = driver.window, driver.select_pair("matmul").pairs.current
    themes = {action.text(): action for action in window.commands.themes.actions()}
    request.addfinalizer(themes["System"].trigger)
    for name, colors in (("Light", theme.LIGHT), ("Dark", theme.DARK)):
        themes[name].trigger()
        driver.wait_until(lambda: window.pages.ready_workspace and window.workspace.latency.isVisible())
        image = window.workspace.latency.distributions.grab().toImage()
        assert image.pixelColor(2, 2).name() == colors.surface
        assert window.workspace.pairs.current is current


def test_layout_and_recent_files_persist_and_layout_resets(shared_window, isolated_home, tmp_path):
    def get_list_width(driver):
        driver.run_event_loop(0.05)
        return driver.window.workspace.pairs.width()

    kernel, reference = write_files(
        tmp_path, {"k.py": format_kernel_source(), "m.py": format_reference_source()}
    )
    with open_window() as driver:
        driver.window.resize(1500, 700)
        driver.drop_files(kernel)
        driver.drop_files(reference)
        default_width = get_list_width(driver)
        driver.window.workspace.pairs.parentWidget().moveSplitter(default_width + 90, 1)
    with open_window() as driver:
        assert driver.window.height() == 700
        driver.window.resize(1500, 700)
        driver.window.start_page.recent[0].click()
        driver.wait_until(lambda: driver.items)
        assert (driver.items[0].entry.reference_file, get_list_width(driver)) == (
            str(reference),
            default_width + 90,
        )
        driver.window.commands.reset_layout.trigger()
        driver.window.resize(1500, 700)
        assert get_list_width(driver) == default_width


@pytest.mark.parametrize(
    "text", ["\0\xff[", '[General]\nrecent=[1, {"a"\ntheme=1,2\n[layout]\nwindow=x\nwhole=7']
)
def test_corrupt_preferences_are_ignored(shared_window, isolated_home, text):
    (isolated_home / "window.ini").write_text(text)
    with open_window() as driver:
        driver.drop_files(RECORDING)
        assert driver.window.workspace.isVisible() and not driver.window.recent_menu.entries


def test_close_during_run_terminates_workers_and_keeps_results(shared_window, isolated_home, tmp_path):
    with open_window() as driver:
        driver.drop_files(
            *write_files(
                tmp_path, {"a.py": format_pair_source(), "b.py": format_hanging_pair(tmp_path / "pids")}
            )
        )
        driver.choose_device("cpu")
        driver.window.commands.run.trigger()
        driver.wait_until(lambda: driver.session.finished_count and (tmp_path / "pids").exists())
    driver.wait_until(lambda: not any(map(is_running, read_pids(tmp_path / "pids"))), 5)
    assert driver.session.engine.isFinished()
    assert runs()[0].progress == "1 of 2"
