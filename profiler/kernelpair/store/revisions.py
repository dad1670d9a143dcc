"""Queries one pair's results over time, and pins one of them as its baseline."""

import json
from dataclasses import dataclass
from datetime import datetime

from kernelpair.analysis.formatting import format_change, format_duration, format_ratio
from kernelpair.model.errors import InputError
from kernelpair.model.result import Result
from kernelpair.reporting.result_summary import ResultSummary
from kernelpair.store.database import open_database, open_transaction, translate_decode_errors
from kernelpair.store.history import StoredResult, format_local_time, load_result
from kernelpair.store.schema import fast_decoder

HEADINGS = ("Run", "Started", "Verdict", "GPU time", "Change", "Speedup", "Device")
# Both operands of each comparison are decoded from JSON, which preserves names that are not valid UTF-8.
_PAIR_RESULTS = """slots JOIN results ON result = results.id JOIN runs ON run = runs.id
    WHERE json_extract(plan, '$.file') = json_extract(:file, '$')
    AND json_extract(plan, '$.row') = json_extract(:row, '$')"""
_IS_SWEEP_POINT = "json_extract(plan, '$.setup.resize') IS NOT NULL"
_IS_PINNED = "result IN (SELECT result FROM pins)"


@dataclass(frozen=True)
class Revision:
    run: int
    started_at: datetime
    stored: StoredResult
    is_pinned: bool

    @property
    def result(self) -> Result:
        return load_result(self.stored)

    def format_cells(self, baseline: "Revision | None") -> list[str]:
        """Return the table cells for `HEADINGS`, with the change relative to `baseline`."""
        summary, baseline_summary = self.stored.summary, baseline.stored.summary if baseline else None
        change = "baseline" if baseline and baseline.stored.id == self.stored.id else ""
        if (
            baseline_summary
            and baseline_summary.kernel_us
            and summary.kernel_us
            and baseline_summary.reference_digest == summary.reference_digest
            and not change
        ):
            change = format_change(summary.kernel_us / baseline_summary.kernel_us)
        return [
            str(self.run),
            format_local_time(self.started_at),
            summary.verdict,
            format_duration(summary.kernel_us) if summary.kernel_us else "",
            change,
            format_ratio(summary.gpu_speedup) if summary.gpu_speedup else "",
            summary.checked_on,
        ]


def list_revisions(file: str, row: str = "", limit: int = -1) -> list[Revision]:
    """Return the latest `limit` revisions, oldest first. Sweep points are excluded."""
    return _query_revisions(f"NOT {_IS_SWEEP_POINT}", file, row, limit)


def get_pinned_revision(file: str, row: str = "") -> Revision | None:
    return next(iter(_query_revisions(_IS_PINNED, file, row, 1)), None)


def get_latest_sweep(file: str, row: str = "") -> list[Revision]:
    return _query_revisions(
        f"run = (SELECT max(run) FROM {_PAIR_RESULTS} AND {_IS_SWEEP_POINT})", file, row, -1
    )


def pin_revision(file: str, row: str, run: int | None) -> None:
    """Pin the pair's result in `run` as its baseline. If `run` is None, only remove the current pin."""
    selected = _query_revisions(f"run = {int(run)} AND NOT {_IS_SWEEP_POINT}", file, row, 1) if run else []
    if run and not selected:
        raise InputError(f"Run {run} has no result of {file}{row and ', row '}{row}.")
    with open_transaction() as database:
        database.execute(
            f"DELETE FROM pins WHERE result IN (SELECT result FROM {_PAIR_RESULTS})",
            _encode_query_parameters(file, row),
        )
        database.executemany("INSERT INTO pins VALUES (?)", [(each.stored.id,) for each in selected])


def _encode_query_parameters(file: str, row: str) -> dict[str, str]:
    return {"file": json.dumps(file), "row": json.dumps(row)}


def _query_revisions(condition: str, file: str, row: str, limit: int) -> list[Revision]:
    # A resumed run shares results with the one before it.
    query = f"""SELECT min(run), started_at, result, brief, {_IS_PINNED} FROM {_PAIR_RESULTS} AND {condition}
        GROUP BY result ORDER BY result DESC LIMIT {limit}"""
    with open_database() as database:
        rows = database.execute(query, _encode_query_parameters(file, row)).fetchall()
    with translate_decode_errors():
        return [
            Revision(
                run,
                datetime.fromisoformat(started_at),
                StoredResult(id_, fast_decoder.loads(summary_json, ResultSummary)),
                bool(is_pinned),
            )
            for run, started_at, id_, summary_json, is_pinned in reversed(rows)
        ]
