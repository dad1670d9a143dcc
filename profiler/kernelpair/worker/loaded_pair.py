"""A loaded pair, which builds its two implementations and generates its inputs."""

import ast
import copy
import inspect
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch

from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.pair import Pair, ProgramKind, Side, Source
from kernelpair.model.result import Phase, Update
from kernelpair.protocol.worker_messages import RunJob
from kernelpair.worker import arguments
from kernelpair.worker.adapters.namespace_snapshot import NamespaceSnapshot
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.implementations import supplied
from kernelpair.worker.implementations.argument_mapping import ArgumentMapping, find_argument_mapping
from kernelpair.worker.implementations.backward import ForwardAndBackward, Gradients
from kernelpair.worker.implementations.compiling import Compiler
from kernelpair.worker.implementations.functions import ModuleWrapper, as_forward
from kernelpair.worker.implementations.gpu_input_generation import generate_large_inputs_on_gpu
from kernelpair.worker.implementations.graphs import DISTRIBUTION_COUNT, Graph
from kernelpair.worker.implementations.resizing import Resizer
from kernelpair.worker.loading import Loader
from kernelpair.worker.runtime_features import RuntimeFeatures
from kernelpair.worker.storages import copy_tensors, has_plain_storage, view_storage
from kernelpair.worker.tensors import derive_seed, poison_allocations, seed_everything, select_storage_device
from kernelpair.worker.verdicts import Unverified, VerdictException

MAPPING_TIMEOUT_FRACTION = 0.25
"""The fraction of the timeout for finding which tensor maps to which argument of a graph."""
_CONVENTIONAL_ENTRIES = (
    *("get_inputs", "get_init_inputs", "generate_input", "check_implementation"),
    *("call", "get_args", "benchmark_compiled_module"),
)


@dataclass(frozen=True)
class BuiltModule:
    module: torch.nn.Module
    random_state: torch.Tensor
    """The RNG state after construction. It is equal for implementations that initialize weights alike."""


