"""The device that a pair runs on, and the hardware limits and versions that its result records."""

from dataclasses import dataclass

KIB = 1024


@dataclass(frozen=True)
class SmLimits:
    """The resources that one streaming multiprocessor (SM) can keep resident."""

    capability: tuple[int, int]
    threads: int
    blocks: int
    shared_bytes: int
    reserved_shared_bytes_per_block: int = KIB
    registers: int = 65536


@dataclass(frozen=True)
class GpuModel:
    name: str
    sm_count: int
    limits: SmLimits

    @property
    def architecture(self) -> str:
        return "sm_{}{}".format(*self.limits.capability)


TARGETS = {
    model.architecture: model
    for model in (
        GpuModel("T4", 40, SmLimits((7, 5), 1024, 16, 64 * KIB, 0)),
        GpuModel("A100", 108, SmLimits((8, 0), 2048, 32, 164 * KIB)),
        GpuModel("RTX 3090", 82, SmLimits((8, 6), 1536, 16, 100 * KIB)),
        GpuModel("RTX 4090", 128, SmLimits((8, 9), 1536, 24, 100 * KIB)),
        GpuModel("H100", 132, SmLimits((9, 0), 2048, 32, 228 * KIB)),
        GpuModel("B200", 148, SmLimits((10, 0), 2048, 32, 228 * KIB)),
        GpuModel("RTX 5090", 170, SmLimits((12, 0), 1536, 24, 100 * KIB)),
    )
}
"""The GPUs that kernels can be compiled for on a machine without a GPU, by architecture."""


@dataclass(frozen=True)
class Device:
    id: str
    """`cuda:N`, or `cpu` for Triton's interpreter."""
    model: GpuModel
    """The model of the GPU, or the compilation target if `id` is `cpu`."""
    uuid: str | None = None
    memory_bytes: int | None = None

    @property
    def is_gpu(self) -> bool:
        return self.id != "cpu"

    @property
    def checked_on(self) -> str:
        return self.model.name if self.is_gpu else "interpreter"


@dataclass(frozen=True)
class Versions:
    python: str
    torch: str
    triton: str
    cuda: str | None


@dataclass(frozen=True)
class Environment:
    """The library versions and GPUs that are available to the workers' Python."""

    versions: Versions
    gpus: tuple[Device, ...]
    no_gpu_reason: str = ""
    toolchain_problem: str = ""
    """The missing dependency that prevents Triton from launching on a GPU, and how to install it."""
