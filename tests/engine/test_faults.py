"""A faulty pair gets a verdict and does not prevent the next pair from running."""

import time

import pytest

from kernelpair.engine.process import MAX_LOG_BYTES
from kernelpair.formats.discover import discover
from kernelpair.model.events import Updated
from kernelpair.model.settings import Settings
from support import (
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    get_error_line,
    get_verdict,
    run_sources,
    write_files,
)

FAULTS = {
    "syntax": (format_pair_source(forward="return launch(x))"), "error", "kernel", "return launch(x))"),
    "compile": (format_pair_source("tl.no_such_function(x)"), "error", "kernel", "tl.no_such_function"),
    "raises": (format_pair_source(forward="raise KeyError(7)"), "error", "kernel", "raise KeyError(7)"),
    "module_raises": (
        format_reference_source("return x[9]") + format_kernel_source(),
        "error",
        "reference",
        "return x[9]",
    ),
    "abort": (format_pair_source(forward="import os; os.abort()"), "crashed", "kernel", "os.abort()"),
    "segfault": (
        format_pair_source(forward="import ctypes; ctypes.string_at(0)"),
        "crashed",
        "kernel",
        "string_at",
    ),
    "exits": (format_pair_source(forward="raise SystemExit(0)"), "error", "kernel", "SystemExit"),
    "no_memory": (format_pair_source(forward="x.new_empty(1 << 46)"), "error", "kernel", "new_empty"),
    "no_package": (
        format_pair_source(forward="import absent_package"),
        "error",
        "environment",
        "absent_package",
    ),
}
SPINNING_KERNEL = """
@triton.jit
def spin(flag):
    while tl.atomic_add(flag, 0) == 0:
        pass
"""


@pytest.fixture(scope="module")
def results(engine, device, tmp_path_factory):
    texts = {name: fault[0] for name, fault in FAULTS.items()}
    texts["large_output"] = format_pair_source(
        init="import os; [os.write(1, b'\\xff' * 65536) for _ in range(300)]"
    )
    texts["stray_file"] = format_pair_source(init="open('stray_file.txt', 'w').close()")
    return run_sources(engine, tmp_path_factory.mktemp("größe und"), texts, device)


@pytest.mark.parametrize("name", FAULTS)
def test_fault_reports_verdict_blame_and_line(results, name):
    _, expected, blame, code = FAULTS[name]
    outcome = results[name].outcome
    assert (outcome.verdict, outcome.blame) == (expected, blame), outcome.reason
    assert code in get_error_line(results[name])
    assert f"{name}.py, line {outcome.location.line}" in outcome.reason


def test_out_of_memory_is_named_in_reason(results):
    assert results["no_memory"].outcome.reason.startswith("Out of memory")


def test_large_output_is_truncated_to_its_tail(results):
    assert get_verdict(results["large_output"]) == "correct"
    assert "earlier bytes omitted" in results["large_output"].log
    assert len(results["large_output"].log) < MAX_LOG_BYTES + 100


def test_worker_writes_to_scratch_directory(results, pytestconfig, tmp_path_factory):
    assert get_verdict(results["stray_file"]) == "correct"
    assert not (pytestconfig.invocation_params.dir / "stray_file.txt").exists()
    assert not list(tmp_path_factory.getbasetemp().rglob("stray_file.txt"))


def test_timeout_covers_loading(engine, tmp_path):
    result = run_sources(
        engine, tmp_path, {"slow": f"while True: pass\n{format_pair_source()}"}, timeout_s=1
    )["slow"]
    assert (get_verdict(result), result.outcome.location.line) == ("timeout", 1)
    assert "Timed out after 1 s while loading" in result.outcome.reason


def test_timeout_after_compilation_reports_line(engine, tmp_path):
    text = format_pair_source("x + x + 0 * 1234", forward="launch(x)\nwhile True: pass")
    assert (
        get_error_line(run_sources(engine, tmp_path, {"slow": text}, timeout_s=5)["slow"])
        == "while True: pass"
    )


@pytest.mark.gpu
def test_gpu_hang_times_out_and_next_pair_runs(engine, tmp_path):
    source = (
        format_pair_source(forward="spin[(1,)](torch.zeros(1, dtype=torch.int32, device='cuda'))")
        + SPINNING_KERNEL
    )
    assert (
        get_verdict(run_sources(engine, tmp_path, {"spins": source}, "cuda:0", timeout_s=10)["spins"])
        == "timeout"
    )
    assert (
        get_verdict(run_sources(engine, tmp_path, {"next": format_pair_source()}, "cuda:0")["next"])
        == "correct"
    )


def test_slow_event_consumer_does_not_cause_timeout(engine, tmp_path):
    source = format_pair_source("", "return 2 * x") + "import time\ntime.sleep(0.5)\nprint('x' * 2**20)\n"
    pairs = [entry.read() for entry in discover(write_files(tmp_path, {"k.py": source})).entries]
    for event in engine.run(pairs, Settings("cpu", timeout_s=3)):
        if isinstance(event, Updated) and event.update.phase and event.update.phase.phase == "loading":
            time.sleep(3.5)
    assert get_verdict(event.result) == "correct"
