"""Tests of timing in real workers, on pairs that are designed to distort the measurement."""

import subprocess
import sys
from statistics import fmean

import pytest

from kernelpair.analysis import kernels, timings
from kernelpair.model.settings import TimingOptions
from kernelpair.model.timing import Contender, Metric
from kernelpair.reporting.timing_text import format_timing_warnings
from support import (
    find_failures,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    run_sources,
)

pytestmark = pytest.mark.gpu
FUSED = format_reference_source(
    "return (x + 1) * 2 - 3", inputs="[torch.rand(2048, 2048)]"
) + format_kernel_source("(x + 1) * 2 - 3")
SIDE_STREAM = """
here = torch.cuda.current_stream()
self.stream.wait_stream(here)
with torch.cuda.stream(self.stream):
    torch.cuda._sleep(1_000_000)
torch.cuda._sleep(1_000_000)
here.wait_stream(self.stream)
return launch(x)
"""
REPACKS = """
if self.address != self.weight.data_ptr():
    self.address, self.packed = self.weight.data_ptr(), self.weight * 2
return x * self.packed
"""
WEIGHT = "self.weight = nn.Parameter(torch.rand(100))"
HOLDS_THE_GIL = """
import ctypes
fill, scratch = ctypes.PyDLL("libcuda.so.1").cuMemsetD8Async, torch.empty(4, device="cuda")
for _ in range(40_000):
    fill(ctypes.c_uint64(scratch.data_ptr()), 0, ctypes.c_size_t(4), None)
return launch(x)
"""
COUNTS_PAGES = """
y = launch(x)
self.pages.add(y.data_ptr() // 4096)
print(len(self.pages), "pages")
return y
"""
CAPTURES_GRAPH = """
graphs = [graph := torch.cuda.CUDAGraph()]
with torch.cuda.graph(graph):
    torch.zeros(1, device="cuda")
"""
# Only a kernel this small gains much from the cache. Replaying a graph once disables address rotation.
TINY = (
    format_reference_source(inputs="[torch.rand(256)]")
    + format_kernel_source(forward="if graphs:\n    graphs.pop().replay()\nreturn launch(x)")
    + CAPTURES_GRAPH
)
NO_CUPTI = "import kernelpair.worker.adapters.cupti as c\nc._KINDS = (9999,)\n"
DEFAULT_PAIRS = {
    "copies": format_pair_source(forward="return launch(x.clone())"),
    "overlaps": format_pair_source(forward=SIDE_STREAM, init="self.stream = torch.cuda.Stream()"),
    "repacks": format_reference_source("return x * (self.weight * 2)", WEIGHT)
    + format_kernel_source("", REPACKS, f"{WEIGHT}\nself.address = None"),
    "counts_pages": format_pair_source(forward=COUNTS_PAGES, init="self.pages = set()"),
    "empties_the_cache": format_pair_source(forward="torch.cuda.empty_cache()\nreturn launch(x)"),
    "floods": format_pair_source(forward=HOLDS_THE_GIL),
    "no_cupti": NO_CUPTI + FUSED,
    "fused": FUSED,
    "asks_for_tf32": format_reference_source("return x @ x", inputs="[torch.rand(2048, 2048)]")
    + format_kernel_source("", "torch.backends.cuda.matmul.allow_tf32 = True\nreturn x @ x"),
}
EXTRA_VARIANT_PAIRS = {
    "fused": FUSED,
    "synchronises": format_pair_source(forward="x.sum().item()\nreturn launch(x)"),
    "dies_compiling": format_reference_source("if torch.compiler.is_compiling():\n    die()\nreturn 2 * x")
    + format_kernel_source()
    + "\nimport os\ndie = torch.compiler.disable(lambda: os._exit(3))\n",
    "wrong_in_graph": format_pair_source(
        forward="return launch(x) * (2 if torch.cuda.is_current_stream_capturing() else 1)"
    ),
    "lone": format_reference_source("return torch.softmax(x, -1) * 2"),
}


