"""The `Transport` interface to a remote Python, and its implementation over the pipes of a subprocess."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from kernelpair.model.errors import SetupError
from kernelpair.protocol.framing import READ_BYTES

# Reads a length line from stdin and executes that many bytes. It has no quote or newline for a shell to
# parse.
LOADER_SOURCE = "import sys;i=sys.stdin.buffer;exec(i.read(int(i.readline())))"
SHUTDOWN_TIMEOUT_S = 4


@dataclass(frozen=True)
class Disconnect:
    reason: str
    is_permanent: bool = False
    """Whether reconnecting would fail in the same way."""


class Transport(Protocol):
    def write(self, data: bytes) -> None:
        """Write `data`. Raise `OSError` if the remote process has exited."""

    def read(self) -> bytes:
        """Return the next bytes, or b"" at EOF."""

    def shutdown(self) -> None:
        """Make the remote process exit, which unblocks `read`."""

    def close(self) -> Disconnect:
        """Close the transport and return the reason for the disconnect."""


class PipeTransport:
    def __init__(self, command: Sequence[str], describe_exit: Callable[[int, str], Disconnect]) -> None:
        """`describe_exit` receives the exit code of `command` and the tail of its stderr."""
        self._describe_exit = describe_exit
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        try:
            # A new session keeps Ctrl-C from reaching the process, so that it is stopped in order.
            self._process = subprocess.Popen(
                command,
                0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr_file,
                start_new_session=True,
            )
        except OSError as error:
            self._stderr_file.close()
            raise SetupError(f"Cannot start {command[0]}: {error.strerror}.") from error

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        remaining = memoryview(data)
        try:
            while remaining:
                remaining = remaining[self._process.stdin.write(remaining) :]
        except ValueError as error:  # stdin is closed
            raise BrokenPipeError from error

    def read(self) -> bytes:
        assert self._process.stdout
        return self._process.stdout.read(READ_BYTES)

    def shutdown(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SHUTDOWN_TIMEOUT_S)
        self._process.kill()

    def close(self) -> Disconnect:
        assert self._process.stdout
        self.shutdown()
        with self._stderr_file, self._process.stdout:
            self._stderr_file.seek(max(0, self._stderr_file.seek(0, os.SEEK_END) - 8000))
            return self._describe_exit(
                self._process.wait(), self._stderr_file.read().decode(errors="replace")
            )


def format_exit_reason(exit_code: int, stderr_text: str) -> str:
    return stderr_text.strip().rpartition("\n")[2].strip().rstrip(".")[:300] or f"exit status {exit_code}"
