"""Starts the daemon on a remote host. This module is sent as text, so it uses only the standard library.

It reports a missing requirement, or else unpacks the engine archive unless it is cached and runs the daemon.
"""

import importlib.util
import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

MARKER = "kernelpair-bootstrap"


def main() -> None:
    sys.path[:] = filter(None, sys.path)  # files in the home directory must not shadow modules
    options = json.loads(sys.stdin.buffer.readline())
    missing_packages = [name for name in ("torch", "triton") if not importlib.util.find_spec(name)]
    if sys.version_info[:2] < tuple(options["python"]):
        return _report_status("old", sys.version.split()[0])
    if missing_packages:
        return _report_status("lacks", " or ".join(missing_packages))

    data_directory = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    home = (
        Path(os.environ.get("KERNELPAIR_HOME") or Path(data_directory, "kernelpair")).expanduser().absolute()
    )
    engine_directory = home / "cache" / "engines" / options["digest"]
    is_cached = engine_directory.is_dir()
    _report_status("cached" if is_cached else "send", "")
    if not is_cached:
        _unpack_archive(sys.stdin.buffer.read(options["size"]), engine_directory)
    sys.path.insert(0, str(engine_directory))
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, (str(engine_directory), os.environ.get("PYTHONPATH")))
    )
    importlib.import_module("kernelpair.daemon.agent").serve(options["mirrors"], options["linger_s"])
    return None


def _report_status(status: str, detail: str) -> None:
    """Print `status` and `detail` on a new line, since a login script may have printed a partial line."""
    print("\n" + MARKER, status, detail, flush=True)


def _unpack_archive(archive: bytes, engine_directory: Path) -> None:
    engine_directory.parent.mkdir(parents=True, exist_ok=True)
    temporary_directory = Path(tempfile.mkdtemp(dir=engine_directory.parent))
    try:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(temporary_directory)
        temporary_directory.rename(engine_directory)
    except OSError:
        if not engine_directory.is_dir():  # another engine may have unpacked it concurrently
            raise
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


if __name__ == "__main__":
    main()
