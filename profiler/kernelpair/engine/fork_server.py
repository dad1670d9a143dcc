"""The engine's handle to the fork server, which imports torch once and forks workers."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from kernelpair.model.errors import SetupError, StoppedError
from kernelpair.model.paths import get_cache_directory
from kernelpair.model.settings import POLL_INTERVAL_S
from kernelpair.protocol.worker_messages import (
    Fork,
    Forked,
    Message,
    Reap,
    Reaped,
    decode_message,
    encode_message,
)

WORKER_MODULE = "kernelpair.worker"
_REMOTE_EXECUTION_HINT = (
    "Reports can still be opened, and pairs can run on an ssh host, a Ray cluster or another Python."
)


def wait_until_readable(source: socket.socket, stop: threading.Event) -> None:
    poller = select.poll()
    poller.register(source, select.POLLIN)
    while not poller.poll(POLL_INTERVAL_S * 1000):
        if stop.is_set():
            raise StoppedError


class ForkServer:
    def __init__(self) -> None:
        if sys.platform != "linux":
            raise SetupError(f"Triton is only built for Linux. {_REMOTE_EXECUTION_HINT}")
        if missing_packages := [name for name in ("torch", "triton") if not find_spec(name)]:
            raise SetupError(f"This Python has no {' or '.join(missing_packages)}. {_REMOTE_EXECUTION_HINT}")
        self._temporary_directory = tempfile.TemporaryDirectory(
            prefix="kernelpair-", ignore_cleanup_errors=True
        )
        self.scratch_directory = Path(self._temporary_directory.name)
        self._log_path = self.scratch_directory / "server.log"
        self._is_ready = False
        self._control_socket, child_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        child_liveness_pipe, self._liveness_pipe = os.pipe()
        with child_socket, self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-u",
                    "-m",
                    WORKER_MODULE,
                    str(child_socket.fileno()),
                    str(child_liveness_pipe),
                ],
                pass_fds=(child_socket.fileno(), child_liveness_pipe),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=_build_environment_variables(),
                start_new_session=True,
            )
        os.close(child_liveness_pipe)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self, stop: threading.Event) -> None:
        if not self._is_ready:
            wait_until_readable(self._control_socket, stop)
            self._receive()
            self._is_ready = True

    def fork_worker(self, scratch_directory: Path, descriptors: Sequence[int]) -> int:
        reply = self._send_request(Fork(str(scratch_directory)), descriptors)
        assert isinstance(reply, Forked)
        return reply.pid

    def reap_worker(self, pid: int) -> int:
        """Wait for worker `pid` to exit and return its exit code. Until then, `pid` cannot be reused."""
        reply = self._send_request(Reap(pid))
        assert isinstance(reply, Reaped)
        return reply.exit_code

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._control_socket.close()
        os.close(self._liveness_pipe)
        self._temporary_directory.cleanup()

    def _send_request(self, message: Message, descriptors: Sequence[int] = ()) -> Message:
        try:
            socket.send_fds(self._control_socket, [encode_message(message)], descriptors)
            return self._receive()
        except ConnectionError as error:
            raise self._create_failure_error() from error

    def _receive(self) -> Message:
        if line := self._control_socket.recv(4096):
            return decode_message(line)
        raise self._create_failure_error()

    def _create_failure_error(self) -> SetupError:
        status = self._process.wait()
        lines = self._log_path.read_text(errors="replace").strip().splitlines()
        cause = lines[-1] if lines and status > 0 else f"the fork server exited with status {status}"
        return SetupError(f"Workers cannot start: {cause}. Run `kernelpair doctor`.")


def _build_environment_variables() -> dict[str, str]:
    cache_directory = get_cache_directory()
    environment = {
        "TRITON_CACHE_DIR": str(cache_directory / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache_directory / "inductor"),
        **os.environ,
        # Without this, importing Inductor initializes the CUDA driver, which forked processes then cannot
        # use.
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    }
    environment.pop("TRITON_INTERPRET", None)
    return environment
