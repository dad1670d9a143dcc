"""The host on which the engine runs. The default is this machine and this Python interpreter."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from kernelpair.model.errors import InputError

# Spaces, quotes and a leading dash are rejected: ssh may pass the name to a shell, and parses a leading dash
# as an option.
_HOST = re.compile(r"[\w\[][\w.@:%+/\[\]-]*")
_RAY = re.compile(r"auto|(ray://)?[\w\[][\w.:\[\]-]*:\d{1,5}")


@dataclass(frozen=True)
class ExecutionHost:
    python: str = ""
    """The interpreter's path. If `host` or `ray` is set, it is a path on that host or the cluster's nodes."""
    host: str = ""
    ray: str = ""

    def __bool__(self) -> bool:
        return bool(self.python or self.host or self.ray)

    def __str__(self) -> str:
        remote_name = self.host or (self.ray and f"the Ray cluster at {self.ray}")
        return " on ".join(filter(None, (self.python, remote_name))) or "this machine"

    def validate(self) -> None:
        if self.host and self.ray:
            raise InputError(f"Set either host or ray, not both: got {self.host!r} and {self.ray!r}.")
        if self.host and not _HOST.fullmatch(self.host):
            raise InputError(
                f"{self.host!r} is not a valid host name, such as gpu-box or me@gpu.example.com."
            )
        if self.ray and not _RAY.fullmatch(self.ray):
            raise InputError(f"{self.ray!r} is not a Ray address: use auto, HOST:PORT or ray://HOST:PORT.")
        if self.python.startswith("-") or not self.python.isprintable():
            raise InputError(f"{self.python!r} is not a valid path for a Python interpreter.")


def resolve_host(python: object = None, host: str | None = None, ray: str | None = None) -> ExecutionHost:
    """Validate the user's host options. A local `python` may be the directory of a virtual environment."""
    path = str(python or "")
    ExecutionHost(path, host or "", ray or "").validate()
    if path and not (host or ray):
        expanded = Path(path).expanduser()
        if not (executable := shutil.which(expanded / "bin/python" if expanded.is_dir() else expanded)):
            raise InputError(f"{path} is not an executable Python interpreter.")
        path = str(Path(executable).absolute())  # resolving symbolic links would bypass the environment
    return ExecutionHost(path, host or "", ray or "")
