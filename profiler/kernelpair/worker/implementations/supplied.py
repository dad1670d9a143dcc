"""Tensors and weights that the user supplies, in files or from a live program."""

import io
import marshal
import os
import pickle
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from kernelpair.formats.text import get_natural_sort_key
from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.pair import Source
from kernelpair.model.setup import generate_input_code, parse_tensor_file
from kernelpair.worker.tensors import collect_weights
from kernelpair.worker.verdicts import VerdictException
from kernelpair.worker.without_gpu import rewrite_code_for_cpu

_STATE_DICT_KEYS = ("state_dict", "model_state_dict", "model")


def create_inputs(specs: Sequence[str], parameters: Sequence[str]) -> list[Any]:
    """Return the inputs that `specs` describe.

    A file supplies one argument per tensor, in the order of `parameters` if its keys are among those names.
    """
    inputs = []
    for spec in specs:
        if (code := generate_input_code(spec)) is not None:
            inputs.append(eval(code, {"torch": torch}))
        elif isinstance(content := _read_tensor_file(spec), Mapping):
            has_parameter_names = set(content) <= set(parameters)
            inputs += [
                content[key]
                for key in sorted(
                    content, key=parameters.index if has_parameter_names else get_natural_sort_key
                )
            ]
        else:
            inputs += content if isinstance(content, list | tuple) else [content]
    return inputs


def load_weights(module: torch.nn.Module, spec: str) -> dict[str, torch.Tensor]:
    """Return the weights for `module` from the file `spec`.

    Every parameter must be in the file. Otherwise part of the check would silently run on random values.
    """
    state, name = _read_tensor_file(spec), Path(spec).name
    if isinstance(state, Mapping):
        state = next((state[key] for key in _STATE_DICT_KEYS if isinstance(state.get(key), Mapping)), state)
    if not isinstance(state, Mapping):
        raise _create_input_error(f"{name} holds no state dict")
    weights = collect_weights(module)
    # `torch.compile` and the multi-GPU wrappers add prefixes to the parameter names.
    state = {
        k if k in weights else re.sub(r"^(module\.|_orig_mod\.)+", "", str(k)): v for k, v in state.items()
    }
    if missing := [key for key, _ in module.named_parameters() if key not in state]:
        raise _create_input_error(
            f"{name} has no {missing[0]}; it has {', '.join(list(state)[:5]) or 'nothing'}"
        )
    for key in weights.keys() & state.keys():
        if (shape := tuple(getattr(state[key], "shape", ()))) != weights[key].shape:
            raise _create_input_error(
                f"{key} has shape {shape} in {name}, and {tuple(weights[key].shape)} in the reference"
            )
    return {key: state[key].to(weights[key].dtype) for key in weights.keys() & state.keys()}


def load_live_objects(payload: str, device: str, register: Callable[[Source], None]) -> dict[str, Any]:
    """Return the objects that were passed to `api.profile`. Tensors from any GPU are loaded onto `device`."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) == ("torch.storage", "_load_from_bytes"):
                return partial(_load_storage, device)
            if (module, name, device) == ("marshal", "loads", "cpu"):
                return lambda data: rewrite_code_for_cpu(marshal.loads(data))
            return super().find_class(module, name)

    with Path(payload).open("rb") as file:
        file.seek(-8, os.SEEK_END)
        file.seek(int.from_bytes(file.read()))
        search_path, sources = pickle.load(file)
        sys.path += search_path
        for path, text in sources.items():
            register(Source(path, text))
        file.seek(0)
        return dict(Unpickler(file).load())


def _load_storage(device: str, data: bytes) -> Any:
    def map_location(storage: Any, location: str) -> Any:
        return storage.cuda() if location.startswith("cuda") and device == "cuda" else storage

    return torch.load(io.BytesIO(data), map_location, weights_only=False)


@cache
def _read_tensor_file(spec: str) -> Any:
    path, key = parse_tensor_file(spec) or (spec, None)
    name = Path(path).name
    try:
        if path.lower().endswith(".safetensors"):
            from safetensors.torch import load_file

            content = load_file(path)
        else:
            content = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise _create_input_error(
            f"{name} is damaged or holds more than tensors; save a state dict instead"
        ) from error
    except Exception as error:
        raise _create_input_error(f"Cannot read {name}: {str(error).partition(chr(10))[0]}") from error
    if key is not None and not (isinstance(content, Mapping) and key in content):
        raise _create_input_error(f"{name} has no tensor called {key}")
    return content if key is None else content[key]


def _create_input_error(cause: str) -> VerdictException:
    return VerdictException(Verdict.ERROR, Blame.ENVIRONMENT, cause)
