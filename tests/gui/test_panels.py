"""Tests of the result panels and the source view, mostly with runs recorded on a real GPU."""

from functools import partial
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QImage, QTextCursor
from PySide6.QtWidgets import QApplication, QToolButton

from kernelpair.analysis.kernels import shorten_kernel_name
from kernelpair.examples import RECORDING
from kernelpair.model.pair import Side
from support import (
    ELEMENTWISE,
    IMPORTS,
    decompress_data_file,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    read_rows,
    write_files,
)

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def findings_driver(driver, tmp_path):
    driver.drop_files(decompress_data_file("findings.json", tmp_path))
    return driver


def show_panel(workspace, panel):
    workspace.show_page(panel)
    QApplication.processEvents()
    return panel


def get_marked_lines(view):
    return [view.toPlainText().split("\n")[number - 1].strip() for number in sorted(view.marked_lines)]


def click_text(qtbot, view, text):
    cursor = view.document().find(text)
    view.setTextCursor(QTextCursor(cursor.block()))
    view.centerCursor()
    qtbot.mouseClick(view.viewport(), LEFT_BUTTON, pos=view.cursorRect().center())


def click_chart(qtbot, chart, x, y):
    position = chart.mapFromScene(chart.view.mapViewToScene(QPointF(x, y)))
    qtbot.mouseClick(chart.viewport(), LEFT_BUTTON, pos=position)


def test_panels_draw_every_recorded_pair(findings_driver):
    findings_driver.drop_files(RECORDING)
    for item in findings_driver.items:
        workspace = findings_driver.select_pair(item.entry.name)
        populated_titles = [
            panel.title for panel in workspace.panels if show_panel(workspace, panel).has_content
        ]
        assert len(populated_titles) >= (8 if item.finished_result.timing else 4), item.entry.name


def test_kernel_table_sorts_numerically_and_selection_updates_panels(findings_driver, qtbot):
    workspace = findings_driver.select_pair("tiny_blocks")
    table, occupancy = (
        show_panel(workspace, workspace.kernels).table,
        show_panel(workspace, workspace.occupancy),
    )
    table.sortByColumn(2, Qt.SortOrder.DescendingOrder)
    times_us = [float(table_row.text(2).split()[0]) for table_row in table.get_rows()]
    assert times_us == sorted(times_us, reverse=True)
    assert times_us[0] > 100 > times_us[-1], "times_us must span 100 to detect a text sort"
    findings_driver.select_pair("outside_triton")
    for name in ("MulFunctor", "scale"):
        table_row = next(table_row for table_row in table.get_rows() if table_row.text(1) == name)
        table.scrollToItem(table_row)
        qtbot.mouseClick(table.viewport(), LEFT_BUTTON, pos=table.visualItemRect(table_row).center())
        assert occupancy.picker.currentText().endswith(name)
        assert workspace.source.tab == (Side.KERNEL if name == "scale" else Side.REFERENCE)
    assert get_marked_lines(workspace.source.sides[Side.KERNEL])[0].startswith("def scale(")
    assert occupancy.measured.value.text().endswith("%")


def test_timeline_click_selects_kernel(findings_driver, qtbot):
    workspace = findings_driver.select_pair("outside_triton")
    click_chart(qtbot, show_panel(workspace, workspace.timeline).chart, 10, 1)
    assert "direct_copy" in workspace.occupancy.kernel.name


def test_allocation_click_highlights_source_line(findings_driver, qtbot):
    workspace = findings_driver.select_pair("outside_triton")
    click_chart(qtbot, show_panel(workspace, workspace.memory).steps[Side.KERNEL].chart, 1, 1e8)
    assert get_marked_lines(workspace.source.sides[Side.KERNEL]) == ["y = torch.empty_like(source)"]


def test_finding_highlights_source_line_with_load_width_in_gutter(findings_driver):
    workspace = findings_driver.select_pair("narrow_loads")
    show_panel(workspace, workspace.findings).cards[0].findChild(QToolButton).click()
    kernel_view = workspace.source.sides[Side.KERNEL]
    assert get_marked_lines(kernel_view) == ["x = tl.load(x_ptr + i)"]
    assert kernel_view.annotations[min(kernel_view.marked_lines)].startswith("8b ")
    assert workspace.findings.command.text().startswith("ncu ")