@pytest.fixture(scope="module")
def default_results(engine, tmp_path_factory):
    return run_sources(engine, tmp_path_factory.mktemp("plain"), DEFAULT_PAIRS, "cuda:0")


@pytest.fixture(scope="module")
def extra_results(engine, tmp_path_factory):
    options = TimingOptions(compile=True, cuda_graph=True)
    return run_sources(
        engine, tmp_path_factory.mktemp("extra"), EXTRA_VARIANT_PAIRS, "cuda:0", timing=options
    )


def get_kernel_time_us(result, metric=Metric.GPU):
    return timings.get_median_us(result, Contender.KERNEL, metric)


def test_timing_changes_no_verdict(default_results, extra_results):
    assert find_failures([*default_results.values(), *extra_results.values()]) == {}


def test_gpu_time_is_between_warm_time_and_wall_time(default_results):
    fused = default_results["fused"]
    assert (
        get_kernel_time_us(fused, Metric.WARM)
        < get_kernel_time_us(fused)
        < get_kernel_time_us(fused, Metric.CALL)
    )


@pytest.mark.parametrize("element_count", [256, 2**16])
def test_l2_flush_evicts_evict_last_lines(engine, tmp_path, element_count):
    """At a single address, times vary by up to 15%, so each time is the mean over several workers."""
    text = TINY.replace("rand(256)", f"rand({element_count})")
    evict_last_text = text.replace("i < n)", "i < n, eviction_policy='evict_last')", 1)
    texts = {
        f"{name}{n}": each for name, each in (("plain", text), ("keeping", evict_last_text)) for n in range(8)
    }
    results = run_sources(engine, tmp_path, texts, "cuda:0")
    evict_last_us, plain_us = (
        fmean(get_kernel_time_us(results[f"{name}{n}"]) for n in range(8)) for name in ("keeping", "plain")
    )
    assert evict_last_text != text
    assert evict_last_us > 0.92 * plain_us


def test_copies_are_timed_and_distinguished_from_kernels(default_results):
    variant_timing = default_results["copies"].timing.get_side_timing(Contender.KERNEL)
    assert [(span.name, span.is_copy) for span in variant_timing.timeline] == [
        ("Copy on the GPU", True),
        ("elementwise", False),
    ]
    assert 0 < variant_timing.warm_copies_us < get_kernel_time_us(default_results["copies"], Metric.WARM)


def test_overlapping_kernel_time_counts_once(default_results):
    spans = default_results["overlaps"].timing.get_side_timing(Contender.KERNEL).timeline
    assert len({span.stream for span in spans}) == 2
    assert get_kernel_time_us(default_results["overlaps"]) < 0.7 * sum(span.duration_us for span in spans)


def test_address_rotation_is_disabled_for_address_keyed_weight_cache(default_results):
    assert kernels.count_launches(default_results["repacks"], Contender.KERNEL) == 1


def test_small_temporaries_rotate_across_pages(default_results):
    assert int(default_results["counts_pages"].log.split()[-2]) >= 16


def test_empty_cache_is_safe_during_address_rotation(default_results):
    assert get_kernel_time_us(default_results["empties_the_cache"]) > 0


def test_many_launches_holding_gil_are_all_recorded(default_results):
    assert default_results["floods"].timing.gpu_timer == "cupti"
    assert get_kernel_time_us(default_results["floods"]) > 20_000


def test_timer_falls_back_to_cuda_events_without_cupti(default_results):
    result = default_results["no_cupti"]
    assert result.timing.gpu_timer == "events"
    assert "CUDA events" in " ".join(format_timing_warnings(result))
    assert 0 < get_kernel_time_us(result) - get_kernel_time_us(default_results["fused"]) < 6


