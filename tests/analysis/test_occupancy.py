import pytest

from kernelpair.analysis.occupancy import Limiter, compute_grid_limited_pct, compute_occupancy
from kernelpair.model.device import TARGETS, SmLimits
from kernelpair.model.measurements import Kernel
from kernelpair.model.pair import Side
from support import DATA, read_rows

ROWS = read_rows(DATA / "occupancy_reference.csv")


def parse_limits(row):
    major, minor = map(int, row["compute_capability"].split("."))
    columns = ("max_threads_per_sm", "max_blocks_per_sm", "shared_bytes_per_sm")
    columns += ("reserved_shared_bytes_per_block", "registers_per_sm")
    return SmLimits((major, minor), *(int(row[column]) for column in columns))


def test_occupancy_matches_nvidia_calculator():
    assert len(ROWS) == 1505
    for row in ROWS:
        shape = (int(row[column]) for column in ("threads_per_block", "registers_per_thread", "shared_bytes"))
        actual = compute_occupancy(parse_limits(row), *shape)
        assert actual.blocks_per_sm == int(row["blocks_per_sm"]), row
        assert actual.theoretical_pct == pytest.approx(100 * float(row["occupancy"]), abs=1e-4), row
        assert set(actual.limiters) == set(row["limiters"].split("|")), row
        for limiter in set(actual.blocks_allowed) - {Limiter.BARRIERS}:
            assert actual.blocks_allowed[limiter] == int(row[f"limit_{limiter}"]), row


def test_target_limits_match_nvidia_calculator():
    limits_by_capability = {parse_limits(row).capability: parse_limits(row) for row in ROWS}
    assert [limits_by_capability[gpu.limits.capability] for gpu in TARGETS.values()] == [
        gpu.limits for gpu in TARGETS.values()
    ]


def test_small_grid_limits_occupancy():
    one_block_per_sm = Kernel(Side.KERNEL, "k", (132, 1, 1), 128, 32, 0)
    assert compute_grid_limited_pct(one_block_per_sm, TARGETS["sm_90"]) == 100 * 128 / 2048
