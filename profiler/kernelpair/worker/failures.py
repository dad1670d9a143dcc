"""Converts an exception to an outcome that names the file and line in the user's code."""

import re
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from triton.compiler.errors import CompilationError

from kernelpair.model.outcome import Blame, Outcome, Verdict, format_reason
from kernelpair.model.pair import Location
from kernelpair.worker.adapters.compiler_diagnostics import find_diagnostic
from kernelpair.worker.engine_channel import get_blamed_side
from kernelpair.worker.loading import Loader
from kernelpair.worker.verdicts import NeedsGpu, VerdictException

MAX_MESSAGE_LENGTH = 300
MAX_TRACEBACK_LENGTH = 16_000
_OWN_DIRECTORIES = tuple(str(Path(__file__).parents[1] / name) for name in ("worker", "evaluator"))
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|CUBLAS_STATUS_ALLOC_FAILED")
_NO_TOOLCHAIN = re.compile(
    r"Failed to find C compiler|libcuda\.so cannot found|Ninja is required|CUDA_HOME environment variable"
)
_REQUIRES_GPU = re.compile(
    r"Could not run '(\S+)' with arguments from the 'CPU' backend"
    r"|no NVIDIA driver|No CUDA GPUs are|with CUDA enabled"
)


def convert_to_outcome(error: BaseException, loader: Loader, *, on_gpu: bool) -> Outcome:
    if not on_gpu and (match := _REQUIRES_GPU.search(str(error))):
        error = NeedsGpu(f"{match[1]} does not run on a CPU" if match[1] else "it requests a CUDA device")
    if isinstance(error, VerdictException):
        is_in_sources = error.location is not None and error.location.path in loader.texts
        location = error.location if is_in_sources else _locate_error(error, loader.texts) or error.location
        return Outcome(error.verdict, error.blame, format_reason(error.cause, location), location)
    error = loader.find_failed_import(error) or error
    location = _locate_error(error, loader.texts)
    blame, text = Blame.from_side(get_blamed_side(error)), str(error)
    is_out_of_memory = isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(
        _OUT_OF_MEMORY.search(text)
    )
    if is_out_of_memory:
        requested = re.search(r"[Tt]ried to allocate (?:more than )?([\d.]+ ?\w+)", text)
        cause = f"Out of memory: tried to allocate {requested[1]}" if requested else "Out of memory"
    elif isinstance(error, ModuleNotFoundError) and error.name:
        blame, cause = Blame.ENVIRONMENT, f"It needs the module '{error.name}', which is not installed"
    elif architecture := re.search(r"Unsupported gpu architecture '(\w+)'", text):
        blame, cause = (
            Blame.ENVIRONMENT,
            f"It asks nvcc for {architecture[1]}, which this CUDA does not support",
        )
    elif _NO_TOOLCHAIN.search(text):
        remedy = "install gcc where it runs" if "C compiler" in text else "see `kernelpair doctor`"
        blame, cause = Blame.ENVIRONMENT, f"{_get_first_line(text).rstrip('.')}; {remedy}"
    else:
        cause = format_cause(error)
    return Outcome(
        Verdict.ERROR,
        blame,
        format_reason(cause, location),
        location,
        _format_traceback(error),
        is_out_of_memory,
    )


def format_cause(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"The code called sys.exit({error.code!r})"
    if isinstance(error, SyntaxError):
        return f"Syntax error: {error.msg}"
    if diagnostic := find_diagnostic(error):
        return f"Triton cannot compile the kernel: {_get_first_line(diagnostic[0])}"
    if isinstance(error, CompilationError):
        *_, root = _iter_causes(error)
        text = (root.error_message or "") if isinstance(root, CompilationError) else str(root)
        text = re.sub(r"""^\w+\((['"])(.*)\1\)$""", r"\2", text)  # Triton passes on an exception's repr
        return f"Triton cannot compile the kernel: {_get_first_line(text) or type(root).__name__}"
    text = str(error)
    if re.search(r"Error building extension|C\+\+ compile error", text) and (
        line := re.search(r"\b(?:error|fatal)(?: #\S+)? *: (.*)", text)
    ):
        return f"The C++ build failed: {_get_first_line(line[1])}"
    return ": ".join(filter(None, (type(error).__name__, _get_first_line(text))))


def _get_first_line(text: str) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= MAX_MESSAGE_LENGTH else line[:MAX_MESSAGE_LENGTH] + "…"


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _locate_error(error: BaseException, texts: Mapping[str, str]) -> Location | None:
    """Return the innermost location of `error` in the user's sources, which `texts` holds by path."""
    if isinstance(error, SyntaxError) and error.filename and error.filename in texts and error.lineno:
        return Location(error.filename, error.lineno)
    if (diagnostic := find_diagnostic(error)) and diagnostic[1] and diagnostic[1].path in texts:
        return diagnostic[1]
    locations = [
        Location(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename in texts
    ]
    for cause in _iter_causes(error):
        if isinstance(cause, CompilationError) and cause.src and hasattr(cause.node, "lineno"):
            # Triton counts lines from the kernel's `def`, and reports the source text but not the file.
            locations += [
                Location(path, text.count("\n", 0, start) + cause.node.lineno)
                for path, text in texts.items()
                if (start := text.find(cause.src.rstrip())) >= 0
            ]
    return locations[-1] if locations else None


def _format_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    if get_blamed_side(error) is not None:
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OWN_DIRECTORIES)]
    return "".join(report.format())[-MAX_TRACEBACK_LENGTH:]
