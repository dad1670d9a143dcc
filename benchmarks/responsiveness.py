"""Measures GUI startup time, Stop latency and event loop stalls. Needs a display, such as Xvfb.

`python responsiveness.py [measure_startup] [measure_stop] [measure_actions]`
"""

import gc
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from targets import check_target, run_parts

from kernelpair.api import profile_all, read_report, write_report
from kernelpair.engine.engine import Engine
from kernelpair.examples import EXAMPLES_DIRECTORY, RECORDING
from kernelpair.formats.discover import discover
from kernelpair.gui.main_window import MainWindow
from kernelpair.gui.theme import apply_theme
from kernelpair.model.settings import Settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from driver import WindowDriver
from support import replay_recording, write_dataset

REPEAT_COUNT, KERNEL_COUNT = 7, 2000

# Runs the real entry point, and exits on the window's first paint.
FIRST_PAINT_SCRIPT = """
import os, sys
from kernelpair.cli.main import main
from kernelpair.gui.main_window import MainWindow
MainWindow.paintEvent = lambda *_: os._exit("torch" in sys.modules)
main([])
"""
INFINITE_LOOP_PAIR = "class Model: pass\nclass ModelNew: pass\ndef get_inputs(): pass\nwhile True: pass"


def time_first_paint_s():
    start_s = time.perf_counter()
    subprocess.run([sys.executable, "-c", FIRST_PAINT_SCRIPT], check=True)
    return time.perf_counter() - start_s


def time_stop_s(engine, pairs):
    stop, stop_times_s = threading.Event(), []
    threading.Timer(0.5, lambda: (stop_times_s.append(time.perf_counter()), stop.set())).start()
    list(engine.run(pairs, Settings(), stop))
    return time.perf_counter() - stop_times_s[0]


def measure_startup(directory):
    time_first_paint_s()  # writes the bytecode caches
    report_times("First paint", [time_first_paint_s() for _ in range(REPEAT_COUNT)], 1.5)


def measure_stop(directory):
    with Engine() as engine:
        (directory / "endless.py").write_text(INFINITE_LOOP_PAIR)
        pairs = [entry.read() for entry in discover([directory / "endless.py"]).entries]
        report_times("Stop, including during warmup", [time_stop_s(engine, pairs) for _ in range(20)], 1)


