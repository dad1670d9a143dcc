"""The message channel from a worker to the engine."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from kernelpair.model.pair import Side
from kernelpair.model.result import Phase, Update
from kernelpair.protocol.framing import READ_BYTES, read_lines
from kernelpair.protocol.worker_messages import (
    ActiveSide,
    GpuGranted,
    GpuIdle,
    Message,
    PhaseEntered,
    ResumeGranted,
    ResumeRequest,
    decode_message,
    encode_message,
)

_BLAMED_SIDE_ATTRIBUTE = "_kernelpair_blamed_side"


def get_blamed_side(error: BaseException) -> Side | None:
    """Return the side whose code was running when `error` was raised."""
    return getattr(error, _BLAMED_SIDE_ATTRIBUTE, None)


class EngineChannel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._lines = read_lines(lambda: connection.recv(READ_BYTES))
        self.side: Side | None = None
        """The side whose code is running."""
        self.has_exclusive_gpu = False
        """Whether this worker has exclusive use of the GPU."""
        self._is_suppressed = False

    def close(self) -> None:
        self._socket.close()

    def send(self, message: Message) -> None:
        if not self._is_suppressed:
            self._socket.sendall(encode_message(message))

    @contextmanager
    def suppress_messages(self) -> Iterator[None]:
        """Discard messages while checking something other than the pair itself, such as a repair."""
        was_suppressed, self._is_suppressed = self._is_suppressed, True
        try:
            yield
        finally:
            self._is_suppressed = was_suppressed

    def receive(self) -> Message:
        return decode_message(next(self._lines, b""))

    def enter_phase(self, phase: Phase) -> None:
        self.has_exclusive_gpu &= phase.keeps_gpu or self._is_suppressed
        self.send(PhaseEntered(phase))

    def send_note(self, text: str) -> None:
        self.send(Update(note=text))

    def wait_for_gpu(self) -> None:
        self.enter_phase(Phase.WAIT)
        granted = self.receive()
        assert isinstance(granted, GpuGranted)
        self.has_exclusive_gpu = True

    def release_gpu(self) -> None:
        self._socket.sendall(encode_message(GpuIdle()))

    def reacquire_gpu(self) -> float:
        """Block until the GPU may be used again, and return how many seconds this process was frozen."""
        self._socket.sendall(encode_message(ResumeRequest()))
        reply = self.receive()
        assert isinstance(reply, ResumeGranted)
        return reply.paused_s

    @contextmanager
    def attribute_to(self, side: Side) -> Iterator[None]:
        """Attribute any exception, crash or hang in the block to `side`."""
        outer_side, self.side = self.side, side
        self.send(ActiveSide(side))
        try:
            yield
        except BaseException as error:
            vars(error).setdefault(_BLAMED_SIDE_ATTRIBUTE, side)
            raise
        finally:
            self.side = outer_side
            self.send(ActiveSide(outer_side))
