"""Scalability tests without a GPU: kill recovery, 180,000 rows, streaming into the GUI, and 2,000 reruns.

`python scale.py [measure_kill_recovery] [measure_growth] [measure_streaming] [measure_endurance]`

Needs a display. The growth and streaming parts replay results recorded on a GPU.
"""

import contextlib
import csv
import itertools
import os
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from targets import check_target, run_parts

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import format_kernel_source, format_reference_source, replay_recording, write_dataset

KILL_COUNT, KILL_ROW_COUNT = 20, 1500
KERNELBOOK_ROW_COUNT, ENDURANCE_RUN_COUNT = 18_162, 2000
KERNELPAIR = [sys.executable, "-m", "kernelpair.cli"]


def measure_kill_recovery(directory):
    """Check that every printed result is in the history after a kill, and that none is printed twice."""
    dataset = write_dataset(directory / "kills.jsonl", KILL_ROW_COUNT)
    command = [*KERNELPAIR, "run", dataset, "--device=cpu", "--resume", "--csv", directory / "out.csv"]
    rng, printed_rows, lost_count = random.Random(0), [], 0
    for kill_index in range(KILL_COUNT + 1):
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            if kill_index < KILL_COUNT:
                if kill_index % 5:  # every fifth kill may arrive while the run is being planned
                    next(line for line in process.stdout if line.startswith("On "))
                time.sleep(rng.uniform(0, 1.2))
                assert process.poll() is None, "the run finished before the kill"
                process.kill()
            printed_rows += [line.split()[-1] for line in process.stdout if " row " in line]
        if printed_rows:
            with sqlite3.connect(Path(os.environ["KERNELPAIR_HOME"], "history.sqlite")) as database:
                (stored_count,) = database.execute("SELECT count(*) FROM results").fetchone()
            lost_count = max(lost_count, len(set(printed_rows)) - stored_count)
    with (directory / "out.csv").open(encoding="utf-8-sig") as file:
        rows = [row["row"] for row in csv.DictReader(file)]
    lost_count, duplicate_count = (
        lost_count + KILL_ROW_COUNT - len(set(rows)),
        len(printed_rows) - len(set(printed_rows)) + stored_count - len(set(rows)),
    )
    print(
        f"{KILL_COUNT} kills: {len(rows)} of {KILL_ROW_COUNT} results, "
        f"{lost_count} lost, {duplicate_count} duplicated"
    )
    check_target(not (lost_count or duplicate_count), "kills")


def run_dataset(dataset):
    """Run the whole command in this process: discovery, planning, storage, summary and export."""
    from kernelpair.cli.main import main

    with replay_recording(omit_details=True), open(os.devnull, "w") as sys.stdout:  # noqa: PTH123
        start_s = time.perf_counter()
        for resume in ([], ["--resume", "--csv", f"{dataset}.csv"]):
            with contextlib.suppress(SystemExit):
                main(["run", dataset, *resume])
    memory_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(time.perf_counter() - start_s, memory_mb, file=sys.__stdout__)


def measure_growth(directory):
    measurements = []
    for row_count in (18_000, 180_000):
        dataset = write_dataset(directory / f"{row_count}.jsonl", row_count)
        # Use tmpfs, or disk latency would dominate the time.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
            command = [sys.executable, __file__, "one-size", dataset]
            output = subprocess.check_output(command, env=os.environ | {"KERNELPAIR_HOME": home})
        measurements.append(list(map(float, output.split())))
        print(f"{row_count:,} rows: {measurements[-1][0]:.0f} s, {measurements[-1][1]:.0f} MB")
    check_target(
        all(large <= 10 * small * 1.05 for small, large in zip(*measurements, strict=True)), "growth"
    )


def create_driver():
    from PySide6.QtWidgets import QApplication

    from driver import WindowDriver
    from kernelpair.gui.main_window import MainWindow
    from kernelpair.gui.theme import apply_theme

    apply_theme(QApplication.instance() or QApplication([]))
    (window := MainWindow()).show()
    return WindowDriver(window)


