"""Decides whether a pair may share a worker process with other pairs."""

from kernelpair.model.pair import Pair, ProgramKind
from kernelpair.model.result import Result


def can_share_worker(result: Result) -> bool:
    """Return whether the job that produces `result` may share a worker with other jobs.

    torch.compile, C++ extensions, CUDA graphs and tensor files change process state in undetectable ways.
    """
    timing = result.settings.timing
    return not (
        result.settings.inspect
        or timing != timing.disable_extra_variants()
        or any(map(_has_process_side_effects, filter(None, (result.pair, result.pair.baseline))))
    )


def _has_process_side_effects(pair: Pair) -> bool:
    return bool(
        pair.builds_cpp
        or pair.kernel.kind is ProgramKind.COMPILED
        or pair.uses_torch_compile
        or pair.uses_cuda_graphs
        or pair.payload
        or pair.setup.files
    )
