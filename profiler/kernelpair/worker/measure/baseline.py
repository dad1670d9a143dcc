"""Loads an earlier version of the kernel into the same process, so that both are timed in the same rounds."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from kernelpair.evaluator.gradient_support import find_shared_gradients
from kernelpair.evaluator.harness import Harness
from kernelpair.evaluator.input_structure import InputStructure
from kernelpair.formats.fingerprints import find_modified_libraries
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, Side
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution import tf32
from kernelpair.worker.execution.calls import Caller
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.tensors import describe_tensors


def load_baseline(
    pair: Pair,
    current_pair: LoadedPair,
    inputs: list[object],
    channel: EngineChannel,
    structures: Mapping[str, InputStructure],
) -> torch.nn.Module:
    """Return the kernel module of the baseline `pair`, which has already passed its own check.

    torch's precision settings are left as the baseline's code set them.
    """
    if pair.registers_operators:
        raise InputError(
            "It registers a torch operator, so it cannot be loaded in the same process as the kernel"
        )
    if edited_paths := find_modified_libraries(pair):
        raise InputError(f"It imports {edited_paths[0]}, which has changed since")
    if pair.libraries.keys() - current_pair.loader.libraries.keys() and current_pair.loader.libraries:
        raise InputError(
            "Its imports from outside its directory differ from the kernel's, and their names may conflict"
        )
    tf32.DISABLED_FLAGS.apply()
    loaded_pair = current_pair.load_version(pair)
    with channel.suppress_messages():
        if describe_tensors(loaded_pair.draw_inputs(0)) != describe_tensors(inputs):
            raise InputError("Its inputs have different shapes or dtypes")
        if len(pair.sides) == 1:
            return loaded_pair.build(Side.KERNEL).module
        harness = Harness(loaded_pair, Caller(loaded_pair, channel, None), channel)
        if not current_pair.gradients:
            return harness.kernel
        gradients, _ = find_shared_gradients(harness, inputs, channel, structures)
        if gradients is None:
            raise InputError("It has no backward pass")
        loaded_pair.gradients = replace(gradients, upstream=current_pair.gradients.upstream)
        return harness.builder.build({})
