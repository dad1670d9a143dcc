"""Generates a kernel with `torch.compile` for a module that has none, in one file with the module."""

import inspect
import re
import shlex
import textwrap
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from kernelpair.formats.source_index import KERNEL_SUFFIX
from kernelpair.model.pair import Pair, Program, ProgramKind, Source
from kernelpair.model.setup import generate_input_code
from kernelpair.worker.adapters import codegen
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.implementations.standalone import UnsupportedGraphError, convert_to_plain_triton
from kernelpair.worker.loading import Loader
from kernelpair.worker.tensors import collect_tensors, collect_weights

_FUNCTION_MODULE = "Eager"


@dataclass
class _Graph:
    text: str
    module: types.ModuleType
    calls: list[tuple[list[Any], list[Any]]] = field(default_factory=list)
    """The arguments and the results of each call."""


class Compiler:
    def __init__(self, pair: Pair, loader: Loader, channel: EngineChannel, device: str) -> None:
        self._pair, self._loader, self._channel = pair, loader, channel
        self._on_gpu = device == "cuda"
        self._graphs: list[_Graph] = []
        self._is_recording = True
        codegen.intercept_codegen(self._load_graph, on_gpu=self._on_gpu)

    def generate(self, target: Any, module: torch.nn.Module, inputs: list[Any], *, backward: bool) -> Program:
        """Return the generated program. `module` is the reference, built from `target`.

        `target` is a class, a function or a live instance.
        """
        entry, parts = self._pair.reference.entry, [self._generate_module_source()]
        if not (inspect.isclass(target) or isinstance(target, torch.nn.Module)):
            parts.append(
                _generate_class_source(_FUNCTION_MODULE, "torch.nn.Module", f"return {entry}(*inputs)")
            )
            parts.insert(1, "import torch")
            entry = _FUNCTION_MODULE
        name = entry.rpartition(".")[2] + KERNEL_SUFFIX
        with torch.no_grad():
            returned = torch.compile(module, dynamic=False)(*inputs)
        self._is_recording = False
        try:
            if backward:
                raise UnsupportedGraphError("it must also run the backward pass")
            parts += self._generate_plain_triton(name, entry, module, inputs, returned)
        except UnsupportedGraphError as reason:
            self._channel.send_note(
                f"The kernel implementation is torch.compile itself, not plain Triton, since {reason}."
            )
            forward = f"forward = torch.compile({entry}.forward, dynamic=False)"
            parts.append(f"import torch\n\n\nclass {name}({entry}):\n    {forward}")
            parts += [textwrap.indent(_strip_comments(graph.text), "# ") for graph in self._graphs]
        codegen.reset_dynamo()
        if not self._on_gpu:
            self._channel.send_note(
                "Without a GPU, Inductor generated this for CPU tensors. It may differ on a GPU."
            )
        path = f"{self._pair.label}_compiled.py"
        return Program(Source(path, "\n\n\n".join(filter(None, parts)) + "\n"), name, ProgramKind.COMPILED)

    def _load_graph(self, text: str, constants: dict[str, torch.Tensor]) -> types.ModuleType:
        graph = _Graph(text, types.ModuleType("kernelpair_graph"))
        self._loader.execute(Source(f"Inductor's graph {len(self._graphs) + 1}", text), graph.module)
        self._graphs.append(graph)
        call: Callable[[list[Any]], Any] = graph.module.call

        def record_call(arguments: list[Any]) -> Any:
            recorded_arguments, results = list(arguments) if self._is_recording else None, call(arguments)
            if recorded_arguments is not None:
                graph.calls.append((recorded_arguments, list(results)))
            return results

        vars(graph.module).update(constants, call=record_call)
        return graph.module

    def _generate_plain_triton(
        self, name: str, base: str, module: torch.nn.Module, inputs: list[Any], returned: Any
    ) -> list[str]:
        if breaks := codegen.list_graph_breaks():
            raise UnsupportedGraphError(f"its graph breaks ({breaks[0].rstrip('.')})")
        if [len(graph.calls) for graph in self._graphs] != [1]:
            raise UnsupportedGraphError("it does not run as one graph")
        (graph,) = self._graphs
        arguments, results = graph.calls[0]
        known_tensors = collect_tensors(inputs, "inputs") | {
            format_attribute_access(module, tensor_name): tensor
            for tensor_name, tensor in collect_weights(module).items()
        }
        slots = "".join(f"    {_format_value(value, known_tensors)},\n" for value in arguments)
        known_tensors = collect_tensors(results, "outputs") | known_tensors
        body = f"outputs = call([\n{slots}])\nreturn {_format_value(returned, known_tensors)}"
        kernels = convert_to_plain_triton(
            graph.text, vars(graph.module), is_generated_for_cpu=not self._on_gpu
        )
        return [
            f"# From here on, generated by torch.compile in torch {torch.__version__}.\n{kernels}",
            _generate_class_source(name, base, body),
        ]

    def _generate_module_source(self) -> str:
        """Return the reference's source, with the user's options as code or else in a comment."""
        setup, reference = self._pair.setup, self._pair.reference
        if reference.kind is ProgramKind.LIVE:
            return ""
        parts, options = [reference.source.text.strip("\n")], []
        codes = list(map(generate_input_code, setup.inputs))
        if codes and None not in codes:
            parts.append(f"def get_inputs():\n    import torch\n\n    return [{', '.join(map(str, codes))}]")
        else:
            options += [("--input", spec) for spec in setup.inputs]
        if setup.init:
            packed = f"(lambda *args, **kwargs: [args, kwargs])({setup.init})"
            parts.append(f"def get_init_inputs():\n    return {packed}")
        options += [("--weights", setup.weights), ("--dtype", setup.dtype), ("--autocast", setup.autocast)]
        if "." in reference.entry:
            options.append(("--entry", reference.entry))
        if command_line := shlex.join(word for option in options if option[1] for word in option):
            parts.append(f"# Run this pair with {' '.join(command_line.splitlines())}")
        return "\n\n\n".join(parts)