def test_enabling_tf32_in_kernel_gives_no_speedup(default_results):
    result = default_results["asks_for_tf32"]
    assert result.timing.precision.tf32_matmul
    assert timings.compute_gpu_speedup(result).ratio == pytest.approx(1, abs=0.05)


def test_compile_time_and_first_call_are_reported_separately(default_results):
    reference, kernel = default_results["fused"].timing.sides
    assert reference.compile_us is None
    assert min(kernel.compile_us, kernel.first_call_us) > get_kernel_time_us(
        default_results["fused"], Metric.CALL
    )


def test_torch_compile_fuses_and_cuda_graph_reduces_wall_time(extra_results):
    for result in (extra_results["fused"], extra_results["lone"]):
        assert kernels.count_launches(result, Contender.COMPILE) == 1
        graph_us, eager_us = (
            timings.get_median_us(result, variant, Metric.CALL)
            for variant in (Contender.KERNEL_GRAPH, Contender.KERNEL)
        )
        assert graph_us < eager_us


def test_uncapturable_variant_is_skipped_with_reason(extra_results):
    result = extra_results["synchronises"]
    assert result.timing.get_side_timing(Contender.KERNEL_GRAPH) is None
    assert result.timing.get_side_timing(Contender.REFERENCE_GRAPH).gpu
    assert "Kernel, graph was not timed" in " ".join(result.untimed_variant_notes)
    assert set(result.untimed_variant_notes) <= set(result.notes)


def test_extra_variant_with_wrong_output_is_not_timed(extra_results):
    result = extra_results["wrong_in_graph"]
    assert result.timing.get_side_timing(Contender.KERNEL_GRAPH) is None
    assert "It disagrees with the reference" in " ".join(result.untimed_variant_notes)


def test_crash_in_extra_variant_retries_without_extra_variants(extra_results):
    result = extra_results["dies_compiling"]
    assert [variant_timing.side for variant_timing in result.timing.sides] == ["reference", "kernel"]
    assert "extra implementations were omitted" in result.untimed_variant_notes[0]


def test_compile_cache_is_reused_and_sustained_run_reports_power(engine, extra_results, tmp_path):
    options = TimingOptions(compile=True, max_autotune=True, sustain_s=0.5)
    timing = run_sources(engine, tmp_path, {"fused": FUSED}, "cuda:0", timing=options)["fused"].timing
    assert (
        timing.get_side_timing(Contender.COMPILE).compile_us
        < 0.7 * extra_results["fused"].timing.get_side_timing(Contender.COMPILE).compile_us
    )
    assert timing.get_side_timing(Contender.MAX_AUTOTUNE).gpu
    reference, kernel, *_ = (variant_timing.sustained for variant_timing in timing.sides)
    assert 0 < kernel.energy_uj < reference.energy_uj
    assert reference.sm_clock_mhz > 0


def test_another_process_on_the_gpu_is_reported(engine, default_results, tmp_path):
    context_script = "import ctypes as c; d = c.CDLL('libcuda.so.1'); d.cuInit(0)\n"
    context_script += "d.cuDevicePrimaryCtxRetain(c.byref(c.c_void_p()), 0); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", context_script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other_process:
        other_process.stdout.readline()
        result = run_sources(engine, tmp_path, {"shared": format_pair_source()}, "cuda:0")["shared"]
        other_process.communicate(b"\n")
    assert result.other_processes == default_results["fused"].other_processes + 1
    assert "held the GPU" in format_timing_warnings(result)[0]


def test_timing_has_separate_timeout(engine, tmp_path):
    """The ten checked calls fit in the timeout, and so do the timed calls, but their sum does not."""
    slow = format_pair_source(forward="import time\ntime.sleep(0.4)\nreturn launch(x)")
    result = run_sources(engine, tmp_path, {"slow": slow}, "cuda:0", timeout_s=7)["slow"]
    assert (result.outcome.verdict, result.duration_s > 7) == ("correct", True)
