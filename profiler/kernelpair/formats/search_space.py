"""Generates the configs to try when tuning a kernel launch."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from kernelpair.formats.launch_site import LaunchSite
from kernelpair.model.errors import InputError
from kernelpair.model.tuning import MAX_CONFIG_COUNT, STAGES, WARPS, Config

DEFAULT_CONFIG_COUNT = 128
MAX_BLOCK_SIZE = 16384
REGISTERS_PER_THREAD = 255
_MATMUL_TILE_SIZES, _MATMUL_STEP_SIZES = (32, 64, 128, 256), (32, 64, 128)


def generate_configs(site: LaunchSite, choices: Mapping[str, Sequence[int]]) -> list[Config]:
    """Return the current config, followed by the others in order of distance from it.

    Their number is at most `MAX_CONFIG_COUNT` with `choices`, and `DEFAULT_CONFIG_COUNT` without.
    """
    for name in choices:
        if name in site.fixed_reasons:
            raise InputError(f"{name} cannot be tuned: {site.fixed_reasons[name]}.")
        if name not in (tunable_names := [*site.block_names, *site.other_names]):
            raise InputError(
                f"The kernel has no integer constexpr {name}. It has {', '.join(tunable_names)}."
            )
    values = {
        name: choices.get(name, defaults)
        for name, defaults in (_build_default_space(site) | dict(choices)).items()
    }
    current = {name: site.values[name] for name in values}
    if (config_count := math.prod(map(len, values.values()))) > 64 * MAX_CONFIG_COUNT:
        raise InputError(
            f"The search space has {config_count:,} configs, and the limit is {MAX_CONFIG_COUNT:,}."
        )
    configs = [dict(zip(values, combination, strict=True)) for combination in product(*values.values())]
    if WARPS not in choices:
        configs = [config for config in configs if not _has_idle_warps(site, config)]

    def compute_distance(config: Config) -> float:
        return sum(abs(math.log2(max(1, value) / max(1, current[name]))) for name, value in config.items())

    max_count = MAX_CONFIG_COUNT if choices else DEFAULT_CONFIG_COUNT
    return [
        current,
        *sorted((config for config in configs if config != current), key=compute_distance)[:max_count],
    ]


def get_pruning_reason(site: LaunchSite, config: Config) -> str:
    """Return why `config` can be rejected without compiling, or an empty string.

    Configs that exceed the register limit are also the slowest to compile.
    """
    element_count = site.body.compute_min_tile_size({**site.values, **config}) // (32 * config[WARPS])
    if element_count > REGISTERS_PER_THREAD:
        return f"Each thread would hold {element_count:,} elements, but has {REGISTERS_PER_THREAD} registers."
    return ""


def _build_default_space(site: LaunchSite) -> dict[str, Sequence[int]]:
    values: dict[str, Sequence[int]]
    if site.body.has_matmul:
        values = {
            name: _MATMUL_STEP_SIZES if site.body.is_loop_step(name) else _MATMUL_TILE_SIZES
            for name in site.block_names
        }
        values |= {WARPS: (4, 8)} | ({STAGES: (2, 3, 4)} if site.body.has_loop else {})
    else:  # num_stages only pipelines the loads of a matmul
        max_exponent = 4 if len(site.block_names) == 1 else 2
        factors = [2.0**power for power in range(-max_exponent, max_exponent + 1)]
        sizes = {name: [int(site.values[name] * factor) for factor in factors] for name in site.block_names}
        values = {
            name: [size for size in candidates if 1 <= size <= MAX_BLOCK_SIZE]
            for name, candidates in sizes.items()
        }
        values |= {WARPS: (1, 2, 4, 8, 16)}
    return {name: sorted({*candidates, site.values[name]}) for name, candidates in values.items()}


def _has_idle_warps(site: LaunchSite, config: Config) -> bool:
    return config[WARPS] > 1 and 32 * config[WARPS] > site.body.compute_max_tile_size(
        {**site.values, **config}
    )
