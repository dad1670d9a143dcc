"""The state of one row of the pair list, and an LRU cache of results loaded from the history."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from kernelpair.formats.entries import Entry
from kernelpair.model.errors import KernelpairError
from kernelpair.model.result import Result
from kernelpair.reporting.result_summary import ResultSummary, summarize_result

if TYPE_CHECKING:
    from kernelpair.store.history import StoredResult

MAX_CACHED_RESULTS = 16
_result_cache: dict["StoredResult", Result] = {}


@dataclass(eq=False)
class PairItem:
    """An open pair. It keeps its last result until another run finishes, so stopping loses nothing."""

    entry: Entry
    stored: "StoredResult | None" = None
    """A handle to a result in the history, which is loaded on demand."""
    report_result: Result | None = None
    """A result that was read from a report."""
    is_recorded: bool = False
    """Whether the result was opened from a report or the history, rather than run in this window."""
    live_result: Result | None = None
    is_queued: bool = False

    def __post_init__(self) -> None:
        self.origin = _format_origin(self.entry)
        self._report_summary = (
            summarize_result(self.report_result)
            if self.report_result and self.report_result.outcome
            else None
        )

    @property
    def summary(self) -> ResultSummary | None:
        return self.stored.summary if self.stored else self._report_summary

    @property
    def finished_result(self) -> Result | None:
        with suppress(KernelpairError):  # The result was pruned from the history.
            return _load_result(self.stored) if self.stored else self.report_result
        return None

    @property
    def result(self) -> Result | None:
        return self.live_result or self.finished_result

    @property
    def status(self) -> str:
        if self.live_result:
            return self.live_result.phases[-1].phase if self.live_result.phases else "loading"
        if self.is_queued:
            return "queued"
        if summary := self.summary:
            return summary.verdict
        return "needs inputs" if self.entry.question else "not run"


def cache_result(stored: "StoredResult", result: Result) -> Result:
    """Add `result` to the LRU cache, so that it need not be read from the history again."""
    _result_cache[stored] = result
    if len(_result_cache) > MAX_CACHED_RESULTS:
        del _result_cache[next(iter(_result_cache))]
    return result


def _load_result(stored: "StoredResult") -> Result:
    from kernelpair.store.history import load_result

    return cache_result(stored, _result_cache.pop(stored) if stored in _result_cache else load_result(stored))


def _format_origin(entry: Entry) -> str:
    path = PurePath(entry.file)
    if entry.setup.resize:
        return f"{path.name} at {entry.setup.resize} {entry.setup.dtype}".strip()
    if entry.row:
        return f"{path.name}: {entry.row}" if "=" in entry.row else f"Row {entry.row} of {path.name}"
    # The directory is included, since many collections name every kernel `submission.py`.
    return "/".join(path.parts[-2:]) if entry.reference_file else path.name
