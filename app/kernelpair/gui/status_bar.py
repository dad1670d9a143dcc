"""The status bar, which shows the progress of the run and the workers' environment."""

from collections import Counter
from time import monotonic

from PySide6.QtWidgets import QProgressBar, QStatusBar

from kernelpair.analysis.formatting import format_count
from kernelpair.gui.models.session import Session
from kernelpair.gui.widgets.labels import create_label
from kernelpair.model.device import Environment
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.reporting.result_text import format_verdict_counts


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session = session
        self.state_label, self.rate_label = create_label(role="muted"), create_label(role="muted")
        self._environment_label = create_label("Warming up the workers…", "muted")
        self._environment_label.setMinimumWidth(1)  # Otherwise a long path would widen the window.
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Run progress")
        self._progress_bar.setFixedWidth(180)
        self.setContentsMargins(8, 2, 8, 2)
        self.addWidget(self.state_label)
        self.addWidget(self._progress_bar)
        self.addWidget(self.rate_label)
        self._progress_bar.hide()
        self.watch_label = create_label()
        self.addPermanentWidget(self.watch_label)
        self.addPermanentWidget(self._environment_label)
        session.state_changed.connect(self._refresh)
        session.engine.connected.connect(self._show_environment)
        session.engine.connection_failed.connect(
            lambda host, reason: self._environment_label.setText("" if host else reason)
        )

    def show_watched_file(self, name: str) -> None:
        self.watch_label.setText(name and f"Watching {name}  ·")

    def _refresh(self) -> None:
        session = self._session
        self._progress_bar.setVisible(bool(session.running_items))
        self.rate_label.clear()
        if session.running_items:
            state, remaining_count = (
                "Paused" if session.is_paused else "Running",
                len(session.running_items) - session.finished_count,
            )
            self.state_label.setText(
                f"{state}: {session.finished_count:,} of {len(session.running_items):,} done"
            )
            self.rate_label.setText(
                ""
                if session.is_paused
                else session.progress_rate.format_progress(remaining_count, monotonic())
            )
            self._progress_bar.setRange(0, len(session.running_items))
            self._progress_bar.setValue(session.finished_count)
        else:
            verdicts = format_verdict_counts(Counter(summary.verdict for summary in session.summaries))
            pair_count = len(session.pairs.items)
            self.state_label.setText(
                ": ".join(filter(None, (format_count(pair_count, "pair") if pair_count else "", verdicts)))
            )

    def _show_environment(self, environment: Environment, host: ExecutionHost) -> None:
        software = f"torch {environment.versions.torch}  ·  Triton {environment.versions.triton}"
        if host:
            software += f"  ·  {host}"
        self._environment_label.setText(
            software if environment.gpus else f"No GPU: {environment.no_gpu_reason}  ·  {software}"
        )
