"""Discovery results: lazily read pairs and skipped files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, Problem, Program, Source
from kernelpair.model.setup import Setup

MAX_REASON_COUNT = 3

Reader = Callable[[Setup], Pair]


@dataclass(frozen=True)
class Origin:
    """The arguments that were passed to `discover`."""

    paths: tuple[Path, ...]
    reference: Path | None
    setup: Setup
    columns: dict[Path, tuple[str, str]]


@dataclass(frozen=True)
class Entry:
    """A pair whose sources are read on demand, and reread on every call of `read`."""

    name: str = field(compare=False)
    file: str
    row: str
    reader: Reader = field(compare=False)
    reference_file: str = ""
    """The path of the reference, if it is not in `file`."""
    setup: Setup = field(default_factory=Setup, compare=False)
    question: str = field(default="", compare=False)
    """A request for missing options that the pair needs to run. Empty if none are known yet."""
    is_unpaired: bool = field(default=False, compare=False)
    """Whether the file has only a reference or only a kernel."""
    helpers: tuple[str, ...] = field(default=(), compare=False)
    """The paths of the other files that belong to the pair."""
    origin: Origin | None = field(default=None, compare=False)

    @property
    def files(self) -> tuple[str, ...]:
        """The same paths as `Pair.files`, available without reading the pair."""
        return (self.file, self.reference_file, *self.setup.files, *self.helpers)

    def read(self) -> Pair:
        """Read the pair. An `InputError` becomes its `problem`, so it still gets a verdict."""
        try:
            return self.reader(self.setup)
        except InputError as error:
            empty_program = Program(Source(self.file, ""), "")
            return Pair(
                self.name, self.file, empty_program, empty_program, self.row, self.setup, Problem(str(error))
            )

    def apply_setup(self, setup: Setup) -> Self:
        pair = replace(self, setup=setup).read()
        return replace(self, name=pair.name, setup=setup, question=get_question(pair))


def create_entry(pair: Pair) -> Entry:
    """Return an entry for a `pair` whose sources are already loaded."""
    return Entry(
        pair.name,
        pair.file,
        pair.row,
        lambda setup: replace(pair, setup=setup),
        setup=pair.setup,
        helpers=pair.files,
    )


def strip_option_hint(question: str) -> str:
    """Return `question` without the trailing hint that names command-line options."""
    return re.sub(r": (give|choose with) --.*", ".", question)


def get_question(pair: Pair) -> str:
    return pair.problem.text if pair.problem and pair.problem.needs_setup else ""


@dataclass(frozen=True)
class SkippedFile:
    path: str
    reason: str
    columns: tuple[str, ...] = ()
    """The available columns, if the file is a dataset whose code columns the user must select."""


@dataclass
class Discovery:
    entries: list[Entry] = field(default_factory=list)
    skipped: list[SkippedFile] = field(default_factory=list)

    def select_runnable(self, rows: Sequence[str] = (), limit: int | None = None) -> "Discovery":
        """Return at most `limit` entries that match `rows`, for a caller that cannot prompt the user.

        Entries that have a `question` are moved to `skipped`.
        """
        known_keys = {key for entry in self.entries for key in (entry.row, entry.name)} if rows else set()
        if self.entries and (unknown_keys := [row for row in rows if row not in known_keys]):
            raise InputError(f"No pair has the id or name {unknown_keys[0]!r}. See `kernelpair list`.")
        selected = [entry for entry in self.entries if not rows or entry.row in rows or entry.name in rows]
        skipped = [
            SkippedFile(entry.file, entry.question) for entry in selected if entry.question
        ] + self.skipped
        if not (entries := [entry for entry in selected if not entry.question][:limit]):
            raise InputError(f"No pair can run. {describe_skipped(skipped, ' ')}".strip())
        return Discovery(entries, skipped)


def describe_skipped(skipped: Sequence[SkippedFile], separator: str = "\n") -> str:
    overflow_note = (
        [f"{len(skipped) - MAX_REASON_COUNT:,} more were skipped."] if len(skipped) > MAX_REASON_COUNT else []
    )
    return separator.join([file.reason for file in skipped[:MAX_REASON_COUNT]] + overflow_note)
