"""Attaches an earlier kernel to a pair as a baseline, so that the timing of the two is interleaved."""

from collections.abc import Sequence
from dataclasses import replace

from kernelpair.formats.entries import Entry
from kernelpair.model.pair import ProgramKind
from kernelpair.model.result import Result
from kernelpair.store.revisions import get_pinned_revision


def attach_baseline(entry: Entry, old: Result) -> Entry:
    """Return `entry` with `old` as its baseline, unless `old` is not sound or contains a live object."""
    pair = replace(old.pair, baseline=None)
    if not old.is_sound or ProgramKind.LIVE in (pair.reference.kind, pair.kernel.kind):
        return entry
    return replace(entry, reader=lambda setup: replace(entry.reader(setup), baseline=pair))


def attach_pinned_baseline(entries: Sequence[Entry]) -> Sequence[Entry]:
    """Attach the pinned baseline if `entries` is a single pair that is read from its files."""
    if (
        len(entries) == 1
        and entries[0].origin
        and (pin := get_pinned_revision(entries[0].file, entries[0].row))
    ):
        return [attach_baseline(entries[0], pin.result)]
    return entries
