"""The inputs of the roofline model: a pair's minimum work, and its GPU's peak rates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """The memory traffic and arithmetic that one call of the reference requires."""

    read_bytes: int
    """The size of the inputs and weights, each counted once."""
    written_bytes: int
    matrix_operations: dict[str, int]
    """The operations in matmuls and convolutions, by the dtype that they may use. A multiply-add is two."""
    other_operations: int
    uncounted_operators: tuple[str, ...] = ()
    """The operators whose operation count is unknown."""

    @property
    def min_bytes(self) -> int:
        return self.read_bytes + self.written_bytes

    @property
    def operations(self) -> int:
        return sum(self.matrix_operations.values()) + self.other_operations


@dataclass(frozen=True)
class StreamingTimes:
    """The cold-L2 times of kernels that only write, copy or read, at each of `sizes_bytes`."""

    sizes_bytes: tuple[int, ...]
    write_us: tuple[float, ...]
    copy_us: tuple[float, ...]
    """In a copy, half of the bytes are read and half are written."""
    read_us: tuple[float, ...]


@dataclass(frozen=True)
class Ceilings:
    """The peak memory and arithmetic rates, measured on the GPU."""

    streaming: StreamingTimes
    operations_per_us: dict[str, float]
    """The throughput of a large matmul, by dtype."""
