"""Runs Nsight Compute to cross-check kernelpair's measurements."""

import csv
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from statistics import median

import torch


@contextmanager
def profile_section(name):
    """Report the kernels launched in this block under `name`. Call it in the profiled script."""
    torch.cuda.synchronize()
    torch.cuda.profiler.start()
    with torch.cuda.nvtx.range(name):
        yield
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()


def profile_launches(metrics, *script, flush_caches=True):
    """Profile `script`, and return each section's launches in order, as dicts of `metrics` by name."""
    options = "--profile-from-start off --clock-control none --nvtx --csv --page raw --print-units base"
    options += f" --cache-control {'all' if flush_caches else 'none'}"
    command = ["ncu", *options.split(), "--metrics", ",".join(metrics), sys.executable, *script]
    output = subprocess.run(command, capture_output=True, text=True)
    rows = list(csv.DictReader(line for line in output.stdout.splitlines() if line.startswith('"')))[1:]
    if not rows:
        raise SystemExit(
            f"Nsight Compute reported no launches:\n{output.stdout[-2000:]}{output.stderr[-2000:]}"
        )
    launches_by_section = defaultdict(list)
    for row in rows:
        ranges = next(value for column, value in row.items() if "Push/Pop_Range" in column)
        name = ranges.partition("<default domain>:")[2].partition(":")[0]
        launches_by_section[name].append({metric: float(row[metric].replace(",", "")) for metric in metrics})
    return launches_by_section


def compute_medians(section_launches, metric, call_count):
    """Return the median of `metric` for each kernel of a call that was repeated `call_count` times."""
    kernel_count = len(section_launches) // call_count
    return [
        median(launch[metric] for launch in section_launches[index::kernel_count])
        for index in range(kernel_count)
    ]
