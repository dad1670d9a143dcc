"""Benchmarks the edit loop on a GPU against KernelBench and `triton.autotune`.

`python edit_loop.py [measure_watch] [measure_gate] [measure_tune] [measure_sweep]`

`measure_watch` needs Qt, and KernelBench's `src` directory on PYTHONPATH. The caches start empty.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import peer
from targets import check_target, report_missed_targets, select_parts

from kernelpair import api
from kernelpair.examples import EXAMPLES_DIRECTORY
from kernelpair.model.timing import Metric
from kernelpair.model.tuning import format_config

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kernelpair.reporting.tuning_text import describe_tuning_outcome, format_attempt_counts
from support import format_kernel_source, format_reference_source

HERE = Path(__file__).parent
MATMUL, SOFTMAX, LAYER_NORM = (HERE / f"pairs/{name}.py" for name in ("matmul", "softmax", "layer_norm"))
ROUND_COUNT, SAVES_PER_ROUND, SAVE_INTERVAL_S = 3, 5, 0.4
# For each kernel: a term to split in two, which forces recompilation, and edits that shrink the inputs.
EDITS = {
    EXAMPLES_DIRECTORY / "tiny_add.py": ("tl.maximum(total, 0.0)", {}),
    SOFTMAX: ("tl.exp(x - largest) / total", {"1024, 8192": "64, 1000"}),
    LAYER_NORM: ("x * tl.load(weight_ptr + columns, inside)", {"2048, 4096": "128, 768", "[4096]": "[768]"}),
}
SEARCH_SPACES = {
    MATMUL: {
        "ROWS": (64, 128),
        "COLUMNS": (64, 128, 256),
        "STEP": (32, 64),
        "num_warps": (4, 8),
        "num_stages": (3, 4),
    },
    SOFTMAX: {},
    LAYER_NORM: {},
}


def apply_edits(text, changes):
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def save_file(path, text):
    """Write `text` to `path` through an atomic rename, as many editors do, and return `path`."""
    path.with_suffix(".draft").write_text(text)
    path.with_suffix(".draft").rename(path)
    return path


def measure_watch(directory):
    from PySide6.QtCore import QEvent, QObject
    from PySide6.QtWidgets import QApplication

    from driver import WindowDriver
    from kernelpair.gui.main_window import MainWindow
    from kernelpair.gui.theme import apply_theme

    apply_theme(application := QApplication([]))
    window = MainWindow()
    window.show()
    driver, own_s, all_panels_s, peer_s, paint_times_s = WindowDriver(window), [], [], [], {}

    def is_displayed(text):
        item, headline = driver.items[0], window.workspace.headline
        is_new = (
            not item.is_queued
            and item.finished_result
            and item.finished_result.pair.kernel.source.text == text
        )
        return is_new and headline.verdict.text() == "Correct" and headline.gpu.isVisible()

    class PaintRecorder(QObject):
        """Records when the timings for each source text are first painted. The headline paints them last."""

        def eventFilter(self, _, event):
            result = event.type() == QEvent.Type.Paint and driver.items and driver.items[0].finished_result
            if result and is_displayed(text := result.pair.kernel.source.text):
                paint_times_s.setdefault(text, time.perf_counter())
            return False

    window.workspace.headline.call.value.installEventFilter(PaintRecorder(window))
    for source, (term, size_edits) in EDITS.items():
        text = apply_edits(source.read_text(), size_edits)
        edits = [
            apply_edits(text, {term: f"{term} * {n / 64} + {term} * {1 - n / 64}"}) for n in range(1, 32)
        ]
        driver.drop_files(path := save_file(directory / source.name, text))
        driver.choose_device("cuda:0")
        window.commands.watch.trigger()
        driver.wait_until(lambda text=text: is_displayed(text))
        driver.run_event_loop(3)
        # KernelBench's first run warms its cache with the code that the edits do not affect.
        peer.time_in_new_process_s(
            save_file(peer_path := directory / "theirs.py", edits.pop()), directory / "peer"
        )
        for _ in range(ROUND_COUNT):  # interleaved, since a shared host's speed drifts
            for edit in (edits.pop() for _ in range(SAVES_PER_ROUND)):
                driver.run_event_loop(SAVE_INTERVAL_S)
                start_s = time.perf_counter()
                save_file(path, edit)
                driver.wait_until(lambda edit=edit: edit in paint_times_s, 20)
                driver.wait_until_drawn()
                application.processEvents()  # paints the last panel
                own_s.append(paint_times_s[edit] - start_s)
                all_panels_s.append(time.perf_counter() - start_s)
            driver.run_event_loop(SAVE_INTERVAL_S)
            peer_s.append(peer.time_in_new_process_s(save_file(peer_path, edits.pop()), directory / "peer"))
        latest_s = own_s[-ROUND_COUNT * SAVES_PER_ROUND :]
        print(f"  {source.stem}: {median(latest_s):.2f} s, max {max(latest_s):.2f} s")
        window.commands.watch.trigger()
        driver.wait_until(lambda: not driver.session.running_items)
        driver.session.clear()
    window.close()
    own_median_s, peer_median_s = median(own_s), median(peer_s)
    print(
        f"Save to verdict and time: {own_median_s:.2f} "
        f"s{check_target(own_median_s <= 1.5, 'save to verdict')}"
    )
    print(f"Save to all panels updated: {median(all_panels_s):.2f} s")
    flag = check_target(peer_median_s >= 10 * own_median_s, "against KernelBench")
    print(
        f"KernelBench in a new process: {peer_median_s:.2f} s, "
        f"which is {peer_median_s / own_median_s:.1f}× as long{flag}"
    )


def create_looping_pair(element_count, step_count):
    """Return a pair whose kernel runs `step_count` no-op loop iterations and then doubles its input."""
    loop = "    for _ in range(steps):\n        x = x * one + zero\n    tl.store("
    kernel = apply_edits(
        format_kernel_source(),
        {
            "n, BLOCK:": "n, steps, one, zero, BLOCK:",
            "    tl.store(": loop,
            ", BLOCK=": f", {step_count}, 1.0, 0.0, BLOCK=",
        },
    )
    return format_reference_source(inputs=f"[torch.rand({element_count})]") + kernel


def create_redundant_pair(element_count, extra_count):
    """Return a pair whose kernel doubles its input and recomputes the first `extra_count` elements."""
    kernel = apply_edits(
        format_kernel_source(),
        {
            "tl.program_id(0) * BLOCK": "tl.program_id(0) % (n // BLOCK) * BLOCK",
            "(x.numel(), 256)": f"(x.numel() + {extra_count}, 256)",
        },
    )
    return format_reference_source(inputs=f"[torch.rand({element_count})]") + kernel


def measure_gate(directory):
    def compare_sources(old, new):
        (comparison,) = api.compare(
            save_file(directory / "old.py", old), save_file(directory / "new.py", new)
        )
        return comparison

    def compute_slowdown(comparison):
        return 1 / comparison.compute_speedup(Metric.GPU).ratio - 1

    texts = [
        path.read_text()
        for path in (EXAMPLES_DIRECTORY / "tiny_add.py", EXAMPLES_DIRECTORY / "bias_gelu.py", *SEARCH_SPACES)
    ]
    reruns = [compare_sources(text, text) for text in texts for _ in range(10)]
    pass_count = sum(item.passes and item.is_interleaved for item in reruns)
    max_difference = max(abs(compute_slowdown(item)) for item in reruns)
    flag = check_target(pass_count == 50, "reruns")
    print(f"Unchanged code passes {pass_count} of {len(reruns)}, max difference {max_difference:.1%}{flag}")

    injected = []
    for create_pair, element_count, base_work, slow_work in (
        (create_looping_pair, 4096, 1024, 1184),
        (create_looping_pair, 2**20, 2048, 2272),
        (create_redundant_pair, 2**22, 0, 2**20),
        (create_redundant_pair, 2**24, 0, 2**21),
    ):
        for _ in range(2):  # calibrates the slowdown to 10%
            slow_work = (
                base_work
                + round(
                    (slow_work - base_work)
                    * 0.1
                    / compute_slowdown(
                        compare_sources(
                            create_pair(element_count, base_work), create_pair(element_count, slow_work)
                        )
                    )
                    / 16
                )
                * 16
            )
        injected += (
            compare_sources(create_pair(element_count, base_work), create_pair(element_count, slow_work))
            for _ in range(5)
        )
    detected_count, (min_slowdown, *_, max_slowdown) = (
        sum(item.is_slower for item in injected),
        sorted(map(compute_slowdown, injected)),
    )
    flag = check_target(detected_count == len(injected), "slowdowns")
    print(
        f"Injected 10% slowdown: detected {detected_count} of {len(injected)}, "
        f"measured as {min_slowdown:.1%} to {max_slowdown:.1%}{flag}"
    )

    faults = ({"maximum(total, 0.0)": "maximum(total, 0.001)"}, {"x_ptr + offsets": "x_ptr + offsets % 255"})
    broken = [(texts[0], apply_edits(texts[0], fault)) for fault in faults]
    broken += [
        (text, apply_edits(text, {"range(0, width,": "range(0, width - BLOCK,"})) for text in texts[3:]
    ]
    broken += [
        (texts[2], apply_edits(texts[2], {"(rows < m) & (columns < n))": "(rows < m) & (columns < n - 1))"}))
    ]
    detected_count = sum(compare_sources(*item).has_verdict_regressed for item in broken for _ in range(2))
    flag = check_target(detected_count == 2 * len(broken), "wrong results")
    print(f"Injected wrong result: detected {detected_count} of {2 * len(broken)}{flag}")


def measure_tune(directory):
    def write_configured_source(source, config, name):
        text = re.sub(
            rf"\b({'|'.join(config)})=\d+", lambda match: f"{match[1]}={config[match[1]]}", source.read_text()
        )
        return save_file(directory / name, text)

    for source, values in SEARCH_SPACES.items():
        api.profile(EXAMPLES_DIRECTORY / "tiny_add.py", inspect=False)  # excludes CUDA and Triton startup
        start_s = time.perf_counter()
        result = api.tune(source, values=values)
        own_s, configs = time.perf_counter() - start_s, [attempt.config for attempt in result.attempts]
        own_config = result.tuning.winner.config if result.tuning.winner else result.tuning.current_config
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, HERE / "autotuned.py", source, json.dumps(configs)]
            peer_s, peer_config = json.loads(
                subprocess.check_output(command, env=os.environ | {"TRITON_CACHE_DIR": cache})
            )
        (comparison,) = api.compare(
            write_configured_source(source, peer_config, "theirs.py"),
            write_configured_source(source, own_config, "ours.py"),
            budget=0.2,
        )
        estimate = comparison.compute_speedup(Metric.GPU)
        flags = check_target(own_s <= peer_s / 2, f"{source.stem}'s time") + check_target(
            estimate.ratio >= 1 / 1.02, f"{source.stem}'s best config"
        )
        print(f"{source.stem}, {len(configs)} configs: {own_s:.1f} s vs {peer_s:.1f} s{flags}")
        print(f"  {format_attempt_counts(result)} {describe_tuning_outcome(result)}")
        print(
            f"  Ours: {estimate.kernel_us:.2f} µs. "
            f"Triton's {format_config(peer_config)}: {estimate.reference_us:.2f} µs"
        )


def measure_sweep(directory):
    faulty = {
        "a grid that rounds down": format_reference_source(inputs="[torch.rand(2**18)]")
        + apply_edits(format_kernel_source(), {"triton.cdiv(x.numel(), 256)": "x.numel() // 256"}),
        "zeros in a softmax's tail": apply_edits(
            SOFTMAX.read_text(), {'width, -float("inf"))': "width, 0)", "1024, 8192": "64, 2048"}
        ),
        "a matmul's unmasked last step": apply_edits(
            MATMUL.read_text(), {" & (inner[None, :] < k)": "", "(inner[:, None] < k) & ": "", "2048": "512"}
        ),
    }
    for name, text in (*faulty.items(), ("no fault", apply_edits(LAYER_NORM.read_text(), {"2048,": "256,"}))):
        single_result, start_s = (
            api.profile(path := save_file(directory / "swept.py", text), inspect=False),
            time.perf_counter(),
        )
        points = api.sweep(path)
        is_met = single_result.verdict == "correct" and points.passes == (name not in faulty)
        elapsed_s = time.perf_counter() - start_s
        print(
            f"With {name}: {single_result.verdict}; {len(points)} points in {elapsed_s:.1f} s"
            f"{check_target(is_met, name)}"
        )
        print(f"  {points}".replace("\n", "\n  "))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["KERNELPAIR_HOME"] = temporary_directory
        # Tuning runs first, while its kernels are not yet cached.
        for part in select_parts(measure_tune, measure_sweep, measure_gate, measure_watch):
            part(Path(temporary_directory))
    sys.exit(report_missed_targets())
