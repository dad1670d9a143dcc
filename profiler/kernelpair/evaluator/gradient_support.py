"""Determines which gradients both implementations can compute."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from kernelpair.evaluator.harness import Harness
from kernelpair.evaluator.input_structure import InputStructure
from kernelpair.model.outcome import Blame
from kernelpair.model.pair import Side
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.failures import format_cause
from kernelpair.worker.implementations.backward import ForwardAndBackward, Gradients
from kernelpair.worker.tensors import collect_tensors
from kernelpair.worker.verdicts import Unverified


def find_shared_gradients(
    harness: Harness, inputs: list[Any], channel: EngineChannel, structures: Mapping[str, InputStructure]
) -> tuple[Gradients | None, Unverified | None]:
    """Return the gradients that both implementations compute, and the verdict if any is missing."""
    trainable_names = [
        name for name, weight in harness.reference.module.named_parameters() if weight.requires_grad
    ]
    requested = Gradients(
        (),
        tuple(
            name
            for name, value in collect_tensors(inputs, "input").items()
            if _is_differentiable(value, structures[name])
        ),
        {name: name for name in trainable_names},
    )
    try:
        reference_gradients = _find_supported_gradients(
            Side.REFERENCE,
            harness.loaded_pair.build(Side.REFERENCE).module,
            requested,
            harness,
            inputs,
            channel,
        )
    except _NoBackwardError as error:
        return None, Unverified(
            Blame.REFERENCE, f"Its forward agrees, but the reference has no backward: {error}"
        )

    kernel_parameters, name_map = dict(harness.kernel.named_parameters()), harness.builder.matching.name_map
    requested = replace(
        reference_gradients,
        weights={
            name: name_map[name]
            for name in reference_gradients.weights
            if name_map.get(name) in kernel_parameters
        },
    )
    try:
        kernel_gradients = _find_supported_gradients(
            Side.KERNEL, harness.builder.build({}), requested, harness, inputs, channel
        )
    except _NoBackwardError as error:
        return None, Unverified(Blame.KERNEL, f"Its forward agrees, but the kernel has no backward: {error}")

    # A constant among drawn inputs, such as a rotary table, is not trained.
    has_drawn_input = not all(structure.is_constant for structure in structures.values())
    constants = [name for name, structure in structures.items() if structure.is_constant and has_drawn_input]
    missing = [
        f"for {name}"
        for name in _get_leaf_names(reference_gradients)
        if name not in (*_get_leaf_names(kernel_gradients), *constants)
    ]
    missing += [
        f"through output[{index}]"
        for index in reference_gradients.outputs
        if index not in kernel_gradients.outputs
    ]
    cause = f"The gradients that it computes agree, but the kernel has no backward {' or '.join(missing[:3])}"
    return kernel_gradients, Unverified(Blame.KERNEL, cause) if missing else None


def _is_differentiable(tensor: torch.Tensor, structure: InputStructure) -> bool:
    """Return False for labels and masks, and for 8-bit floats, which autograd does not support."""
    is_data = not structure.is_integer_valued or structure.is_variable or structure.fill_value is not None
    return tensor.is_floating_point() and tensor.element_size() > 1 and is_data and not structure.is_mask


class _NoBackwardError(Exception):
    pass


def _get_leaf_names(gradients: Gradients) -> list[str]:
    return [*gradients.inputs, *gradients.weights]


def _find_supported_gradients(
    side: Side,
    module: torch.nn.Module,
    requested: Gradients,
    harness: Harness,
    inputs: list[Any],
    channel: EngineChannel,
) -> Gradients:
    """Return the subset of `requested` that `module` computes, or raise `_NoBackwardError`."""
    call = ForwardAndBackward(module.forward, module, side, requested)
    with (
        channel.attribute_to(side),
        torch.enable_grad(),
        torch.autograd.set_multithreading_enabled(False),
        harness.caller.watcher.record_launches(),
    ):
        try:
            returned, leaves = call.run_forward(tuple(harness.loaded_pair.copy_to_device(inputs)))
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise _NoBackwardError(f"it fails with gradients enabled. {format_cause(error)}") from error
        tracked_indices = [
            index for index, output in enumerate(collect_tensors(returned).values()) if output.requires_grad
        ]
        outputs = tuple(
            index for index in tracked_indices if side is Side.REFERENCE or index in requested.outputs
        )
        try:
            call = replace(call, gradients=replace(requested, outputs=outputs))
            computed = call.run_backward(returned, leaves) if outputs and leaves else {}
        except NotImplementedError as error:
            raise _NoBackwardError(
                "one of its autograd.Function classes does not implement backward"
            ) from error
    if not computed:
        hint = "; wrap its launch in a torch.autograd.Function" if side is Side.KERNEL else ""
        raise _NoBackwardError(f"autograd sees no path from its inputs to its output{hint}")
    weights = {name: kernel_name for name, kernel_name in requested.weights.items() if name in computed}
    return Gradients(outputs, tuple(name for name in requested.inputs if name in computed), weights)
