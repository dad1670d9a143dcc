"""The state that all format readers share: the remaining files and the entries discovered so far."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kernelpair.formats.entries import Discovery, Entry, SkippedFile, get_question
from kernelpair.formats.pair_builder import build_pair
from kernelpair.formats.source_index import SourceIndex
from kernelpair.formats.text import read_source
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, Source
from kernelpair.model.setup import Setup

Columns = tuple[str, str]
"""A dataset's reference and kernel columns. One of them may be empty."""


@dataclass(frozen=True)
class SourcePart:
    """One program in a file, which is usually the whole file."""

    path: Path
    extract: Callable[[Source], Source] | None = None
    row: str = ""

    def read(self) -> SourceIndex:
        source = read_source(self.path)
        return SourceIndex(self.extract(source) if self.extract else source)


@dataclass
class Search:
    files: dict[Path, str]
    """The display name of each file."""
    named_paths: set[Path]
    """The files that were passed explicitly rather than found in a directory."""
    reference: Path | None
    setup: Setup
    columns: Mapping[Path, Columns]
    discovery: Discovery = field(default_factory=Discovery)

    def __post_init__(self) -> None:
        self.remaining_paths = dict.fromkeys(self.files)
        self._source_indexes: dict[SourcePart, SourceIndex] = {}

    def take_paths(self, predicate: Callable[[Path], object]) -> list[Path]:
        paths = [path for path in self.remaining_paths if predicate(path)]
        for path in paths:
            del self.remaining_paths[path]
        return paths

    def get_source_index(self, part: SourcePart) -> SourceIndex:
        if part not in self._source_indexes:
            self._source_indexes[part] = part.read()
        return self._source_indexes[part]

    def get_display_name(self, path: Path) -> str:
        return self.files.get(path, path.name)

    def skip_file(self, path: Path, reason: str, columns: tuple[str, ...] = ()) -> None:
        self.discovery.skipped.append(SkippedFile(str(path), reason, columns))

    @contextmanager
    def skip_on_error(self, path: Path) -> Iterator[None]:
        """Record `path` as skipped if the block raises `InputError`, so that discovery continues."""
        try:
            yield
        except InputError as error:
            self.skip_file(path, str(error).replace(path.name, self.get_display_name(path), 1))

    def add_pair(self, label: str, reference: SourcePart | None, kernel: SourcePart | None) -> None:
        main_part = kernel or reference
        assert main_part is not None
        reader = partial(_read_pair, label, main_part, reference, kernel)
        pair = reader(self.setup, self.get_source_index)
        reference_file = str(reference.path) if reference and reference.path != main_part.path else ""
        is_unpaired = not (reference and kernel)
        self.discovery.entries.append(
            Entry(
                pair.name,
                pair.file,
                pair.row,
                reader,
                reference_file,
                self.setup,
                get_question(pair),
                is_unpaired,
            )
        )


def _read_pair(
    label: str,
    main_part: SourcePart,
    reference: SourcePart | None,
    kernel: SourcePart | None,
    setup: Setup,
    get_index: Callable[[SourcePart], SourceIndex] = SourcePart.read,
) -> Pair:
    indexes = {part: get_index(part) for part in {reference, kernel} if part}
    reference_index, kernel_index = (indexes[part] if part else None for part in (reference, kernel))
    return build_pair(label, str(main_part.path), reference_index, kernel_index, setup, main_part.row)
