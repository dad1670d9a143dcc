"""Validates findings and kernel metrics on a GPU: `python findings.py [--record FILE.json.gz]`.

Each pair in `tests/data/findings` has the fault that it is named after, and a repaired variant.
"""

import argparse
import gzip
import runpy
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import ncu

from kernelpair.analysis.kernels import get_side_kernels, shorten_kernel_name
from kernelpair.analysis.occupancy import compute_kernel_occupancy
from kernelpair.analysis.speedup import Conclusion, estimate_speedup
from kernelpair.api import Contender, Metric, profile_all, write_report

FAULTS_DIRECTORY = Path(__file__).parents[1] / "tests/data/findings"
ACHIEVED_METRIC = "sm__warps_active.avg.pct_of_peak_sustained_active"
REGISTERS_METRIC, THEORETICAL_METRIC = (
    "launch__registers_per_thread",
    "sm__maximum_warps_per_active_cycle_pct",
)
SHARED_METRICS = ("launch__shared_mem_per_block_static", "launch__shared_mem_per_block_dynamic")
CLASSES = {Contender.REFERENCE: "Model", Contender.KERNEL: "ModelNew"}


def compare_with_repaired(results):
    miss_count = 0
    print("Per finding: kernel time in µs (faulty, repaired), and the findings of both variants")
    for rule in sorted(path.stem for path in FAULTS_DIRECTORY.glob("*.py")):
        variants = faulty, repaired = results[rule], results[f"{rule}_mended"]
        if not (faulty.timing and repaired.timing):
            print(f"  {rule}: {faulty.reason} {repaired.reason}  MISSED")
            miss_count += 1
            continue
        metric = Metric.CALL if rule == "launch_bound" else Metric.GPU
        estimate = estimate_speedup(
            *(
                variant.timing.get_side_timing(Contender.KERNEL).get_series(metric).times_us
                for variant in variants
            ),
            metric,
        )
        rules = [[finding.rule for finding in variant.findings] for variant in variants]
        is_detected = [rule in rule_ids for rule_ids in rules] == (
            [False, True] if rule == "at_bandwidth_limit" else [True, False]
        )
        is_met = is_detected and estimate.conclusion is Conclusion.FASTER
        miss_count += not is_met
        print(
            f"  {rule:26}{estimate.reference_us:8.1f}{estimate.kernel_us:8.1f}  {rules}"
            f"{'' if is_met else '  MISSED'}"
        )
    return miss_count


def compare_with_ncu(results, directory):
    miss_count = 0
    ncu_launches = ncu.profile_launches(
        [REGISTERS_METRIC, *SHARED_METRICS, THEORETICAL_METRIC, ACHIEVED_METRIC],
        __file__,
        "--under-ncu",
        directory,
    )
    print("Registers, shared bytes, theoretical and achieved occupancy: kernelpair | Nsight Compute")
    for name, result in results.items():
        for variant in [Contender.KERNEL] if name.endswith("_mended") else CLASSES:
            for kernel in get_side_kernels(result, variant) if result.timing else ():
                metrics = ncu_launches[f"{name} {variant}"][kernel.first_launch_index]
                occupancy, replayed = (
                    compute_kernel_occupancy(kernel, result.device.model),
                    result.measured(kernel),
                )
                actual = kernel.registers_per_thread, kernel.shared_bytes, round(occupancy.theoretical_pct, 1)
                expected = (
                    int(metrics[REGISTERS_METRIC]),
                    int(sum(map(metrics.get, SHARED_METRICS))),
                    round(metrics[THEORETICAL_METRIC], 1),
                )
                achieved_pct = replayed.occupancy_pct if replayed else None
                is_met = actual == expected and (
                    achieved_pct is None or abs(achieved_pct - metrics[ACHIEVED_METRIC]) <= 5
                )
                miss_count += not is_met
                cells = (
                    f"{actual} {'-' if achieved_pct is None else round(achieved_pct, 1)} | "
                    f"{expected} {metrics[ACHIEVED_METRIC]:.1f}"
                )
                print(
                    f"  {name:32}{shorten_kernel_name(kernel.name)[:22]:23}{cells}"
                    f"{'' if is_met else '  MISSED'}"
                )
    return miss_count


def run_under_ncu(directory):
    for path in sorted(directory.glob("*.py")):
        pair = runpy.run_path(str(path))
        inputs = [tensor.cuda() for tensor in pair["get_inputs"]()]
        for variant in [Contender.KERNEL] if pair["MENDED"] else CLASSES:
            (module := pair[CLASSES[variant]]())(*inputs)
            with ncu.profile_section(f"{path.stem} {variant}"):
                module(*inputs)


def save_recording(results, directory, path):
    """Save `results` to `path`, without local paths and with only the listings that the rules read."""
    report = directory / "report.json"
    stripped_results = [
        replace(
            result,
            device=replace(result.device, uuid=None),
            samples=(),
            kernels=tuple(
                replace(
                    kernel,
                    listings={stage: kernel.listings[stage] for stage in ("ttgir", "ptx") if kernel.listings},
                )
                for kernel in result.kernels
            ),
        )
        for result in results
    ]
    write_report(stripped_results, report)
    path.write_bytes(gzip.compress(report.read_text().replace(str(directory), "findings").encode(), mtime=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=Path)
    parser.add_argument("--under-ncu", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.under_ncu:
        return run_under_ncu(options.under_ncu)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for path in FAULTS_DIRECTORY.glob("*.py"):
            (directory / path.name).write_text(text := path.read_text())
            (directory / f"{path.stem}_mended.py").write_text(text.replace("MENDED = False", "MENDED = True"))
        results = {
            Path(result.pair.file).stem: result
            for result in profile_all(directory, device="cuda", inspect=True)
        }
        if options.record:
            save_recording(results.values(), directory, options.record)
        for note in {note for result in results.values() for note in result.notes}:
            print(note)
        miss_count = compare_with_repaired(results) + compare_with_ncu(results, name)
    print(f"{miss_count} missed." if miss_count else "All targets met.")
    return bool(miss_count)


if __name__ == "__main__":
    sys.exit(main())
