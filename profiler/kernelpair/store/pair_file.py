"""Saves source that has no file of its own: a dataset row, a generated pair or a repaired kernel."""

from pathlib import Path

from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, ProgramKind
from kernelpair.model.result import Result
from kernelpair.store.atomic import check_not_an_input, create_directory, find_unused_path, open_atomic


def save_pair(result: Result, path: Path | str) -> None:
    pair, path = result.pair, Path(path)
    if not pair.has_generated_file:
        raise InputError(f"{pair.name} has no kernel that torch.compile generated from a module's source.")
    _write_source(pair, pair.kernel.source.text, path)


def save_files(pair: Pair, folder: Path | str) -> list[Path]:
    """Save the sources of `pair` in a new directory inside `folder`, and return their paths."""
    if (
        ProgramKind.LIVE in (pair.reference.kind, pair.kernel.kind)
        or pair.task
        or not any(source.text for source in pair.sources)
    ):
        raise InputError(f"{pair.name} has no sources that would run as files of their own.")
    texts = {f"{pair.label}_{side}.py": pair.get_program(side).source.text for side in pair.sides}
    if len(pair.sources) == 1 or pair.has_generated_file:
        texts = {f"{pair.label}.py": pair.sources[-1].text}
    create_directory(pair_directory := find_unused_path(Path(folder).absolute(), pair.label, ""))
    paths = [pair_directory / name for name, text in texts.items() if text]
    for path in paths:
        _write_source(pair, texts[path.name], path)
    return paths


def save_mended(result: Result, path: Path | str) -> None:
    if not result.repair:
        raise InputError(f"{result.pair.name} has no repaired source.")
    _write_source(result.pair, result.repair.source.text, Path(path))


def _write_source(pair: Pair, text: str, path: Path) -> None:
    check_not_an_input(path, pair.files)
    with open_atomic(path) as file:
        file.write(text)
