"""Discovers the pairs in the paths that the user passes."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelpair.formats import compile_debug, datasets, gpu_mode, kernelbench, source_files
from kernelpair.formats.entries import Discovery, Origin
from kernelpair.formats.search import Columns, Search
from kernelpair.formats.text import get_natural_sort_key
from kernelpair.model.errors import InputError
from kernelpair.model.pair import make_absolute
from kernelpair.model.setup import Setup

FORMATS: tuple[Callable[[Search], None], ...] = (
    gpu_mode.find_pairs,
    kernelbench.find_pairs,
    compile_debug.find_pairs,
    datasets.find_pairs,
    source_files.find_pairs,
)
"""Each reader takes the files that it recognizes, so the most specific formats come first."""

SUFFIXES = (*source_files.SUFFIXES, *datasets.SUFFIXES, ".yml")
MAX_FILE_COUNT = 250_000
_EXCLUDED_DIRECTORIES = {"__pycache__", "node_modules", "site-packages"}


def discover(
    paths: Sequence[Path],
    reference: Path | None = None,
    setup: Setup | None = None,
    columns: Mapping[Path, Columns] | Columns | None = None,
) -> Discovery:
    """Return the pairs in `paths`. `columns` applies to every dataset, or maps dataset paths to columns."""
    paths = [_validate_path(path) for path in paths]
    if reference is not None and (reference := _validate_path(reference)).is_dir():
        paths, reference = [*paths, reference], None
    files: dict[Path, str] = {}
    for path in paths:
        for file, name in _walk_files(path):
            files.setdefault(file, name)
            if len(files) > MAX_FILE_COUNT:
                raise InputError(
                    f"{path} exceeds the limit of {MAX_FILE_COUNT:,} files. Open a subdirectory."
                )
    columns_by_path = dict.fromkeys(files, columns) if isinstance(columns, Sequence) else columns or {}
    search = Search(files, files.keys() & paths, reference, (setup or Setup()).normalize(), columns_by_path)
    for find_pairs in FORMATS:
        find_pairs(search)
    for path in search.take_paths(search.named_paths.__contains__):
        search.skip_file(
            path, f"{path.name} has an unsupported file type (supported: {', '.join(SUFFIXES)})."
        )
    index_by_file = {str(path): index for index, path in enumerate(files)}
    dataset_columns = {
        path: columns_by_path[path] for path in files if path in columns_by_path and path.suffix != ".py"
    }
    origin = Origin(tuple(paths), reference, search.setup, dataset_columns)
    entries = sorted(search.discovery.entries, key=lambda entry: index_by_file.get(entry.file, 0))
    return Discovery([replace(entry, origin=origin) for entry in entries], search.discovery.skipped)


def _validate_path(path: Path) -> Path:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise InputError(f"{path} does not exist.")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is not a regular file or a directory. Save it to a file first.")
    return make_absolute(path)


def _walk_files(root: Path) -> Iterator[tuple[Path, str]]:
    if not root.is_dir():
        yield root, root.name
        return
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = _sort_visible(
            [name for name in subdirectories if name not in _EXCLUDED_DIRECTORIES]
        )
        prefix = f"{Path(directory).relative_to(root)}/".removeprefix("./")
        for name in _sort_visible(names):
            if name.lower().endswith(SUFFIXES) and not name.startswith("__"):
                yield Path(directory, name), prefix + name


def _sort_visible(names: list[str]) -> list[str]:
    """Return `names` in natural order, without hidden files."""
    visible = (name for name in names if not name.startswith("."))
    return sorted(visible, key=get_natural_sort_key)