def test_python_and_sass_lines_are_linked_without_gpu(driver, qtbot, tmp_path):
    driver.drop_files(*write_files(tmp_path, {"doubles.py": format_pair_source()}))
    driver.run_all_pairs()
    source = driver.select_pair("doubles").source
    source.select_tab("sass")
    QApplication.processEvents()
    kernel_view = source.sides[Side.KERNEL]
    click_text(qtbot, kernel_view, "tl.store")
    assert any("STG" in line for line in get_marked_lines(source.listing))
    click_text(qtbot, source.listing, "LDG")
    assert get_marked_lines(kernel_view) == ["x = tl.load(x_ptr + i, mask=i < n)"]
    source.select_tab("ttir")
    assert any("tt.load" in line for line in get_marked_lines(source.listing))


def test_source_view_shows_kernel_and_failure_in_imported_file(driver, qtbot, tmp_path):
    text = format_reference_source() + format_kernel_source(
        "", "from ops.double import launch\nreturn launch(x)"
    )
    helper_text = IMPORTS + ELEMENTWISE.format(expression="2 * x")
    pair, helper = write_files(tmp_path, {"pair.py": text, "ops/double.py": helper_text})
    driver.drop_files(pair)
    source = driver.select_pair("pair").source
    assert not source.files.isVisible()
    driver.run_all_pairs()
    kernel_view = source.sides[Side.KERNEL]
    assert (
        get_marked_lines(kernel_view)[0].startswith("def ")
        and kernel_view.toPlainText() == helper_text
        and kernel_view.annotations
    )
    assert (source.files.currentText(), source.location.path) == ("ops/double.py", str(helper))
    qtbot.keyClick(source.files, Qt.Key.Key_Up)
    assert (kernel_view.toPlainText(), kernel_view.annotations, source.location.path) == (text, {}, str(pair))
    source.select_tab("ptx")
    QApplication.processEvents()
    click_text(qtbot, kernel_view, "tl.store")
    assert any("st.global" in line for line in get_marked_lines(source.listing))
    helper.write_text(helper_text.replace("2 * x", "2 * missing"))
    driver.run_all_pairs()
    assert "2 * missing" in get_marked_lines(kernel_view)[0] and kernel_view.isVisible()


def test_search_covers_reference_and_kernel_in_long_file(driver, qtbot, tmp_path):
    driver.drop_files(
        *write_files(
            tmp_path, {"long.py": "# größe 🙂 padding\n" * 20_000 + format_pair_source() + "# needle\n"}
        )
    )
    source = driver.select_pair("long").source
    source.select_tab(Side.KERNEL)
    driver.window.commands.side_by_side.trigger()
    reference_view, kernel_view = source.sides.values()
    driver.wait_until(
        lambda: all(view.toPlainText().endswith("# needle\n") for view in (reference_view, kernel_view))
    )
    assert reference_view.isVisible()
    assert reference_view.geometry().right() < kernel_view.geometry().left()
    assert kernel_view.firstVisibleBlock().blockNumber() > 19_990
    qtbot.keyClicks(source.search, "NEEDLE")
    assert [view.textCursor().selectedText() for view in (reference_view, kernel_view)] == ["needle", ""]
    qtbot.keyClick(source.search, Qt.Key.Key_Return)
    assert [view.textCursor().selectedText() for view in (reference_view, kernel_view)] == ["", "needle"]
    driver.window.commands.side_by_side.trigger()


def test_chart_saves_as_png_and_svg(driver, qtbot, tmp_path):
    driver.drop_files(RECORDING)
    workspace = driver.select_pair("bias_gelu")
    chart = show_panel(workspace, workspace.latency).distributions
    for name in ("chart.png", "chart.svg"):
        driver.window.banner.hide()
        QApplication.processEvents()
        click_position = chart.rect().topLeft() + QPoint(40, 10)
        event = QContextMenuEvent(
            QContextMenuEvent.Reason.Mouse, click_position, chart.mapToGlobal(click_position)
        )
        QApplication.sendEvent(chart.viewport(), event)
        menu = QApplication.activePopupWidget()
        action_position = menu.actionGeometry(menu.actions()[0]).center()
        driver.save_as(partial(qtbot.mouseClick, menu, LEFT_BUTTON, pos=action_position), tmp_path / name)
    assert QImage(tmp_path / "chart.png").width() == 2 * (chart.width() + 24)
    svg = ElementTree.parse(tmp_path / "chart.svg")
    assert svg.find(".//{*}image") is None, "the SVG must contain vector paths, not a raster image"
    assert "Distribution" in "".join(svg.getroot().itertext())
    assert len(svg.findall(".//{*}path") + svg.findall(".//{*}polyline")) >= 3


