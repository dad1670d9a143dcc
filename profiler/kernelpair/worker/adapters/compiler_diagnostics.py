"""Attaches MLIR's diagnostics to a failed compilation.

MLIR prints them to file descriptor 2, and the exception says only "PassManager::run failed".
"""

import os
import re
import tempfile
from collections.abc import Callable
from functools import wraps
from typing import Any

from triton.runtime.errors import PTXASError
from triton.runtime.jit import JITFunction

from kernelpair.model.pair import Location

_DIAGNOSTICS = "_kernelpair_diagnostics"
_PIPELINE_FAILURE = "Failures have been detected"
_MLIR_ERROR = re.compile(r"^(?:(?P<path>.+?):(?P<line>\d+):\d+: |loc\(.*?\): )?error: (?P<message>.+)", re.M)


def install() -> None:
    JITFunction._do_compile = _capture_diagnostics(JITFunction._do_compile)


def find_diagnostic(error: BaseException) -> tuple[str, Location | None] | None:
    """Return the first error message of MLIR or ptxas behind `error`, and its source location if known."""
    if isinstance(error, PTXASError) and (
        match := re.search(r"ptxas .*?(?:error|fatal) *: (.*)", str(error))
    ):
        return f"ptxas: {match[1]}", None
    text = getattr(error, _DIAGNOSTICS, "")
    if not (match := _MLIR_ERROR.search(text)):
        return None
    message = match["message"]
    if message.startswith(
        _PIPELINE_FAILURE
    ):  # the cause was printed before it as plain text, or follows as a note
        causes = [*text[: match.start()].splitlines()[:1], *re.findall(r"note: (.*)", text)]
        message = next((cause for cause in causes if not cause.startswith(("module", "#"))), message)
    return message, Location(match["path"], int(match["line"])) if match["path"] else None


def _capture_diagnostics(compile_kernel: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(compile_kernel)
    def compile_and_capture(*args: Any, **kwargs: Any) -> Any:
        try:
            return compile_kernel(*args, **kwargs)
        except RuntimeError as error:
            # Only a failure is compiled again with redirection, so a compiler crash still reaches the log.
            with tempfile.TemporaryFile() as captured:
                original = os.dup(2)
                os.dup2(captured.fileno(), 2)
                try:
                    return compile_kernel(*args, **kwargs)
                except RuntimeError:
                    captured.seek(0)
                    setattr(error, _DIAGNOSTICS, captured.read().decode(errors="replace"))
                finally:
                    os.dup2(original, 2)
                    os.close(original)
            raise

    return compile_and_capture
