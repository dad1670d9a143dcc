"""Reads Python source from files and pasted text, normalizing encodings, line endings and markup."""

import ast
import re
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from kernelpair.formats.markup import CodeBlock, find_code_blocks, has_markup, remove_reasoning
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Source

MAX_SOURCE_BYTES = 16 * 2**20
_DEFINITION, _MIN_CHUNK_LENGTH = re.compile(r"\n\n(?=@|def |class )"), 10_000


def read_source(path: Path) -> Source:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise InputError(
                f"{path.name} is larger than {MAX_SOURCE_BYTES >> 20} MiB, the limit for a source file."
            )
        with tokenize.open(path) as file:
            text = file.read()
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror}.") from error
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text[:4]:  # UTF-16 or UTF-32 with no byte-order mark
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.")
    return Source(str(path), extract_python(text))


def try_parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_in_chunks(text: str) -> Iterator[ast.Module | None]:
    """Parse `text` in chunks, since parsing holds the GIL and would block the GUI thread.

    Line numbers are relative to each chunk. A final None indicates a syntax error.
    """
    start = 0
    while boundary := _DEFINITION.search(text, start + _MIN_CHUNK_LENGTH):
        if (tree := try_parse(text[start : boundary.end()])) is None:  # the boundary may be inside a string
            break
        start = boundary.end()
        yield tree
    yield try_parse(text[start:])


def extract_python(text: str) -> str:
    """Return the Python in `text`, on its original lines. Prose, markup and reasoning become blank lines."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not (has_markup(text) or "\xa0" in text) or try_parse(text):
        return text
    text = remove_reasoning(text.replace("\xa0", " "))  # web pages indent with non-breaking spaces
    pieces, line_count = [], 0
    for block in _select_blocks(find_code_blocks(text)):
        pieces.append("\n" * (block.line_index - line_count) + block.code)
        line_count += pieces[-1].count("\n")
    return "".join(pieces) or text


def _select_blocks(blocks: list[CodeBlock]) -> list[CodeBlock]:
    """Drop usage examples, and drafts that later blocks redefine, unless they bind a name that is needed."""
    if len(blocks) == 1:
        return blocks if blocks[0].defined_names else []
    trees = {block: try_parse(block.code) for block in blocks}
    selected, later_names = set[CodeBlock](), set[str]()
    for block in reversed(blocks):
        tree, names = trees[block], block.defined_names
        is_superseded = names <= later_names if tree else not names or not names.isdisjoint(later_names)
        if not is_superseded or (
            tree and all(isinstance(node, ast.Import | ast.ImportFrom) for node in tree.body)
        ):
            selected.add(block)
            later_names |= names
    if not later_names:
        return []
    nodes = [node for block in selected if (tree := trees[block]) for node in ast.walk(tree)]
    unbound_names = {node.id for node in nodes if isinstance(node, ast.Name)} - _find_bound_names(nodes)
    return [
        block
        for block, tree in trees.items()
        if block in selected or (tree and unbound_names & _find_bound_names(ast.walk(tree)))
    ]


def _find_bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.alias(name=name, asname=alias):
                names.add(alias or name.partition(".")[0])
    return names


def get_natural_sort_key(key: object) -> str:
    """Return a natural sort key, which orders 9 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), str(key))
