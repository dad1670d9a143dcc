"""The state that all checks of one pair share."""

from functools import cached_property

import torch

from kernelpair.evaluator.harness import Harness
from kernelpair.evaluator.input_cases import InputCase, InputCaseFactory
from kernelpair.evaluator.probes import ProbeRunner
from kernelpair.evaluator.weights import Weights
from kernelpair.model.measurements import MemoryUse
from kernelpair.model.pair import Side
from kernelpair.model.result import Update
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution.calls import Caller
from kernelpair.worker.execution.memory_poison import Fill
from kernelpair.worker.execution.observation import Observation
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.tensors import describe_tensors
from kernelpair.worker.verdicts import Unverified


class CheckContext:
    def __init__(
        self,
        loaded_pair: LoadedPair,
        channel: EngineChannel,
        interpreter: Interpreter | None,
        *,
        requires_launch: bool = True,
    ) -> None:
        self.memory: tuple[MemoryUse, ...] = ()
        self.caller = Caller(loaded_pair, channel, interpreter)
        self.harness = Harness(loaded_pair, self.caller, channel)
        self.inputs = loaded_pair.draw_inputs(0)
        channel.send(Update(inputs=describe_tensors(self.inputs)))
        overwritable_inputs = {
            name
            for argument in loaded_pair.pair.setup.inplace
            for name in loaded_pair.find_argument_tensors(argument, self.inputs, "--inplace")
        }
        self.probes = ProbeRunner(self.harness, channel, overwritable_inputs)
        self.loaded_pair, self.channel, self.interpreter = loaded_pair, channel, interpreter
        self.requires_launch = requires_launch
        """False if the forward pass need not launch a kernel, since the backward pass may be the one to."""
        self.weight_changes: Weights = {}
        """The perturbed weights that could be applied to both implementations."""
        self.is_output_memoized = False
        self.deferred_verdict: Unverified | None = None
        """The verdict to raise if no later check fails."""
        self.case_after_timing: tuple[InputCase, Observation] | None = None

    @cached_property
    def input_cases(self) -> InputCaseFactory:
        """Available after the comparison on the provided inputs, which traces how the reference uses them."""
        return InputCaseFactory(self.loaded_pair, self.inputs, self.harness.reference.usages)

    @property
    def modules(self) -> dict[Side, torch.nn.Module]:
        return {Side.REFERENCE: self.harness.reference.module, Side.KERNEL: self.harness.kernel}

    @property
    def has_run_kernel(self) -> bool:
        return len(self.memory) == len(Side)

    def regenerate_case(
        self, name: str, condition: str, draw_index: int, fill: Fill
    ) -> tuple[InputCase, Observation]:
        """Return a case with new values in the provided inputs' domain, and the reference's outputs."""
        case = self.input_cases.perturb_constant_inputs(name, condition, draw_index, fill)
        if case and (expected := self.harness.compute_expected(case)):
            return case, expected
        case = self.input_cases.regenerate_inputs(name, condition, draw_index, fill)
        return case, self.harness.reference.run_case(case)
