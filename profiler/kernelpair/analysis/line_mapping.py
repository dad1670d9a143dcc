"""Parses compiler output, and maps each of its lines to a line of the kernel's Python source, or to 0.

Triton's cache can return the output of an identical kernel from another file, so the kernel's file is assumed
to be the first one that the listing names. Inlined library code maps to the line that called it.
"""

import re
from collections.abc import Iterable, Iterator

from kernelpair.model.measurements import Listing

_LOC_NAME = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
_LOC_USE = re.compile(r' loc\((?:"[^"]*"|[^()"]|\((?:[^()]|\([^()]*\))*\))*\)')
_LOC_PART = re.compile(r'(#loc\d*)|"([^"]*)":(\d+):\d+')
_METADATA = re.compile(r"^(!\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.MULTILINE)
_DEBUG_USE = re.compile(r",? !dbg (!\d+)")
_PTX_FRAME = re.compile(r"(?:// |@\[ )(.*?):(\d+)(?::\d+)?(?= @\[| \]|$)")
_PTX_LOCATION = re.compile(r"\s*\.loc\s+(\d+ \d+ \d+)(?:.*? inlined_at (\d+ \d+ \d+))?")
_PTX_IGNORED = re.compile(r"\s*(//|\$L__(tmp|func_)|\.file\s|$)")
_SASS_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]+)\*/\s+(.*?)\s*;")


def parse_mlir(text: str) -> Listing:
    """Parse TTIR or TTGIR."""
    aliases = dict(_LOC_NAME.findall(text))
    kernel_file = _find_definition(text, aliases)[0]
    lines = []
    for line in text.splitlines():
        if line.strip() and not line.startswith("#loc"):
            locations = _LOC_USE.findall(line)
            kernel_lines = (
                int(number)
                for file, number in _resolve_location(locations[-1] if locations else "", aliases)
                if file == kernel_file
            )
            lines.append((_LOC_USE.sub("", line), next(kernel_lines, 0)))
    return _create_listing(lines)


def find_definition_line(ttir: str) -> int:
    return int(_find_definition(ttir, dict(_LOC_NAME.findall(ttir)))[1])


def _find_definition(text: str, aliases: dict[str, str]) -> tuple[str, str]:
    function = re.search(r"tt\.func public[\s\S]*?^  \}( loc\(.*\))", text, re.MULTILINE)
    return next(_resolve_location(function[1] if function else "", aliases), ("", "0"))


def _resolve_location(location: str, aliases: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the file and line of each frame of `location`, innermost first."""
    for name, file, line in _LOC_PART.findall(location):
        yield from _resolve_location(aliases.get(name, ""), aliases) if name else [(file, line)]


def parse_llvm(text: str) -> Listing:
    fields = {name: dict(re.findall(r"(\w+): (!?\d+)", body)) for name, body in _METADATA.findall(text)}
    kernel_file = next((each["file"] for each in fields.values() if "file" in each), None)

    def find_kernel_line(name: str | None) -> int:
        while location := fields.get(name or ""):
            if location.get("file", fields.get(location.get("scope", ""), {}).get("file")) == kernel_file:
                return int(location.get("line", 0))
            name = location.get("inlinedAt")
        return 0

    return _create_listing(
        (
            _DEBUG_USE.sub("", line),
            find_kernel_line(debug_use[1] if (debug_use := _DEBUG_USE.search(line)) else None),
        )
        for line in text.splitlines()
        if line.strip() and not line.startswith(("!", ";", "attributes #"))
    )


def parse_ptx(text: str) -> Listing:
    return _create_listing(
        (line.expandtabs(2), number)
        for line, number in _map_ptx_lines(text)
        if not (_PTX_IGNORED.match(line) or _PTX_LOCATION.match(line))
    )


def parse_sass(text: str, ptx: str) -> Listing:
    """Parse `text` from `nvdisasm -gp`, which refers to lines of `ptx`.

    Lines are mapped through the PTX, because it records the callers of inlined code and SASS may not.
    """
    source_lines = [number for _, number in _map_ptx_lines(ptx)]
    lines, source_line = [], 0
    for line in text.splitlines():
        if marker := re.search(r"//## File .*, line (\d+)", line):
            source_line = source_lines[int(marker[1]) - 1] if int(marker[1]) <= len(source_lines) else 0
        elif instruction := _SASS_INSTRUCTION.match(line):
            lines.append((f"  /*{instruction[1]}*/  {instruction[2]};", source_line))
        elif line.startswith(".L_"):
            lines.append((line, 0))
    # Remove the trailing self-branch and padding, which never execute.
    while lines and (lines[-1][0].endswith("NOP;") or lines[-1][0].startswith(".L_")):
        lines.pop()
    if len(lines) > 1 and f"({lines[-2][0].rstrip(':')})" in lines[-1][0]:
        del lines[-2:]
    return _create_listing(lines)


def _map_ptx_lines(text: str) -> Iterable[tuple[str, int]]:
    """Yield each PTX line with its source line. Skip the DWARF sections, which often exceed the code."""
    kernel_file, source_line, is_inline_asm = None, 0, False
    callers: dict[str, int] = {}
    for line in re.split(r"\n\s*\.section\s+\.debug", text, maxsplit=1)[0].split("\n"):
        if "inline asm" in line:  # Triton 3.8 numbers inline asm lines onward from the Python line
            is_inline_asm = "begin" in line
        elif (location := _PTX_LOCATION.match(line)) and not is_inline_asm:
            # Triton 3.6 gives the callers in a comment, and 3.8 refers to an earlier directive.
            frames = _PTX_FRAME.findall(line)
            kernel_file = kernel_file or (frames[-1][0] if frames else None)
            kernel_lines = (int(frame_line) for file, frame_line in frames if file == kernel_file)
            source_line = callers[location[1]] = next(kernel_lines, callers.get(location[2], 0))
        elif line.startswith("}"):
            source_line = 0
        yield line, source_line


def _create_listing(lines: Iterable[tuple[str, int]]) -> Listing:
    pairs = list(lines)
    return Listing("\n".join(text for text, _ in pairs), tuple(number for _, number in pairs))
