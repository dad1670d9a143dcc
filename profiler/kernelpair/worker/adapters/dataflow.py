"""Traces which inputs, dtypes and kinds of operation each tensor of a call is computed from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from kernelpair.worker.adapters.kernel_arguments import find_tensors
from kernelpair.worker.adapters.launches import PendingLaunch
from kernelpair.worker.adapters.operators import CONVOLUTION_OPERATORS, MATMUL_OPERATORS

# Their results are elements of their operands or constants, so they introduce no rounding error.
_EXACT_OPERATORS = re.compile(
    r"(clone|cat|stack|repeat\w*|flip|roll|tri[lu]|\w*pad\w*|index|index_select|index_put|gather|embedding"
    r"|where|masked_fill|scatter|\w+_scatter|abs|neg|relu|clamp\w*|a?m(ax|in)|m(ax|in)imum|topk|sort|fill|zero"
    r"|max_pool\w+|_unsafe_view|unsafe_split\w*|lift_fresh\w*|im2col|pixel_\w+|set|resize)_?"
)
_SHAPE_ONLY_OPERATORS = re.compile(r"\w+_like|new_\w+")
_EXPONENTIAL_OPERATORS = re.compile(r"^exp2?_?$|softmax|logsumexp|attention|transformer")
_INDEX_PARAMETERS = {"index", "indices", "target", "offsets", "repeats", "lengths"}
_COMPARISONS = {"lt", "le", "gt", "ge"}
_CATEGORICAL_OPERATORS = re.compile(r"eq|ne|isin|bincount|_local_scalar_dense|logical_\w+|_?unique\w*")


@dataclass(frozen=True)
class Origin:
    """An input, or with an empty `name`, a weight or another tensor that existed before the call."""

    name: str
    dtype: torch.dtype


@dataclass(frozen=True)
class Rounding:
    """A computed value was rounded to `dtype`."""

    dtype: torch.dtype


class Operation(Enum):
    MATMUL = auto()
    CONVOLUTION = auto()
    EXPONENTIAL = auto()
    EXPONENTIAL_OF_MATMUL = auto()
    TF32_MMA = auto()
    HALF_MMA = auto()
    FP8_MMA = auto()
    FP8_MMA_OF_ROUNDED_OPERAND = auto()


Provenance = frozenset[Origin | Rounding | Operation]


def get_input_names(provenance: Provenance) -> set[str]:
    return {tag.name for tag in provenance if isinstance(tag, Origin) and tag.name}


class Dataflow(TorchDispatchMode):
    """Propagates provenance per storage, so views need no handling and a partial write affects the whole."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operator_names: set[str] = set()
        self.dtypes: set[torch.dtype] = set()
        self.index_inputs: set[str] = set()
        """Inputs that an index, a length, a shift count or a category is computed from."""
        self.exponentiated_inputs: set[str] = set()
        self._provenance: dict[int, Provenance] = {}
        self._input_storages: set[int] = set()

    def register_inputs(self, inputs: Mapping[str, torch.Tensor]) -> None:
        for name, tensor in inputs.items():
            key = _get_key(tensor)
            self._provenance[key] = self._provenance.get(key, frozenset()) | {Origin(name, tensor.dtype)}
            self._input_storages.add(key)

    def get_provenance(self, *tensors: torch.Tensor) -> Provenance:
        known = self._provenance
        return frozenset().union(*(known.get(_get_key(each), {Origin("", each.dtype)}) for each in tensors))

    def record_launch(self, pending: PendingLaunch) -> None:
        """Treat a Triton launch as reading and writing each of its buffers."""
        tensors = [tensor for _, tensor in find_tensors(pending.arguments)]
        properties = pending.launch.properties
        tags = set(self.get_provenance(*tensors))
        tags |= {Rounding(dtype) for dtype in properties.intermediate_dtypes}
        for operation, is_present in (
            (Operation.TF32_MMA, properties.uses_tf32),
            (Operation.HALF_MMA, properties.mma_operand_bits == 16),
            (Operation.FP8_MMA, properties.mma_operand_bits == 8),
            (
                Operation.FP8_MMA_OF_ROUNDED_OPERAND,
                any(d.itemsize == 1 for d in properties.intermediate_dtypes),
            ),
        ):
            if is_present:
                tags.add(operation)
        self._record_indices(tensors)
        for tensor in tensors:
            key = _get_key(tensor)
            is_rounded = (
                tensor.is_floating_point() and key in self._provenance and key not in self._input_storages
            )
            self._provenance[key] = frozenset(tags | {Rounding(tensor.dtype)} if is_rounded else tags)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.dtypes.update(tensor.dtype for tensor in _get_tensors(result))
        if not func.is_view:
            self._record_operator(func, args, kwargs or {}, result)
        return result

    def _record_operator(self, func: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        name, is_exact, reads_values, operation = _classify(func)
        self.operator_names.add(name)
        operands = _get_tensors((args, kwargs)) if reads_values else []
        incoming = self.get_provenance(*operands)
        if operation is not None:
            incoming |= {operation, Operation.FP8_MMA} if name.startswith("_scaled_mm") else {operation}
        if _EXPONENTIAL_OPERATORS.search(name):
            incoming |= {Operation.EXPONENTIAL}
            if Operation.MATMUL in incoming:
                incoming |= {Operation.EXPONENTIAL_OF_MATMUL}
        named = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False)) | kwargs
        self._record_uses(func, name, named, operands)

        written = (named.get(each.name) for each in func._schema.arguments if each.is_write)
        for tensor in _get_tensors((result, *written)):
            tags = incoming
            if name in ("_to_copy", "copy_"):
                is_exact = _can_represent(tensor.dtype, operands[-1].dtype)
            if operands and tensor.is_floating_point() and not is_exact:
                tags |= {Rounding(tensor.dtype)}
            self._provenance[_get_key(tensor)] = tags

    def _record_uses(self, func: Any, name: str, named: dict[str, Any], operands: list[torch.Tensor]) -> None:
        if func.namespace != "aten" or _CATEGORICAL_OPERATORS.fullmatch(name):
            self._record_indices(operands)
        elif "shift" in name:
            self._record_indices(operands[1:])
        elif name == "_to_copy" and named.get("dtype") == torch.bool:
            self._record_indices(operands)
        elif name in _COMPARISONS and not all(
            get_input_names(self.get_provenance(each)) for each in operands
        ):
            self._record_indices(operands)  # such as `arange(n) < lengths`
        elif name.startswith("exp"):
            self.exponentiated_inputs |= get_input_names(self.get_provenance(*operands))
        indices = _get_tensors([named[parameter] for parameter in _INDEX_PARAMETERS & named.keys()])
        self._record_indices(index for index in indices if not index.is_floating_point())

    def _record_indices(self, tensors: Iterable[torch.Tensor]) -> None:
        self.index_inputs |= get_input_names(self.get_provenance(*tensors))


def is_exact_operator(func: Any) -> bool:
    return _classify(func)[1]


@cache
def _classify(func: Any) -> tuple[str, bool, bool, Operation | None]:
    name = func.overloadpacket.__name__
    operation = Operation.MATMUL if MATMUL_OPERATORS.search(name) else None
    operation = Operation.CONVOLUTION if CONVOLUTION_OPERATORS.search(name) else operation
    return name, bool(_EXACT_OPERATORS.fullmatch(name)), not _SHAPE_ONLY_OPERATORS.fullmatch(name), operation


def _can_represent(target: torch.dtype, source: torch.dtype) -> bool:
    return target == source or target.itemsize > source.itemsize


def _get_tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _get_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata) if tensor.layout == torch.strided else id(tensor)
