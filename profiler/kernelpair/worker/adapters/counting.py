"""Counts a module's FLOPs and minimum memory traffic, through torch's semi-private dispatch mode."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from kernelpair.model.roofline import Work
from kernelpair.worker.execution.tf32 import Tf32Flags
from kernelpair.worker.tensors import collect_tensors, format_dtype

# Operations per element of the first argument. An exponential or a root counts as one, like an addition.
_OPERATIONS_PER_ELEMENT = {
    re.compile(r"_(safe_|log_)?softmax"): 5,  # maximum, subtract, exp, sum, divide
    re.compile(r"native_(layer|group)_norm"): 7,  # mean, subtract, square, sum, scale, weight, bias
    re.compile(r"_fused_rms_norm"): 4,
    re.compile(r"\w*batch_norm\w*"): 2,
    re.compile(r"(var|std)(_mean)?"): 4,
    re.compile(r"logsumexp"): 4,
    re.compile(r"(linalg_vector_)?norm"): 2,
    re.compile(
        r"(nan)?sum|mean|prod|a?(max|min)|arg(max|min)|any|all|cum(sum|prod|max|min)|\w+_pool\dd\w*"
    ): 1,
}
_GATHERS = re.compile(r"embedding|index|index_select|gather|take")
_METADATA_ONLY = re.compile(r"\w+_like|new_\w+|_unsafe_view")
_WRITE_ONLY = re.compile(r"copy_|fill_|zero_")
_NO_ARITHMETIC = re.compile(
    r"empty\w*|zeros|ones|full|arange|scalar_tensor|eye|_to_copy|clone|cat|stack|repeat|flip|roll|tri[lu]_?"
    r"|\w*pad\w*|_local_scalar_dense|unsafe_split\w*|pixel_\w+|im2col|upsample_nearest\w+"
)


def count_work(call: Callable[[], Any], resident_tensors: Iterable[torch.Tensor], tf32: Tf32Flags) -> Work:
    """Return the work that `call` performs. `resident_tensors` are its inputs and weights."""
    with _WorkCounter(resident_tensors, tf32) as counter:
        outputs = collect_tensors(call()).values()
    written = counter.written
    for output in outputs:
        if _get_storage_address(output) not in counter.resident_addresses:
            written.add(output)
    return Work(
        counter.read.byte_count,
        written.byte_count,
        dict(counter.matrix_operations),
        counter.other_operations,
        tuple(sorted(counter.uncounted)),
    )


def _get_storage_address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout == torch.strided else 0


class _AccessedBytes:
    """The accessed bytes of storages. Each byte counts once, as far as the layouts of the views show."""

    def __init__(self) -> None:
        self._views: dict[int, dict[object, int]] = defaultdict(dict)
        self._sizes: dict[int, int] = {}

    def add(self, tensor: torch.Tensor, max_element_count: float = math.inf) -> None:
        if address := _get_storage_address(tensor):
            # A broadcast dimension adds no bytes, and the order of the others does not matter.
            dimensions = sorted(
                (stride, size)
                for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
                if stride and size != 1
            )
            element_count = int(min(max_element_count, math.prod(size for _, size in dimensions)))
            self._views[address][tensor.storage_offset(), *dimensions, element_count] = (
                element_count * tensor.element_size()
            )
            self._sizes[address] = tensor.untyped_storage().nbytes()

    @property
    def byte_count(self) -> int:
        return sum(min(self._sizes[address], sum(views.values())) for address, views in self._views.items())


class _WorkCounter(TorchDispatchMode):
    def __init__(self, resident_tensors: Iterable[torch.Tensor], tf32: Tf32Flags) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.resident_addresses = set(map(_get_storage_address, resident_tensors))
        self.read, self.written = _AccessedBytes(), _AccessedBytes()
        self.matrix_operations: Counter[str] = Counter()
        self.other_operations = 0
        self.uncounted: set[str] = set()
        self._tf32 = tf32

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if func.is_view or _METADATA_ONLY.fullmatch(name):
            return result
        named_arguments = {
            **dict(zip((a.name for a in func._schema.arguments), args, strict=False)),
            **(kwargs or {}),
        }
        first_output = next((leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)), None)
        for position, argument in enumerate(func._schema.arguments):
            is_written = bool(argument.alias_info and argument.alias_info.is_write)
            for tensor in collect_tensors(named_arguments.get(argument.name)).values():
                if _get_storage_address(tensor) not in self.resident_addresses:
                    continue
                if is_written:
                    self.written.add(tensor)
                if position == 0 and _GATHERS.fullmatch(name):
                    self.read.add(tensor, result.numel())
                elif not (is_written and (argument.is_out or _WRITE_ONLY.fullmatch(name))):
                    self.read.add(tensor)
        if first_output is not None and not any(
            pattern.fullmatch(name) for pattern in (_GATHERS, _WRITE_ONLY, _NO_ARITHMETIC)
        ):
            if matrix_operations := _count_matrix_operations(func, args, named_arguments, result):
                self.matrix_operations[self._get_dtype_name(name, first_output)] += matrix_operations
            elif (operations := _count_other_operations(func, args, first_output)) is not None:
                self.other_operations += operations
            else:
                self.uncounted.add(name)
        return result

    def _get_dtype_name(self, name: str, output: torch.Tensor) -> str:
        allows_tf32 = self._tf32.cudnn if "conv" in name else self._tf32.matmul
        return "tf32" if allows_tf32 and output.dtype == torch.float32 else format_dtype(output.dtype)


def _count_matrix_operations(func: Any, args: Any, named_arguments: dict[str, Any], result: Any) -> int:
    name = func.overloadpacket.__name__
    if name.startswith("_scaled_dot_product"):
        query, key, value = args[:3]
        scores = query.shape[:-1].numel() * key.shape[-2]
        return int(
            (1 if named_arguments.get("is_causal") else 2) * scores * (query.shape[-1] + value.shape[-1])
        )
    if name in ("mv", "dot", "addmv"):
        return int(2 * args[name == "addmv"].numel())
    if formula := flop_registry.get(func.overloadpacket):
        return int(formula(*args, **dict(list(named_arguments.items())[len(args) :]), out_val=result))
    return 0


def _count_other_operations(func: Any, args: Any, output: torch.Tensor) -> int | None:
    name = func.overloadpacket.__name__
    functional_overload = getattr(getattr(torch.ops.aten, name.rstrip("_"), None), func._overloadname, func)
    if torch.Tag.pointwise in (*func.tags, *functional_overload.tags):
        return output.numel()
    per_element = next(
        (count for pattern, count in _OPERATIONS_PER_ELEMENT.items() if pattern.fullmatch(name)), None
    )
    return None if per_element is None else int(per_element * args[0].numel())
