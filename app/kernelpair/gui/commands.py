"""Defines the window's QActions and when each is enabled."""

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QWidget

from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.models.session import Session
from kernelpair.gui.theme import THEMES, get_icon
from kernelpair.model.settings import TimingOptions
from kernelpair.store.exports import DETAILS

SUSTAIN_S = 2.0


class Commands:
    def __init__(self, window: QWidget) -> None:
        self._icon_names: dict[QAction, str] = {}

        def create_action(
            text: str, shortcut: str = "", icon_name: str = "", *, checkable: bool = False
        ) -> QAction:
            action = QAction(text, window, checkable=checkable, iconVisibleInMenu=False)
            action.setShortcut(QKeySequence(shortcut))
            action.setToolTip(f"{action.iconText()} ({shortcut})" if shortcut else "")
            if icon_name:
                self._icon_names[action] = icon_name
            return action

        self.open = create_action("&Open…", "Ctrl+O", "folder-open-outline")
        self.open_directory = create_action("Open Director&y…", "Ctrl+Shift+O")
        self.paste = create_action("&Paste Code or Log", "Ctrl+V")
        self.history = create_action("&History…", "Ctrl+H", "history")
        self.examples = create_action("Open the E&xamples")
        self.recording = create_action("Open the &Recorded Run")
        self.export_csv = create_action("&Export CSV…", "Ctrl+E", "tray-arrow-up")
        self.exports = {export: create_action(f"{export.title}…") for export in DETAILS}
        self.export_image = create_action("&Panel as PNG or SVG…", "Ctrl+Shift+E")
        self.export_verified = create_action("Export &Verified Rows…")
        self.save_report = create_action("&Save Report…", "Ctrl+S")
        self.save_pair = create_action("Save &Generated Pair…", "Ctrl+Shift+S")
        self.save_files = create_action("Save as F&iles…")
        self.export_selected = create_action("Export Se&lected as CSV…")
        self.save_selected = create_action("Save Selected as &a Report…")
        self.close_selected = create_action("&Close Selected", "Ctrl+W")
        self.close_all = create_action("Close All", "Ctrl+Shift+W")
        self.quit = create_action("&Quit", "Ctrl+Q")

        self.run = create_action("&Run", "F5", "play")
        self.run_selected = create_action("Run &Selected", "Ctrl+Return", "play-outline")
        self.pause = create_action("&Pause", "F6", "pause")
        self.resume = create_action("R&esume", "F6", "play-pause")
        self.stop = create_action("S&top", "Shift+F5", "stop")
        self.watch = create_action("&Watch", "F7", "eye-outline", checkable=True)
        self.watch.setToolTip("Run the selected pair whenever it, or a file that it imports, is saved (F7)")
        self.sweep = create_action("Sweep Si&zes…", "F8", "chart-line")
        self.sweep.setIconText("Sweep")
        self.tune = create_action("T&une…", "F9", "speedometer")
        self.pin = create_action("Pin as &Baseline", "Ctrl+P")
        self.copy_comparison = create_action("&Copy Comparison as Markdown")
        self.copy_comparison.setEnabled(False)  # It is enabled once a comparison exists.
        self.export_revisions = create_action("Revisions as CSV…")
        self.export_comparison = create_action("Comparison as CSV…")
        self.device = create_action("Choose the &Device", "Ctrl+D")
        self.inputs = create_action("&Inputs…", "Ctrl+I", "tune-variant")
        self.also_measure = create_action("&Also Measure", icon_name="timer-plus-outline")
        self.compile = create_action("torch.&compile", checkable=True)
        self.max_autotune = create_action("torch.compile, &max-autotune", checkable=True)
        self.cuda_graph = create_action("CUDA &Graph Replay", checkable=True)
        self.sustain = create_action("&Sustained Run, for Power", checkable=True)
        self.backward = create_action("&Backward Pass", checkable=True)
        self.inspect = create_action("&Inspect Every Pair", checkable=True)
        self.setting_toggles = (
            *(self.compile, self.max_autotune, self.cuda_graph),
            *(self.sustain, self.backward, self.inspect),
        )

        self.overview = create_action("&Overview", "Ctrl+0", "view-dashboard-outline", checkable=True)
        self.next_pair = create_action("&Next Pair", "Ctrl+Down")
        self.previous_pair = create_action("Pre&vious Pair", "Ctrl+Up")
        self.filter = create_action("Fi&lter Pairs", "Ctrl+L")
        self.source = create_action("Sour&ce", "Ctrl+9")
        self.find = create_action("&Find in Source", "Ctrl+F")
        self.side_by_side = create_action("Source &Side by Side", "Ctrl+B")
        self.edit = create_action("Open in &Editor", "F4", "pencil-outline")
        self.themes = QActionGroup(window)
        for name in THEMES:
            self.themes.addAction(create_action(name, checkable=True))
        self.reset_layout = create_action("&Reset Layout")

        self.verdicts = create_action("&Verdict Definitions", "F1")
        self.shortcuts = create_action("&Keyboard Shortcuts", "Ctrl+/")
        self.about = create_action("&About kernelpair")
        self.update_icons()

    def update_icons(self) -> None:
        for action, icon_name in self._icon_names.items():
            action.setIcon(get_icon(icon_name, "white" if action is self.run else None))

    def update_enabled_actions(self, session: Session, item: PairItem | None) -> None:
        """Enable the actions that apply to `session` and to the selected pair `item`."""
        items, is_idle = session.pairs.items, not session.running_items
        pair_count = len(items)
        self.run.setText("&Run All" if pair_count > 1 else "&Run")
        self.resume.setVisible(session.can_resume)
        self.pause.setVisible(len(session.running_items) > 1 and not session.can_resume)
        view_actions = self.overview, self.next_pair, self.previous_pair, self.filter, self.source, self.find
        export_actions = self.export_csv, self.export_image, self.export_selected, *self.exports.values()
        for is_enabled, actions in (
            (is_idle, (self.history, self.device)),
            (not is_idle, (self.stop,)),
            (pair_count, (*view_actions, self.side_by_side, self.edit, self.save_files)),
            (
                pair_count and is_idle,
                (self.run, self.run_selected, self.inputs, self.close_selected, self.close_all),
            ),
            (item and is_idle and not item.entry.question, (self.sweep, self.tune)),
            (self.watch.isChecked() or (item and is_idle), (self.watch,)),
            (item and item.stored, (self.pin,)),
            (item and item.result and item.result.pair.has_generated_file, (self.save_pair,)),
            (
                any(pair_item.summary for pair_item in items),
                (*export_actions, self.save_report, self.save_selected),
            ),
            (
                any(pair_item.summary and pair_item.summary.is_dataset_row for pair_item in items),
                (self.export_verified,),
            ),
        ):
            for action in actions:
                action.setEnabled(bool(is_enabled))

    @property
    def timing(self) -> TimingOptions:
        return TimingOptions(
            self.compile.isChecked(),
            self.max_autotune.isChecked(),
            self.cuda_graph.isChecked(),
            sustain_s=SUSTAIN_S if self.sustain.isChecked() else None,
        )
