"""The options and results of a search over one Triton kernel's block sizes, warps and stages."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from kernelpair.model.errors import InputError
from kernelpair.model.pair import Source
from kernelpair.model.setup import parse_positive_integers
from kernelpair.model.timing import Series

Config = dict[str, int]
WARPS, STAGES = "num_warps", "num_stages"
MAX_CONFIG_COUNT = 1024


def format_config(config: Config) -> str:
    return " ".join(f"{name}={value}" for name, value in config.items())


def parse_choices(texts: Iterable[str]) -> dict[str, tuple[int, ...]]:
    choices = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        if not (name.isidentifier() and values):
            raise InputError(f"Cannot read {text!r}. Expected NAME=VALUES, such as BLOCK=128,256.")
        choices[name] = parse_positive_integers(values)
    return choices


@dataclass(frozen=True)
class TuneOptions:
    kernel: str = ""
    """The name of the kernel to tune. The default is the longest-running Triton kernel."""
    choices: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The values to try, by parameter. An omitted parameter uses the default search space."""
    fatal_configs: tuple[str, ...] = ()
    """The configurations that have terminated a worker, as `format_config` returns them."""


class AttemptStatus(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    PASSED = "agrees"
    PRUNED = "pruned"
    WRONG = "wrong"
    FAILED = "failed"


@dataclass(frozen=True)
class Attempt:
    config: Config
    status: AttemptStatus
    reason: str = ""
    threads_per_block: int | None = None
    registers_per_thread: int | None = None
    shared_bytes: int | None = None
    local_bytes_per_thread: int | None = None
    gpu_time_us: float | None = None
    """The median GPU time of the whole call, from a cold L2."""
    calls: int = 0
    """The number of calls in `gpu_time_us`. Slow configurations are pruned after a few calls."""


@dataclass(frozen=True)
class SourceEdit:
    before: Source
    after: str


@dataclass(frozen=True)
class BestConfig:
    """The best configuration. It passed the full check, and was retimed interleaved with the original."""

    config: Config
    edits: tuple[SourceEdit, ...]
    before: Series
    after: Series


@dataclass(frozen=True)
class Tuning:
    kernel: str
    current_config: Config = field(default_factory=dict)
    fixed_parameter_notes: tuple[str, ...] = ()
    """For each block size that was not varied, the reason."""
    planned_count: int = 0
    winner: BestConfig | None = None
    no_winner_reason: str = ""
