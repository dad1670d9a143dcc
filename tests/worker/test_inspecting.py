"""Tests of inspection: listings, work counts, allocation traces and kernel replay."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from kernelpair.analysis import instruction_stats, roofline
from kernelpair.analysis.gpm_metrics import compute_gpm_metrics
from kernelpair.analysis.kernels import find_main_kernel, shorten_kernel_name
from kernelpair.model.timing import Contender
from kernelpair.reporting.ncu import build_ncu_command
from support import (
    IMPORTS,
    find_failures,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    run_sources,
)

MIB = 2**20
SOFTMAX_FORWARD = "y = torch.empty_like(x); softmax[(len(x),)](x, y); return y"
SOFTMAX = f"""{format_reference_source("return x.softmax(1)", inputs="[torch.rand(8, 512)]")}
@triton.jit
def shifted(x):
    return tl.exp(x - tl.max(x))

@triton.autotune([triton.Config({{"WIDTH": 512}}, num_warps=warps) for warps in (2, 4)], key=[])
@triton.jit
def softmax(x_ptr, y_ptr, WIDTH: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(x_ptr + i)
    e = shifted(x)
    total = tl.sum(e)
    tl.store(y_ptr + i, e / total)
{format_kernel_source("", SOFTMAX_FORWARD).removeprefix(IMPORTS)}"""


def build_torch_pair(forward, init="", inputs="[torch.rand(4, 100)]"):
    return format_reference_source(forward, init, inputs) + format_kernel_source("", forward, init)


PAIRS = {
    "softmax": SOFTMAX,
    "twin": SOFTMAX + "# the same kernel at the same line, in another file\n",
    "matmul": build_torch_pair("return self.fc(x)", "self.fc = nn.Linear(100, 30, bias=False)"),
    "conv": build_torch_pair(
        "return self.conv(x)",
        "self.conv = nn.Conv2d(3, 8, 5, stride=2, bias=False)",
        "[torch.rand(2, 3, 21, 21)]",
    ),
    "lookup": build_torch_pair(
        "return self.table(x[:, :2])",
        "self.table = nn.Embedding(1000, 16); self.unused = nn.Linear(9, 9)",
        "[torch.randint(1000, (3, 10))]",
    ),
    "in_place": build_torch_pair("return x.relu_().sort().values"),
    "wrong": format_pair_source("3 * x"),
}


@pytest.fixture(scope="module")
def inspected_results(engine, device, tmp_path_factory):
    return run_sources(engine, tmp_path_factory.mktemp("inspected"), PAIRS, device, inspect=True)


def find_line_number(result, text):
    return next(n for n, line in enumerate(result.pair.kernel.source.text.split("\n"), 1) if text in line)


def test_no_inspection_step_fails(inspected_results):
    assert list(find_failures(inspected_results.values())) == [("wrong", "")]
    assert [
        note
        for result in inspected_results.values()
        for note in result.notes
        if "failed" in note or "was aborted" in note
    ] == []


@pytest.mark.parametrize(
    ("name", "operations", "min_bytes"),
    [
        ("matmul", 2 * 4 * 100 * 30, 4 * (4 * 100 + 100 * 30 + 4 * 30)),
        ("softmax", 5 * 8 * 512, 4 * 2 * 8 * 512),
        ("conv", 2 * (2 * 8 * 9 * 9) * (3 * 5 * 5), 4 * (2 * 3 * 21 * 21 + 8 * 3 * 5 * 5 + 2 * 8 * 9 * 9)),
        ("lookup", 0, 8 * 6 + 4 * 2 * 6 * 16),
        ("in_place", 400, 4 * 3 * 400),
    ],
)
def test_work_count_matches_formula(inspected_results, name, operations, min_bytes):
    work = inspected_results[name].work
    assert (work.operations, work.min_bytes) == (operations, min_bytes)
    assert work.uncounted_operators == (("sort",) if name == "in_place" else ())


@pytest.mark.parametrize("name", ["softmax", "twin"])
@pytest.mark.parametrize(
    ("stage", "load", "exponential", "addition"),
    [
        ("ttir", "tt.load", "math.exp", "arith.addf"),
        ("ttgir", "tt.load", "math.exp", "arith.addf"),
        ("llir", "ld.global", "= .*call .*ex2", "fadd"),
        ("ptx", "ld.global", "ex2", r"add(\.rn)?\.f32"),
        ("sass", "LDG", "MUFU.EX2", "SHFL"),
    ],
)
def test_every_stage_maps_to_source_lines(inspected_results, name, stage, load, exponential, addition):
    result = inspected_results[name]
    listing = find_main_kernel(result).listings[stage]

    def find_source_lines(pattern):
        return {number for text, number in listing.iterate_lines() if re.search(pattern, text)}

    assert find_source_lines(load) == {find_line_number(result, "tl.load")}
    assert find_source_lines(exponential) == {find_line_number(result, "tl.exp")}
    assert find_line_number(result, "tl.sum") in find_source_lines(
        addition
    )  # which is inlined from Triton's own file
    assert not re.search(r"loc\(|!dbg|\.loc\b|\.py", listing.text)


def test_instructions_and_loads_are_counted_by_line(inspected_results):
    result = inspected_results["softmax"]
    kernel = find_main_kernel(result)
    assert set(instruction_stats.find_load_widths(kernel)[find_line_number(result, "tl.load")]) == {128}
    assert sum(instruction_stats.count_instructions(kernel).values()) > 0.9 * len(
        kernel.listings["sass"].source_lines
    )


def test_autotuner_selection_is_reported(inspected_results):
    kernel = find_main_kernel(inspected_results["softmax"])
    assert kernel.autotune_config.startswith(f"WIDTH=512 num_warps={kernel.threads_per_block // 32}")


def test_incorrect_kernel_is_disassembled_but_not_rerun(inspected_results):
    assert "sass" in find_main_kernel(inspected_results["wrong"]).listings
    assert inspected_results["wrong"].work is None


def test_batch_run_skips_inspection(engine, tmp_path):
    result = run_sources(engine, tmp_path, {"plain": format_pair_source()})["plain"]
    assert (result.work, set(find_main_kernel(result).listings)) == (None, {"ttgir", "ptx"})


def test_crash_during_inspection_preserves_verdict(engine, tmp_path):
    abort_source = (
        "import os, kernelpair.worker.adapters.counting as c\nc.count_work = lambda *_: os.abort()\n"
    )
    result = run_sources(engine, tmp_path, {"dies": format_pair_source() + abort_source}, inspect=True)[
        "dies"
    ]
    assert result.outcome.verdict == "correct"
    assert "was aborted. The process was terminated by SIGABRT" in result.notes[-1]


@pytest.fixture(scope="module")
def large_results(engine, tmp_path_factory):
    module = format_reference_source(
        "a = x + 1\nb = a.sin()\nreturn a * b", inputs="[torch.rand(4096, 8192)]"
    )
    leaking_forward = "self.kept.append(torch.empty(128, device='cuda'))\nreturn launch(x)"
    texts = {
        "large": module + format_kernel_source("(x + 1) * tl.sin(x + 1)", leaking_forward, "self.kept = []"),
        "small": format_reference_source(inputs="[torch.rand(1024, 2048)]") + format_kernel_source(),
    }
    return run_sources(
        engine, tmp_path_factory.mktemp("large"), texts, "cuda:0", inspect=True, replay=("sin_kernel_cuda",)
    )


@pytest.mark.gpu
def test_allocations_sum_to_peak_and_have_source_lines(large_results):
    result = large_results["large"]
    reference, kernel = result.memory
    assert (reference.peak_bytes, reference.temporaries_bytes) == (384 * MIB, 256 * MIB)
    assert [
        (each.size_bytes, each.location.line, each.freed_at is None) for each in reference.allocations
    ] == [
        (128 * MIB, find_line_number(result, text), text.startswith("return"))
        for text in ("a = x + 1", "b = a.sin()", "return a * b")
    ]
    assert (reference.growth_bytes, kernel.growth_bytes) == (0, 512)


@pytest.mark.gpu
def test_unfused_reference_reaches_one_third_of_roofline(large_results):
    reference, kernel = (
        roofline.compute_efficiency_pct(large_results["large"], s)
        for s in (Contender.REFERENCE, Contender.KERNEL)
    )
    assert 20 < reference < 35 < kernel <= 102


@pytest.mark.gpu
def test_dram_bandwidth_is_measured_only_if_footprint_exceeds_l2(large_results):
    kernel, gpu = find_main_kernel(large_results["large"]), large_results["large"].device.model
    assert compute_gpm_metrics(kernel, gpu).dram_bytes_per_s == pytest.approx(
        256 * MIB / kernel.gpu_time_us * 1e6, rel=0.15
    )
    assert compute_gpm_metrics(find_main_kernel(large_results["small"]), gpu).dram_bytes_per_s is None


@pytest.mark.gpu
def test_requested_kernel_is_also_replayed(large_results):
    assert {shorten_kernel_name(k.name) for k in large_results["large"].kernels if k.replay} >= {
        "sin_kernel_cuda",
        "elementwise",
    }


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_ncu_command_profiles_only_selected_kernel(large_results):
    result = large_results["large"]
    sine = next(kernel for kernel in result.kernels if shorten_kernel_name(kernel.name) == "sin_kernel_cuda")
    command = build_ncu_command(result, sine).replace(
        "kernelpair run", f"{sys.executable} -m kernelpair.cli run"
    )
    output = subprocess.run(shlex.split(command), capture_output=True, text=True).stdout
    assert output.count("Section: Occupancy") == 1, output[-3000:]
    assert "sin_kernel_cuda" in output
