"""The pairs under test: each file of `pairs/` in each dtype, and the mutants of those."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

PAIRS_DIRECTORY = Path(__file__).parent / "pairs"
FP8 = "float8_e4m3fn"
DTYPES = ("float32", "bfloat16", FP8)
# The input and output dtypes of a pair's FP8 instance, where they are not FP8 and bfloat16.
FP8_SIGNATURES = {
    "average_pool": (FP8, FP8),
    "hardswish": (FP8, FP8),
    "leaky_relu6": (FP8, FP8),
    "row_max": (FP8, FP8),
    "quantize": ("bfloat16", FP8),
    "rms_norm": ("bfloat16", FP8),
    "softmax": ("bfloat16", FP8),
}
# The oracle's labels. Only DIFFERS counts toward a rejection rate.
SOUND, DIFFERS, WITHIN_TOLERANCE = "sound", "differs", "within tolerance"
COMPILE_ERROR, CRASHED = "compile error", "crashed"


@dataclass
class Subject:
    """A sound pair or a mutant, with the result of each stage that has run."""

    name: str
    base_name: str
    dtype: str
    source: str
    kind: str = ""  # empty for a sound pair
    diff: str = ""
    label: str = ""
    evidence: str = ""
    peer_verdict: str = ""
    peer_reason: str = ""
    checker_verdict: str = ""
    checker_reason: str = ""

    def write_source(self, directory):
        path = directory / f"{self.name}.py"
        path.write_text(self.source)
        return path


def instantiate_pair(path, dtype):
    """Return the pair at `path` in `dtype`, with each simple statement on one line."""
    signature = FP8_SIGNATURES.get(path.stem, (FP8, "bfloat16")) if dtype == FP8 else (dtype, dtype)
    dtypes = {"INPUT": signature[0], "OUTPUT": signature[1], "WEIGHT": "bfloat16" if dtype == FP8 else dtype}
    source = path.read_text()
    for role, role_dtype in dtypes.items():
        source = re.sub(rf"(?m)^{role}_DTYPE = .*", f"{role}_DTYPE = torch.{role_dtype}", source)
    name = f"{path.stem}_{dtype}"
    return Subject(name, name, dtype, ast.unparse(ast.parse(source)) + "\n")


def load_sound_pairs():
    return [
        instantiate_pair(path, dtype) for path in sorted(PAIRS_DIRECTORY.glob("*.py")) for dtype in DTYPES
    ]