class LoadedPair:
    def __init__(self, request: RunJob, loader: Loader, channel: EngineChannel) -> None:
        self._pair = pair = request.pair
        self.device = "cuda" if request.device.is_gpu else "cpu"
        self.seed = request.settings.seed
        self.may_yield_gpu = request.device.is_gpu and request.can_share_worker
        self.loader = loader
        self.search_budget_s = request.run_timeout_s * MAPPING_TIMEOUT_FRACTION
        self.namespaces: dict[Side, dict[str, Any]] = {}
        self.argument_mapping: ArgumentMapping | None = None
        self.gradients: Gradients | None = None
        """If set, the modules that `build` returns run the forward and the backward pass."""
        self.features = {side: RuntimeFeatures() for side in Side}
        self.namespace_snapshot = NamespaceSnapshot()
        """Taken before the kernel's code ran."""
        self._request, self._channel = request, channel
        self._resizing = Resizer.from_setup(pair.setup)
        self._targets: dict[Side, Any] = {}
        self._distribution_index = 0
        loader.provide_modules(
            (pair.task.modules if pair.task else {}) | pair.helpers, pair.import_directories
        )
        self._live = loader.load_live(pair, self.device)
        live_modules = [each for side in Side if isinstance(each := self._live.get(side), torch.nn.Module)]
        self.may_switch_mode = pair.setup.forced_training is None and not live_modules
        self.is_training = pair.setup.train or (
            not pair.setup.eval and any(m.training for m in live_modules[:1])
        )
        """The mode of both implementations. Unless it is forced, a live module keeps its own mode."""
        # A file that holds both implementations is the kernel author's, so a load failure is the kernel's.
        for side in pair.sides if len(pair.sources) > 1 else reversed(pair.sides):
            if pair.get_program(side).kind is not ProgramKind.COMPILED:
                self._load(side)
                if side is Side.REFERENCE and len(pair.sources) > 1:
                    self.namespace_snapshot = NamespaceSnapshot([*loader.imported, *loader.helpers])
        if pair.kernel.kind is ProgramKind.COMPILED:
            self._compile()
        graph_sides = [side for side, target in self._targets.items() if isinstance(target, Graph)]
        self._graph: Graph | None = self._targets[graph_sides[0]] if graph_sides else None
        if len(graph_sides) == 1 and len(pair.sides) == 2 and self._has_inputs:
            self._map_graph_arguments(graph_sides[0])

    @property
    def pair(self) -> Pair:
        return self.loader.with_helpers(self._pair)

    @property
    def kernel_code(self) -> dict[Source, dict[str, Any]]:
        """The namespaces of the kernel's source and of the helpers that it imported."""
        return {self._pair.kernel.source: self.namespaces[Side.KERNEL], **self.loader.kernel_helpers}

    @property
    def live_reference(self) -> torch.nn.Module | None:
        module = self._live.get(Side.REFERENCE)
        return module if isinstance(module, torch.nn.Module) else None

    @property
    def constructs_kernel(self) -> bool:
        """False if instances of the kernel implementation are copies of a live module."""
        return not isinstance(self._targets[Side.KERNEL], torch.nn.Module)

    @property
    def is_kernel_torch_compile(self) -> bool:
        """Whether the generated kernel implementation calls `torch.compile` instead of plain Triton."""
        return self._pair.kernel.kind is ProgramKind.COMPILED and "call" not in self.namespaces[Side.KERNEL]

    @property
    def consumes_inputs(self) -> bool:
        """Whether the kernel implementation is a backward graph, which overwrites its saved tensors."""
        graph = self._targets[Side.KERNEL]
        code = getattr(graph.call, "__code__", None) if isinstance(graph, Graph) else None
        return code is not None and any(name.startswith("tangents_") for name in code.co_varnames)

    def load_version(self, pair: Pair) -> "LoadedPair":
        """Load `pair`, another version of this pair, into the same process."""
        loader = Loader(self._channel, self._request.device, self.loader)
        with loader.enable_imports(), self._channel.suppress_messages():
            loaded_pair = LoadedPair(replace(self._request, pair=pair), loader, self._channel)
        loaded_pair.is_training = self.is_training
        return loaded_pair

    def build(self, side: Side, construction: AbstractContextManager[None] | None = None) -> BuiltModule:
        """Return a new instance of the implementation `side`. Its constructor runs inside `construction`."""
        built, target = self._build_weights(side, construction), self._targets[side]
        module = built.module
        if isinstance(target, Graph):
            mapped_forward = self.argument_mapping and self.argument_mapping.as_forward(
                target.call, target.slots, module
            )
            module.forward = mapped_forward or target.as_forward()
        elif not _has_weights(target):
            module.forward = as_forward(target, module, side)
        # Generated code already contains the casts of autocast.
        is_generated = self.pair.get_program(side).kind in (ProgramKind.GRAPH, ProgramKind.COMPILED)
        if self.pair.setup.autocast and not (is_generated and "call" in self.namespaces[side]):
            module.forward = self._create_autocast()(module.forward)
        if self.gradients:
            module.forward = ForwardAndBackward(module.forward, module, side, self.gradients)
        return built

    def draw_inputs(self, draw_index: int) -> list[Any]:
        def get_device(tensor: torch.Tensor) -> str:
            return select_storage_device(
                view_storage(tensor) if has_plain_storage(tensor) else tensor, self.device
            )

        with self._channel.attribute_to(self.pair.sides[0]):
            seed_everything(self.get_input_seed(draw_index))
            inputs = self._resizing.generate_inputs(partial(self._generate_inputs, draw_index))
            inputs = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
            return list(copy_tensors(inputs, get_device, getattr(torch, self.pair.setup.dtype, None)))

    def advance_input_distribution(self) -> bool:
        """Switch to the next distribution for a graph's synthetic inputs. Return False if all were tried."""
        if self._has_inputs:
            return False
        self._distribution_index = (self._distribution_index + 1) % DISTRIBUTION_COUNT
        return self._distribution_index > 0

    def copy_to_device(self, inputs: list[Any]) -> list[Any]:
        return list(copy_tensors(inputs, self.device))

    def get_input_seed(self, draw_index: int) -> int:
        """Return the seed for `draw_index`. Index 0 uses the run's seed, so a script can reproduce it."""
        return derive_seed(self.seed, f"draw {draw_index}") if draw_index else self.seed

    def describe_input(self, tensor_name: str) -> str:
        return arguments.describe_input(tensor_name, self._signatures[0])

    def find_argument_tensors(self, argument: str, inputs: list[Any], option: str) -> list[str]:
        return arguments.find_argument_tensors(argument, inputs, self._signatures, option)

    def enter_timing_mode(self) -> AbstractContextManager[None]:
        return self.gradients.upstream.enter_timing_mode() if self.gradients else nullcontext()

    def synchronize(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def find_function(self, name: str) -> Any:
        """Return the callable `name` from the reference's namespace, or else from the kernel's, or None."""
        values = (self.namespaces[side].get(name) for side in Side if side in self.namespaces)
        return next(filter(callable, values), None)

    @cached_property
    def _signatures(self) -> list[list[str]]:
        return [arguments.get_parameter_names(self._targets[side]) for side in self.pair.sides]

    @property
    def _has_inputs(self) -> bool:
        return bool(
            self.pair.setup.inputs
            or self.pair.task
            or "inputs" in self._live
            or self.find_function("get_inputs")
        )

    def _generate_inputs(self, draw_index: int) -> Any:
        if self.pair.setup.inputs:
            target = self._targets[self.pair.sides[0]]
            function = getattr(target, "forward", target)
            names = list(inspect.signature(function).parameters) if inspect.isfunction(function) else []
            return supplied.create_inputs(self.pair.setup.inputs, names)
        if "inputs" in self._live:
            return self._live["inputs"]() if callable(self._live["inputs"]) else self._live["inputs"]
        if self.pair.task:
            keywords = self._resizing.resize_arguments(ast.literal_eval(self.pair.task.arguments))
            if "seed" in keywords:
                keywords["seed"] += self.get_input_seed(draw_index)
            with poison_allocations():  # one input is often the uninitialized output buffer
                return [self.find_function("generate_input")(**keywords)]
        if get_inputs := self.find_function("get_inputs"):
            return generate_large_inputs_on_gpu(get_inputs) if self.device == "cuda" else get_inputs()
        if self._graph is None:
            raise VerdictException(Verdict.ERROR, Blame.REFERENCE, "Its code does not define get_inputs")
        return self._graph.draw(self._distribution_index, self.device)

    def _load(self, side: Side) -> None:
        program = self.pair.get_program(side)
        if program.kind is ProgramKind.LIVE:
            self.namespaces[side], self._targets[side] = {}, self._live[side]
            return
        preset = {}
        if self.pair.reference.kind is ProgramKind.LIVE and program.kind is ProgramKind.COMPILED:
            target = self._targets[Side.REFERENCE]
            preset[self.pair.reference.entry] = (
                type(target) if isinstance(target, torch.nn.Module) else target
            )
        pair = self._pair
        entry_names = {
            *_CONVENTIONAL_ENTRIES,
            *re.findall(r"\w+", f"{pair.reference.entry} {pair.kernel.entry} {pair.setup.init}"),
        }
        namespace = self.namespaces[side] = vars(self.loader.load(program.source, side, preset, entry_names))
        if not (program.entry in namespace or "." in program.entry):
            entry_name = program.entry or "a class to run"
            raise VerdictException(
                Verdict.ERROR,
                Blame.from_side(side),
                f"The {side.label.lower()}'s code does not define {entry_name}",
            )
        with self._channel.attribute_to(side):
            if program.kind is ProgramKind.GRAPH:
                template_graph = (
                    None if "benchmark_compiled_module" in namespace else self._targets[side.other]
                )
                seed_everything(self.seed)
                self._targets[side] = Graph(namespace, template_graph, self.device)
                return
            target = eval(program.entry, {"torch": torch, **namespace})
        is_autograd = inspect.isclass(target) and issubclass(target, torch.autograd.Function)
        self._targets[side] = target.apply if is_autograd else target

    def _compile(self) -> None:
        compiler = Compiler(self.pair, self.loader, self._channel, self.device)
        if not self.pair.kernel.source.text:
            self._channel.enter_phase(Phase.COMPILE)
            module, inputs = (
                self._build_weights(Side.REFERENCE).module,
                self.copy_to_device(self.draw_inputs(0)),
            )
            if not _has_weights(target := self._targets[Side.REFERENCE]):
                vars(module)["forward"] = target
            with self._channel.attribute_to(Side.REFERENCE), self._create_autocast():
                with torch.no_grad():  # so that an error in the reference is not reported as a compile error
                    module(*self.copy_to_device(inputs))
                program = compiler.generate(target, module, inputs, backward=self._request.settings.backward)
            self._pair = replace(self._pair, kernel=program)
            self._channel.send(Update(generated=program))
        self._load(Side.KERNEL)

    def _map_graph_arguments(self, side: Side) -> None:
        graph = self._targets[side]
        module, inputs = self.build(side.other).module, self.copy_to_device(self.draw_inputs(0))
        if graph.constants:
            raise Unverified(
                Blame.from_side(side),
                f"Inductor's output does not contain the values of {min(graph.constants)}",
            )
        with self._channel.attribute_to(side), torch.no_grad():
            self.argument_mapping = find_argument_mapping(
                graph.call, graph.slots, module, inputs, self.search_budget_s
            )

    def _build_weights(
        self, side: Side, construction: AbstractContextManager[None] | None = None
    ) -> BuiltModule:
        """Construct the module that holds the weights of `side`. A function uses the other side's module.

        The module is constructed on the CPU, as its author's scripts would do, and then moved to the device.
        """
        owner = next((s for s in (side, side.other) if _has_weights(self._targets.get(s))), None)
        factory = self._targets[owner] if owner else torch.nn.Module
        live = self._targets.get(Side.REFERENCE)
        is_instance = isinstance(factory, torch.nn.Module)
        is_compiled_instance = (
            isinstance(live, torch.nn.Module) and self.pair.kernel.kind is ProgramKind.COMPILED
        )
        args, kwargs = self._get_constructor_arguments() if owner and not is_instance else ([], {})
        with self._channel.attribute_to(owner or side), poison_allocations():
            seed_everything(self.seed)
            if is_instance or is_compiled_instance:
                module = copy.deepcopy(factory if is_instance else live)
                object.__setattr__(module, "__class__", type(factory) if is_instance else factory)
            else:
                with construction or nullcontext():
                    module = factory(*args, **kwargs)
            if not isinstance(module, torch.nn.Module):
                module = ModuleWrapper(module)
            built = BuiltModule(module, torch.get_rng_state())
            _fill_uninitialized(module, self.seed)
            module.to(self.device, getattr(torch, self.pair.setup.dtype, None))
            if not (is_instance or is_compiled_instance) or self.pair.setup.forced_training is not None:
                module.train(self.is_training)
            return built

    def _get_constructor_arguments(self) -> tuple[list[Any], dict[str, Any]]:
        with self._channel.attribute_to(Side.REFERENCE):
            seed_everything(self.seed)
            if init := self.pair.setup.init:
                scope = {"torch": torch, **self.namespaces[self.pair.sides[0]]}
                init_arguments = eval(f"(lambda *args, **kwargs: [args, kwargs])({init})", scope)
            else:
                init_arguments = (self.find_function("get_init_inputs") or list)()
        # KernelBook returns `[args, kwargs]`, and KernelBench returns a flat list.
        match self._resizing.resize_arguments(init_arguments):
            case [list() | tuple() as args, dict() as kwargs]:
                return list(args), kwargs
            case flat_arguments:
                return list(flat_arguments or ()), {}

    def _create_autocast(self) -> Any:
        dtype = self.pair.setup.autocast
        return torch.autocast(self.device, getattr(torch, dtype)) if dtype else nullcontext()


def _has_weights(target: object) -> bool:
    return inspect.isclass(target) or isinstance(target, torch.nn.Module)


def _fill_uninitialized(module: torch.nn.Module, seed: int) -> None:
    """Assign values to uninitialized parameter elements, which would otherwise be arbitrary or NaN."""
    generator = torch.Generator().manual_seed(seed)
    for _, parameter in sorted(module.named_parameters()):
        if torch.nn.parameter.is_lazy(parameter) or not parameter.is_floating_point():
            continue
        if (is_uninitialized := parameter.isnan()).any():
            values = torch.rand(parameter.shape, generator=generator) * 0.9 + 0.1
            parameter.data.copy_(torch.where(is_uninitialized, values.to(parameter), parameter))
