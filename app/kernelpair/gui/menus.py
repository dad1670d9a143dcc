"""Builds the menu bar and the toolbar from the window's actions."""

from collections.abc import Iterable
from typing import cast

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolButton, QWidget

from kernelpair.gui.commands import Commands


def add_menus(window: QMainWindow, commands: Commands, recent_menu: QMenu, panel_menu: QMenu) -> None:
    def create_menu(title: str, *groups: Iterable[QAction | QMenu]) -> QMenu:
        menu = QMenu(title, window)
        for group in groups:
            menu.addActions([entry.menuAction() if isinstance(entry, QMenu) else entry for entry in group])
            menu.addSeparator()
        return menu

    details_menu = create_menu("Export &Details", commands.exports.values(), [commands.export_image])
    commands.also_measure.setMenu(
        create_menu(
            "",
            (
                commands.compile,
                commands.max_autotune,
                commands.cuda_graph,
                commands.sustain,
                commands.backward,
                commands.inspect,
            ),
        )
    )
    for top_menu in (
        create_menu(
            "&File",
            (commands.open, commands.open_directory, recent_menu, commands.paste, commands.history),
            (commands.examples, commands.recording),
            (
                commands.export_csv,
                details_menu,
                commands.export_verified,
                commands.save_report,
                commands.save_pair,
                commands.save_files,
            ),
            (commands.export_selected, commands.save_selected),
            (commands.close_selected, commands.close_all, commands.quit),
        ),
        create_menu(
            "&Profile",
            (commands.run, commands.run_selected, commands.pause, commands.resume, commands.stop),
            (commands.watch, commands.sweep, commands.tune),
            (commands.pin, commands.copy_comparison),
            (commands.device, commands.inputs, commands.also_measure),
        ),
        create_menu(
            "&View",
            (commands.overview, commands.next_pair, commands.previous_pair, commands.filter),
            (panel_menu, commands.source, commands.find, commands.side_by_side, commands.edit),
            (create_menu("&Theme", commands.themes.actions()), commands.reset_layout),
        ),
        create_menu("&Help", (commands.verdicts, commands.shortcuts), [commands.about]),
    ):
        window.menuBar().addMenu(top_menu)


def add_toolbar(window: QMainWindow, commands: Commands, picker: QWidget) -> None:
    toolbar = window.addToolBar("Toolbar")
    toolbar.setMovable(False)
    toolbar.toggleViewAction().setVisible(False)
    toolbar.setIconSize(QSize(18, 18))
    toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    for group in (
        (commands.open, commands.history),
        (commands.run, commands.run_selected, commands.pause, commands.resume, commands.stop),
        (commands.watch, commands.sweep, commands.tune),
    ):
        toolbar.addActions(group)
        toolbar.addSeparator()
    toolbar.addWidget(picker)
    toolbar.addActions((commands.inputs, commands.also_measure))
    spacer = QWidget()
    spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    toolbar.addWidget(spacer)
    toolbar.addAction(commands.export_csv)

    def get_button(action: QAction) -> QToolButton:
        return cast(QToolButton, toolbar.widgetForAction(action))

    get_button(commands.run).setProperty("role", "primary")
    get_button(commands.also_measure).setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    for action in (commands.history, commands.run_selected, commands.pause, commands.resume, commands.stop):
        get_button(action).setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
