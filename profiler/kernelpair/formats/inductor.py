"""Detects the torch version of Inductor output, and extracts Inductor output from logs."""

import re
from pathlib import PurePath

from kernelpair.model.pair import Source

LOG_MARKER = "__output_code"
_LOG_PREFIX = re.compile(rf"^.*?{LOG_MARKER}(?:\]|: \[[A-Z]+\]) ?", re.MULTILINE)
_OTHER_LOG_LINE = re.compile(r"^(?:\[rank\d+\]: ?)?[VIWEC]\d{4} [\d:.]+ .*\n", re.MULTILINE)
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
_OLD_HEADER = "from torch._inductor.codecache import AsyncCompile"
# The text that each torch version added to the header, newest first.
_OLD_VERSIONS = {
    "_empty_strided_cuda": "2.3",
    "_align as align": "2.2",
    "_inductor.triton_heuristics": "2.1",
    _OLD_HEADER: "2.0",
}


def get_unsupported_reason(source: Source) -> str:
    """Return an error message if `source` is unsupported old Inductor output, or else an empty string."""
    if _OLD_HEADER not in source.text:
        return ""
    version = next(version for marker, version in _OLD_VERSIONS.items() if marker in source.text)
    return (
        f"{PurePath(source.path).name} is Inductor output from torch {version}, but kernelpair requires "
        "torch 2.5 or later. Open the reference instead, or compile it again."
    )


def parse_logged_graphs(text: str) -> list[str]:
    """Return the programs in a `TORCH_LOGS=output_code` log, whose first lines may be missing."""
    start_offset = text.rfind("\n", 0, text.find(LOG_MARKER)) + 1
    stripped_text = _OTHER_LOG_LINE.sub("", _LOG_PREFIX.sub("", _ANSI_COLOR.sub("", text[start_offset:])))
    parts = re.split(r"^Output code(?:: *| written to: .*)\n?", stripped_text, flags=re.MULTILINE)
    # Output that follows the call of `compiled_module_main` is not part of the graph.
    graph_sections = (re.split(r"(?m)(^ +compiled_module_main\(.*\n)", part)[:2] for part in parts)
    return [
        graph for graph in map("".join, graph_sections) if re.search(r"^ *def call\(", graph, re.MULTILINE)
    ]
