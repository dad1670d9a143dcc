"""Tests the diagnostics and reproducers of incorrect kernels, and user-defined tolerances and domains."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kernelpair.formats.discover import discover
from kernelpair.model.setup import Setup
from kernelpair.store.reproduction import save_reproduction
from support import (
    DATA,
    TRAPS,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    get_verdict,
    run_entries,
    run_paths,
    write_files,
)

REPRODUCER_MESSAGES = {
    "wrong_tail_unwritten": "Mismatched elements: 928 / 4000",
    "wrong_relu_identity": "Mismatched elements",
    "wrong_layernorm_ignores_affine": "Mismatched elements",
    "wrong_cache_by_pointer": "Mismatched elements",
    "wrong_overwrites_input": "it overwrites an input",
    "wrong_write_past_end": "it writes outside a buffer",
    "wrong_one_element": "Mismatched elements: 1 / 64000",
}


@pytest.fixture(scope="module")
def incorrect_results(engine, device):
    return {
        Path(result.pair.file).stem: result
        for result in run_paths(engine, [TRAPS / f"{name}.py" for name in REPRODUCER_MESSAGES], device)
    }


def run_script(path):
    return subprocess.run([sys.executable, path], capture_output=True, text=True, cwd=path.parent)


def test_unwritten_tail_appears_in_reason_and_mismatch_map(incorrect_results):
    result = incorrect_results["wrong_tail_unwritten"]
    assert "the last 928 elements of output were never written" in result.outcome.reason
    discrepancy = result.failure.discrepancy
    assert [any(row) for row in discrepancy.mismatch_fractions] == [False] * 12 + [True] * 4
    assert (
        discrepancy.kernel_error_histogram[-1],
        discrepancy.reference_error_histogram[-1],
        sum(discrepancy.reference_error_histogram),
    ) == (
        928,
        0,
        4000,
    )


def test_single_mismatched_element_appears_in_mismatch_map(incorrect_results):
    discrepancy = incorrect_results["wrong_one_element"].failure.discrepancy
    assert [element.index for element in discrepancy.worst_elements] == [(255, 249)]
    assert [fraction > 0 for row in discrepancy.mismatch_fractions for fraction in row] == [False] * (
        64 * 64 - 1
    ) + [True]


def test_reproducer_fails_without_importing_kernelpair(incorrect_results, tmp_path):
    for name, result in incorrect_results.items():
        save_reproduction(result, tmp_path / f"{name}.py")
    repaired = (tmp_path / "wrong_write_past_end.py").read_text().replace("mask=i < n + 2", "mask=i < n")
    (control,) = write_files(tmp_path, {"control.py": repaired})
    with ThreadPoolExecutor() as pool:
        *failed, passed = pool.map(
            run_script, [*(tmp_path / f"{name}.py" for name in REPRODUCER_MESSAGES), control]
        )
    for (name, message), process in zip(REPRODUCER_MESSAGES.items(), failed, strict=True):
        assert "import kernelpair" not in (tmp_path / f"{name}.py").read_text().replace("from", "import")
        assert (process.returncode, message in process.stderr) == (1, True), process.stderr
    assert passed.returncode == 0, passed.stderr


def test_reproducer_fails_for_incorrect_kernelbook_row(engine, device, tmp_path):
    entries = discover([DATA / "kernelbook/rows.parquet"]).select_runnable(["SandwichNorm"]).entries
    save_reproduction(run_entries(engine, entries, device=device)[0], tmp_path / "row.py")
    process = run_script(tmp_path / "row.py")
    assert process.returncode == 1
    assert "With perturbed weights" in process.stdout or "Mismatched elements" in process.stderr, (
        process.stderr
    )


def test_user_tolerance_and_domain_decide_verdict(engine, tmp_path):
    large_error, identity, small_error = write_files(
        tmp_path,
        {
            "loose.py": format_pair_source("2.002 * x"),
            "identity.py": format_reference_source("return x.clamp(0, 50)") + format_kernel_source("x"),
            "close.py": format_pair_source("2.00001 * x"),
        },
    )
    cases = [
        (large_error, Setup(), "incorrect"),
        (large_error, Setup(rtol="0.01"), "correct"),
        (small_error, Setup(), "correct"),
        (small_error, Setup(atol="0"), "incorrect"),
        (identity, Setup(domain="given"), "correct"),
        (identity, Setup(domain="0..50"), "correct"),
        (identity, Setup(domain="0..60"), "incorrect"),
        (identity, Setup(domain="positive"), "incorrect"),
        (identity, Setup(inputs=("8x8:0..3",)), "correct"),
    ]
    results = run_entries(
        engine, [discover([path], setup=setup).entries[0] for path, setup, _ in cases], device="cpu"
    )
    assert list(map(get_verdict, results)) == [case[2] for case in cases]
    assert "within your rtol 0.01" in results[1].outcome.reason
