"""The Python API. It never imports torch into the calling process."""

from kernelpair.api.results import Comparisons, Profile, Sweep, overview, ranking, read_report, results_of
from kernelpair.api.workflows import compare, pin, profile, profile_all, rerun, revisions, sweep, tune, watch
from kernelpair.model.errors import InputError, KernelpairError, SetupError
from kernelpair.model.outcome import Verdict
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric
from kernelpair.store.csv_files import (
    write_allocations,
    write_comparison,
    write_configs,
    write_csv,
    write_findings,
    write_kernels,
    write_ranking,
    write_revisions,
    write_samples,
    write_sides,
    write_sweep,
)
from kernelpair.store.history import runs
from kernelpair.store.pair_file import save_files, save_mended, save_pair
from kernelpair.store.patches import apply_patch, save_patch
from kernelpair.store.report import write_report, write_trace
from kernelpair.store.reproduction import save_reproduction
from kernelpair.store.verified_rows import write_verified

__all__ = [
    "Comparisons",
    "Contender",
    "InputError",
    "KernelpairError",
    "Metric",
    "Profile",
    "Result",
    "SetupError",
    "Sweep",
    "Verdict",
    "apply_patch",
    "compare",
    "overview",
    "pin",
    "profile",
    "profile_all",
    "ranking",
    "read_report",
    "rerun",
    "results_of",
    "revisions",
    "runs",
    "save_files",
    "save_mended",
    "save_pair",
    "save_patch",
    "save_reproduction",
    "sweep",
    "tune",
    "watch",
    "write_allocations",
    "write_comparison",
    "write_configs",
    "write_csv",
    "write_findings",
    "write_kernels",
    "write_ranking",
    "write_report",
    "write_revisions",
    "write_samples",
    "write_sides",
    "write_sweep",
    "write_trace",
    "write_verified",
]
