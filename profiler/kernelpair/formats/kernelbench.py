"""Reads a KernelBench run directory, whose kernels are stored separately from their problems."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from kernelpair.formats.search import Search, SourcePart

_KERNEL_FILE = re.compile(r"level_(\d+)_problem_(\d+)_sample_\d+_kernel\.py", re.IGNORECASE)
_PROBLEM_FILE = re.compile(r"level(\d+)/(\d+)_.*\.py", re.IGNORECASE)
_MAX_SEARCH_DEPTH = 3


def find_pairs(search: Search) -> None:
    if search.reference or not (kernels := search.take_paths(lambda path: _KERNEL_FILE.fullmatch(path.name))):
        return
    # All problem files are taken, so that those without a kernel are not compiled as separate pairs.
    opened_problems, find_nearby = (
        _index_problems(search.take_paths(_parse_problem_id)),
        cache(_find_nearby_problems),
    )
    for kernel in kernels:
        level, number = map(int, re.findall(r"\d+", kernel.name)[:2])
        if problem := opened_problems.get((level, number)) or find_nearby(kernel.parent).get((level, number)):
            with search.skip_on_error(kernel):
                search.add_pair(problem.stem, SourcePart(problem), SourcePart(kernel))
        elif kernel in search.named_paths:
            search.remaining_paths[kernel] = None  # its problem may have been opened under another name
        else:
            search.skip_file(
                kernel,
                f"{search.get_display_name(kernel)} needs level{level}/{number}_*.py: "
                "open the problem directory too.",
            )


def _parse_problem_id(path: Path) -> tuple[int, int] | None:
    match = _PROBLEM_FILE.fullmatch(f"{path.parent.name}/{path.name}")
    return match and (int(match[1]), int(match[2]))


def _index_problems(paths: Iterable[Path]) -> dict[tuple[int, int], Path]:
    return {problem_id: path for path in paths if (problem_id := _parse_problem_id(path))}


def _find_nearby_problems(run_directory: Path) -> dict[tuple[int, int], Path]:
    """Find the problems for a run. KernelBench stores runs in `runs/NAME`, beside `KernelBench/levelL`."""
    directories = reversed((run_directory, *run_directory.parents)[:_MAX_SEARCH_DEPTH])
    return _index_problems(
        path for directory in directories for path in directory.glob("KernelBench/level*/*.py")
    )