def test_menu_exports_detail_files(findings_driver, tmp_path):
    for export, action in findings_driver.window.commands.exports.items():
        findings_driver.save_as(action.trigger, tmp_path / f"out_{export.file_name}")
    top_rules = {
        row["name"]: row["rule"] for row in read_rows(tmp_path / "out_findings.csv") if row["rank"] == "1"
    }
    assert top_rules["register_spills"] == "register_spills"
    assert {row["line"] for row in read_rows(tmp_path / "out_allocations.csv")} > {"19"}
    assert len(list(tmp_path.glob("out_*"))) == 7


def test_replay_button_reruns_pair_with_selected_kernel(driver):
    driver.drop_files(RECORDING)
    driver.choose_device("cpu")
    workspace, item = driver.select_pair("tiny_add"), driver.window.workspace.pairs.current
    skipped_kernel = next(
        kernel for kernel in item.finished_result.kernels if kernel.side == "reference" and not kernel.replay
    )
    workspace.select_kernel(skipped_kernel)
    button = show_panel(workspace, workspace.occupancy).replay_button
    assert button.isVisible()
    button.click()
    driver.wait_until(lambda: not driver.session.running_items)
    assert (item.finished_result.settings.inspect, item.finished_result.settings.replay) == (
        True,
        (shorten_kernel_name(skipped_kernel.name),),
    )


def test_kernel_selection_persists_across_reruns(driver, tmp_path):
    driver.drop_files(
        *write_files(
            tmp_path, {"two.py": format_pair_source(forward="return launch(x) + 0 * launch(x[:1, :1])")}
        )
    )
    driver.run_all_pairs()
    workspace = driver.select_pair("two")
    other_kernel = next(
        kernel for kernel in driver.items[0].finished_result.kernels if kernel != workspace.occupancy.kernel
    )
    workspace.select_kernel(other_kernel)
    driver.window.commands.run.trigger()
    driver.select_pair("two")
    driver.wait_until(lambda: not driver.session.running_items)
    driver.select_pair("two")
    assert workspace.occupancy.kernel == other_kernel


@pytest.mark.gpu
def test_cuda_graph_option_adds_timed_variants(driver, tmp_path):
    text = format_pair_source(forward="return launch((x + 1) - 1)").replace("4, 100", "4096, 4096")
    driver.drop_files(*write_files(tmp_path, {"casts.py": text}))
    driver.window.commands.cuda_graph.trigger()
    driver.run_all_pairs("cuda:0")
    driver.window.commands.cuda_graph.trigger()
    workspace = driver.select_pair("casts")
    assert len(show_panel(workspace, workspace.latency).sides.get_rows()) == 4


@pytest.mark.gpu
def test_replay_button_measures_skipped_kernel(driver, tmp_path):
    reference = format_reference_source("return (x + 1) * 2 - 3", inputs="[torch.rand(4096, 4096)]")
    driver.drop_files(
        *write_files(tmp_path, {"fused.py": reference + format_kernel_source("(x + 1) * 2 - 3")})
    )
    driver.run_all_pairs("cuda:0")
    workspace = driver.select_pair("fused")
    skipped_kernel = next(kernel for kernel in driver.items[0].finished_result.kernels if not kernel.replay)
    workspace.select_kernel(skipped_kernel)
    occupancy = show_panel(workspace, workspace.occupancy)
    assert not occupancy.measured.value.text().endswith("%")
    occupancy.replay_button.click()
    driver.wait_until(lambda: not driver.session.running_items)
    workspace.refresh()
    assert occupancy.kernel.name == skipped_kernel.name
    assert occupancy.measured.value.text().endswith("%")