def write_long_file(directory):
    text = (EXAMPLES_DIRECTORY / "bias_gelu.py").read_text()
    kernel = text[text.index("@triton.jit") : text.index("class ModelNew")]
    copies = (kernel.replace("bias_gelu", f"copy_{index}") for index in range(600_000 // len(kernel) + 1))
    (path := directory / "long.py").write_text(text + "".join(copies))
    return path


def write_large_report(directory):
    """Write a report whose recorded kernels are repeated to the size of a model, and return its path."""
    result = read_report(RECORDING)[0]
    kernels = tuple(
        replace(kernel, name=f"{kernel.name}_{index}", listings=kernel.listings if index < 20 else {})
        for index in range(KERNEL_COUNT // len(result.kernels))
        for kernel in result.kernels
    )

    def extend_timeline(timed):
        spans = (
            replace(span, start_us=10.0 * index) for index, span in enumerate(timed.timeline * KERNEL_COUNT)
        )
        return replace(timed, timeline=tuple(spans)[:KERNEL_COUNT])

    timing = replace(result.timing, sides=tuple(map(extend_timeline, result.timing.sides)))
    write_report([replace(result, kernels=kernels, timing=timing)], path := directory / "model.json")
    return path


def iterate_actions(driver, directory):
    """Yield the name and callable of each GUI action. The window must have a pair open."""
    window, commands = driver.window, driver.window.commands

    def open_and_dismiss(action):
        action.trigger()
        if not window.banner.isVisible():  # the banner explains why no dialog opens
            dialog = driver.wait_for_dialog()
            driver.run_event_loop(0.1)
            dialog.reject()
        window.banner.hide()

    for pages in window.workspace.pages_by_tab_widget.values():
        for page in pages:
            yield f"{page.title} panel", partial(window.workspace.focus_page, page)
            yield f"{page.title} panel, next pair", commands.next_pair.trigger
    source, pairs = window.workspace.source, window.workspace.pairs
    for tab in ("ttgir", "ptx", "sass", "reference", "kernel"):
        yield f"Source: {tab}", partial(source.select_tab, tab)
    for line in (3000, 9000, 0):
        yield "Scroll the source", partial(source.sides["kernel"].scroll_to, line)
    for text in ("no such text", ""):
        yield "Find", partial(source.search.setText, text)
    for text in ("row 1", "incorrect", ""):
        yield "Filter", partial(pairs.filter.setText, text)
    for action in (*pairs.orders.actions()[::-1], *[commands.side_by_side, commands.overview] * 2):
        yield action.iconText(), action.trigger
    for action in (commands.history, commands.inputs, commands.sweep, commands.tune, commands.shortcuts):
        yield action.iconText(), partial(open_and_dismiss, action)
    yield "Pin", commands.pin.trigger
    yield "Resize", partial(window.resize, 1200, 800)
    yield "Reset Layout", commands.reset_layout.trigger
    for action in commands.themes.actions()[1:]:
        yield (
            "Theme",
            lambda action=action: (action.trigger(), driver.wait_until(lambda: window.pages.ready_workspace)),
        )
    for action, name in ((commands.export_selected, "out.csv"), (commands.export_image, "out.png")):
        (directory / name).unlink(missing_ok=True)
        if action.isEnabled():
            yield action.iconText(), partial(driver.save_as, action.trigger, directory / name)
    yield "Close Selected", commands.close_selected.trigger
    yield "Close All", commands.close_all.trigger


def measure_actions(directory):
    """Measure the longest delay of a 2 ms timer, from each action until the window is idle."""
    with replay_recording(omit_details=True):
        profile_all(write_dataset(directory / "rows.jsonl", 18_162))
    inputs = {
        "a recorded run": RECORDING,
        "600,000 characters of source": write_long_file(directory),
        f"a call of {KERNEL_COUNT:,} kernels": write_large_report(directory),
    }
    gc.collect()
    apply_theme(QApplication([]))
    (window := MainWindow()).show()
    driver, ticks, ticker = WindowDriver(window), [], QTimer(interval=2)
    ticker.timeout.connect(lambda: ticks.append(time.perf_counter()))
    ticker.start()

    def measure_stall_s(callback):
        ticks[:] = [time.perf_counter()]
        callback()
        driver.run_event_loop(0.25)
        return max(after - before for before, after in pairwise(ticks))

    def open_batch():
        driver.session.open_run(1)
        driver.wait_until(lambda: driver.items)

    driver.run_event_loop(0.05)
    report_times(
        "Background initialization",
        [measure_stall_s(lambda: driver.wait_until(lambda: window.pages.ready_workspace))],
        0.1,
    )
    driver.choose_device("cpu")
    openers = {name: partial(driver.drop_files, path) for name, path in inputs.items()}
    for name, opener in (openers | {"18,162 results": open_batch}).items():
        stalls = [(measure_stall_s(opener), "Open")]
        stalls += (
            (measure_stall_s(callback), label) for label, callback in iterate_actions(driver, directory)
        )
        report_times(f"{len(stalls)} actions on {name}", [seconds for seconds, _ in stalls], 0.1)
        print(
            "  " + ", ".join(f"{label} {seconds:.3f}" for seconds, label in sorted(stalls, reverse=True)[:8])
        )
    window.close()


def report_times(name, times_s, target_s):
    statistics_text = (
        f"median {statistics.median(times_s):.3f} s, worst {max(times_s):.3f} s, target {target_s} s"
    )
    print(f"{name}: {statistics_text}{check_target(max(times_s) <= target_s, name)}")


if __name__ == "__main__":
    run_parts(measure_startup, measure_stop, measure_actions)
