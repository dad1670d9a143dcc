"""Runs every labelled pair once for each seed: `python verdicts.py [--device cpu] 0 1 2 3 4`."""

import argparse
import csv
import sys
import time
from pathlib import Path

from kernelpair.api import InputError, profile_all

DATA = Path(__file__).parents[1] / "tests/data"
ENDLESS_PAIR = DATA / "traps/fault_endless_loop.py"
ENDLESS_TIMEOUT_S = 3


def read_labels(directory_name):
    with (DATA / directory_name / "expected.csv").open() as file:
        return list(csv.DictReader(file))


def count_pair_misses(device, seed):
    labels_by_path = {
        DATA / name / row["file"]: row["verdict"]
        for name in ("traps", "more_traps", "soundness")
        for row in read_labels(name)
        if device != "cpu" or row["needs_gpu"] == "false"
    }
    labels = {row["uuid"]: row["verdict"] for row in read_labels("kernelbook")}
    labels |= {path.name: verdict for path, verdict in labels_by_path.items()}
    paths = [*sorted(labels_by_path.keys() - {ENDLESS_PAIR}), DATA / "kernelbook/rows.parquet"]
    results = profile_all(*paths, device=device, seed=seed)
    if ENDLESS_PAIR in labels_by_path:
        results += profile_all(ENDLESS_PAIR, device=device, seed=seed, timeout=ENDLESS_TIMEOUT_S)
    if slow_rows := [
        result for result in results if result.pair.row and "the interpreter would take more" in result.reason
    ]:
        print(f"  {len(slow_rows)} rows are too large for the interpreter")
        results = [result for result in results if result not in slow_rows]
    misses = [
        result
        for result in results
        if result.verdict not in labels[result.pair.row or Path(result.pair.file).name].split("|")
    ]
    repaired_count = sum(bool(result.failure and result.failure.repair) for result in results)
    print(f"  {len(results) - len(misses)} of {len(results)} pairs as labelled, {repaired_count} repaired")
    for result in misses:
        print(f"    {result.pair.name} {result.pair.row}: {result.verdict}. {result.reason}")
    return len(misses)


def count_reader_misses(device, seed):
    rows, miss_count = read_labels("readers"), 0
    for row in rows:
        try:
            results = profile_all(DATA / "readers" / row["path"], device=device, seed=seed)
            actual = " ".join(result.verdict for result in results)
        except InputError:
            actual = "refused"
        if actual != row["verdicts"]:
            miss_count += 1
            print(f"    {row['path']}: {actual}, expected {row['verdicts']}")
    print(f"  {len(rows) - miss_count} of {len(rows)} reader cases as labelled")
    return miss_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("seeds", nargs="*", type=int, default=[0])
    arguments, miss_count = parser.parse_args(), 0
    for seed in arguments.seeds:
        print(f"Seed {seed}")
        start_s = time.perf_counter()
        miss_count += count_pair_misses(arguments.device, seed) + count_reader_misses(arguments.device, seed)
        print(f"  {time.perf_counter() - start_s:.0f} s", flush=True)
    return bool(miss_count)


if __name__ == "__main__":
    sys.exit(main())
