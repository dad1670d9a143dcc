"""Compares a local batch with one sent through the ssh bootstrap over a pipe: `python remote.py`.

A stub replaces ssh and runs the command locally. Local and piped runs are interleaved, and each starts a new
engine with an empty cache.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from batch import ROWS, profile_entries
from targets import check_target, report_missed_targets

from kernelpair.analysis import timings
from kernelpair.client.client import Client
from kernelpair.engine.pool import MAX_WORKER_COUNT
from kernelpair.formats.discover import discover
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.timing import Contender, Metric

LOCAL, PIPED = ExecutionHost(), ExecutionHost(sys.executable, "pipe")
SSH_STUB = '#!/bin/sh\nfor last; do :; done\nunset PYTHONPATH\nexec sh -c "$last"\n'


def run_batch(host, rows):
    """Return the results, the seconds including engine startup, and the seconds after the first row."""
    with tempfile.TemporaryDirectory() as home, Client() as client:
        os.environ["KERNELPAIR_HOME"], start_s = home, time.perf_counter()
        profile_entries(client, rows[:1] * MAX_WORKER_COUNT, execution_host=host)
        results, elapsed_s = profile_entries(client, rows[1:], execution_host=host)
        return results, time.perf_counter() - start_s, elapsed_s


def compute_mean_times_us(runs, metric):
    """Return the mean time over `runs` for each row and implementation."""
    return {
        (group[0].pair.name, variant): fmean(
            timings.get_median_us(result, variant, metric) for result in group
        )
        for group in zip(*(results for results, *_ in runs), strict=True)
        for variant in (Contender.REFERENCE, Contender.KERNEL)
        if all(result.timing for result in group)
    }


def main():
    rows, runs = discover([ROWS]).entries, {LOCAL: [], PIPED: []}
    with Client() as client:  # loads torch into the page cache before any timed run
        client.get_environment(LOCAL)
    for host in (LOCAL, PIPED, PIPED, LOCAL):
        runs[host].append(run_batch(host, rows))
    for name, index in (("With start-up", 1), ("After the first row", 2)):
        local_s, piped_s = (fmean(run[index] for run in runs[host]) for host in (LOCAL, PIPED))
        flag = check_target(piped_s <= 1.1 * local_s, name.lower())
        print(f"{name}: {local_s:.1f} s local, {piped_s:.1f} s piped, {piped_s / local_s - 1:+.1%}{flag}")

    verdicts = {
        tuple(result.outcome.verdict for result in run[0]) for group in runs.values() for run in group
    }
    print(
        f"Sets of verdicts for {len(rows) - 1} rows: "
        f"{len(verdicts)}{check_target(len(verdicts) == 1, 'verdicts')}"
    )
    for metric in (Metric.GPU, Metric.CALL):
        local, piped = (compute_mean_times_us(runs[host], metric) for host in (LOCAL, PIPED))
        deltas = [piped[key] / time_us - 1 for key, time_us in local.items() if time_us]
        print(f"Piped vs local, {metric}: {median(deltas):+.1%}, absolute {median(map(abs, deltas)):.1%}")
    for name, first, second in (
        ("Local and local", *([run] for run in runs[LOCAL])),
        ("Piped and local", *runs.values()),
    ):
        first_us, second_us = (
            compute_mean_times_us(first, Metric.GPU),
            compute_mean_times_us(second, Metric.GPU),
        )
        outliers = {
            key: (a, second_us[key])
            for key, a in first_us.items()
            if abs(a - second_us[key]) > max(0.03 * a, 0.3)
        }
        flag = check_target(not outliers, "GPU times") if second is runs[PIPED] else ""
        print(
            f"{name}: {len(first_us) - len(outliers)} of {len(first_us)} GPU times "
            f"within 3% or 0.3 µs{flag} {outliers or ''}"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as bin_directory:
        (ssh := Path(bin_directory, "ssh")).write_text(SSH_STUB)
        ssh.chmod(0o755)
        os.environ["PATH"] = f"{bin_directory}:{os.environ['PATH']}"
        main()
    sys.exit(report_missed_targets())
