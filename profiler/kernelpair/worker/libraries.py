"""Finds the editable files that a pair imports from outside its own directories."""

import sys
from collections.abc import Container
from pathlib import Path

from kernelpair.formats.fingerprints import compute_file_digest

MAX_FILE_COUNT = 300
_INSTALL_DIRECTORIES = {"site-packages", "dist-packages"}


def hash_editable_imports(preloaded_modules: set[str], pair_modules: Container[str]) -> dict[str, str]:
    """Return the digest of each imported file, by path.

    Installed packages, the standard library, `pair_modules` and packages in `preloaded_modules` are excluded.
    """
    files = []
    for name in sorted(sys.modules.keys() - preloaded_modules):
        package = name.partition(".")[0]
        if not (package in preloaded_modules or package in sys.stdlib_module_names or name in pair_modules):
            file = str(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
            if file.endswith(".py") and _INSTALL_DIRECTORIES.isdisjoint(Path(file).parts):
                files.append(file)
    return {file: compute_file_digest(file) for file in files[:MAX_FILE_COUNT]}
