"""Statically finds the files that a pair depends on: its imports, and the data or C++ files that it names.

Only these files are sent to a remote host. Hidden files, files outside the project and the rest of the
directory are excluded.
"""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from kernelpair.formats.text import read_source, try_parse
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, Source, make_absolute

MAX_FILE_COUNT = 2000
_INSTALLED_PACKAGES = {*sys.stdlib_module_names, "torch", "triton", "numpy", "kernelpair"}
_PROJECT_MARKERS = (".git", "pyproject.toml", "setup.py")
_C_SUFFIXES = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp")
_RELATIVE_PATH = re.compile(r"/?(\.\.?/)*\w[\w.+ /-]{0,200}")


@dataclass
class Dependencies:
    files: set[Path] = field(default_factory=set)
    import_directories: set[Path] = field(default_factory=set)
    """Import roots above the pair's own directory, such as that of an editable install."""


def find_dependencies(pair: Pair) -> Dependencies:
    dependencies = Dependencies({Path(file) for file in (*pair.setup.files, pair.payload) if file})
    local_sources = [source for source in pair.all_sources if Path(source.path).is_absolute()]
    if source_directories := list(
        dict.fromkeys(Path(source.path).parent for source in local_sources if source in pair.sources)
    ):
        scanner = _DependencyScanner(source_directories, dependencies)
        for source in local_sources:
            scanner.scan_source(source)
        scanner.scan_pending()
    return dependencies


class _DependencyScanner:
    def __init__(self, source_directories: list[Path], dependencies: Dependencies) -> None:
        self._dependencies, self._pending = dependencies, list[Path]()
        self._roots = list(source_directories)
        self._ancestors = list(
            dict.fromkeys(
                ancestor for directory in source_directories for ancestor in _find_ancestors(directory)
            )
        )
        self._allowed_roots = [*source_directories, *self._ancestors]

    def scan_pending(self) -> None:
        while self._pending:
            path = self._pending.pop()
            with suppress(InputError, OSError):  # the error is reported when the pair runs
                if path.suffix == ".py":
                    self.scan_source(read_source(path))
                elif path.suffix in _C_SUFFIXES:
                    self._add_named_paths(path.parent, _parse_includes(path.read_text(errors="replace")))

    def scan_source(self, source: Source) -> None:
        directory = Path(source.path).parent
        imports, names = _parse_dependencies(source.text)
        self._add_named_paths(directory, names)
        for level, module in imports:
            if level:
                self._add_module(directory.parents[level - 2] if level > 1 else directory, module)
            elif module.partition(".")[0] not in _INSTALLED_PACKAGES:
                self._add_import(module)

    def _add_import(self, module: str) -> None:
        if not [root for root in self._roots if self._add_module(root, module)]:
            candidates = (path for ancestor in self._ancestors for path in (ancestor, ancestor / "src"))
            if root := next((path for path in candidates if self._add_module(path, module)), None):
                self._dependencies.import_directories.add(root)

    def _add_named_paths(self, directory: Path, names: tuple[str, ...]) -> None:
        """Add the files in `names`. Named directories become roots for imports and includes."""
        for name in names:
            for base in dict.fromkeys((directory, *self._roots)):
                path = make_absolute(base / name.lstrip("/"))
                if path.is_dir() and path not in self._roots and self._can_upload(path):
                    self._roots.append(path)
                self._add_file(path if path.suffix else path.with_suffix(".py"))

    def _add_module(self, root: Path, module: str) -> bool:
        parts, is_found = module.split("."), False
        for depth in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:depth])
            is_found |= self._add_file(stem / "__init__.py") | self._add_file(
                stem.with_name(f"{stem.name}.py")
            )
        return is_found

    def _add_file(self, path: Path) -> bool:
        if not (path.is_file() and self._can_upload(path)):
            return False
        if path not in self._dependencies.files:
            self._dependencies.files.add(path)
            self._pending.append(path)
        if len(self._dependencies.files) > MAX_FILE_COUNT:
            raise InputError(
                f"The pair imports more than {MAX_FILE_COUNT:,} local files. Install them on the remote host."
            )
        return True

    def _can_upload(self, path: Path) -> bool:
        relative_parts = (
            path.relative_to(root).parts for root in self._allowed_roots if path.is_relative_to(root)
        )
        return any(not any(part.startswith(".") for part in parts) for parts in relative_parts)


@lru_cache(maxsize=64)
def _find_ancestors(directory: Path) -> list[Path]:
    """Return the ancestors of `directory` up to the project root, or only its parent if there is no root."""
    parents = [
        path for path in directory.parents if path != path.parent and not Path.home().is_relative_to(path)
    ]
    root_depths = (
        depth
        for depth, path in enumerate((directory, *parents))
        if any((path / marker).exists() for marker in _PROJECT_MARKERS)
    )
    return parents[: next(root_depths, 1)]


@lru_cache(maxsize=256)
def _parse_dependencies(text: str) -> tuple[tuple[tuple[int, str], ...], tuple[str, ...]]:
    """Return the imports in `text`, each with its relative level, and the strings that may be file paths."""
    nodes = list(ast.walk(tree)) if (tree := try_parse(text)) else []
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    names = [
        *filter(_RELATIVE_PATH.fullmatch, strings),
        *(name for item in strings for name in _parse_includes(item)),
    ]
    return tuple(dict.fromkeys(item for node in nodes for item in _parse_imports(node))), tuple(
        dict.fromkeys(names)
    )


def _parse_imports(node: ast.AST) -> Iterator[tuple[int, str]]:
    match node:
        case ast.Import(names=aliases):
            yield from ((0, alias.name) for alias in aliases)
        case ast.ImportFrom(module=module, names=aliases, level=level):
            yield from ((level, f"{module}.{alias.name}" if module else alias.name) for alias in aliases)


def _parse_includes(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r'#\s*include\s*["<]([\w./-]{1,200})[">]', text))
