"""Runs a kernel that has no reference. It can be bounds-checked and timed, but not compared."""

import torch

from kernelpair.evaluator.checks.launches import BOUNDS_PROBE_NAME, describe_unchecked_launches
from kernelpair.evaluator.checks.monkeypatches import check_clocks
from kernelpair.model.measurements import MemoryUse
from kernelpair.model.outcome import Blame, Probe, ProbeStatus
from kernelpair.model.pair import Side
from kernelpair.model.result import Phase, Update
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution.calls import Caller
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.measure.memory import measure_tensor_sizes
from kernelpair.worker.tensors import describe_tensors
from kernelpair.worker.verdicts import Unverified


class StandaloneChecker:
    def __init__(
        self, loaded_pair: LoadedPair, channel: EngineChannel, interpreter: Interpreter | None
    ) -> None:
        self.caller = Caller(loaded_pair, channel, interpreter)
        self.modules: dict[Side, torch.nn.Module] = {Side.KERNEL: loaded_pair.build(Side.KERNEL).module}
        self.caller.record_tf32_settings()
        self.inputs = loaded_pair.draw_inputs(0)
        channel.send(Update(inputs=describe_tensors(self.inputs)))
        self.memory: tuple[MemoryUse, ...] = ()
        self._loaded_pair, self._channel = loaded_pair, channel

    @property
    def has_run_kernel(self) -> bool:
        return bool(self.memory)

    def check(self) -> None:
        self._channel.enter_phase(Phase.COMPILE)
        kernel = self.modules[Side.KERNEL]
        try:
            observation = self.caller.call(
                Side.KERNEL, kernel, self.inputs, self._loaded_pair.copy_to_device(self.inputs)
            )
        finally:
            self.caller.report_launches()
        self.memory = (measure_tensor_sizes(Side.KERNEL, self.inputs, kernel, observation.outputs),)
        probe = Probe(BOUNDS_PROBE_NAME, ProbeStatus.PASSED)
        if not self.caller.launches[Side.KERNEL]:
            probe = Probe(
                probe.name, ProbeStatus.SKIPPED, "The kernel made no Triton launch that can be checked."
            )
        elif reason := describe_unchecked_launches(self.caller):
            probe = Probe(probe.name, ProbeStatus.SKIPPED, reason)
        self._channel.send(Update(memory=self.memory, probe=probe))
        check_clocks()
        raise Unverified(
            Blame.REFERENCE, "The kernel runs, but has no reference: open both together to check it"
        )
