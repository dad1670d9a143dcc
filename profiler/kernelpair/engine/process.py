"""The engine's handle to one worker process."""

import os
import select
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kernelpair.engine.fork_server import ForkServer
from kernelpair.protocol.framing import READ_BYTES, LineBuffer
from kernelpair.protocol.worker_messages import (
    STACK_FILE,
    EnterIdle,
    Message,
    RunJob,
    decode_message,
    encode_message,
)

MAX_LOG_BYTES = 32 * 1024


class Worker:
    def __init__(self, server: ForkServer) -> None:
        self._server = server
        self._scratch_directory = Path(tempfile.mkdtemp(dir=server.scratch_directory))
        self.channel, child_channel = socket.socketpair()
        self.output, child_output = os.pipe()
        child_liveness_pipe, self._liveness_pipe = os.pipe()
        descriptors = (child_channel.detach(), child_output, child_liveness_pipe)
        try:
            self.pid = server.fork_worker(self._scratch_directory, descriptors)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        os.set_blocking(self.output, False)
        self.is_at_eof = False
        self.is_output_open = True
        self.job_count = 0
        self._last_idle_message: EnterIdle | None = None
        self._line_buffer = LineBuffer()
        self._log = b""
        self._printed_bytes = 0
        self.is_killed = False
        self._exit_code: int | None = None

    @property
    def is_connected(self) -> bool:
        """Whether an idle worker is still running. It sends nothing, so a readable channel means EOF."""
        poller = select.poll()
        poller.register(self.channel, select.POLLIN)
        return not poller.poll(0)

    def start_job(self, request: RunJob) -> None:
        self.drain_output()
        self.job_count, self._log, self._printed_bytes = self.job_count + 1, b"", 0
        self._last_idle_message = None
        self.send(request)

    def notify_idle(self, message: EnterIdle) -> None:
        if message != self._last_idle_message:
            self._last_idle_message = message
            self.send(message)

    def send(self, message: Message) -> None:
        with suppress(ConnectionError):  # the next read detects that the worker exited
            self.channel.sendall(encode_message(message))

    @property
    def has_partial_message(self) -> bool:
        return self._line_buffer.has_partial_line

    def receive(self) -> Iterator[Message]:
        """Yield the messages that one read completes. Raises `ProtocolError` at the first invalid one."""
        try:
            data = self.channel.recv(READ_BYTES)
        except ConnectionError:
            data = b""
        self.is_at_eof = not data
        return map(decode_message, self._line_buffer.split_lines(data))

    def drain_output(self) -> None:
        """Read pending output and keep its tail, so that heavy output neither blocks nor exhausts memory."""
        with suppress(BlockingIOError):
            data = os.read(self.output, READ_BYTES)
            self.is_output_open = bool(data)
            self._printed_bytes += len(data)
            self._log = (self._log + data)[-MAX_LOG_BYTES:]

    @property
    def log(self) -> str:
        omitted_bytes = self._printed_bytes - len(self._log)
        return (f"[{omitted_bytes:,} earlier bytes omitted]\n" if omitted_bytes else "") + self._log.decode(
            errors="replace"
        )

    def request_stack_dump(self) -> None:
        with suppress(ProcessLookupError):  # the next read detects that the worker exited
            os.kill(self.pid, signal.SIGRTMIN)

    def set_suspended(self, is_suspended: bool) -> None:
        if not self.is_killed:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGSTOP if is_suspended else signal.SIGCONT)

    @property
    def stack(self) -> str:
        path = self._scratch_directory / STACK_FILE
        return path.read_text(errors="replace") if path.exists() else ""

    def kill(self) -> None:
        """Kill the worker's process group without waiting."""
        if not self.is_killed:
            self.is_killed = True
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.channel.close()
            os.close(self.output)
            os.close(self._liveness_pipe)

    def wait(self) -> int:
        """Kill the worker, block until it has exited and its GPU memory is free, and return its exit code."""
        self.kill()
        if self._exit_code is None:
            self._exit_code = self._server.reap_worker(self.pid)
            shutil.rmtree(self._scratch_directory, ignore_errors=True)
        return self._exit_code
