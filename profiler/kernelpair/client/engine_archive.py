"""Packs the engine and its pure-Python dependencies into one archive for a remote host."""

import importlib.util
import io
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_KERNELPAIR_SUBPACKAGES = (
    "analysis",
    "daemon",
    "engine",
    "evaluator",
    "examples",
    "formats",
    "model",
    "nvml",
    "protocol",
    "worker",
)
_PACKAGES = (
    *(f"kernelpair.{name}" for name in _KERNELPAIR_SUBPACKAGES),
    "attr",
    "attrs",
    "cattrs",
    "cloudpickle",
)
_MODULES = ("pynvml", "typing_extensions")


@cache
def build_engine_archive() -> bytes:
    """Return a reproducible zip archive, so that its digest identifies the code."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, path in sorted(_iter_source_files()):
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED, 1)
    return data.getvalue()


def _iter_source_files() -> Iterator[tuple[str, Path]]:
    for name in _MODULES:
        yield f"{name}.py", _find_module_path(name)
    for name in _PACKAGES:
        directory = _find_module_path(name).parent
        for path in directory.rglob("*.py"):
            yield f"{name.replace('.', '/')}/{path.relative_to(directory).as_posix()}", path


def _find_module_path(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin, f"{name} is not installed"
    return Path(spec.origin)
