"""Converts opened paths, runs and results to pair items. This code runs off the GUI thread."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelpair.formats.entries import SkippedFile, create_entry
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.model.errors import InputError
from kernelpair.model.paths import get_home_directory
from kernelpair.model.result import Result
from kernelpair.model.setup import Setup


@dataclass
class LoadedItems:
    items: list[PairItem] = field(default_factory=list)
    skipped: list[SkippedFile] = field(default_factory=list)
    paired_files: set[str] = field(default_factory=set)
    """The files that were opened unpaired, and are now paired with another file."""
    run: int | None = None
    """The run's ID, if the items were loaded from the history."""
    resume: bool = False
    paths: Sequence[Path] = ()
    """The paths that would open these items again."""


class PairLoader:
    def __init__(self) -> None:
        self._unpaired_paths: list[Path] = []

    def clear_unpaired_paths(self) -> None:
        self._unpaired_paths = []

    def open(self, paths: Sequence[Path], setup: Setup | None = None) -> LoadedItems:
        """Open `paths`, and try to pair each unpaired file with the unpaired files opened earlier."""
        opened = _load_paths(paths, setup)
        unpaired = _find_unpaired_paths(opened, paths)
        earlier_unpaired = [path for path in self._unpaired_paths if path.exists() and path not in paths]
        if unpaired and earlier_unpaired:
            paired_items = [
                item for item in _load_paths(earlier_unpaired + unpaired).items if item.entry.reference_file
            ]
            paired_files = {
                file for item in paired_items for file in (item.entry.file, item.entry.reference_file)
            }
            items = [item for item in opened.items if item.entry.file not in paired_files]
            opened = LoadedItems(
                paired_items + items,
                [skipped for skipped in opened.skipped if skipped.path not in paired_files],
                paired_files,
            )
        opened.paths = [*(path for path in earlier_unpaired if str(path) in opened.paired_files), *paths]
        self._unpaired_paths = [
            path for path in earlier_unpaired + unpaired if str(path) not in opened.paired_files
        ]
        return opened


def open_run(run: int, resume: bool) -> LoadedItems:
    from kernelpair.store.history import get_stored_results, load_result
    from kernelpair.store.job_records import restore_entries

    stored = get_stored_results(run)
    items = [
        PairItem(entry, stored.get(index), is_recorded=index in stored)
        for index, entry in enumerate(restore_entries(run))
    ]
    for first in list(stored.values())[:1]:  # The first read is the slowest, so it is done on this thread.
        load_result(first)
    return LoadedItems(items, run=run, resume=resume)


def open_results(results: Sequence[Result]) -> LoadedItems:
    return LoadedItems(
        [PairItem(create_entry(result.pair), report_result=result, is_recorded=True) for result in results]
    )


def save_pasted_text(text: str) -> Path:
    data = text.encode(errors="replace")
    path = get_home_directory() / "pasted" / f"pasted_{hashlib.sha256(data).hexdigest()[:6]}.py"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    return path


def _find_unpaired_paths(opened: LoadedItems, paths: Sequence[Path]) -> list[Path]:
    files = {item.entry.file for item in opened.items if item.entry.is_unpaired}
    files |= {skipped.path for skipped in opened.skipped if not skipped.columns}
    return [path for path in paths if str(path) in files]


def _load_paths(paths: Sequence[Path], setup: Setup | None = None) -> LoadedItems:
    # These are imported here so that they do not delay the window's first paint.
    from kernelpair.formats.discover import discover
    from kernelpair.store.records import SavedOptions
    from kernelpair.store.report import is_report, read_report
    from kernelpair.store.saved_options import apply_saved_setup, read_saved_options

    opened, sources, saved_options = LoadedItems(), [], SavedOptions()
    try:
        saved_options = read_saved_options()
    except InputError as error:
        opened.skipped.append(SkippedFile("", str(error)))
    for path in paths:
        try:
            if not path.exists():
                raise InputError(f"{path} does not exist.")
            if is_report(path):
                opened.items += open_results(read_report(path)).items
            else:
                sources.append(path)
        except InputError as error:
            opened.skipped.append(SkippedFile(str(path), str(error)))
    discovery = discover(sources, setup=setup, columns=saved_options.columns)
    items = [PairItem(apply_saved_setup(saved_options, entry)) for entry in discovery.entries]
    return LoadedItems(items + opened.items, discovery.skipped + opened.skipped)
