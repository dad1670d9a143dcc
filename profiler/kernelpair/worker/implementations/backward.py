"""Wraps an implementation to run the forward and backward passes, and to return the gradients as outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from kernelpair.model.pair import Side
from kernelpair.worker.tensors import NamedValues, collect_tensors, derive_seed, map_tensors

GRADIENT_PREFIX = "the gradient of "


class UpstreamGradients:
    """The gradients with respect to the outputs, which all implementations share."""

    def __init__(self) -> None:
        self._gradients: dict[object, torch.Tensor] = {}
        self._is_timed = False
        self._transform: Callable[[torch.Tensor], torch.Tensor] | None = None

    @contextmanager
    def apply_transform(self, transform: Callable[[torch.Tensor], torch.Tensor] | None) -> Iterator[None]:
        """Pass each gradient through `transform`, which must return a copy."""
        self._transform = transform
        try:
            yield
        finally:
            self._transform = None

    @contextmanager
    def enter_timing_mode(self) -> Iterator[None]:
        """Skip copying gradients in the block. Checked calls need a copy, since backward may overwrite it."""
        self._is_timed = True
        try:
            yield
        finally:
            self._is_timed = False
            self._gradients.clear()

    def get_gradient(self, output_index: int, output: torch.Tensor) -> torch.Tensor:
        """Return a random gradient for `output`. All ones would give softmax a zero gradient."""
        if (key := (output_index, output.shape, output.dtype, output.device)) not in self._gradients:
            with _disable_current_modes():  # otherwise the check would classify the reference as random
                generator = torch.Generator(output.device).manual_seed(derive_seed(output_index, "upstream"))
                values = torch.randn(
                    output.shape, dtype=torch.float32, device=output.device, generator=generator
                )
                self._gradients[key] = values.to(output.dtype)
        if self._transform:
            with _disable_current_modes():
                return self._transform(self._gradients[key])
        return self._gradients[key] if self._is_timed else self._gradients[key].clone()


@dataclass(frozen=True)
class Gradients:
    """Selects the outputs to differentiate, and the inputs and weights to differentiate them by."""

    outputs: tuple[int, ...]
    """Indices into the tensors that a call returns."""
    inputs: tuple[str, ...]
    weights: dict[str, str]
    """Maps each weight's name in the reference to its name in the kernel implementation."""
    upstream: UpstreamGradients = field(default_factory=UpstreamGradients)


@dataclass(frozen=True)
class ForwardAndBackward:
    forward: Callable[..., Any]
    module: torch.nn.Module
    side: Side
    gradients: Gradients

    def __call__(self, *inputs: Any) -> NamedValues:
        with torch.enable_grad():
            result, leaves = self.run_forward(inputs)
            gradients = self.run_backward(result, leaves)
        output = map_tensors(torch.Tensor.detach, result)
        return NamedValues(
            {"output": output} | {f"{GRADIENT_PREFIX}{name}": each for name, each in gradients.items()}
        )

    def run_forward(self, inputs: tuple[Any, ...]) -> tuple[Any, dict[str, torch.Tensor]]:
        inputs = map_tensors(torch.Tensor.detach, inputs)
        input_tensors, parameters = collect_tensors(inputs, "input"), dict(self.module.named_parameters())
        leaves = {name: input_tensors[name] for name in self.gradients.inputs}
        for name, kernel_weight_name in self.gradients.weights.items():
            leaves[name] = parameters[kernel_weight_name if self.side is Side.KERNEL else name]
        for leaf in leaves.values():
            leaf.requires_grad_()
        return self.forward(*inputs), leaves

    def run_backward(self, result: Any, leaves: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        tensors = list(collect_tensors(result).values())
        outputs = {output_index: tensors[output_index] for output_index in self.gradients.outputs}
        upstream = [self.gradients.upstream.get_gradient(*each) for each in outputs.items()]
        gradients = torch.autograd.grad(
            list(outputs.values()), list(leaves.values()), upstream, allow_unused=True
        )
        return {
            name: gradient for name, gradient in zip(leaves, gradients, strict=True) if gradient is not None
        }
