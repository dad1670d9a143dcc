"""Finds the code blocks in Markdown and in a language model's answer: fences, answer tags and reasoning."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

_REASONING_TAGS = "think|thinking|thought|reasoning"
_ANSWER_TAGS = "triton|answer|code|kernel|python|solution"
_ANY_TAG = re.compile(rf"</?(?:{_REASONING_TAGS}|{_ANSWER_TAGS})>")
_REASONING_TAG = re.compile(rf"^[ \t]*<(?:{_REASONING_TAGS})>|(?P<closing></(?:{_REASONING_TAGS})> *)", re.M)
_ANSWER_TAG = re.compile(rf"(?<!# )<(?P<closing>/)?(?:{_ANSWER_TAGS})>")
_FENCE = re.compile(
    r"(?P<prefix>[ \t>]*+(?:(?:[-*+]|\d+[.)])[ \t]+)?)"
    r"(?P<marker>`{3,}+|~{3}(?!~)|~{4,}+(?=\w))[ \t]*+(?P<language>[^\s`]*+)[^`]*"
)
_FENCE_AFTER_PROSE = re.compile(r"(?P<prefix>)(?P<marker>```)(?P<language>(?i:py\w*+|triton))[ \t]*$")
_PYTHON_LANGUAGE = re.compile(r"\W*(py|triton)|$", re.IGNORECASE)
_SOURCE_START = re.compile(r'(?:\s|#.*)*+(?:import \w|from \S+ import |@\w|(?:def|class) \w+[(:]|""")')
_DEFINITION = re.compile(r"^(?:(?:def|class) +(\w+)|(\w+New) *=)", re.MULTILINE)


@dataclass(frozen=True)
class CodeBlock:
    line_index: int
    """The zero-based index of the block's first line in the whole text."""
    code: str

    @property
    def defined_names(self) -> set[str]:
        """Top-level functions, classes and `XNew` aliases. `code` need not parse."""
        return {definition or alias for definition, alias in _DEFINITION.findall(self.code)}


@dataclass
class _OpenFence:
    line_index: int
    marker: str
    """Empty for code that starts the text with no opening fence."""
    prefix: str = ""
    is_python: bool = True
    lines: list[str] = field(default_factory=list)
    is_in_string: bool = False

    def remove_prefix(self, line: str) -> str:
        """Remove the list indentation or blockquote marks, up to the width of the opening line's."""
        width = len(self.prefix)
        return line[:width].lstrip(" \t>" if ">" in self.prefix else " \t") + line[width:]

    def append_line(self, line: str) -> None:
        self.lines.append(line)
        self.is_in_string ^= line.count('"""') % 2 == 1

    def split_closing_line(self, line: str) -> str | None:
        """Return the code that precedes the closing marker, or None if `line` does not close the block."""
        marker = self.marker or "```"
        if self.marker and line.startswith(marker):
            return ""
        if self.is_in_string:
            return None
        if line.lstrip().startswith(marker):
            return ""
        return line.rstrip().rstrip("`") if marker[0] == "`" and line.rstrip().endswith(marker) else None


def has_markup(text: str) -> bool:
    return "```" in text or "~~~" in text or _ANY_TAG.search(text) is not None


def remove_reasoning(text: str) -> str:
    """Blank each `<think>` section, since its drafts are not the answer. Line numbers are preserved."""
    spans: list[tuple[int, int]] = []
    start = None
    for tag in _REASONING_TAG.finditer(text):
        if not tag["closing"]:
            start = tag.start() if start is None else start
        elif start is None:  # chat templates put the opening tag in the prompt
            spans = [(0, tag.end())]
        else:
            spans.append((start, tag.end()))
            start = None
    if start is not None:
        spans.append((start, len(text)))
    pieces, offset = [], 0
    for start, end in spans:
        pieces += [text[offset:start], "\n" * text.count("\n", start, end)]
        offset = end
    return "".join([*pieces, text[offset:]])


def find_code_blocks(text: str) -> list[CodeBlock]:
    """Return the Python blocks inside answer tags if any has a definition, or else all fenced blocks."""
    tagged = []
    for line_index, content in _find_tagged_sections(text):
        fenced = list(_find_fenced_blocks(content, line_index))
        tagged += fenced or [_create_block(line_index, content.rstrip().split("\n"))]
    return tagged if any(block.defined_names for block in tagged) else list(_find_fenced_blocks(text, 0))


def _find_tagged_sections(text: str) -> Iterator[tuple[int, str]]:
    """Yield the line index and content of each innermost answer tag. The last may be unclosed."""
    start, line_index, counted_offset = None, 0, 0
    for tag in _ANSWER_TAG.finditer(text):
        if not tag["closing"]:
            start = tag.end()
            line_index += text.count("\n", counted_offset, start)
            counted_offset = start
        elif start is not None:
            yield line_index, text[start : tag.start()].lstrip(" \t")
            start = None
    if start is not None and _SOURCE_START.match(text, start):
        yield line_index, text[start:].lstrip(" \t")


def _find_fenced_blocks(text: str, first_line_index: int) -> Iterator[CodeBlock]:
    lines = text.removesuffix("\n").split("\n")
    # A completion whose prompt ended with the opening fence starts inside a block.
    fence = _OpenFence(first_line_index, "") if _SOURCE_START.match(text) else None
    has_unpaired_marker = text.count("```") % 2 == 1
    for line_index, line in enumerate(lines, first_line_index):
        if fence:
            content = fence.remove_prefix(line)
            if (last_code := fence.split_closing_line(content)) is None:
                fence.append_line(content)
                continue
            if fence.is_python:
                yield _create_block(fence.line_index, [*fence.lines, last_code] if last_code else fence.lines)
            opens_next = bool(_FENCE_AFTER_PROSE.search(line)) or not (fence.marker or has_unpaired_marker)
            fence = None
            if not opens_next:
                continue
        if opening := _FENCE.fullmatch(line) or _FENCE_AFTER_PROSE.search(line):
            is_python = bool(_PYTHON_LANGUAGE.match(opening["language"]))
            fence = _OpenFence(line_index + 1, opening["marker"], opening["prefix"], is_python)
    if fence and fence.is_python:
        yield _create_block(fence.line_index, fence.lines)


def _create_block(line_index: int, lines: list[str]) -> CodeBlock:
    code = "".join(f"{line}\n" for line in lines)
    is_indented = code.lstrip("\n").startswith((" ", "\t"))
    return CodeBlock(line_index, textwrap.dedent(code) if is_indented else code)
