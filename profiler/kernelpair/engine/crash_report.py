"""Builds the outcome of a job whose worker crashed, timed out or sent an invalid message."""

import re
import signal

from kernelpair.model.outcome import Blame, Outcome, Verdict, format_reason
from kernelpair.model.pair import Location, Pair, Side
from kernelpair.model.result import Phase, Result
from kernelpair.protocol.framing import ProtocolError

_FRAME_PATTERN = re.compile(r'^ +File "(.*)", line (\d+) in ', re.MULTILINE)
_PHASE_DESCRIPTIONS = {Phase.COMPILE: "running the first call"}


def describe_crash(pair: Pair, running_side: Side | None, exit_code: int, stack: str) -> Outcome:
    if exit_code >= 0:
        cause = f"The process exited with status {exit_code} before reporting a result"
    elif -exit_code == signal.SIGKILL:
        cause = "The process was killed by SIGKILL, possibly because the host ran out of memory"
    else:
        signal_name = next(
            (member.name for member in signal.Signals if member == -exit_code), f"signal {-exit_code}"
        )
        cause = f"The process was terminated by {signal_name}: {signal.strsignal(-exit_code)}"
    return _create_outcome(Verdict.CRASHED, cause, pair, running_side, stack)


def describe_protocol_error(pair: Pair, running_side: Side | None, error: ProtocolError) -> Outcome:
    cause = f"The process was terminated for sending an invalid message to the engine: {error}"
    return _create_outcome(Verdict.CRASHED, cause, pair, running_side, "")


def describe_timeout(
    result: Result, running_side: Side | None, phase: Phase, timeout_s: float, stack: str
) -> Outcome:
    remedy = "increase --timeout" if result.device.is_gpu else "use a GPU or increase --timeout"
    activity = _PHASE_DESCRIPTIONS.get(phase, phase)
    cause = f"Timed out after {timeout_s:g} s while {activity}: check for an infinite loop, or {remedy}"
    return _create_outcome(Verdict.TIMEOUT, cause, result.pair, running_side, stack)


def _create_outcome(
    verdict: Verdict, cause: str, pair: Pair, running_side: Side | None, stack: str
) -> Outcome:
    # faulthandler lists the innermost frame first, and escapes non-ASCII characters.
    paths = {
        source.path.encode("ascii", "backslashreplace").decode(): source.path for source in pair.all_sources
    }
    frames = (
        Location(paths[path], int(line)) for path, line in _FRAME_PATTERN.findall(stack) if path in paths
    )
    location = next(frames, None)
    return Outcome(verdict, Blame.from_side(running_side), format_reason(cause, location), location, stack)
