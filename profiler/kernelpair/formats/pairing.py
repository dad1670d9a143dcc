"""Classifies loose source files, and finds the reference file of each kernel file."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernelpair.formats.search import SourcePart
from kernelpair.formats.source_index import SourceIndex
from kernelpair.model.setup import Setup

_KERNEL_WORDS = {"kernel", "triton", "cuda", "submission", "solution", "new", "optimized", "optimised", "opt"}
_KERNEL_WORDS |= {"edited", "tuned", "fast", "best", "input", "src"}
_REFERENCE_WORDS = {"ref", "reference", "original", "orig", "baseline", "old", "torch", "pytorch", "eager"}
_ROLE_WORDS = _KERNEL_WORDS | _REFERENCE_WORDS | {"code", "model", "module", "problem", "output"}
_VERSION_WORD = re.compile(r"\d+|v|version|sample|attempt|try|turn|round")


@dataclass(eq=False)
class SourceFile:
    part: SourcePart
    source_index: SourceIndex
    is_named: bool
    """Whether the path was passed explicitly rather than found in a directory."""
    setup: Setup

    @property
    def path(self) -> Path:
        return self.part.path

    @cached_property
    def all_words(self) -> frozenset[str]:
        return frozenset(re.findall(r"[^\W\d_]+|\d+", self.path.stem.lower()))

    @property
    def words(self) -> frozenset[str]:
        """The words of the file name that identify the operation rather than the file's role."""
        return self.all_words - _ROLE_WORDS

    @property
    def has_kernel_name(self) -> bool:
        return bool(self.all_words & _KERNEL_WORDS)

    @property
    def has_reference_name(self) -> bool:
        return not self.has_kernel_name and bool(self.all_words & _REFERENCE_WORDS or not self.words)

    @cached_property
    def defined_names(self) -> set[str]:
        return {*self.source_index.classes, *self.source_index.functions}

    @cached_property
    def has_entry(self) -> bool:
        return self.source_index.has_entry(self.setup.entry)

    @cached_property
    def has_kernel_entry(self) -> bool:
        return self.source_index.has_entry(self.setup.kernel_entry)

    @cached_property
    def looks_like_kernel(self) -> bool:
        source_index = self.source_index
        if source_index.is_graph:
            return not self.all_words & _REFERENCE_WORDS
        # A generated kernel may be truncated, or may not launch any GPU kernel.
        return bool(source_index.kernel_candidates) or (
            not source_index.has_inputs and (source_index.uses_kernels or self.has_kernel_name)
        )

    @property
    def can_be_reference(self) -> bool:
        source_index = self.source_index
        if source_index.is_graph or self.has_entry:
            return True
        return bool((source_index.has_inputs and source_index.classes) or source_index.reference_candidates)

    def has_common_definition(self, kernel: "SourceFile") -> bool:
        """Return whether `kernel` redefines or replaces one of this file's classes or functions."""
        return not self.defined_names.isdisjoint(
            [*kernel.defined_names, *kernel.source_index.replaced_classes]
        )

    def is_standalone(self, kernel: "SourceFile") -> bool:
        """Return whether this file is an independent reference rather than a helper of `kernel`."""
        if self.path.stem in kernel.source_index.imports:
            return self.is_named and self.has_common_definition(kernel)
        return self.is_named or self.source_index.has_inputs


def select_kernel_files(files: list[SourceFile]) -> list[SourceFile]:
    """Return the files that contain a kernel. `--entry` and `--kernel-entry` override the heuristics."""
    # A reference's own name may end in New, so `XNew` implies a kernel only if `X` is a known reference.
    reference_classes = {
        name for file in files for name in file.source_index.classes if file.is_named or name == "Model"
    }
    kernels = {
        file
        for file in files
        if file.looks_like_kernel
        or not reference_classes.isdisjoint(file.source_index.possibly_replaced_classes)
    }
    if declared := {file for file in files if file.has_kernel_entry}:
        declared = declared & kernels or {file for file in declared if file.has_kernel_name} or declared
        return [file for file in files if file in declared or (file in kernels and not file.has_entry)]
    if any(not file.has_entry for file in kernels):
        # The reference may import Triton, or may be another kernel.
        kernels -= {file for file in kernels if file.has_entry and not file.source_index.kernel_candidates}
    # An edited copy of a reference may define its own inputs and contain no detectable kernel.
    plain_names = {
        (file.path.parent, file.words) for file in files if not (file in kernels or file.has_kernel_name)
    }
    return [
        file
        for file in files
        if file in kernels
        or (
            file.has_kernel_name
            and file.source_index.has_inputs
            and (file.path.parent, file.words) in plain_names
        )
    ]


