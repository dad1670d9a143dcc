"""Saves the best tuning config as a patch, or applies it to the user's files."""

import difflib
import io
import tokenize
from pathlib import Path

from kernelpair.formats.text import read_source
from kernelpair.model.errors import InputError
from kernelpair.model.result import Result
from kernelpair.model.tuning import BestConfig, SourceEdit
from kernelpair.reporting.tuning_text import format_patch
from kernelpair.store.atomic import check_not_an_input, check_writable, open_atomic


def save_patch(result: Result, path: Path | str) -> None:
    check_not_an_input(Path(path), result.pair.files)
    text = format_patch(_get_best_config(result))
    with open_atomic(Path(path)) as file:
        file.write(text)


def apply_patch(result: Result) -> list[Path]:
    """Apply the best config and return the edited paths. If any file changed since tuning, none is edited."""
    edits = _get_best_config(result).edits
    for edit in edits:
        path = Path(edit.before.path)
        if not (path.is_absolute() and path.is_file()):
            raise InputError(f"{path.name} is not a local file. Save the pair as files, and tune those.")
        if read_source(path) != edit.before:
            raise InputError(f"{path.name} has changed since it was tuned. Tune it again.")
        check_writable(path)
    return list(map(_apply_edit, edits))


def _get_best_config(result: Result) -> BestConfig:
    if not (result.tuning and result.tuning.winner):
        raise InputError(f"{result.pair.name} has no best config.")
    return result.tuning.winner


def _apply_edit(edit: SourceEdit) -> Path:
    """Apply `edit` line by line, to preserve the encoding, the line endings and any prose around the code."""
    path = Path(edit.before.path)
    data = path.read_bytes()
    encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    lines = io.StringIO(data.decode(encoding), newline="").readlines()
    before, after = edit.before.text.split("\n"), edit.after.split("\n")
    line_ending = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    # Code from an indented or quoted Markdown fence has a prefix on each of its lines in the file.
    prefix = next(
        (
            line.partition(code)[0]
            for line, code in zip(lines, before, strict=False)
            if code.startswith("def ") and code in line
        ),
        "",
    )
    for operation, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, before, after, False
    ).get_opcodes()[::-1]:
        if operation != "equal":
            is_at_end_of_file = end >= len(before)
            lines[start:end] = [
                line_ending.join(prefix + line for line in after[new_start:new_end])
                + (line_ending if new_end > new_start and not is_at_end_of_file else "")
            ]
    with open_atomic(path, encoding) as file:
        file.writelines(lines)
    return path
