"""Reads a GPU MODE problem directory: one pair for each submission and each size in `task.yml`."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from kernelpair.formats.entries import Entry
from kernelpair.formats.search import Search, SourcePart
from kernelpair.formats.text import read_source
from kernelpair.model.errors import InputError
from kernelpair.model.pair import GpuModeTask, Pair, Program
from kernelpair.model.setup import Setup

_TASK_FILE, _REFERENCE_FILE, _SUBMISSION_FILE = "task.yml", "reference.py", "submission.py"
_MAX_SEARCH_DEPTH = 3  # reaches the problem from solutions/correct/


def find_pairs(search: Search) -> None:
    find_directory = cache(_find_problem_directory)
    reference_directory = search.reference and find_directory(search.reference.parent)
    reference = search.reference if search.reference and search.reference.suffix.lower() == ".py" else None
    if reference and not search.get_source_index(SourcePart(reference)).has_definition("generate_input"):
        if not (reference_directory and reference.name == _REFERENCE_FILE):
            return  # an ordinary reference, with which each file is compared
        reference = None
    submissions: dict[Path, list[Path]] = {}
    for path in search.take_paths(lambda file: file.name == _TASK_FILE and find_directory(file.parent)):
        submissions[path.parent] = []
    # A submission may be in any directory if it is opened with exactly one problem.
    default_directory = reference_directory or (next(iter(submissions)) if len(submissions) == 1 else None)
    for path in [path for path in search.remaining_paths if path.suffix.lower() == ".py"]:
        own_directory = find_directory(path.parent)
        if (directory := reference_directory or own_directory or default_directory) and _is_submission(
            search, path
        ):
            submissions.setdefault(directory, []).append(path)
            del search.remaining_paths[path]
    if not submissions:
        return
    parent_directories = {directory.parent for directory in submissions}
    other_files = search.take_paths(
        lambda file: (
            file.suffix == ".py"
            and (
                find_directory(file.parent) in submissions
                or (file.parent in parent_directories and file not in search.named_paths)
            )
        )
    )
    has_named_submission = any(path in search.named_paths for paths in submissions.values() for path in paths)
    for path in other_files:
        with search.skip_on_error(path):
            source_index = search.get_source_index(SourcePart(path))
            if path in search.named_paths and source_index.uses_kernels and not has_named_submission:
                search.skip_file(
                    path,
                    f"{search.get_display_name(path)} does not define {_get_kernel_entry(search.setup)}.",
                )
    for directory, paths in submissions.items():
        with search.skip_on_error(directory / _TASK_FILE):
            # Submissions that were passed explicitly take precedence over those in the problem directory.
            paths = (
                [path for path in paths if path in search.named_paths]
                or paths
                or [directory / _SUBMISSION_FILE]
            )
            search.discovery.entries += _create_entries(
                directory, reference or directory / _REFERENCE_FILE, paths, search.setup
            )


def _get_kernel_entry(setup: Setup) -> str:
    return setup.kernel_entry or "custom_kernel"


def _find_problem_directory(start: Path) -> Path | None:
    candidates = (start, *start.parents)[:_MAX_SEARCH_DEPTH]
    return next(
        (path for path in candidates if (path / _TASK_FILE).is_file() and (path / _REFERENCE_FILE).is_file()),
        None,
    )


def _is_submission(search: Search, path: Path) -> bool:
    try:
        source_index = search.get_source_index(SourcePart(path))
        if path in search.named_paths:
            return source_index.has_definition("custom_kernel") or source_index.has_entry(
                search.setup.kernel_entry
            )
        is_harness = path.name.startswith(("eval", "template"))
        return not is_harness and source_index.has_definition("custom_kernel")
    except InputError:
        return path.name == _SUBMISSION_FILE


def _create_entries(directory: Path, reference: Path, submissions: list[Path], setup: Setup) -> list[Entry]:
    task = _read_task(directory / _TASK_FILE)
    if not SourcePart(reference).read().has_definition("generate_input"):
        raise InputError(f"{_TASK_FILE} has a {_REFERENCE_FILE} without generate_input.")
    try:
        modules = {
            Path(file["name"]).stem: directory / file["source"]
            for file in task.get("files") or ()
            if file["name"].endswith(".py") and file["name"] not in (_SUBMISSION_FILE, "eval.py")
        }
        sizes = {
            ", ".join(f"{key}={value}" for key, value in case.items()): repr(case)
            for case in (task.get("tests") or []) + (task.get("benchmarks") or [])
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{_TASK_FILE} does not list its files and sizes in GPU MODE's format.") from error
    if not sizes:
        raise InputError(f"{_TASK_FILE} lists no tests or benchmarks.")
    helpers = tuple(map(str, (directory / _TASK_FILE, *modules.values())))
    return [
        Entry(
            directory.name,
            str(path),
            row,
            partial(_read_pair, directory, reference, path, row, case, modules),
            str(reference),
            setup,
            helpers=helpers,
        )
        for path in submissions
        for row, case in sizes.items()
    ]


def _read_task(path: Path) -> dict[str, Any]:
    import yaml

    try:
        task = yaml.safe_load(read_source(path).text)
    except yaml.YAMLError as error:
        raise InputError(f"{_TASK_FILE} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(task, dict):
        raise InputError(f"{_TASK_FILE} does not describe a GPU MODE problem.")
    if task.get("multi_gpu"):
        raise InputError(f"{_TASK_FILE} sets multi_gpu, but a pair runs on one GPU.")
    return task


def _read_pair(
    directory: Path,
    reference: Path,
    path: Path,
    row: str,
    arguments: str,
    modules: dict[str, Path],
    setup: Setup,
) -> Pair:
    return Pair(
        directory.name,
        str(path),
        Program(read_source(reference), setup.entry or "ref_kernel"),
        Program(read_source(path), _get_kernel_entry(setup)),
        row,
        setup,
        task=GpuModeTask(arguments, {name: read_source(file) for name, file in modules.items()}),
    )