def measure_streaming(directory):
    """Measure the longest delay of a 5 ms timer during a run, with sorting, filtering and scrolling."""
    from PySide6.QtCore import QEventLoop, QTimer

    window = (driver := create_driver()).window
    driver.drop_files(write_dataset(directory / "rows.jsonl", KERNELBOOK_ROW_COUNT))
    driver.choose_device("cpu")
    pairs, scroll = window.workspace.pairs, window.workspace.pairs.view.verticalScrollBar()
    actions = [action.trigger for action in pairs.orders.actions()]
    actions += [
        lambda text=text: pairs.filter.setText(text) for text in ("correct", "row 1", "wrong values", "")
    ]
    actions += [lambda: scroll.setValue(random.randrange(scroll.maximum() + 1))] * 5
    actions += [pairs.view.selectAll, pairs.view.clearSelection]
    ticks, loop, action_cycle = [], QEventLoop(), itertools.cycle(actions)
    ticker, action_timer = QTimer(interval=5), QTimer(interval=300)
    ticker.timeout.connect(lambda: ticks.append(time.perf_counter()))
    action_timer.timeout.connect(lambda: next(action_cycle)())
    window.session.engine.run_ended.connect(loop.quit)
    with replay_recording():
        ticker.start()
        action_timer.start()
        QTimer.singleShot(20, window.commands.run.trigger)
        loop.exec()
    pauses_s = sorted(b - a for a, b in itertools.pairwise(ticks))
    result_count = len(window.session.summaries)
    print(
        f"{result_count:,} results in {ticks[-1] - ticks[0]:.0f} s: the longest pause is {pauses_s[-1]:.3f} s"
    )
    window.close()
    check_target(result_count == KERNELBOOK_ROW_COUNT and pauses_s[-1] <= 0.1, "streaming")


def measure_endurance(directory):
    """Check for leaks by rerunning an edited file in a real worker and drawing a recorded GPU result."""
    from PySide6.QtCore import QEventLoop, QTimer

    from kernelpair.examples import RECORDING

    driver, path, usage_samples = create_driver(), directory / "pair.py", []
    path.write_text(text := format_reference_source() + format_kernel_source("", "return x + x"))
    driver.drop_files(path, RECORDING)
    driver.choose_device("cpu")
    (pair, *recorded), window, loop = driver.items, driver.window, QEventLoop()
    window.commands.watch.trigger()
    driver.session.engine.run_ended.connect(lambda: QTimer.singleShot(0, loop.quit))
    for run_count in range(1, ENDURANCE_RUN_COUNT + 1):
        loop.exec()
        assert pair.status == "correct" and pair.finished_result.pair.kernel.source.text == text
        window.workspace.show_page(window.workspace.pages[run_count % len(window.workspace.pages)])
        for item in (recorded[run_count % len(recorded)], pair):
            window.workspace.pairs.select(item)
            window.workspace.drawing.run_remaining_steps()
            window.repaint()
        if run_count % (ENDURANCE_RUN_COUNT // 4) == 0:
            driver.run_event_loop(1)
            memory_mb = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
            usage_samples.append(
                (memory_mb, *(len(list(Path(f"/proc/self/{n}").iterdir())) for n in ("task", "fd")))
            )
            print(
                "After {:,} runs: {:.0f} MB, {} threads, {} open files".format(run_count, *usage_samples[-1])
            )
        path.write_text(text := f"{text.partition('# run')[0]}# run {run_count}\n")
    window.close()
    check_target(
        all(last <= 1.03 * first for first, *_, last in zip(*usage_samples, strict=True)), "endurance"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["one-size"]:
        sys.exit(run_dataset(sys.argv[2]))
    run_parts(measure_kill_recovery, measure_growth, measure_streaming, measure_endurance)
