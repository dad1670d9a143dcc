"""The stored records that are not part of a result."""

from dataclasses import dataclass, field
from pathlib import Path

from kernelpair.formats.search import Columns
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.pair import Pair
from kernelpair.model.setup import Setup


@dataclass(frozen=True, slots=True)
class JobRecord:
    """One pair of a run, stored before it starts so that a resumed run can find it again."""

    name: str
    file: str
    row: str
    reference_file: str
    setup: Setup = field(default_factory=Setup)
    file_stamps: tuple[str, ...] = ()
    """The size and modification time of each of the pair's files."""
    origin_index: int | None = None
    """Index into the run's list of `Origin`."""
    pair: Pair | None = None
    """Set only if there is no origin to read the pair from, as for a pair from a report."""


@dataclass
class SavedOptions:
    """The values that the user has entered in the window's dialogs."""

    setups: dict[str, Setup] = field(default_factory=dict)
    columns: dict[Path, Columns] = field(default_factory=dict)
    recent_hosts: list[ExecutionHost] = field(default_factory=list)
