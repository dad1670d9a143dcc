"""Describes the arguments of Inductor's `call`, and generates values for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch

from kernelpair.worker.tensors import MAX_CPU_ELEMENTS

DISTRIBUTION_COUNT = 3
"""The number of input distributions. Each has a smaller range than the previous one."""


@dataclass(frozen=True)
class Slot:
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: torch.dtype
    on_host: bool = False

    def draw(self, distribution_index: int, device: str) -> torch.Tensor:
        """Return random values for this slot.

        Vectors are positive, since any of them may be a variance. Integers are 0, since they may be indices.
        """
        element_count = 1 + sum((size - 1) * step for size, step in zip(self.shape, self.stride, strict=True))
        device = device if element_count > MAX_CPU_ELEMENTS else "cpu"
        element_count = element_count if all(self.shape) else 0
        fan_in = max(1, math.prod(self.shape[1:]))
        if self.dtype == torch.bool:
            values = torch.rand(element_count, device=device) < 0.5
        elif not (self.dtype.is_floating_point or self.dtype.is_complex):
            values = torch.zeros(element_count, dtype=self.dtype, device=device)
        elif len(self.shape) < 2 or distribution_index == 2:
            values = torch.empty(element_count, device=device).uniform_(0.25, 1).div_(fan_in)
        else:
            values = torch.randn(element_count, device=device).div_(fan_in ** (distribution_index / 2))
        return values.to(self.dtype).as_strided(self.shape, self.stride)

    def fit(self, tensor: torch.Tensor) -> torch.Tensor:
        """Return `tensor` with the device and strides that `call` asserts. Size-1 dimensions are exempt."""
        tensor = tensor.cpu() if self.on_host else tensor
        if tensor.stride() == self.stride or tensor.shape != self.shape or 0 in self.stride:
            return tensor
        if all(a == b or n == 1 for a, b, n in zip(tensor.stride(), self.stride, self.shape, strict=True)):
            return tensor
        return tensor.new_empty_strided(self.shape, self.stride).copy_(tensor)


class Graph:
    def __init__(self, namespace: dict[str, Any], template_graph: "Graph | None", device: str) -> None:
        """`template_graph` supplies the slots if `namespace` lacks the benchmark that describes them."""
        self.call: Callable[[list[Any]], Any] = namespace["call"]
        self.slots: list[Any] = template_graph.slots if template_graph else _extract_slots(namespace)
        """A `Slot` for each tensor. A dynamic size is the number that it was compiled with."""
        self.constants: dict[str, torch.Tensor] = template_graph.constants if template_graph else {}
        """Inductor's output does not contain their values, so they are random too."""
        for name in sorted(name for name, value in namespace.items() if isinstance(value, Slot)):
            slot = namespace[name]
            self.constants[name] = slot.draw(0, device).to("cpu" if slot.on_host else device)
        namespace |= self.constants

    def draw(self, distribution_index: int, device: str) -> list[Any]:
        return [
            slot.draw(distribution_index, device) if isinstance(slot, Slot) else slot for slot in self.slots
        ]

    def as_forward(self) -> Callable[..., Any]:
        call, slots = self.call, self.slots
        if not any(isinstance(slot, Slot) and slot.on_host for slot in slots):
            return lambda *arguments: call(list(arguments))
        return lambda *arguments: call(fit_arguments(slots, arguments))


def fit_arguments(slots: list[Any], arguments: Any) -> list[Any]:
    return [
        slot.fit(value) if isinstance(slot, Slot) else value
        for slot, value in zip(slots, arguments, strict=True)
    ]


def _extract_slots(namespace: dict[str, Any]) -> list[Any]:
    """Run the graph's benchmark up to its `call`, with a `Slot` in place of each tensor."""

    def create_slot(size: Any, stride: Any, dtype: torch.dtype = torch.float32, device: Any = "cpu") -> Slot:
        return Slot(tuple(size), tuple(stride), dtype, str(device) == "cpu" and torch.cuda.is_initialized())

    with patch("torch._dynamo.testing.rand_strided", create_slot):
        if "get_args" in namespace:
            return list(namespace["get_args"]())
        call, namespace["call"] = namespace["call"], list
        try:
            with patch("torch._inductor.utils.print_performance", lambda run, *_, **__: run()):
                return list(namespace["benchmark_compiled_module"]())
        finally:
            namespace["call"] = call
