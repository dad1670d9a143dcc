"""The example pairs that are distributed with kernelpair, and one recorded run of them."""

from dataclasses import dataclass
from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).parent
RECORDING = EXAMPLES_DIRECTORY.parent / "recordings" / "examples.json"


@dataclass(frozen=True)
class Example:
    title: str
    description: str
    files: tuple[str, ...]

    @property
    def paths(self) -> list[Path]:
        return [EXAMPLES_DIRECTORY / name for name in self.files]


EXAMPLES = (
    Example("Kernel fusion", "Bias and GELU in one pass over memory", ("bias_gelu.py",)),
    Example(
        "Two files", "An RMS norm reference and its kernel", ("rms_norm_module.py", "rms_norm_kernel.py")
    ),
    Example("Launch-bound", "Lower GPU time, but not lower wall time", ("tiny_add.py",)),
    Example("A matmul", "Tensor cores and shared memory, against cuBLAS", ("matmul.py",)),
    Example("Register spills", "A correct but slow kernel, and the cause", ("register_spill.py",)),
    Example(
        "Wrong, but passes allclose", "A softmax that overflows on large inputs", ("unstable_softmax.py",)
    ),
    Example("An unwritten tail", "A grid that rounds down", ("ragged_tail.py",)),
    Example("A KernelBook row", "Compiler output from torch 2.5, as it is", ("squeeze_excite.parquet",)),
)
