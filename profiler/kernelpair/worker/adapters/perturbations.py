"""Dispatch modes that change a call's intermediate values by a rounding error."""

from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from kernelpair.worker.adapters.dataflow import Dataflow, Origin, Rounding, is_exact_operator
from kernelpair.worker.adapters.operators import is_quantized_dtype
from kernelpair.worker.adapters.selections import parse_selection, replace_indices

ROUNDING_OPERATORS = {"round", "floor", "ceil", "trunc", "round_", "floor_", "ceil_", "trunc_"}
TIE_BREAK_MAGNITUDE = 2**-40
TERMS_PER_ACCUMULATION = 32


class _Perturbation(Dataflow):
    def _is_perturbable(self, value: object) -> bool:
        """Return whether `value` is a float tensor that depends on an input or a weight."""
        if not (isinstance(value, torch.Tensor) and value.is_floating_point() and value.element_size() > 1):
            return False
        return value.layout == torch.strided and any(
            isinstance(tag, Origin) for tag in self.get_provenance(value)
        )


def _has_fraction(values: torch.Tensor) -> torch.Tensor:
    """A tensor of integers, such as counts or rounded codes, is exact. The result stays on the device."""
    return values.frac().any()


class JitterResults(_Perturbation):
    """Multiplies each element of a computed result by a random number within `amount` of 1.

    Perturbing the inputs alone underestimates the rounding error of a long sum, over which it averages out.
    """

    def __init__(self, amount: float, seed: int) -> None:
        super().__init__()
        self._amount = amount
        self._get_generator = cache(lambda device: torch.Generator(device).manual_seed(seed))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if (
            func.is_view
            or func._schema.is_mutable
            or is_exact_operator(func)
            or not self._is_perturbable(result)
        ):
            return result
        noise = torch.empty_like(result).uniform_(-1, 1, generator=self._get_generator(result.device))
        return result.mul_(noise.mul_(_has_fraction(result)).mul_(self._amount).add_(1))


class ShiftProducts(TorchDispatchMode):
    """Moves each matrix product by the error of a tensor core, which truncates its accumulator.

    That error is `error` times the sum of the terms' magnitudes. Where the terms share a sign, the
    truncations do too, so it also grows with their number. `error` may be negative.
    """

    def __init__(self, error: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._error = error

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        result = func(*args, **kwargs)
        if not name.endswith(("mm", "convolution")) or is_quantized_dtype(result.dtype):
            return result
        left_factor = args[name.startswith(("add", "badd"))]
        term_count = args[1][0].numel() if name.endswith("convolution") else left_factor.shape[-1]
        magnitudes = func(*tree_map_only(torch.Tensor, _get_magnitudes, args), **kwargs).float().abs()
        coherent = (result.float() / magnitudes * result).nan_to_num() * (term_count / TERMS_PER_ACCUMULATION)
        return result.add_((magnitudes + coherent).nan_to_num(0, 0, 0) * self._error)


def _get_magnitudes(values: torch.Tensor) -> torch.Tensor:
    """16-bit values are widened, since their sum may overflow. An 8-bit operator needs 8-bit operands."""
    return values.float().abs() if values.element_size() == 2 else values.double().abs().to(values.dtype)


class BiasDecisions(_Perturbation):
    """Moves each value that is about to be quantized, and breaks each tie, toward `direction`, which is ±1.

    A run in each direction yields both valid codes of a value at a rounding midpoint.
    """

    def __init__(self, relative: float, absolute: float, direction: int) -> None:
        """`absolute` is a fraction of the operand's median magnitude."""
        super().__init__()
        self._relative, self._absolute, self._direction = relative, absolute, direction

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        position = int(name == "copy_")
        target = args[0].dtype if name == "copy_" else kwargs.get("dtype") if name == "_to_copy" else None
        if (name in ROUNDING_OPERATORS or is_quantized_dtype(target)) and self._is_computed(args[position]):
            moved = self._move(args[position])
            if name.endswith("_") and name != "copy_":
                args[0].copy_(moved)
            else:
                args = (*args[:position], moved, *args[position + 1 :])
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if name != "mode" and (selection := parse_selection(func, args, kwargs, result)):
            values = selection.operand.double()
            ramp = torch.ones_like(values).cumsum(selection.dim) / values.shape[selection.dim]
            values = (
                values
                + ramp * (values.abs().nan_to_num(posinf=0) + 1) * self._direction * TIE_BREAK_MAGNITUDE
            )
            biased = func(values.reshape(args[0].shape), *args[1:], **kwargs)
            indices = biased[1] if isinstance(biased, tuple) else biased
            result = replace_indices(selection, result, indices.reshape(selection.indices.shape))
        return result

    def _is_computed(self, value: torch.Tensor) -> bool:
        return self._is_perturbable(value) and any(
            isinstance(tag, Rounding) for tag in self.get_provenance(value)
        )

    def _move(self, values: torch.Tensor) -> torch.Tensor:
        magnitudes = values.abs().nan_to_num(posinf=0)
        distance = magnitudes * self._relative + magnitudes.median() * self._absolute
        return values + distance.where(_has_fraction(values) & (values != 0), 0) * self._direction
