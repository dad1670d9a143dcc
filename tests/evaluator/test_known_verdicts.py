"""Tests the expected verdicts of the traps, the KernelBook rows and the examples, each as one batch."""

from pathlib import Path

import pytest

from kernelpair.examples import EXAMPLES_DIRECTORY
from kernelpair.formats.discover import discover
from kernelpair.model.timing import Contender
from support import DATA, TRAPS, get_verdict, read_rows, run_entries, run_paths

INFINITE_LOOP_PATH = TRAPS / "fault_endless_loop.py"


def find_unexpected_verdicts(results, expected):
    return {
        key: result.outcome.reason
        for key, result in results.items()
        if get_verdict(result) not in expected[key]["verdict"].split("|")
    }


def test_traps_get_expected_verdicts(engine, device):
    expected = {row["file"]: row for row in read_rows(TRAPS / "expected.csv")}
    paths = [TRAPS / name for name, row in expected.items() if device != "cpu" or row["needs_gpu"] == "false"]
    results = run_paths(engine, [path for path in paths if path != INFINITE_LOOP_PATH], device)
    results += run_paths(engine, [INFINITE_LOOP_PATH], device, timeout_s=5)
    assert len(results) == (41 if device == "cpu" else 44)
    assert (
        find_unexpected_verdicts({Path(result.pair.file).name: result for result in results}, expected) == {}
    )


def test_kernelbook_rows_get_expected_verdicts(engine, device):
    expected = {row["uuid"]: row for row in read_rows(DATA / "kernelbook" / "expected.csv")}
    entries = discover([DATA / "kernelbook" / "rows.parquet"]).entries
    assert len(entries) == 90
    if device == "cpu":
        entries = [entry for entry in entries if expected[entry.row]["fits_interpreter"] == "true"]
    results = {
        result.pair.row: result for result in run_entries(engine, entries, device=device, timeout_s=240)
    }
    # ToBytes casts 255.0 to int8, which is undefined. Triton 3.6 therefore removes the clamp at 1.0,
    # and the compiled kernel is incorrect for larger inputs.
    ptx = next(kernel.listings["ptx"].text for kernel in results["496"].kernels if kernel.listings)
    if device != "cpu" and "0f3F800000" not in ptx:
        expected["496"]["verdict"] = "incorrect"
    assert find_unexpected_verdicts(results, expected) == {}
    misordered_rows = {row for row in results if expected[row]["verdict"] == "incorrect"} - {"496"}
    assert len(misordered_rows) == 12
    assert {
        row for row, result in results.items() if result.failure and result.failure.repair
    } == misordered_rows


@pytest.mark.parametrize("seed", range(1, 7))
def test_swapped_scalars_are_detected_with_any_seed(engine, seed):
    entries = (
        discover([DATA / "kernelbook" / "rows.parquet"]).select_runnable(["UncertaintyWeighting"]).entries
    )
    (result,) = run_entries(engine, entries, device="cpu", seed=seed)
    assert (get_verdict(result), result.failure.repair is not None) == ("incorrect", True)


def test_more_traps_get_expected_verdicts_and_reasons(engine, device):
    expected = {row["file"]: row for row in read_rows(DATA / "more_traps" / "expected.csv")}
    names = [name for name, row in expected.items() if device != "cpu" or row["needs_gpu"] == "false"]
    results = {
        Path(result.pair.file).name: result
        for result in run_paths(engine, [DATA / "more_traps" / name for name in names], device)
    }
    assert len(results) == (46 if device == "cpu" else 48)
    assert find_unexpected_verdicts(results, expected) == {}
    reasons = {name: result.outcome.reason for name, result in results.items()}
    assert {
        name: reason for name, reason in reasons.items() if expected[name]["reason_has"] not in reason
    } == {}
    timed_in_tf32 = {
        name
        for name, result in results.items()
        if result.timing and result.timing.get_side_timing(Contender.REFERENCE_TF32)
    }
    assert timed_in_tf32 == (
        set() if device == "cpu" else {name for name in results if name.startswith("good_tf32")}
    )


def test_soundness_cases_get_expected_verdicts(engine, device):
    expected = {row["file"]: row for row in read_rows(DATA / "soundness" / "expected.csv")}
    names = [name for name, row in expected.items() if device != "cpu" or row["needs_gpu"] == "false"]
    results = run_paths(engine, [DATA / "soundness" / name for name in names], device)
    assert len(results) == (34 if device == "cpu" else 35)
    assert (
        find_unexpected_verdicts({Path(result.pair.file).name: result for result in results}, expected) == {}
    )


@pytest.fixture(scope="module")
def examples(engine, device):
    return {
        result.pair.name: result for result in run_paths(engine, [EXAMPLES_DIRECTORY], device, timeout_s=240)
    }


def test_examples_get_expected_verdicts(examples):
    failures = {
        name: get_verdict(result) for name, result in examples.items() if get_verdict(result) != "correct"
    }
    assert (len(examples), failures) == (8, {"ragged_tail": "incorrect", "unstable_softmax": "incorrect"})


def test_kernels_are_compiled_with_or_without_gpu(examples):
    (spilling_kernel,) = [kernel for kernel in examples["register_spill"].kernels if kernel.listings]
    assert spilling_kernel.local_bytes_per_thread > 0
    assert ".entry" in spilling_kernel.listings["ptx"].text


def test_only_correct_kernels_on_gpu_are_timed(examples, device):
    timed = {name for name, result in examples.items() if result.timing}
    assert timed == (set() if device == "cpu" else set(examples) - {"ragged_tail", "unstable_softmax"})
