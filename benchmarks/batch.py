"""Compares batch throughput on a GPU with KernelBench: `python batch.py [DIRECTORY_OF_REAL_PAIRS]`.

KernelBench's `src` directory must be on PYTHONPATH. Both tools start with an empty compile cache. The first
row includes startup, so it is excluded for both.
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import peer
from targets import check_target, report_missed_targets

from kernelpair.analysis import timings
from kernelpair.engine.engine import Engine
from kernelpair.engine.pool import MAX_WORKER_COUNT
from kernelpair.formats.discover import discover
from kernelpair.model.settings import Settings
from kernelpair.model.timing import Contender, Metric
from kernelpair.store.run import begin_run

DATA = Path(__file__).parents[1] / "tests/data"
ROWS = DATA / "kernelbook/rows.parquet"
ISOLATED_PAIR_COUNT = 2
TRAP_TIMEOUT_S = 6


def profile_entries(engine, entries, **settings):
    """Run `entries` like `kernelpair run`, including the history. Return the results and elapsed seconds."""
    start_s = time.perf_counter()
    with begin_run(entries, Settings("cuda", **settings).adjust_for_pair_count(len(entries))) as run:
        for _ in run.record(engine.run(run.iter_pending_pairs(), run.settings)):
            pass
    elapsed_s = time.perf_counter() - start_s
    return list(run.iter_results()), elapsed_s


def time_peer(directory):
    """Return KernelBench's seconds per pair and the target throughput ratio, for each execution mode."""
    files = peer.write_pair_files(ROWS, directory)
    elapsed_s, passed = zip(*peer.evaluate_in_one_process(files)[1:], strict=True)
    print(f"KernelBench passes {sum(passed)} of the {len(passed)} rows.")
    isolated_s = fmean(map(peer.time_in_new_process_s, files[1 : 1 + ISOLATED_PAIR_COUNT]))
    return {"in one process": (fmean(elapsed_s), 2.5), "one process per pair": (isolated_s, 50)}


def compare_with_peer(own_s, peer_times):
    for mode, (peer_s, target) in peer_times.items():
        flag = check_target(peer_s / own_s >= target, mode)
        print(f"KernelBench, {mode}: {peer_s:.3f} s per pair. Our throughput: {peer_s / own_s:.1f}×{flag}")


def compare_with_isolated_runs(engine, rows, batch_results):
    entries = [*rows, *discover([DATA / "traps"]).entries]
    random.Random(0).shuffle(entries)
    shuffled, elapsed_s = profile_entries(engine, entries, timeout_s=TRAP_TIMEOUT_S)
    print(f"{len(entries)} rows and traps, shuffled: {elapsed_s:.0f} s")
    with patch(
        "kernelpair.engine.device_scheduler.can_share_worker", return_value=False
    ):  # each in a fresh worker
        isolated_results = [
            profile_entries(engine, [entry], timeout_s=TRAP_TIMEOUT_S)[0][0] for entry in entries
        ]
    differing = [
        (a, b)
        for a, b in zip(shuffled, isolated_results, strict=True)
        if a.outcome.verdict != b.outcome.verdict
    ]
    print(
        f"Same verdict: {len(isolated_results) - len(differing)} of {len(isolated_results)}"
        f"{check_target(not differing, 'verdicts')}"
    )
    for batched, isolated in differing:
        print(f"  {batched.pair.name}: {batched.outcome.reason} Isolated: {isolated.outcome.reason}")
    by_row = {result.pair.row: result for result in isolated_results}
    compare_times([(result, by_row[result.pair.row]) for result in batch_results if result.timing])


def compare_times(result_pairs):
    def get_medians(metric):
        variants = (Contender.REFERENCE, Contender.KERNEL)
        return [
            (
                results[0].pair.name,
                variant,
                *(timings.get_median_us(result, variant, metric) for result in results),
            )
            for results in result_pairs
            for variant in variants
        ]

    gpu_times = get_medians(Metric.GPU)
    outliers = [(name, variant, a, b) for name, variant, a, b in gpu_times if abs(a - b) > max(0.03 * b, 0.3)]
    flag = check_target(not outliers, "GPU times")
    print(
        f"GPU times within 3% or 0.3 µs of isolated: "
        f"{len(gpu_times) - len(outliers)} of {len(gpu_times)}{flag}"
    )
    for name, variant, batch_us, isolated_us in outliers:
        print(f"  {name}, {variant}: {batch_us:.2f} µs in the batch, {isolated_us:.2f} µs isolated")
    for metric in (Metric.GPU, Metric.CALL):
        deltas = [a / b - 1 for *_, a, b in get_medians(metric) if b]
        print(f"Batch vs isolated, {metric}: {median(deltas):+.1%}, absolute {median(map(abs, deltas)):.1%}")


def main(directory):
    os.environ["KERNELPAIR_HOME"] = directory
    rows, peer_times = discover([ROWS]).entries, time_peer(directory)
    with Engine() as engine:
        start_s = time.perf_counter()
        engine.get_environment()
        imports_s, workers_s = (
            time.perf_counter() - start_s,
            profile_entries(engine, rows[:1] * MAX_WORKER_COUNT)[1],
        )
        print(
            f"Start-up: {imports_s:.1f} s of imports, and {workers_s:.1f} s for the workers and the first row"
        )
        batch_results, elapsed_s = profile_entries(engine, rows[1:])
        print(f"{len(batch_results)} rows: {(own_s := elapsed_s / len(batch_results)):.3f} s per pair")
        compare_with_peer(own_s, peer_times)
        for path in sys.argv[1:]:
            results, elapsed_s = profile_entries(engine, discover([Path(path)]).entries)
            print(f"{len(results)} real pairs: {elapsed_s / len(results):.3f} s per pair")
        compare_with_isolated_runs(engine, rows, batch_results)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(temporary_directory)
    sys.exit(report_missed_targets())
