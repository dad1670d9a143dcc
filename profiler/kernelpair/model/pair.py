"""A pair: a PyTorch reference, and the kernel that is meant to replace it."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path, PurePath
from typing import Self

from kernelpair.model.setup import Setup


class Side(StrEnum):
    REFERENCE = "reference"
    KERNEL = "kernel"

    @property
    def label(self) -> str:
        return "Reference" if self is Side.REFERENCE else "Kernel"

    @property
    def other(self) -> "Side":
        return Side.KERNEL if self is Side.REFERENCE else Side.REFERENCE


def make_absolute(path: Path) -> Path:
    """Return `path` in the form that results record: absolute, with symbolic links unresolved."""
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolving would rename a symbolic link)


@dataclass(frozen=True)
class Source:
    path: str
    """A file's absolute path, or a name such as `rows.parquet[17].triton_code` for a part of a file."""
    text: str


@dataclass(frozen=True)
class Location:
    path: str
    line: int

    def __str__(self) -> str:
        return f"{PurePath(self.path).name}, line {self.line}"


class ProgramKind(StrEnum):
    CODE = "code"
    """A class or a function."""
    GRAPH = "graph"
    """Inductor's `call`, which takes weights and inputs in one list."""
    COMPILED = "compiled"
    """The code that `torch.compile` generates from the reference. Its text is empty until the pair runs."""
    LIVE = "live"
    """An object from the calling program. Its text is only for display."""
    ABSENT = "absent"


@dataclass(frozen=True)
class Program:
    source: Source
    entry: str
    kind: ProgramKind = ProgramKind.CODE


ABSENT = Program(Source("", ""), "", ProgramKind.ABSENT)
TO_COMPILE = Program(Source("", ""), "", ProgramKind.COMPILED)


@dataclass(frozen=True)
class Problem:
    """The reason that a pair cannot run."""

    text: str
    side: Side | None = None
    needs_setup: bool = False
    """Whether the user can resolve the problem by providing a `Setup`."""


@dataclass(frozen=True)
class GpuModeTask:
    """One size of a GPU MODE problem."""

    arguments: str
    """The arguments of `generate_input`, as a Python dict literal."""
    modules: dict[str, Source]
    """The modules that the problem's files may import, by name."""


@dataclass(frozen=True)
class DatasetCell:
    """The row and columns of a pair in a dataset."""

    index: int
    column: str
    """The kernel's column. Empty if the kernel was generated instead of read from the dataset."""
    reference_column: str


@dataclass(frozen=True)
class Pair:
    name: str
    file: str
    reference: Program
    kernel: Program
    row: str = ""
    """The dataset's id for the pair."""
    setup: Setup = field(default_factory=Setup)
    problem: Problem | None = None
    task: GpuModeTask | None = None
    cell: DatasetCell | None = None
    unchecked_wrapper: str = ""
    """The name of a class that wraps the kernel's `call`, and has no reference to be checked against."""
    payload: str = ""
    """The path of the file that passes live objects to the worker. It exists only while the pair runs."""
    helpers: dict[str, Source] = field(default_factory=dict)
    """The user's files that the pair imported, by module name. A rerun uses these texts."""
    libraries: dict[str, str] = field(default_factory=dict)
    """The digest of each other imported file that may be edited, as in an editable install."""
    import_directories: tuple[str, ...] = ()
    """Additional directories of `helpers`, for a remote host on which the user's project is not installed."""
    baseline: "Pair | None" = None
    """An already checked kernel for the same reference, whose timing is interleaved with this one's."""

    def get_program(self, side: Side) -> Program:
        return self.reference if side is Side.REFERENCE else self.kernel

    @property
    def label(self) -> str:
        """The name and row, sanitized for use in a file name."""
        return re.sub(r"\W+", "_", f"{self.name} {self.row}").strip("_")[:100]

    @property
    def sides(self) -> tuple[Side, ...]:
        return tuple(side for side in Side if self.get_program(side).kind is not ProgramKind.ABSENT)

    @property
    def sources(self) -> tuple[Source, ...]:
        """The distinct sources of the implementations, which may share one file."""
        return tuple(dict.fromkeys(self.get_program(side).source for side in self.sides))

    @property
    def all_sources(self) -> tuple[Source, ...]:
        """`sources`, followed by the sources in `helpers`."""
        return (*self.sources, *self.helpers.values())

    @property
    def texts(self) -> dict[str, str]:
        """The text of each source in `all_sources`, by path."""
        return {source.path: source.text for source in self.all_sources}

    def replace_texts(self, texts: Mapping[str, str]) -> Self:
        """Return a copy in which each source whose path is in `texts` has that text."""
        return self.map_sources(lambda old: Source(old.path, texts.get(old.path, old.text)))

    def map_sources(self, transform: Callable[[Source], Source]) -> Self:
        return replace(
            self,
            reference=replace(self.reference, source=transform(self.reference.source)),
            kernel=replace(self.kernel, source=transform(self.kernel.source)),
            helpers={name: transform(helper) for name, helper in self.helpers.items()},
        )

    @property
    def files(self) -> tuple[str, ...]:
        """The paths of the user's files, which an export must not overwrite."""
        helpers = (self.helpers | (self.task.modules if self.task else {})).values()
        return (self.file, self.reference.source.path, *self.setup.files, *(each.path for each in helpers))

    @property
    def has_generated_file(self) -> bool:
        """Whether the kernel's text has been generated, as a complete pair that includes the reference."""
        return (
            self.kernel.kind is ProgramKind.COMPILED
            and self.reference.kind is ProgramKind.CODE
            and bool(self.kernel.source.text)
        )

    @property
    def builds_cpp(self) -> bool:
        return any("cpp_extension" in source.text for source in self.all_sources)

    @property
    def uses_torch_compile(self) -> bool:
        texts = (source.text for source in self.all_sources if "torch.compile" in source.text)
        return any(re.search(r"torch\.compile\b(?! in torch)", text) for text in texts)

    @property
    def uses_cuda_graphs(self) -> bool:
        sources = (self.kernel.source, *self.helpers.values())
        return any(re.search(r"CUDAGraph|make_graphed|reduce-overhead", source.text) for source in sources)

    @property
    def registers_operators(self) -> bool:
        """Whether the pair registers torch operators.

        Two versions of such a pair cannot share a process, because the later registration replaces the
        earlier.
        """
        return any(
            re.search(r"custom_op|triton_op|torch\.library|TORCH_LIBRARY", source.text)
            for source in self.all_sources
        )

    @property
    def is_slow_to_build(self) -> bool:
        return (
            self.builds_cpp
            or self.kernel.kind is ProgramKind.COMPILED
            or self.uses_torch_compile
            or any("@triton_heuristics" in source.text for source in self.all_sources)
        )