def _generate_class_source(name: str, base: str, body: str) -> str:
    return f"class {name}({base}):\n    def forward(self, *inputs):\n{textwrap.indent(body, ' ' * 8)}"


def _strip_comments(text: str) -> str:
    return re.sub(r"(?m)^ *#.*\n", "", text).strip()


def format_attribute_access(module: Any, name: str) -> str:
    code = "self"
    for part in name.split("."):
        if part.isdigit() and isinstance(module, torch.nn.Sequential | torch.nn.ModuleList):
            code += f"[{part}]"
        else:
            code = f"{code}.{part}" if part.partition("[")[0].isidentifier() else f"getattr({code}, {part!r})"
        module = getattr(module, part, None)
    return code


def _format_value(value: Any, known_tensors: dict[str, torch.Tensor]) -> str:
    """Return a Python expression for `value`, in terms of `known_tensors`."""
    if isinstance(value, torch.Tensor):
        storage = value.untyped_storage().data_ptr()
        bases = {
            tensor_name: tensor
            for tensor_name, tensor in known_tensors.items()
            if tensor.untyped_storage().data_ptr() == storage and tensor.dtype == value.dtype
        }
        layout = (tuple(value.shape), value.stride(), value.storage_offset())
        for name, tensor in bases.items():
            if (tensor.shape, tensor.stride(), tensor.storage_offset()) == layout:
                return name
        if not bases:
            raise UnsupportedGraphError("it uses a tensor that is neither a weight nor an input")
        return f"{next(iter(bases))}.as_strided{layout}"
    if type(value) is dict:
        return (
            "{"
            + ", ".join(f"{key!r}: {_format_value(item, known_tensors)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list | tuple):
        items = ", ".join(_format_value(item, known_tensors) for item in value)
        trailing_comma = "," if len(value) == 1 else ""
        return f"[{items}]" if isinstance(value, list) else f"({items}{trailing_comma})"
    if value is None or type(value) in (int, float, bool, str):
        return repr(value)
    raise UnsupportedGraphError(f"it returns a {type(value).__name__}")