class ReferenceIndex:
    """The files that could be a reference, indexed so that pairing a large directory takes linear time."""

    def __init__(self, references: list[SourceFile], all_files: list[SourceFile]) -> None:
        self._files = [file for file in references if file.has_entry] or references
        self._all_files = all_files

    @cached_property
    def _lookup(self) -> dict[tuple[object, ...], list[SourceFile]]:
        index: dict[tuple[object, ...], list[SourceFile]] = defaultdict(list)
        for file in self._files:
            for directory in (file.path.parent, None):
                for name in {*file.source_index.classes, None}:
                    index[directory, name].append(file)
                    index[directory, name, file.words].append(file)
        return index

    @cached_property
    def _named_files(self) -> list[SourceFile]:
        return [file for file in self._all_files if file.is_named]

    @cached_property
    def _named_references(self) -> list[SourceFile]:
        return [file for file in self._files if file.is_named]

    @cached_property
    def _files_by_directory(self) -> dict[Path, list[SourceFile]]:
        groups = defaultdict(list)
        for file in self._all_files:
            groups[file.path.parent].append(file)
        return groups

    def find_by_class(self, kernel: SourceFile) -> list[SourceFile]:
        return self._find_by_class(kernel, kernel.path.parent) or self._find_by_class(kernel, None)

    def find_candidates(self, kernel: SourceFile) -> list[SourceFile]:
        """Return the possible references for a `kernel` file that does not define its own."""
        directory, words = kernel.path.parent, kernel.words
        # A file of the same name in the same directory is preferred to a class elsewhere.
        matches = self._find_by_class(kernel, directory) or self._lookup.get((directory, None, words))
        if matches := matches or self._find_by_class(kernel, None):
            return matches
        # With no common class, files must share a word or an exclusive directory, or be passed together.
        nearby = self._lookup.get((directory, None), [])
        if len(nearby) == 1 and (nearby[0].has_entry or not (words and nearby[0].words)):
            return nearby
        if len(self._files) == 1 and (
            self._files[0].has_entry or (kernel.is_named and self._files[0].is_named)
        ):
            return self._files
        return [file for file in nearby if file.words and file.words <= words]

    def find_overriding_references(self, kernel: SourceFile) -> list[SourceFile]:
        """Return the files that override the reference in `kernel`, which may be an altered copy.

        A directory may contain complete pairs and unrelated references that all define `Model`, so a common
        class is not enough: the file names, or the way that the files were given, must agree too.
        """
        directory, words = kernel.path.parent, kernel.words
        unversioned_words = frozenset(word for word in words if not _VERSION_WORD.fullmatch(word))
        for name_words in (words, unversioned_words):
            same_name_files = self._lookup.get((directory, None, name_words), [])
            if matches := [
                file
                for file in same_name_files
                if file.has_common_definition(kernel) or file.is_standalone(kernel)
            ]:
                return matches
        if (file := self._find_sole_reference(kernel)) is not None:
            return [file]
        if any(map(str.isalpha, words)) and (matches := self._find_redefined(kernel, None, words)):
            return matches
        # A name such as reference.py applies to the kernels in and below its directory.
        for parent in kernel.path.parents:
            files = self._find_redefined(kernel, parent, frozenset())
            if matches := [
                file for file in files if kernel.has_kernel_name or file.all_words & _REFERENCE_WORDS
            ]:
                return matches
        return []

    def _find_redefined(
        self, kernel: SourceFile, directory: Path | None, words: frozenset[str]
    ) -> list[SourceFile]:
        files = self._lookup.get((directory, None, words), [])
        return [file for file in files if file.has_common_definition(kernel) and file.is_standalone(kernel)]

    def _find_sole_reference(self, kernel: SourceFile) -> SourceFile | None:
        """Return the only reference passed with `kernel`, or the only other file in its directory."""
        if kernel.is_named:
            group, references = self._named_files, self._named_references
        else:
            group = self._files_by_directory[kernel.path.parent]
            references = self._lookup.get((kernel.path.parent, None), [])
        if len(references) != 1 or not (file := references[0]).is_standalone(kernel):
            return None
        if file.has_common_definition(kernel):
            is_given_first = file.is_named and file is group[0]
            return file if len(group) == 2 or is_given_first else None
        has_role_name = file.has_reference_name or (kernel.has_kernel_name and not kernel.words)
        return file if len(group) == 2 and has_role_name else None

    def _find_by_class(self, kernel: SourceFile, directory: Path | None) -> list[SourceFile]:
        for name in kernel.source_index.possibly_replaced_classes:
            if matches := self._lookup.get((directory, name, kernel.words)) or self._lookup.get(
                (directory, name)
            ):
                return matches
        return []
