"""The result types that the Python API returns, and the functions that read and summarize them."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from kernelpair.analysis import roofline, timings
from kernelpair.analysis.findings import Finding, detect_findings
from kernelpair.analysis.gpm_metrics import GpmMetrics, compute_gpm_metrics
from kernelpair.analysis.kernels import find_main_kernel
from kernelpair.analysis.regression import Comparison
from kernelpair.analysis.speedup import Speedup
from kernelpair.analysis.sweep import Curve, group_curves, is_sweep_correct
from kernelpair.api.keywords import check_choice
from kernelpair.model.measurements import Kernel
from kernelpair.model.outcome import Verdict
from kernelpair.model.paths import get_home_directory
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric
from kernelpair.reporting import result_text
from kernelpair.reporting.batch_summary import BatchSummary, summarize_batch
from kernelpair.reporting.markdown import format_markdown
from kernelpair.reporting.ncu import build_ncu_command
from kernelpair.reporting.ranking import RankedKernel, rank_kernels
from kernelpair.reporting.result_summary import summarize_result
from kernelpair.reporting.sweep_text import describe_curve, format_curve_title
from kernelpair.reporting.tuning_text import format_patch
from kernelpair.store import history, report
from kernelpair.store.revisions import Revision


class Profile(Result):
    def __bool__(self) -> bool:
        """Return whether the verdict is `correct`, so that `assert profile(...)` tests the kernel."""
        return self.outcome is not None and self.outcome.verdict is Verdict.CORRECT

    def __repr__(self) -> str:
        heading = f"{self.pair.name}: {self.verdict} on {self.device.checked_on}"
        untimed = [] if self.timing else [result_text.get_untimed_reason(self)]
        return "\n  ".join(
            filter(
                None, (heading, self.reason, *result_text.format_result_lines(self), *untimed, *self.notes)
            )
        )

    @property
    def verdict(self) -> Verdict:
        assert self.outcome is not None
        return self.outcome.verdict

    @property
    def reason(self) -> str:
        assert self.outcome is not None
        return self.outcome.reason

    @property
    def gpu_speedup(self) -> float | None:
        return speedup_result.ratio if (speedup_result := timings.compute_gpu_speedup(self)) else None

    @property
    def call_speedup(self) -> float | None:
        return speedup_result.ratio if (speedup_result := timings.compute_call_speedup(self)) else None

    @property
    def findings(self) -> list[Finding]:
        return detect_findings(self)

    @property
    def least_us(self) -> float | None:
        """The roofline bound: the minimum GPU time of the reference's work."""
        return bound.least_us if (bound := roofline.compute_roofline_bound(self)) else None

    @property
    def patch(self) -> str:
        """The best tuning config as a unified diff, or "" if there is none."""
        return format_patch(self.tuning.winner) if self.tuning and self.tuning.winner else ""

    def measured(self, kernel: Kernel) -> GpmMetrics | None:
        """Return the counters measured by replaying `kernel`, which is an element of `kernels`."""
        return compute_gpm_metrics(kernel, self.device.model)

    def ncu_command(self, kernel: Kernel | None = None) -> str | None:
        """Return the Nsight Compute command for `kernel`, which defaults to the main kernel."""
        kernel = kernel or find_main_kernel(self)
        return build_ncu_command(self, kernel) if kernel else None

    def speedup(self, against: str = Contender.REFERENCE, timer: str = Metric.GPU) -> Speedup | None:
        """Return the speedup over `against`, with both medians, the interval and the conclusion.

        Return None if that implementation was not timed.
        """
        check_choice("against", against, Contender)
        check_choice("timer", timer, Metric)
        return timings.compute_speedup_over(self, Contender(against), Metric(timer))

    def show(self) -> subprocess.Popen[bytes]:
        """Open this result in the window, in a separate process so that a notebook is not blocked."""
        (directory := get_home_directory() / "shown").mkdir(parents=True, exist_ok=True)
        report_path = Path(tempfile.mkdtemp(dir=directory), "report.json")
        report.write_report([self], report_path)
        return subprocess.Popen([sys.executable, "-P", "-m", "kernelpair.cli", "open", report_path])


class ComparedProfile(Profile):
    """The `old` or `new` of a `Comparison`, which tests their truth value to see whether they exist."""

    def __bool__(self) -> bool:
        return True


class ProfileRevision(Revision):
    @property
    def result(self) -> Profile:
        return Profile(**vars(super().result))


class Sweep(list[Profile]):
    """The results of a sweep, one per point."""

    def __bool__(self) -> bool:
        return self.passes

    def __repr__(self) -> str:
        return "\n".join(f"{format_curve_title(curve)}: {describe_curve(curve)}" for curve in self.curves)

    @property
    def curves(self) -> list[Curve]:
        return group_curves(list(self))

    @property
    def passes(self) -> bool:
        return is_sweep_correct(self.curves)


class Comparisons(list[Comparison]):
    """The comparisons of two versions, one per pair. It prints as Markdown."""

    def __bool__(self) -> bool:
        return self.passes

    def __repr__(self) -> str:
        return format_markdown(list(self))

    @property
    def passes(self) -> bool:
        return all(each.passes for each in self)


def ranking(results: Iterable[Result]) -> list[list[RankedKernel[Result]]]:
    """Return a ranking for each reference that has several kernels, with the fastest correct one first."""
    return rank_kernels((result, summarize_result(result)) for result in results)


def overview(results: Iterable[Result]) -> BatchSummary:
    """Return the verdicts, mean speedups, fast_p and failures by cause. It prints as the batch summary."""
    return summarize_batch(map(summarize_result, results))


def read_report(path: Path | str) -> list[Profile]:
    """Read the results that `write_report` or `--json` wrote."""
    return [Profile(**vars(result)) for result in report.read_report(path)]


def results_of(run: int) -> Iterator[Profile]:
    """Iterate over the results of `run`, loading one at a time from the history."""
    return (Profile(**vars(result)) for result in history.iter_run_results(run))
