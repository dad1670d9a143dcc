import pytest

from kernelpair.analysis import tuning
from kernelpair.api import InputError, apply_patch, profile, write_configs
from kernelpair.model.tuning import TuneOptions
from kernelpair.reporting.tuning_text import describe_tuning_outcome
from support import (
    IMPORTS,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    get_verdict,
    read_rows,
    run_sources,
)

SMALL_SEARCH_SPACE = TuneOptions(choices={"BLOCK": (64, 1024), "num_warps": (2,)})
LARGE_REFERENCE = format_reference_source(inputs="[torch.rand(2048, 2048)]")
SLOW_PAIR = LARGE_REFERENCE + format_kernel_source().replace("256", "32")
# With BLOCK above 256, this kernel skips the end of the input and is therefore faster.
SHORT_GRID = format_kernel_source().replace("triton.cdiv(x.numel(), 256)", "x.numel() // 256")
UNMASKED_SUM = f"""{IMPORTS}
@triton.jit
def total(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n // BLOCK):
        sums += tl.load(x_ptr + tl.program_id(0) * n + start * BLOCK + tl.arange(0, BLOCK))
    tl.store(y_ptr + tl.program_id(0), tl.sum(sums))

class ModelNew(nn.Module):
    def forward(self, x):
        y = x.new_empty(len(x))
        total[(len(x),)](x, y, x.shape[1], 64)
        return y
"""


def get_attempt_statuses(result, name="BLOCK"):
    return {each.config[name]: each.status for each in result.attempts}


def test_config_that_skips_elements_is_incorrect_and_never_selected(engine, device, tmp_path):
    texts = {
        "grid": format_reference_source(inputs="[torch.rand(6, 256)]") + SHORT_GRID,
        "sum": format_reference_source("return x.sum(1)", inputs="[torch.rand(4, 1536)]") + UNMASKED_SUM,
    }
    for result in run_sources(engine, tmp_path, texts, device, tune=SMALL_SEARCH_SPACE).values():
        assert get_verdict(result) == "correct"
        assert (get_attempt_statuses(result)[64], get_attempt_statuses(result)[1024]) == (
            "agrees",
            "wrong",
        ), result.notes
        assert not result.tuning.winner or result.tuning.winner.config["BLOCK"] != 1024


def test_worker_crash_fails_only_its_config(engine, device, tmp_path):
    text = format_pair_source().replace(
        "    y = torch", "    B = 256\n    B != 64 or __import__('os').abort()\n    y = torch"
    )
    text = text.replace("(), 256)", "(), B)").replace("BLOCK=256", "BLOCK=B")
    result = run_sources(engine, tmp_path, {"aborts": text}, device, tune=SMALL_SEARCH_SPACE)["aborts"]
    assert (get_verdict(result), get_attempt_statuses(result)) == (
        "correct",
        {256: "agrees", 64: "failed", 1024: "agrees"},
    )


def test_impossible_search_reports_reason(engine, tmp_path):
    texts = {
        "no_triton": format_pair_source("", "return 2 * x"),
        "wrong": format_pair_source("x"),
        "other": format_pair_source(),
    }
    results = run_sources(engine, tmp_path, texts, tune=TuneOptions(choices={"TILE": (1,)}))
    messages = {name: describe_tuning_outcome(result) for name, result in results.items()}
    assert "launches no Triton kernel" in messages["no_triton"]
    assert "passes the check" in messages["wrong"]
    assert "no integer constexpr TILE" in messages["other"]


def test_cpu_search_reports_resources_without_timing_or_best_config(engine, tmp_path):
    result = run_sources(engine, tmp_path, {"k": format_pair_source()}, tune=SMALL_SEARCH_SPACE)["k"]
    write_configs([result], tmp_path / "out.csv")
    rows = read_rows(tmp_path / "out.csv")
    assert [(row["status"], row["gpu_time_us"]) for row in rows] == [("agrees", "")] * 3
    assert all(int(row["registers_per_thread"]) and float(row["theoretical_occupancy_pct"]) for row in rows)
    with pytest.raises(InputError, match="no best config"):
        apply_patch(result)


@pytest.mark.gpu
def test_best_config_changes_file_only_when_patch_is_applied(engine, tmp_path):
    result = run_sources(engine, tmp_path, {"slow": SLOW_PAIR}, "cuda:0", tune=TuneOptions())["slow"]
    path, winner = tmp_path / "slow.py", result.tuning.winner
    assert winner, (result.tuning, result.notes)
    assert (path.read_text(), tuning.compute_winner_speedup(winner).ratio > 2) == (SLOW_PAIR, True)
    apply_patch(result)
    patched_result = profile(path)
    assert patched_result.verdict == "correct"
    assert patched_result.speedup().kernel_us == pytest.approx(
        tuning.compute_winner_speedup(winner).kernel_us, rel=0.1
    )


@pytest.mark.gpu
def test_fast_config_that_fails_full_check_is_not_selected(engine, tmp_path):
    text = LARGE_REFERENCE + format_kernel_source("2 * tl.where(BLOCK > 512, tl.abs(x), x)").replace(
        "256", "32"
    )
    result = run_sources(engine, tmp_path, {"k": text}, "cuda:0", tune=SMALL_SEARCH_SPACE)["k"]
    assert (get_attempt_statuses(result)[1024], result.tuning.winner.config["BLOCK"]) == ("wrong", 64)


@pytest.mark.gpu
def test_illegal_memory_access_fails_only_its_config(engine, tmp_path):
    text = SLOW_PAIR.replace("tl.load(x_ptr + i,", "tl.load(x_ptr + i + (BLOCK == 64) * 2**40,")
    result = run_sources(engine, tmp_path, {"k": text}, "cuda:0", tune=SMALL_SEARCH_SPACE)["k"]
    assert (get_attempt_statuses(result)[64], result.tuning.winner.config["BLOCK"]) == ("failed", 1024)
