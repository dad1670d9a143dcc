"""Runs a GPU MODE problem's own `check_implementation`."""

from collections.abc import Callable
from typing import Any

import torch

from kernelpair.model.pair import Side
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution import tf32
from kernelpair.worker.failures import format_cause
from kernelpair.worker.loaded_pair import LoadedPair

MAX_MESSAGE_CHARACTERS = 200


def run_problem_check(
    loaded_pair: LoadedPair, output: Any, inputs: list[Any], channel: EngineChannel
) -> str | None:
    """Return why the problem rejects `output`, "" if it accepts it, or None if the pair has no such check."""
    check: Callable[..., Any] | None = loaded_pair.namespaces[Side.REFERENCE].get("check_implementation")
    if check is None or not loaded_pair.pair.task or loaded_pair.gradients:
        return None
    try:
        with torch.no_grad(), channel.attribute_to(Side.REFERENCE):
            tf32.DISABLED_FLAGS.apply()
            result = check(*loaded_pair.copy_to_device(inputs), output)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # the reference has run on these inputs, so the output is the cause
        result = False, format_cause(error)
    # Problems return `(is_correct, message)`, a boolean, or messages that are empty on success.
    if isinstance(result, tuple):
        is_accepted, message = result[0], result[-1]
    elif isinstance(result, str | list) or result is None:
        is_accepted, message = not result, result
    else:
        is_accepted, message = result, ""
    if is_accepted:
        return ""
    text = " ".join(str(message or "").split())[:MAX_MESSAGE_CHARACTERS]
    return f"the problem's check_implementation rejects the output{f': {text}' if text else ''}"
