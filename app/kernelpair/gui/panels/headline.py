"""Summary header that shows the selected pair's verdict and speedups."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QProgressBar, QSizePolicy

from kernelpair.analysis import timings
from kernelpair.analysis.regression import Comparison
from kernelpair.analysis.speedup import Conclusion, Speedup
from kernelpair.formats.entries import strip_option_hint
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.theme import get_colors
from kernelpair.gui.widgets.figure import Figure
from kernelpair.gui.widgets.labels import (
    create_clipped_label,
    create_column,
    create_label,
    create_row,
    format_tooltip,
    set_text_color,
)
from kernelpair.gui.widgets.pair_delegate import get_status_icon
from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.result import Phase
from kernelpair.model.timing import Contender, Metric
from kernelpair.reporting import result_text
from kernelpair.reporting.timing_text import format_interval, format_medians, format_speedup

_MIN_VERDICT_PIXELS = 300
_BLAME_LABELS = {
    Blame.REFERENCE: "caused by the reference",
    Blame.ENVIRONMENT: "caused by the environment",
    Blame.KERNELPAIR: "internal error in kernelpair",
}
_PHASE_DESCRIPTIONS = {
    Phase.LOAD: "Importing the code, building both implementations and matching their weights.",
    Phase.COMPILE: "Making the first call of each implementation, which compiles its kernels.",
    Phase.CHECK: "Comparing outputs on other inputs and weights.",
    Phase.WAIT: "Waiting for exclusive use of the GPU.",
    Phase.TIME: "Timing the implementations in interleaved rounds.",
    Phase.INSPECT: "Disassembling, tracing allocations and replaying the longest kernels.",
    Phase.TUNE: "Compiling, checking and timing other configurations.",
}


class _SpeedupFigure(Figure):
    def __init__(self, name: str, definition: str) -> None:
        super().__init__(name, definition)
        self.caption.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        self.caption.setMinimumWidth(1)

    def show_speedup(self, speedup: Speedup | None) -> None:
        self.setVisible(speedup is not None)
        if speedup is None:
            return
        colors, text = get_colors(), format_speedup(speedup)
        color = {Conclusion.FASTER: colors.success, Conclusion.SLOWER: colors.warning}.get(
            speedup.conclusion, colors.text
        )
        caption = "  ·  ".join(filter(None, (format_medians(speedup), format_interval(speedup))))
        self.show_value(text[0].upper() + text[1:], caption, color)


class Headline(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.verdict = create_label(role="title")
        self.reason = create_label(wrap=True)
        self.skipped_checks = create_clipped_label()
        self.gpu = _SpeedupFigure(
            "GPU time",
            "How long the GPU is busy with one call, from a cold L2 cache. The range is the 95% interval.",
        )
        self.call = _SpeedupFigure("Wall time per call", "Host time per call, including launch overhead.")
        self.tf32 = _SpeedupFigure(
            "Against TF32", "GPU time, with TF32 matrix multiplication enabled for the reference."
        )
        self.baseline = _SpeedupFigure("Against the baseline", "GPU time relative to the pinned run.")
        self._icon = create_label()
        self._name = create_clipped_label("muted")
        self._progress = QProgressBar(textVisible=False, maximum=len(Phase))
        self._progress.setAccessibleName("Progress of this pair")
        progress = create_row((self._progress, 1), None)
        text_layout = create_column(
            None, self._name, self.verdict, self.reason, self.skipped_checks, progress, None, spacing=1
        )
        self._figures = figures = (self.baseline, self.gpu, self.tf32, self.call)
        layout = create_row(self._icon, (text_layout, 1), *figures, spacing=20)
        for figure in figures:
            layout.setAlignment(figure, Qt.AlignmentFlag.AlignVCenter)
        layout.setContentsMargins(16, 10, 16, 10)
        self.setLayout(layout)
        self._layout = layout
        self.setMinimumHeight(96)

    def show_item(self, item: PairItem, comparison: Comparison | None) -> None:
        colors, result = get_colors(), item.live_result if item.is_queued else item.finished_result
        outcome = result.outcome if result else None
        self._icon.setPixmap(get_status_icon(item).pixmap(40))
        details = (
            (result.device.checked_on, "forward plus backward" if result.has_backward else "")
            if result
            else ()
        )
        self._name.setText("  ·  ".join(filter(None, (item.entry.name, *details))))
        self.baseline.show_speedup(comparison.compute_speedup(Metric.GPU) if comparison else None)
        blame = _BLAME_LABELS.get(outcome.blame) if outcome and outcome.blame else None
        blame = None if outcome and outcome.verdict is Verdict.UNVERIFIED else blame
        self.verdict.setText(item.status.capitalize() + (f": {blame}" if blame else ""))
        self.verdict.setToolTip(format_tooltip(outcome.verdict.description) if outcome else "")
        set_text_color(self.verdict, colors.get_verdict_color(outcome.verdict) if outcome else colors.text)
        if outcome:
            self.reason.setText(strip_option_hint(outcome.reason))
        elif item.live_result:
            self.reason.setText(_PHASE_DESCRIPTIONS[Phase(item.status)])
            self._progress.setValue(list(Phase).index(Phase(item.status)) + 1)
        elif item.entry.question:
            self.reason.setText(f"{strip_option_hint(item.entry.question)} Set them under Inputs.")
        else:
            self.reason.setText(
                "Waiting for a worker." if item.is_queued else "Press Run to check and profile it."
            )
        skipped = result_text.format_skipped_checks(result) if result and outcome else []
        self.skipped_checks.setText("  ".join(skipped))
        self.skipped_checks.setToolTip(format_tooltip("\n".join(skipped)))
        self.skipped_checks.setVisible(bool(skipped))
        set_text_color(self.skipped_checks, colors.warning)
        self._progress.setVisible(item.live_result is not None)
        self.gpu.show_speedup(timings.compute_gpu_speedup(result) if result and outcome else None)
        self.call.show_speedup(timings.compute_call_speedup(result) if result and outcome else None)
        self.tf32.show_speedup(
            timings.compute_speedup_over(result, Contender.REFERENCE_TF32, Metric.GPU)
            if result and outcome
            else None
        )
        self._update_caption_visibility()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_caption_visibility()

    def _update_caption_visibility(self) -> None:
        """Hide the captions if they leave the verdict less than `_MIN_VERDICT_PIXELS`.

        The panels show the same values.
        """
        visible = [figure for figure in self._figures if not figure.isHidden()]
        widths = (
            max(figure.caption.sizeHint().width(), figure.value.sizeHint().width()) for figure in visible
        )
        required_pixels = sum(widths) + len(visible) * self._layout.spacing()
        for figure in visible:
            figure.caption.setVisible(self.width() - required_pixels >= _MIN_VERDICT_PIXELS)

    def repaint_now(self) -> None:
        self._layout.activate()
        self.repaint()
