"""Reads CUPTI's activity records of kernels and copies directly from the library that torch has loaded.

torch's profiler is unsuitable: it also traces every CUDA API call, cannot be read while it runs, does not
report dropped records, and permanently slows launches by a third.
"""

import ctypes
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch

from kernelpair.analysis.trace import Activity, LaunchConfig

_COPY, _FILL, _KERNEL = _KINDS = 1, 2, 10
# The leading fields of CUpti_ActivityKernel9 and later, and of the records of copies and fills.
_KERNEL_RECORD = struct.Struct("<6xH8xQQ16xI3i3iii8xI8xQ")
_COPY_RECORD = struct.Struct("<4xB11xQQ8xII")
_DIRECTIONS = {1: "Copy to the GPU", 2: "Copy to the host", 8: "Copy on the GPU"}
_ZEROED_BUFFERS, _PREALLOCATED_BUFFERS = 5, 6
_FORCED_FLUSH = 1
RECORDS_PER_PAGE = 128
"""The number of timestamps in a page of CUPTI's device buffer, which restarts after `drain_records`."""
# CUPTI holds its lock during a callback, so a callback that needs the GIL could deadlock with a launch. The
# buffer never fills (its pages are mapped when written) and the periodic flush is never due, so CUPTI's
# thread calls back only during `drain_records`.
_BUFFER_BYTES = 2**30
_NEVER_MS = 2**31 - 1

_size, _pointer = ctypes.c_size_t, ctypes.c_void_p
_active_buffers: dict[int, mmap.mmap] = {}
_completed_buffers: list[tuple[int, int]] = []


class CuptiUnavailableError(Exception):
    """CUPTI is missing, returned an error, or is in use by another tool."""


@ctypes.CFUNCTYPE(None, ctypes.POINTER(_pointer), ctypes.POINTER(_size), ctypes.POINTER(_size))  # type: ignore[untyped-decorator]
def _on_buffer_requested(address: Any, size: Any, max_record_count: Any) -> None:
    address[0], size[0], max_record_count[0] = None, 0, 0  # if mapping fails, the records count as dropped
    buffer = mmap.mmap(-1, _BUFFER_BYTES, mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    _active_buffers[start] = buffer
    address[0], size[0] = start, _BUFFER_BYTES


@ctypes.CFUNCTYPE(None, _pointer, ctypes.c_uint32, _pointer, _size, _size)  # type: ignore[untyped-decorator]
def _on_buffer_completed(context: object, stream: int, address: int, size: int, used_bytes: int) -> None:
    _completed_buffers.append((address, used_bytes))


@cache
def _load_library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(f"libcupti.so.{str(torch.version.cuda).partition('.')[0]}")
    except OSError as error:
        raise CuptiUnavailableError(str(error)) from error


def _call_cupti(name: str, *arguments: object) -> None:
    if status := getattr(_load_library(), name)(*arguments):
        text = ctypes.c_char_p()
        _load_library().cuptiGetResultString(status, ctypes.byref(text))
        raise CuptiUnavailableError((text.value or b"error %d" % status).decode())


def _set_attribute(attribute: int, value: Any) -> None:
    _call_cupti(
        "cuptiActivitySetAttribute", attribute, ctypes.byref(_size(ctypes.sizeof(value))), ctypes.byref(value)
    )


def _configure() -> None:
    torch.cuda.synchronize()
    _set_attribute(_ZEROED_BUFFERS, ctypes.c_uint8(1))
    _set_attribute(_PREALLOCATED_BUFFERS, _size(1))


def prepare() -> None:
    """Initialize CUPTI, which is most of the cost of attaching. This does not yet slow launches."""
    with suppress(CuptiUnavailableError):  # `attach` reports the error
        _configure()


@contextmanager
def attach() -> Iterator[None]:
    """Record activity in the block. Afterwards, launch overhead returns to its original value."""
    _configure()
    _call_cupti("cuptiActivityRegisterCallbacks", _on_buffer_requested, _on_buffer_completed)
    for kind in _KINDS:
        _call_cupti("cuptiActivityEnable", kind)
    _call_cupti("cuptiActivityFlushPeriod", _NEVER_MS)
    try:
        yield
    finally:
        drain_records()
        for kind in _KINDS:
            _load_library().cuptiActivityDisable(kind)
        _load_library().cuptiFinalize()


def drain_records() -> list[Activity] | None:
    """Return the activities since the previous call, or None if any record was dropped."""
    torch.cuda.synchronize()
    _call_cupti("cuptiActivityFlushAll", _FORCED_FLUSH)
    activities: list[Activity] = []
    while _completed_buffers:
        address, used_bytes = _completed_buffers.pop()
        if address in _active_buffers:
            activities += _parse_records(_active_buffers.pop(address), address, used_bytes)
    dropped = _size()
    _call_cupti("cuptiActivityGetNumDroppedRecords", None, 0, ctypes.byref(dropped))
    return None if dropped.value or not all(activity.end_ns for activity in activities) else activities


def _parse_records(buffer: mmap.mmap, address: int, used_bytes: int) -> Iterator[Activity]:
    record, get_next_record = _pointer(), _load_library().cuptiActivityGetNextRecord
    arguments = _pointer(address), _size(used_bytes), ctypes.byref(record)
    while get_next_record(*arguments) == 0 and record.value:
        offset = record.value - address
        if (kind := buffer[offset]) == _KERNEL:
            registers, start, end, stream, x, y, z, bx, by, bz, static, dynamic, correlation, name = (
                _KERNEL_RECORD.unpack_from(buffer, offset)
            )
            shape = LaunchConfig((x, y, z), bx * by * bz, registers, static + dynamic)
            yield Activity(_demangle_name(ctypes.string_at(name)), correlation, start, end, shape, stream)
        elif kind in _KINDS:
            direction, start, end, stream, correlation = _COPY_RECORD.unpack_from(buffer, offset)
            label = "Fill" if kind == _FILL else _DIRECTIONS.get(direction, "Copy")
            yield Activity(label, correlation, start, end, None, stream)


@cache
def _demangle_name(name: bytes) -> str:
    text = name.decode(errors="replace")
    return torch._C._demangle(text) if text.startswith("_Z") else text
