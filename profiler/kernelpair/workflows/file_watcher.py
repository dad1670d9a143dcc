"""Detects saved files.

It polls each file by path, so it works with any save strategy of an editor, and on network drives.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from kernelpair.formats.fingerprints import get_file_fingerprint
from kernelpair.formats.text import read_source, try_parse
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Source

POLL_INTERVAL_S = 0.004
DEBOUNCE_S = 0.003
"""How long a changed file must stay unmodified before it is reported."""
PARTIAL_SAVE_TIMEOUT_S = 0.7
"""The same delay for a file that is missing, empty or invalid Python, as it may be during a save."""


@dataclass
class _WatchedFile:
    stamp: object
    text: str | None
    """The text that last ran, or None for a data file, which is not read."""
    changed_at: float | None = None


class FileWatcher:
    def __init__(self, paths: Iterable[str]) -> None:
        self._files = {
            path: _WatchedFile(get_file_fingerprint(path), _read_text(path)) for path in paths if path
        }

    def add_imported_files(self, helpers: Iterable[Source], libraries: Iterable[str]) -> set[str]:
        """Watch the files that a run imported, and return their paths.

        A helper is compared with the text that ran, because it may have been saved since it was read.
        """
        texts: dict[str, str | None] = dict.fromkeys(libraries)
        texts |= {each.path: each.text for each in helpers if Path(each.path).is_absolute()}
        for path in texts.keys() - self._files.keys():
            text = texts[path]
            self._files[path] = (
                _WatchedFile(get_file_fingerprint(path), _read_text(path))
                if text is None
                else _WatchedFile(None, text)
            )
        return set(texts)

    def poll(self) -> set[str]:
        """Return the paths of the files whose content has changed."""
        return {path for path, file in self._files.items() if self._detect_save(path, file)}

    def _detect_save(self, path: str, file: _WatchedFile) -> bool:
        if (stamp := get_file_fingerprint(path)) != file.stamp:
            file.stamp, file.changed_at = stamp, monotonic()
        if file.changed_at is None or (unmodified_s := monotonic() - file.changed_at) < DEBOUNCE_S:
            return False
        text = _read_text(path)
        if unmodified_s < PARTIAL_SAVE_TIMEOUT_S and not (text and text.strip() and try_parse(text)):
            return False
        has_changed, file.text, file.changed_at = text is None or text != file.text, text, None
        return has_changed


def _read_text(path: str) -> str | None:
    with suppress(InputError):
        return read_source(Path(path)).text if path.lower().endswith((".py", ".md", ".txt")) else None
    return None
