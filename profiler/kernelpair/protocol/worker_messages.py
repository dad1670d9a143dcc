"""The messages between the engine, the fork server and the workers."""

from dataclasses import dataclass

from kernelpair.model.device import Device, Environment
from kernelpair.model.outcome import Outcome
from kernelpair.model.pair import Pair, Side
from kernelpair.model.result import Phase, Update
from kernelpair.model.settings import Settings
from kernelpair.protocol.framing import MessageCodec

STACK_FILE = "kernelpair-stack.txt"
"""The file in a worker's scratch directory that receives its Python stack on a fatal signal or SIGRTMIN.

SIGUSR1 and SIGUSR2 cannot be used, because Triton's LLVM installs handlers for them at the first compilation.
"""


@dataclass(frozen=True)
class Fork:
    """Requests a worker. It carries three file descriptors: the channel, output and parent monitor pipe."""

    scratch_directory: str


@dataclass(frozen=True)
class Forked:
    pid: int


@dataclass(frozen=True)
class Reap:
    pid: int


@dataclass(frozen=True)
class Reaped:
    exit_code: int


@dataclass(frozen=True)
class DescribeEnvironment:
    pass


@dataclass(frozen=True)
class RunJob:
    pair: Pair
    device: Device
    settings: Settings
    run_timeout_s: float
    """The timeout, excluding the allowance for a slow build."""
    cpu_threads: int
    can_share_worker: bool = False
    compile_only: bool = False
    precompile_time_s: float = 0
    """The time that precompiling the pair took."""
    compiler_process_count: int = 1
    """The maximum number of concurrent compiler processes."""


@dataclass(frozen=True)
class Compiled:
    seconds: float


@dataclass(frozen=True)
class GpuIdle:
    """The worker is compiling and has no work on the GPU, so other pairs may be timed."""


@dataclass(frozen=True)
class ResumeRequest:
    """Sent after a compilation, and between a check's calls. The worker then waits for `ResumeGranted`."""


@dataclass(frozen=True)
class ResumeGranted:
    paused_s: float


@dataclass(frozen=True)
class HostTimingFinished:
    """The worker has finished measuring wall time, so other workers may use the CPU again."""


@dataclass(frozen=True)
class CleanupFinished:
    """Follows each outcome, once the worker has cleaned up after the job."""

    contamination_reason: str
    """The reason that the worker cannot be reused. Empty if it can."""


@dataclass(frozen=True)
class EnterIdle:
    """No pair is queued. The worker frees its GPU memory, and exits unless a job arrives soon."""

    keep_alive: bool = False
    """Whether the worker waits for the next job with no timeout."""


@dataclass(frozen=True)
class PhaseEntered:
    """On entering `Phase.WAIT`, the worker waits for `GpuGranted`."""

    phase: Phase


@dataclass(frozen=True)
class ActiveSide:
    """Names the implementation whose code runs next, so that a crash can be attributed to it."""

    side: Side | None


@dataclass(frozen=True)
class GpuGranted:
    """The worker has exclusive use of the GPU."""


@dataclass(frozen=True)
class ExtendTimeout:
    """Adds `seconds` to the timeout, for work that belongs to kernelpair and not to the pair."""

    seconds: float


@dataclass(frozen=True)
class ExtraVariantsStarted:
    """A later failure may come from torch.compile or graph capture, so it must not decide the verdict."""


@dataclass(frozen=True)
class FinalOutcome:
    """The final outcome. It applies even if the worker later fails during inspection or repair search."""

    outcome: Outcome


Message = (
    Fork
    | Forked
    | Reap
    | Reaped
    | DescribeEnvironment
    | Environment
    | RunJob
    | Compiled
    | GpuIdle
    | ResumeRequest
    | ResumeGranted
    | HostTimingFinished
    | CleanupFinished
    | EnterIdle
    | PhaseEntered
    | ActiveSide
    | GpuGranted
    | ExtendTimeout
    | ExtraVariantsStarted
    | FinalOutcome
    | Update
    | Outcome
)

_codec = MessageCodec[Message](Message)
encode_message, decode_message = _codec.encode, _codec.decode
