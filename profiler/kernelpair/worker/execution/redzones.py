"""Detects Triton launches that access memory outside their buffers, and unsynchronized side streams.

On a GPU, a launch runs on copies of its buffers with a redzone of known bytes on either side. Some calls
also run a bounds-checked build of the kernel. The interpreter checks each address itself.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any
from unittest.mock import patch

import torch

from kernelpair.worker.adapters.bounds_launcher import InstrumentationError, launch_with_bounds_checks
from kernelpair.worker.adapters.kernel_arguments import find_tensors, replace_tensors
from kernelpair.worker.adapters.launches import Launch, PendingLaunch, run_launch
from kernelpair.worker.adapters.streams import stall_current_stream
from kernelpair.worker.execution.memory_poison import Fill
from kernelpair.worker.stopwatch import Stopwatch
from kernelpair.worker.storages import create_view_like, view_storage
from kernelpair.worker.verdicts import OutOfBounds

REDZONE_BYTES = 16 * 1024  # a multiple of every alignment that Triton specializes on
MAX_PENDING_CHECKS = 256
STALL_MS = 20
MAX_STALL_COUNT = 8


@lru_cache(maxsize=256)
def _create_redzone(dtype: torch.dtype, index: int, fill: Fill) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the bytes of a redzone, on the host and on the GPU.

    Each buffer `index` has its own pattern, so that a copy from one redzone to another is detected. The float
    pattern is a NaN at every width. Integer patterns are small, since a kernel may use them as indices.
    """
    if dtype.is_floating_point and fill is not Fill.NAN and dtype.itemsize > 1:
        value = fill.get_value(dtype) * (1 - index / 32)
        redzone = torch.full((REDZONE_BYTES // dtype.itemsize,), value, dtype=dtype, device="cpu")
    elif dtype.is_floating_point:
        redzone = torch.full((REDZONE_BYTES // 2,), 0x7FF1 + index, dtype=torch.int16, device="cpu")
    else:
        redzone = torch.zeros(REDZONE_BYTES, dtype=torch.uint8, device="cpu")
        if fill is not Fill.ZERO:
            redzone[:: dtype.itemsize] = 0xA5 + index if dtype.itemsize == 1 else 1 + index % 2
    return redzone.view(torch.uint8), redzone.view(torch.uint8).to("cuda", non_blocking=True)


class _PaddedBuffer:
    def __init__(self, name: str, tensor: torch.Tensor, index: int, fill: Fill) -> None:
        self.name = name
        self._original = view_storage(tensor, torch.uint8)
        self.redzone, device_redzone = _create_redzone(tensor.dtype, index % 14, fill)
        self._padded = torch.cat((device_redzone, self._original, device_redzone))

    @property
    def valid_range(self) -> dict[int, tuple[int, int]]:
        """A mapping from the address of the padded copy to the address and size of its data."""
        address = self._padded.data_ptr()
        return {address: (address + REDZONE_BYTES, len(self._original))}

    def relocate(self, tensor: torch.Tensor) -> torch.Tensor:
        return create_view_like(
            tensor, self._padded.untyped_storage(), REDZONE_BYTES // tensor.element_size()
        )

    def write_back(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Copy the data to the original buffer, and return the two redzones."""
        self._original.copy_(self._padded[REDZONE_BYTES:-REDZONE_BYTES])
        return self._padded[:REDZONE_BYTES], self._padded[-REDZONE_BYTES:]


@dataclass
class GuardCoverage:
    """What the guards have observed over all calls of a kernel."""

    has_modified_buffer: bool = False
    has_left_buffer_unwritten: bool = False
    unchecked_reasons: dict[str, str] = field(default_factory=dict)
    """Maps a kernel name to the reason that some of its addresses were not checked."""


class Guards:
    """The launch handler for one call of the kernel implementation."""

    def __init__(
        self, device: str, fill: Fill, coverage: GuardCoverage, *, checks_addresses: bool, tracks_writes: bool
    ) -> None:
        self.overhead = Stopwatch()
        self._fill, self._coverage = fill, coverage
        self._checks_addresses, self._tracks_writes = checks_addresses, tracks_writes
        self._stream = torch.cuda.current_stream() if device == "cuda" else None
        self._stall_count = 0
        # Each synchronization on a shared GPU costs a whole time slice, so the checks are batched.
        self._pending_checks: list[tuple[torch.Tensor, Callable[[torch.Tensor], None]]] = []

    @contextmanager
    def delay_side_streams(self) -> Iterator[None]:
        """Delay each side stream, so that a missing synchronization produces a mismatch."""
        set_stream = torch.cuda.set_stream

        def set_and_stall(stream: Any) -> None:
            set_stream(stream)
            is_side_stream = self._stream is not None and torch.cuda.current_stream() != self._stream
            if (
                is_side_stream
                and self._stall_count < MAX_STALL_COUNT
                and not torch.cuda.is_current_stream_capturing()
            ):
                self._stall_count += 1
                stall_current_stream(STALL_MS)

        with patch.object(torch.cuda, "set_stream", set_and_stall):
            yield

    def __call__(self, pending: PendingLaunch) -> None:
        if self._stream is not None and torch.cuda.is_current_stream_capturing():
            run_launch(pending)
            return
        with torch._C.DisableTorchFunction():
            buffers = [
                view_storage(tensor, torch.uint8)
                for _, tensor in find_tensors(pending.arguments)
                if self._tracks_writes
            ]
            originals = [buffer.clone() for buffer in buffers]
            if self._stream is None:
                run_launch(pending)
            else:
                self._launch_on_gpu(pending, self._stream)
            self._coverage.has_modified_buffer |= not all(map(torch.equal, buffers, originals))
            self._coverage.has_left_buffer_unwritten |= self._tracks_writes and any(
                _is_unwritten(tensor) for _, tensor in find_tensors(pending.arguments)
            )

    def start_fetching(self) -> Callable[[], None]:
        """Return a function that raises any violation so far. Call it after synchronizing the device."""
        checks = [partial(check, data.to("cpu", non_blocking=True)) for data, check in self._pending_checks]
        self._pending_checks = []

        def run_checks() -> None:
            for check in checks:
                check()

        return run_checks

    def _launch_on_gpu(self, pending: PendingLaunch, stream: torch.cuda.Stream) -> None:
        launch, name = pending.launch, pending.launch.function.__name__
        is_on_main_stream = pending.stream == stream.cuda_stream == torch.cuda.current_stream().cuda_stream
        # A table of addresses would point to the original buffers, and writing back would undo its stores.
        has_address_table = launch.properties.casts_integers_to_pointers
        if has_address_table:
            self._coverage.unchecked_reasons[name] = "it reads some of its addresses from memory"
        with self.overhead.measure():
            buffers = self._pad_buffers(pending) if is_on_main_stream and not has_address_table else None

            def relocate(tensor: torch.Tensor) -> torch.Tensor:
                buffer = (buffers or {}).get(tensor.untyped_storage().data_ptr())
                return buffer.relocate(tensor) if buffer else tensor

            arguments = {key: replace_tensors(value, relocate) for key, value in pending.arguments.items()}
            is_instrumented = self._checks_addresses or (buffers is None and is_on_main_stream)
            has_launched = is_instrumented and self._launch_instrumented(pending, arguments, buffers or {})
        if not has_launched:
            pending.run(arguments)
        with self.overhead.measure():
            if buffers:
                redzones = torch.stack(
                    [redzone for buffer in buffers.values() for redzone in buffer.write_back()]
                )
                expected = [(buffer.name, buffer.redzone) for buffer in buffers.values()]
                self._pending_checks.append((redzones, partial(_check_redzones, launch, expected)))
            if is_on_main_stream and self._checks_addresses:
                stream.synchronize()  # so that a fault is raised at the line that launched it
            if is_on_main_stream and len(self._pending_checks) > MAX_PENDING_CHECKS:
                run_checks = self.start_fetching()
                stream.synchronize()
                run_checks()

    def _pad_buffers(self, pending: PendingLaunch) -> dict[int, _PaddedBuffer] | None:
        """Return padded copies by the address of the original, or None if they do not fit in memory."""
        buffers: dict[int, _PaddedBuffer] = {}
        with suppress(torch.OutOfMemoryError):
            for name, tensor in find_tensors(pending.arguments):
                storage = tensor.untyped_storage()
                if tensor.is_cuda and storage.nbytes() and storage.data_ptr() not in buffers:
                    buffers[storage.data_ptr()] = _PaddedBuffer(name, tensor, len(buffers), self._fill)
            return buffers
        return None

    def _launch_instrumented(
        self, pending: PendingLaunch, arguments: dict[str, Any], buffers: dict[int, _PaddedBuffer]
    ) -> bool:
        ranges = {
            address: span for buffer in buffers.values() for address, span in buffer.valid_range.items()
        }
        try:
            report = launch_with_bounds_checks(pending, arguments, ranges)
        except InstrumentationError as error:
            self._coverage.unchecked_reasons[pending.launch.function.__name__] = str(error)
            return False
        self._pending_checks.append((report.table, report.raise_violation))
        return True


def _is_unwritten(tensor: torch.Tensor) -> bool:
    """Return whether `tensor` holds only the poison of a new allocation: NaN or the largest integer."""
    if tensor.is_floating_point():
        return tensor.element_size() > 1 and tensor.numel() > 0 and bool(tensor.isnan().all())
    is_index = tensor.dtype in (torch.int32, torch.int64) and tensor.numel() > 0
    return is_index and bool((tensor == torch.iinfo(tensor.dtype).max).all())


def _check_redzones(launch: Launch, expected: list[tuple[str, torch.Tensor]], actual: torch.Tensor) -> None:
    for index, redzone in enumerate(actual.view(torch.int64)):
        name, pattern = expected[index // 2]
        if not torch.equal(redzone, pattern.view(torch.int64)):
            raise OutOfBounds(
                launch.function.__name__,
                name,
                is_write=True,
                is_before_start=index % 2 == 0,
                location=launch.call_site,
            )
