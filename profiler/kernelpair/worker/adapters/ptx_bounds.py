"""Inserts a bounds check before each global memory access in a kernel's PTX.

Redzones cannot detect a load whose value is discarded, and need a copy of each buffer. The instrumented
kernel instead compares each address with the storage of the pointer parameter that it is derived from.

It reads a table through its last parameter, Triton's profile scratch pointer. The table has a row of four
int64 values for each pointer parameter: the storage's address, its size in bytes, and two zeros. On a
violation the kernel overwrites the zeros with the 1-based access index and the byte offset.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

ROW_BYTES = 32

_REGISTER = re.compile(r"%rd\d+")
_INSTRUCTION = re.compile(r"\s*(?:@(?P<guard>!?%?\w+)\s+)?(?P<opcode>[a-z][\w.:]*)\s+(?P<operands>[^;]*);")
_ADDRESS = re.compile(r"\[\s*(%rd\d+)\s*(?:\+\s*(-?\d+)\s*)?\]")
_ACCESS = re.compile(r"(ld|st|atom|red)\b.*\.global\b|cp\.async\.c[ag]\.shared")
_ADDRESS_ARITHMETIC = re.compile(r"(add|sub|mad|mov|selp|cvta|or|and)\.")


@dataclass(frozen=True)
class MemoryAccess:
    is_write: bool
    source_line: int | None
    """None if the access is in a function from another file."""


@dataclass(frozen=True)
class InstrumentedPtx:
    text: str
    pointer_count: int
    accesses: tuple[MemoryAccess, ...]


def instrument_ptx(ptx: str) -> InstrumentedPtx:
    entry = re.search(r"^\.visible \.entry [^(]*\((?P<parameters>[^)]*)\)[\s\S]*?^\{$", ptx, re.M)
    assert entry is not None, "the PTX has no entry function"
    *pointers, _, table = re.findall(r"\.ptr\b.* (\S+?),?$", entry["parameters"], re.M)
    end = ptx.find("// -- End function", entry.end())
    end = len(ptx) if end < 0 else end
    lines = ptx[entry.end() : end].split("\n")
    origins = _trace_pointers(lines, pointers)

    accesses: list[MemoryAccess] = []
    output, kernel_file, source_line = [], None, None
    for line in lines:
        if location := re.match(r"\s*\.loc\s+(\d+) (\d+)", line):
            kernel_file = kernel_file or location[1]
            source_line = int(location[2]) or None if location[1] == kernel_file else None
        instruction = _INSTRUCTION.match(line)
        if instruction and _ACCESS.match(instruction["opcode"]):
            address = next(reversed(list(_ADDRESS.finditer(instruction["operands"]))), None)
            if address and (rows := origins[address[1]]):
                accesses.append(MemoryAccess(not instruction["opcode"].startswith(("ld", "cp")), source_line))
                output.append(_build_check(instruction, address, sorted(rows), table, len(accesses)))
        output.append(line)
    return InstrumentedPtx(ptx[: entry.end()] + "\n".join(output) + ptx[end:], len(pointers), tuple(accesses))


def _trace_pointers(lines: list[str], pointers: list[str]) -> dict[str, set[int]]:
    """Return, for each 64-bit register, the indices of the `pointers` that its value may be derived from."""
    origins: dict[str, set[int]] = defaultdict(set)
    dependents: dict[str, list[str]] = defaultdict(list)
    for instruction in filter(None, map(_INSTRUCTION.match, lines)):
        destination, _, sources = instruction["operands"].partition(",")
        if instruction["opcode"].startswith("ld.param"):
            if (parameter := sources.strip(" \t[]")) in pointers:
                origins[destination.strip()].add(pointers.index(parameter))
        elif _ADDRESS_ARITHMETIC.match(instruction["opcode"]):
            for source in _REGISTER.findall(sources):
                dependents[source].append(destination.strip())
    pending = list(origins)
    while pending:
        source = pending.pop()
        for destination in dependents[source]:
            if not origins[source] <= origins[destination]:
                origins[destination] |= origins[source]
                pending.append(destination)
    return origins


def _build_check(
    instruction: re.Match[str], address: re.Match[str], rows: list[int], table: str, access_number: int
) -> str:
    """Return PTX that records a violation if the access is active and outside the storage of every row."""
    statements = [
        ".reg .pred %kp_invalid, %kp_outside",
        ".reg .b64 %kp_table, %kp_start, %kp_size, %kp_offset, %kp_end",
        f"ld.param.b64 %kp_table, [{table}]",
        "setp.ne.b64 %kp_invalid, %kp_table, 0",
    ]
    if guard := instruction["guard"]:
        statements.append(f"setp.ne.and.b64 %kp_invalid, %kp_table, 0, {guard}")
    if instruction["opcode"].startswith("cp"):
        copy_size, *source_size = re.findall(r"%r\d+|\b(?:0x)?[\da-fA-F]+\b", address.string[address.end() :])
        byte_count = int(copy_size, 0)
        if source_size:  # a masked copy has a source size of 0
            statements.append(f"setp.ne.and.b32 %kp_invalid, {source_size[0]}, 0, %kp_invalid")
    else:
        byte_count = _get_access_bytes(instruction["opcode"])
    for row in rows:
        statements += [
            f"ld.global.nc.v2.b64 {{%kp_start, %kp_size}}, [%kp_table + {row * ROW_BYTES}]",
            f"sub.s64 %kp_offset, {address[1]}, %kp_start",
            f"add.s64 %kp_offset, %kp_offset, {address[2] or 0}",
            f"add.s64 %kp_end, %kp_offset, {byte_count}",
            "setp.lt.s64 %kp_outside, %kp_offset, 0",
            "setp.gt.or.s64 %kp_outside, %kp_end, %kp_size, %kp_outside",
            "and.pred %kp_invalid, %kp_invalid, %kp_outside",
        ]
    statements += [
        f"mov.b64 %kp_end, {access_number}",
        f"@%kp_invalid st.global.v2.b64 [%kp_table + {rows[-1] * ROW_BYTES + 16}], {{%kp_end, %kp_offset}}",
    ]
    return "\t{\n" + "".join(f"\t{statement};\n" for statement in statements) + "\t}"


def _get_access_bytes(opcode: str) -> int:
    """Return the size of an access such as `ld.global.v4.b32` or `atom.global.add.noftz.bf16x2`."""
    *_, (bits, packed_count) = re.findall(r"\.(?:b|u|s|f|bf)(\d+)(?:x(\d))?\b", opcode)
    vector = re.search(r"\.v(\d+)\b", opcode)
    return int(bits) // 8 * int(packed_count or 1) * (int(vector[1]) if vector else 1)
