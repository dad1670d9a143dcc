"""Reads and applies torch's float32 precision settings, which differ between the two implementations.

torch lets cuDNN use TF32 by default, and cuDNN decides by shape and layout, so two correct programs can
differ by 1e-3. Checks therefore run without TF32, unless the kernel's code enables it.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch

_backends: Any = torch.backends


@dataclass(frozen=True)
class Tf32Flags:
    matmul: bool
    cudnn: bool
    default_precision: str = "none"
    """The value of `torch.backends.fp32_precision`."""

    @staticmethod
    def get_current() -> "Tf32Flags":
        flags = _backends.cuda.matmul, _backends.cudnn.conv
        matmul, cudnn = (flag.fp32_precision == "tf32" for flag in flags)
        return Tf32Flags(matmul, cudnn, _backends.fp32_precision)

    def apply(self) -> None:
        """Set both the `allow_tf32` and the `fp32_precision` flags: torch raises if they disagree.

        A flag that is off is left as "none", so that it follows a later `torch.backends.fp32_precision`.
        """
        with suppress(RuntimeError):  # the flags disagree
            legacy_flags = _backends.cuda.matmul.allow_tf32, _backends.cudnn.allow_tf32
            is_pinned = _backends.cuda.matmul.fp32_precision == "ieee" != self.default_precision
            if (
                self == Tf32Flags.get_current()
                and legacy_flags == (self.matmul, self.cudnn)
                and not is_pinned
            ):
                return
        _backends.fp32_precision = self.default_precision
        _backends.cudnn.fp32_precision = "none"
        torch.set_float32_matmul_precision("high" if self.matmul else "highest")
        _backends.mkldnn.matmul.fp32_precision = "none"
        _backends.cudnn.allow_tf32 = self.cudnn
        disabled = "ieee" if self.default_precision == "tf32" else "none"
        _backends.cuda.matmul.fp32_precision = "tf32" if self.matmul else disabled
        for flag in (_backends.cudnn.conv, _backends.cudnn.rnn):
            flag.fp32_precision = "tf32" if self.cudnn else disabled


DISABLED_FLAGS, ENABLED_FLAGS = Tf32Flags(False, False), Tf32Flags(True, True)
