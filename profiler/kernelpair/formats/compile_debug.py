"""Reads a `torch_compile_debug` directory, pairing each `output_code.py` with its FX graph."""

import re
from pathlib import Path

from kernelpair.formats.search import Search, SourcePart
from kernelpair.model.pair import Source

_OUTPUT_FILE, _RUNNABLE_FILE = "output_code.py", "fx_graph_runnable.py"
_IMPORTS = "import torch; import torch._inductor.inductor_prims; from torch import device, tensor; "
_IMPORTS += "from torch.nn import *; from math import inf, nan"


def find_pairs(search: Search) -> None:
    if search.reference:
        return
    directories = {path.parent for path in search.remaining_paths if path.name == _RUNNABLE_FILE}
    for path in search.take_paths(
        lambda file: (
            file.parent in directories and re.match(rf"fx_graph_|inductor_|{_OUTPUT_FILE}", file.name)
        )
    ):
        if path.name == _OUTPUT_FILE:
            with search.skip_on_error(path):
                search.add_pair(
                    path.parent.name,
                    _find_reference(search, path.with_name(_RUNNABLE_FILE)),
                    SourcePart(path),
                )


def _find_reference(search: Search, runnable_path: Path) -> SourcePart | None:
    part = SourcePart(runnable_path, _extract_graph)
    text = search.get_source_index(part).source.text
    # Constants are saved as random values, and subgraphs and user-defined kernels are not runnable as saved.
    return part if "class Repro" in text and not re.search(r"self\.\w+[^\w(]|higher_order", text) else None


def _extract_graph(source: Source) -> Source:
    """Keep only the `Repro` class. The rest of `source` would apply another torch version's configuration."""
    if not (graph := re.search(r"^class Repro\b.*?(?=^\S)", source.text, re.MULTILINE | re.DOTALL)):
        return Source(source.path, "")
    return Source(source.path, _IMPORTS + "\n" * source.text.count("\n", 0, graph.start()) + graph[0])
