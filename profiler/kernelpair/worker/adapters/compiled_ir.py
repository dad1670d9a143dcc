"""Properties of a compiled Triton or Gluon kernel, parsed from its intermediate representation."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

_DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
}
_VALUE = r"%[\w.$-]+"
_ELEMENT_TYPE = re.compile(rf"(?:\b|\dx)({'|'.join(_DTYPES)})\b")
_ROUNDING = re.compile(
    rf"^\s*({_VALUE}) = (?:arith\.(?:truncf|addf|subf|mulf|divf)|math\.\w+|tt\.(?:fp_to_fp|dot)) (.*)", re.M
)
_CAST = re.compile(rf"^\s*({_VALUE}) = (?:arith\.(?:truncf|extf)|tt\.fp_to_fp) ({_VALUE})(.*)", re.M)
_STORE = re.compile(r"^.*\b(?:tt\.\w*store|ttg\.local_store)\b.*$", re.M)
_MMA_OPERAND = re.compile(r"\b(?:wgmma\.mma_async|mma\.sync)\S*?\.(tf32|b?f16|e4m3|e5m2)\b")


@dataclass(frozen=True)
class KernelProperties:
    uses_tf32: bool
    mma_operand_bits: int | None
    """Width of the narrowest tensor-core operand, or None if the kernel has no tensor-core instruction."""
    intermediate_dtypes: frozenset[torch.dtype]
    """Dtypes that a value is rounded to before it is used in further computation."""
    downcast_dtypes: frozenset[torch.dtype]
    """Dtypes that a float is cast down to and then up from again, which discards precision."""
    casts_floats_to_int8: bool
    has_stores: bool
    casts_integers_to_pointers: bool


def get_highest_level_ir(compiled: Any) -> str:
    """Return the TTIR of `compiled`, or its TTGIR if it is a Gluon kernel, which has no TTIR stage."""
    return str(compiled.asm.get("ttir") or compiled.asm["ttgir"])


@lru_cache(maxsize=256)
def parse_properties(compiled: Any) -> KernelProperties:
    ir, ptx = get_highest_level_ir(compiled), compiled.asm["ptx"]
    operands = set(_MMA_OPERAND.findall(ptx))
    if "ttir" in compiled.asm:  # PTX does not distinguish tf32 from tf32x3, which has float32 accuracy
        uses_tf32 = "f32" in re.findall(r"tt\.dot .*inputPrecision = tf32\b.*? : tensor<[\dx]+(\w+)>", ir)
    else:
        uses_tf32 = "tf32" in operands or "kind::tf32" in ptx
    return KernelProperties(
        uses_tf32=uses_tf32,
        mma_operand_bits=min((8 if name.startswith("e") else 16 for name in operands), default=None),
        intermediate_dtypes=_find_intermediate_dtypes(ir),
        downcast_dtypes=_find_downcast_dtypes(ir),
        casts_floats_to_int8=bool(re.search(r"fptosi .* to (tensor<[\dx]+)?i8\b", ir)),
        has_stores=bool(re.search(r"tt\.\w*(store|atomic|scatter|reduce_)|local_to_global", ir)),
        casts_integers_to_pointers=bool(re.search(r"tt\.int_to_ptr|!tt\.ptr<!tt\.ptr", ir)),
    )


def _find_intermediate_dtypes(ir: str) -> frozenset[torch.dtype]:
    """Return the result dtypes of rounding operations whose result has a use other than a store.

    An 8-bit result counts only as a matrix operand, as in FP8 attention.
    """
    without_stores = _STORE.sub("", ir)
    matrix_operands = set(re.findall(_VALUE, "".join(re.findall(r"= tt\.dot (.*)", ir))))
    dtypes = set()
    for value, operands in _ROUNDING.findall(ir):
        dtype = _DTYPES.get(next(reversed(_ELEMENT_TYPE.findall(operands)), ""))
        if dtype is None or dtype in dtypes:
            continue
        if dtype.itemsize == 1:
            is_used = value in matrix_operands
        else:
            is_used = bool(re.search(rf"{re.escape(value)}(?![\w.$-]| =)", without_stores))
        if is_used:
            dtypes.add(dtype)
    return frozenset(dtypes)


def _find_downcast_dtypes(ir: str) -> frozenset[torch.dtype]:
    downcasts: dict[str, torch.dtype] = {}
    dtypes = set()
    for result, operand, signature in _CAST.findall(ir):
        if len(types := _ELEMENT_TYPE.findall(signature)) != 2:  # one of them is float64
            continue
        source, target = map(_DTYPES.__getitem__, types)
        if torch.finfo(target).eps > torch.finfo(source).eps:
            downcasts[result] = target
        elif downcasts.get(operand) == source:
            dtypes.add(source)
    return frozenset(dtypes)
