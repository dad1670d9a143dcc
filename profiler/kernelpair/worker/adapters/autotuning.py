"""Controls which configuration `triton.autotune` selects while a pair is checked.

Any configuration may be the fastest on another machine, so the check runs each one. Benchmarking is deferred
until the worker has exclusive use of the GPU. Triton's disk cache of autotuning results is neither read nor
written, so timings from kernelpair never reach another process.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

_INVALID_CONFIG_ERRORS = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
_SCHEDULING_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_benchmark_config = Autotuner._bench
_run_autotuner = Autotuner.run


class _TunedArguments(dict[str, Any]):
    """Marks a launch for which a configuration is selected. `Autotuner.run` resets `nargs` on each launch."""


def disable_disk_cache() -> None:
    def run_benchmarks(autotuner: Any, key: object, configs: object, benchmark: Callable[[], None]) -> bool:
        benchmark()
        return False

    Autotuner.check_disk_cache = run_benchmarks


def is_autotuning_controlled() -> bool:
    return Autotuner.run is not _run_autotuner


def format_config(config: Any) -> str:
    options = (f"{name}={value}" for name, value in config.all_kwargs().items())
    return " ".join(option for option in options if option != "num_ctas=1")


def run_config_once(autotuner: Any, /, *args: Any, **kwargs: Any) -> list[float]:
    """Replace `Autotuner._bench`: launch the configuration once, with its hooks, and report a time of 0."""

    def call_once(kernel_call: Callable[[], None], quantiles: object) -> list[float]:
        kernel_call()
        return [0]

    with patch.dict(vars(autotuner), do_bench=call_once):
        return list(_benchmark_config(autotuner, *args, **kwargs))


def select_first_valid_config(autotuner: Any, /, *args: Any, **kwargs: Any) -> list[float]:
    """Replace `Autotuner._bench`: as `run_config_once`, but skip the configurations after a valid one."""
    if isinstance(autotuner.nargs, _TunedArguments):
        return [math.inf]
    if (times := run_config_once(autotuner, *args, **kwargs)) == [0]:
        autotuner.nargs = _TunedArguments(autotuner.nargs)
    return times


class AutotuneControl:
    def __init__(self, *, ignores_scheduling: bool) -> None:
        """`ignores_scheduling` merges configurations that differ only in options such as `num_warps`."""
        self.autotuners: set[Any] = set()
        self.is_benchmarking = False
        self.has_multiple_configs = False
        """Whether an autotuner with more than one configuration has launched."""
        self._forced_index: int | None = None
        self.forced_configs: dict[str, str] = {}
        """By kernel name, the configurations that `force_config` selected."""
        self.max_config_count = 0
        """The largest number of configurations of a launch made under `force_config`."""
        self._ignores_scheduling = ignores_scheduling

    @contextmanager
    def apply(self, *, benchmarks: bool) -> Iterator[None]:
        """Unless `benchmarks` is true, an autotuner selects its first valid configuration."""

        def benchmark_config(autotuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            self.is_benchmarking = True
            try:
                return (_benchmark_config if benchmarks else select_first_valid_config)(
                    autotuner, *args, **kwargs
                )
            finally:
                self.is_benchmarking = False

        def run(autotuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            self.autotuners.add(autotuner)
            self.has_multiple_configs |= len(autotuner.configs) > 1
            if self._forced_index is None:
                return _run_autotuner(autotuner, *args, **kwargs)
            return self._run_forced_config(autotuner, args, kwargs)

        with patch.object(Autotuner, "_bench", benchmark_config), patch.object(Autotuner, "run", run):
            yield

    @contextmanager
    def force_config(self, index: int) -> Iterator[None]:
        """Make each autotuner use its configuration at `index`, modulo their number, within `apply`."""
        self._forced_index, self.forced_configs = index, {}
        try:
            yield
        finally:
            self._forced_index = None

    def clear_selections(self) -> None:
        for autotuner in self.autotuners:
            autotuner.cache.clear()

    def describe_selection(self, function: Any) -> str:
        for autotuner in self.autotuners:
            if autotuner.base_fn is function.fn and (config := getattr(autotuner, "best_config", None)):
                return format_config(config)
        return ""

    def _run_forced_config(self, autotuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        assert self._forced_index is not None
        if len(autotuner.configs) > 1:
            autotuner.nargs = dict(zip(autotuner.arg_names, args, strict=False))
            groups = self._group_configs(autotuner.prune_configs(kwargs))
            self.max_config_count = max(self.max_config_count, len(groups))
            for config in groups[self._forced_index % len(groups)]:
                self.forced_configs[autotuner.base_fn.__name__] = format_config(config)
                with suppress(*_INVALID_CONFIG_ERRORS), patch.object(autotuner, "configs", [config]):
                    return _run_autotuner(autotuner, *args, **kwargs)
                del self.forced_configs[autotuner.base_fn.__name__]
        return _run_autotuner(autotuner, *args, **kwargs)

    def _group_configs(self, configs: list[Any]) -> list[list[Any]]:
        ignored = _SCHEDULING_OPTIONS if self._ignores_scheduling else ()
        groups: dict[object, list[Any]] = {}
        for config in configs:
            options = {name: value for name, value in config.all_kwargs().items() if name not in ignored}
            groups.setdefault((repr(options), config.pre_hook), []).append(config)
        return list(groups.values())
