"""Finds redundant global loads by value numbering over a Triton kernel's TTGIR."""

import re
from collections import defaultdict

from kernelpair.model.measurements import Kernel

_VALUE = re.compile(r"%[\w.$-]+")
_LOOP = re.compile(r"scf\.for (\S+) = (\S+ to \S+ step \S+)(?: iter_args\((.*?)\))?")
_DEFINITION = re.compile(r'\s*(%[\w.$-]+)(?::\d+)? = "?([\w.]+)(.*?)(?: : |$)')
# Any other operation, such as a load or a loop, may return a different value each time that it runs.
_PURE = re.compile(
    r"arith\.|tt\.(addptr|splat|broadcast|expand_dims|make_range|get_program_id|get_num_programs)"
)


def find_repeated_loads(kernel: Kernel) -> list[int]:
    """Return the source line of each load of the most frequently loaded addresses.

    Two addresses are equal if the same operations compute them from equal operands. The induction variables
    of loops with the same bounds count as equal.
    """
    number_by_expression: dict[str, str] = {}
    number_by_name: dict[str, str] = {}
    load_lines: defaultdict[str, list[int]] = defaultdict(list)

    def get_value_number(text: str) -> str:
        expression = _VALUE.sub(lambda name: number_by_name.get(name[0], name[0]), text)
        return number_by_expression.setdefault(expression, f"<{len(number_by_expression)}>")

    listing = kernel.listings.get("ttgir")
    for index, (text, line) in enumerate(listing.iterate_lines() if listing else ()):
        if "} else {" in text:  # loads in different branches may be mutually exclusive
            return []
        if definition := _DEFINITION.match(text):
            name, operation, operands = definition.groups()
            if operation == "tt.load" and line:  # the key is the pointer and the mask, without `other`
                load_lines[get_value_number(" ".join(_VALUE.findall(operands)[:2]))].append(line)
            number_by_name[name] = get_value_number(
                operation + operands if _PURE.match(operation) else str(index)
            )
        if loop := _LOOP.search(text):
            counter, bounds, carried = loop.groups("")
            for name, _, start in (each.partition(" = ") for each in carried.split(", ")):
                number_by_name[name] = get_value_number(f"carried from {start} over {bounds}")
            number_by_name[counter] = get_value_number(bounds)
    return max(load_lines.values(), key=len, default=[])
