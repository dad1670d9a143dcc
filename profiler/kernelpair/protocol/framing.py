"""The framing of all messages: one line of JSON each, with the message's class name under `type`."""

import base64
import math
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar, cast

from cattrs import BaseValidationError, transform_error
from cattrs.preconf.json import make_converter
from cattrs.strategies import configure_tagged_union

MAX_MESSAGE_BYTES = 256 * 2**20
READ_BYTES = 2**20
_EXCERPT_BYTES = 80

AnyMessage = TypeVar("AnyMessage")


class ProtocolError(ValueError):
    """A message is malformed, too long, or not valid at this point of the exchange."""


class MessageCodec(Generic[AnyMessage]):
    """Encodes and decodes the dataclasses in `union`."""

    def __init__(self, union: Any, *, requires_finite_floats: bool = False) -> None:
        self._union = union
        self._converter = converter = make_converter(omit_if_default=True)
        for exact_type in (str, bool):
            converter.register_unstructure_hook(exact_type, exact_type)
            converter.register_structure_hook(exact_type, _decode_exact_type)
        # The default is base 85, which is slow in Python.
        converter.register_unstructure_hook(bytes, lambda data: base64.b64encode(data).decode())
        converter.register_structure_hook(bytes, lambda text, _: base64.b64decode(text))
        if requires_finite_floats:
            converter.register_structure_hook(float, _decode_finite_float)
        configure_tagged_union(union, converter, tag_name="type")

    def encode(self, message: AnyMessage) -> bytes:
        return self._converter.dumps(message, unstructure_as=self._union).encode() + b"\n"

    def decode(self, line: bytes) -> AnyMessage:
        """Raise `ProtocolError` unless `line` is a known message with fields of the declared types."""
        try:
            return cast(AnyMessage, self._converter.loads(line, self._union))
        except BaseValidationError as error:
            raise ProtocolError(f"{transform_error(error)[0]}, in {line[:_EXCERPT_BYTES]!r}") from error
        except Exception as error:  # depending on the JSON value: ValueError, KeyError, RecursionError...
            raise ProtocolError(f"{line[:_EXCERPT_BYTES]!r} is not a known message") from error


class LineBuffer:
    """Splits a byte stream into lines, however it is divided into reads."""

    def __init__(self) -> None:
        self._partial_line = bytearray()

    @property
    def has_partial_line(self) -> bool:
        return bool(self._partial_line)

    def split_lines(self, data: bytes) -> Iterator[bytes]:
        """Yield the lines that `data` completes. Raise `ProtocolError` beyond `MAX_MESSAGE_BYTES`."""
        *lines, remainder = data.split(b"\n")
        if lines:
            lines[0] = bytes(self._partial_line) + lines[0]
            self._partial_line.clear()
        self._partial_line += remainder
        yield from lines
        if len(self._partial_line) > MAX_MESSAGE_BYTES:
            self._partial_line.clear()
            raise ProtocolError(f"a message is longer than {MAX_MESSAGE_BYTES >> 20} MiB")


def read_lines(read: Callable[[], bytes]) -> Iterator[bytes]:
    """Yield lines until `read` returns no bytes. An unterminated last line is dropped."""
    buffer = LineBuffer()
    while data := read():
        yield from buffer.split_lines(data)


def _decode_exact_type(value: Any, expected_type: type) -> Any:
    """cattrs would convert any value to `str` or `bool`, so that `null` became `"None"`."""
    if not isinstance(value, bool if expected_type is bool else str):
        raise TypeError(f"expected {expected_type.__name__}")
    return expected_type(value)


def _decode_finite_float(value: Any, _: type) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"expected a finite number, got {number}")
    return number
