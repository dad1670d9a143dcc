"""The export formats of results, which both the window and the command line offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelpair.model.result import Result


@dataclass(frozen=True)
class Export:
    option: str
    title: str
    description: str
    file_name: str
    writer: str
    """The writer as `module:function`, so that listing the exports imports no writer."""

    def write(self, results: Iterable["Result"], path: Path) -> None:
        resolve_name(f"kernelpair.store.{self.writer}")(results, path)


SUMMARY = Export("csv", "Summary", "A CSV with one row per pair.", "kernelpair.csv", "csv_files:write_csv")
REPORT = Export(
    "json", "Report", "A full report that the window opens.", "kernelpair.json", "report:write_report"
)
DETAILS = (
    Export(
        "sides",
        "Implementations",
        "A CSV with each implementation's percentiles and power.",
        "sides.csv",
        "csv_files:write_sides",
    ),
    Export(
        "samples", "Raw Samples", "A CSV of every timing sample.", "samples.csv", "csv_files:write_samples"
    ),
    Export(
        "kernels",
        "GPU Kernels",
        "A CSV with one row per GPU kernel.",
        "kernels.csv",
        "csv_files:write_kernels",
    ),
    Export(
        "findings",
        "Findings",
        "A CSV of what limits each kernel.",
        "findings.csv",
        "csv_files:write_findings",
    ),
    Export(
        "allocations",
        "Allocations",
        "A CSV of one call's allocations.",
        "allocations.csv",
        "csv_files:write_allocations",
    ),
    Export(
        "ranking",
        "Ranking",
        "A CSV that ranks each reference's kernels.",
        "ranking.csv",
        "csv_files:write_ranking",
    ),
    Export("trace", "Perfetto Trace", "A trace that Perfetto opens.", "trace.json", "report:write_trace"),
)
CONFIGS = Export(
    "configs",
    "Configurations",
    "A CSV of a search's configurations.",
    "configs.csv",
    "csv_files:write_configs",
)
POINTS = Export("points", "Sweep", "A CSV of a sweep's points.", "sweep.csv", "csv_files:write_sweep")
