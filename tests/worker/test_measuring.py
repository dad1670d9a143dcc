import pytest

from kernelpair.analysis import kernels, timings
from kernelpair.model.timing import Contender
from support import format_kernel_source, format_reference_source, run_sources

pytestmark = pytest.mark.gpu
MIB = 2**20


@pytest.fixture(scope="module")
def fused(engine, tmp_path_factory):
    module = format_reference_source("return (x + 1) * 2 - 3", inputs="[torch.rand(4096, 4096)]")
    texts = {"fused": module + format_kernel_source("(x + 1) * 2 - 3")}
    return run_sources(engine, tmp_path_factory.mktemp("gpu"), texts, "cuda:0")["fused"]


def test_fused_kernel_is_faster_than_three_kernels(fused):
    assert [kernels.count_launches(fused, side) for side in (Contender.REFERENCE, Contender.KERNEL)] == [3, 1]
    assert fused.timing.gpu_timer == "cupti"
    assert timings.compute_gpu_speedup(fused).ratio > 1.5


def test_peak_memory_includes_temporaries(fused):
    assert [memory_use.peak_bytes for memory_use in fused.memory] == [128 * MIB, 64 * MIB]


def test_nvml_is_sampled_throughout(fused):
    assert fused.samples[0].time_s < fused.phases[-1].time_s < fused.samples[-1].time_s
    assert all(sample.sm_clock_mhz > 0 and sample.memory_used_bytes > 0 for sample in fused.samples)


def test_pair_near_memory_limit_is_checked_from_host_memory(engine, tmp_path):
    """The input and the output are 2 GiB each, and the process is limited to 5 GiB."""
    limit = "torch.cuda.set_per_process_memory_fraction(5 * 2**30 / torch.cuda.mem_get_info()[1])\n"
    module = format_reference_source(inputs="[torch.rand(2**15, 2**14)]") + limit
    texts = {
        "right": module + format_kernel_source(),
        "wrong": module + format_kernel_source("tl.where(i == n - 7, x, 2 * x)"),
    }
    correct, incorrect = run_sources(engine, tmp_path, texts, "cuda:0").values()
    assert correct.outcome.verdict == "correct", correct.outcome
    assert "host memory" in " ".join(correct.notes)
    assert timings.compute_gpu_speedup(correct)
    assert [element.index for element in incorrect.failure.discrepancy.worst_elements] == [
        (2**15 - 1, 2**14 - 7)
    ]


def test_failed_cuda_build_reports_compiler_error(engine, tmp_path):
    options = "extra_cuda_cflags=['-arch=sm_10'], verbose=True, no_implicit_headers=True"
    build = f"load_inline('broken', 'void f();', 'void f() {{}}', {options})"
    text = (
        "from torch.utils.cpp_extension import "
        f"load_inline\n{build}\n{format_reference_source()}{format_kernel_source()}"
    )
    outcome = run_sources(engine, tmp_path, {"old": text}, "cuda:0")["old"].outcome
    assert (outcome.blame, outcome.reason[:24]) == ("environment", "It asks nvcc for sm_10, "), outcome
