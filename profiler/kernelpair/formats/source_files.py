"""Pairs individual source files and compiler logs by content and by file name."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from kernelpair.formats.entries import SkippedFile
from kernelpair.formats.inductor import LOG_MARKER, parse_logged_graphs
from kernelpair.formats.pair_builder import has_both_implementations
from kernelpair.formats.pairing import ReferenceIndex, SourceFile, select_kernel_files
from kernelpair.formats.search import Search, SourcePart
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Source

SUFFIXES = (".py", ".md", ".txt", ".log")


def find_pairs(search: Search) -> None:
    files: list[SourceFile] = []
    # Markdown, text and log files are read only if they were passed explicitly.
    for path in search.take_paths(
        lambda p: p.suffix.lower() in (SUFFIXES if p in search.named_paths else (".py",))
    ):
        with search.skip_on_error(path):
            files += _scan_file(search, path)
    if search.reference is not None:
        reference, *_ = _scan_file(search, search.reference)
        selected = set(select_kernel_files([reference, *files]))
        for file in [file for file in files if file.path != reference.path] or files:
            if file.is_named or file in selected:
                search.add_pair(_select_label(reference, file), reference.part, file.part)
            else:
                search.skip_file(file.path, f"{search.get_display_name(file.path)} contains no kernel.")
        return
    kernels = dict.fromkeys(select_kernel_files(files))
    references = ReferenceIndex(
        [file for file in files if file not in kernels and file.can_be_reference], files
    )
    used_files = {file for kernel in kernels for file in _match_kernel(search, kernel, references)}
    importers = {(file.path.parent, name): file for file in used_files for name in file.source_index.imports}
    _report_uncompared(
        search, [file for file in files if file not in used_files and file not in kernels], kernels
    )
    for file in files:
        if file not in used_files:
            _add_unpaired_file(search, file, importers.get((file.path.parent, file.path.stem)))


def _scan_file(search: Search, path: Path) -> list[SourceFile]:
    parts = [SourcePart(path)]
    if LOG_MARKER in (text := search.get_source_index(parts[0]).source.text) and (
        graph_count := len(parse_logged_graphs(text))
    ):
        parts = [
            SourcePart(path, partial(_extract_graph, index), str(index + 1) if graph_count > 1 else "")
            for index in range(graph_count)
        ]
    return [
        SourceFile(part, search.get_source_index(part), path in search.named_paths, search.setup)
        for part in parts
    ]


def _extract_graph(index: int, log: Source) -> Source:
    graphs, name = parse_logged_graphs(log.text), Path(log.path).name
    if index >= len(graphs):
        raise InputError(f"{name} no longer contains graph {index + 1}.")
    return Source(f"{name}[graph {index + 1}]", graphs[index])


def _match_kernel(search: Search, kernel: SourceFile, references: ReferenceIndex) -> Iterator[SourceFile]:
    """Pair `kernel` with its reference, and yield the files that were used."""
    if has_own_reference := has_both_implementations(kernel.source_index, search.setup):
        candidates = [] if kernel.source_index.has_inputs else references.find_by_class(kernel)
        candidates = candidates or references.find_overriding_references(kernel)
        candidates = [file for file in candidates if file.has_entry or not kernel.has_entry]
    else:
        candidates = references.find_candidates(kernel)
    if not candidates:
        if has_own_reference:
            search.add_pair(kernel.path.stem, kernel.part, kernel.part)
            yield kernel
        return

    def compute_similarity(reference: SourceFile) -> tuple[int, int, bool]:
        return (
            len(reference.words & kernel.words),
            -len(reference.words - kernel.words),
            reference.source_index.has_inputs,
        )

    best, *others = sorted(candidates, key=compute_similarity, reverse=True)
    yield kernel
    if others and compute_similarity(others[0]) == compute_similarity(best):
        choices = " or ".join(search.get_display_name(file.path) for file in (best, others[0]))
        search.skip_file(
            kernel.path,
            f"{search.get_display_name(kernel.path)} could belong to {choices}: open it with one.",
        )
    else:
        search.add_pair(_select_label(best, kernel), best.part, kernel.part)
        yield best


def _report_uncompared(search: Search, unpaired: list[SourceFile], kernels: Iterable[SourceFile]) -> None:
    """Report each unpaired reference beside a kernel that was compared with its own copy of the class."""
    redefining = {
        (None if kernel.is_named else kernel.path.parent, name): kernel
        for kernel in kernels
        for name in kernel.source_index.replaced_classes
        if name in kernel.source_index.classes
    }
    for file in unpaired if redefining else ():
        for name in file.source_index.classes:
            kernel = redefining.get((None if file.is_named else file.path.parent, name))
            if kernel and file.is_standalone(kernel):
                kernel_name, reference_name = (
                    search.get_display_name(kernel.path),
                    search.get_display_name(file.path),
                )
                reason = (
                    f"{kernel_name} defines its own {name}, so it was not compared with {reference_name}. "
                    f"To compare them, use --reference {reference_name}."
                )
                search.discovery.skipped.append(SkippedFile("", reason))


def _add_unpaired_file(search: Search, file: SourceFile, importer: SourceFile | None) -> None:
    name, source_index = search.get_display_name(file.path), file.source_index
    if importer is not None:
        if not file.is_named:
            search.skip_file(file.path, f"{name} is a helper of {search.get_display_name(importer.path)}.")
    elif source_index.is_graph or (
        source_index.kernel_candidates and (search.setup.entry or not source_index.replaced_classes)
    ):
        search.add_pair(file.path.stem, None, file.part)
    elif source_index.replaced_classes:
        search.skip_file(
            file.path,
            f"{name} contains a kernel, but no opened file defines {source_index.replaced_classes[0]}.",
        )
    elif file.can_be_reference and (
        file.is_named
        or source_index.has_inputs
        or source_index.reference_candidates[0] in source_index.classes
    ):
        search.add_pair(file.path.stem, file.part, None)
    else:
        search.skip_file(file.path, f"{name} contains neither a reference nor a kernel.")


def _select_label(reference: SourceFile, kernel: SourceFile) -> str:
    return next((file.path.stem for file in (reference, kernel) if file.words), kernel.path.parent.name)
