"""Tests which block sizes are tunable, and the patches that change them."""

import ast

import pytest

from kernelpair.formats.launch_site import LaunchSite
from kernelpair.formats.search_space import generate_configs, get_pruning_reason
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Location

GRID_KERNEL = "def k(x, n, BLOCK):\n    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
LOOP_KERNEL = "def k(x, n, BLOCK):\n    for at in range(0, n, BLOCK):\n        i = at + tl.arange(0, BLOCK)\n"
WHOLE_ROW_KERNEL = "def k(x, n, BLOCK):\n    i = tl.arange(0, BLOCK)\n"
MATMUL_KERNEL = """def k(a, M, N, K):
    total = tl.zeros((M, N), tl.float32)
    for step in range(tl.cdiv(1000, K)):
        total = tl.dot(a + tl.arange(0, M)[:, None], a + tl.arange(0, K), total + tl.arange(0, N))
"""


def create_site(kernel, caller, **values):
    text = f"{kernel}\n{caller}\n"
    lines = list(enumerate(text.split("\n"), 1))
    definition = next(number for number, line in lines if line.startswith("def k("))
    launch = next(number for number, line in lines if "k[" in line)
    values = (values or {"BLOCK": 256}) | {"num_warps": 4, "num_stages": 3}
    return LaunchSite({"f": text}, Location("f", definition), Location("f", launch), values)


def patch_caller(kernel, caller, config, **values):
    text = create_site(kernel, caller, **values).apply_config(config)["f"]
    ast.parse(text)
    return text.removeprefix(kernel).strip()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("k[(cdiv(n, 256),)](x, n, BLOCK=256)", "k[(cdiv(n, 64),)](x, n, BLOCK=64)"),
        ("k[((n + 255) // 256,)](x, n, 256)", "k[((n + 63) // 64,)](x, n, 64)"),
        ("k[((n + 256 - 1) // 256,)]('é', n, 256)", "k[((n + 64 - 1) // 64,)]('é', n, 64)"),
        ("k[lambda m: (cdiv(n, m['BLOCK']),)](x, n, 256)", "k[lambda m: (cdiv(n, m['BLOCK']),)](x, n, 64)"),
        ("B = 2**8\ngrid = (n // B,)\nk[grid](x, n, B)", "B = 64\ngrid = (n // B,)\nk[grid](x, n, B)"),
        ("def f(b=256):\n    k[(n // b,)](x, n, b)", "def f(b=64):\n    k[(n // b,)](x, n, b)"),
        (
            "class C:\n  def i(self):\n    self.b = 256\n  def f(self):\n    k[(n // self.b,)](x, n, self.b)",
            "class C:\n  def i(self):\n    self.b = 64\n  def f(self):\n    k[(n // self.b,)](x, n, self.b)",
        ),
    ],
)
def test_grid_is_patched_with_block_size(before, after):
    assert patch_caller(GRID_KERNEL, before, {"BLOCK": 64}) == after


@pytest.mark.parametrize(
    ("kernel", "caller"),
    [
        (GRID_KERNEL, "k[(4,)](x, n, BLOCK=256)"),
        (WHOLE_ROW_KERNEL, "k[(rows,)](x, n, BLOCK=256)"),
        (WHOLE_ROW_KERNEL, "k[(rows,)](x, n, BLOCK=next_power_of_2(n))"),
        (GRID_KERNEL, "n = x.shape[1]\nk[(total // n,)](x, n, n)"),
        (GRID_KERNEL, "N = 256\nk[(total // N,)](x, n, N)\ndef get_inputs():\n    return [rand(N)]"),
    ],
)
def test_block_size_tied_to_fixed_grid_or_dimension_is_not_tunable(kernel, caller):
    site = create_site(kernel, caller)
    assert list(site.fixed_reasons) == ["BLOCK"]
    assert all("BLOCK" not in config for config in generate_configs(site, {}))
    with pytest.raises(InputError, match="BLOCK cannot be tuned"):
        generate_configs(site, {"BLOCK": [64]})


def test_loop_step_block_size_is_tunable():
    assert patch_caller(LOOP_KERNEL, "k[(rows,)](x, n, min(n, 256))", {"BLOCK": 64}) == "k[(rows,)](x, n, 64)"


def test_num_warps_is_inserted_before_trailing_comma_and_comment():
    after = patch_caller(
        LOOP_KERNEL, "k[g](\n    x, n, (256),  # (a) b\n)", {"BLOCK": 256, "num_warps": 8, "num_stages": 2}
    )
    assert after == "k[g](\n    x, n, (256), num_warps=8, num_stages=2,  # (a) b\n)"


def test_equal_block_sizes_match_grid_divisors_in_order():
    launch = "k[(m // {}, n // {})](a, {}, {}, {})"
    after = patch_caller(
        MATMUL_KERNEL, launch.format(*[64] * 5), {"M": 128, "N": 32, "K": 16}, M=64, N=64, K=64
    )
    assert after == launch.format(128, 32, 128, 32, 16)


def test_autotune_configs_are_replaced_by_best_config():
    kernel = "@triton.autotune(configs=many(), key=['n'])\n@triton.jit\n" + GRID_KERNEL
    text = create_site(kernel, "k[lambda m: (n // m['BLOCK'],)](x, n)").apply_config(
        {"BLOCK": 64, "num_warps": 2}
    )["f"]
    assert "configs=[triton.Config({'BLOCK': 64}, num_warps=2, num_stages=3)], key=['n']" in text
    assert text.endswith("(x, n)\n")


def test_tile_exceeding_register_limit_is_pruned_before_compilation():
    site = create_site(MATMUL_KERNEL, "k[(m // 64, n // 32)](a, 64, 32, 32)", M=64, N=32, K=32)
    assert "512 elements" in get_pruning_reason(site, {"M": 256, "N": 256, "K": 32, "num_warps": 4})
    assert not get_pruning_reason(site, {"M": 128, "N": 256, "K": 32, "num_warps": 8})
