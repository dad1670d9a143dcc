"""Labels a mutant by comparing it with its reference in float64. It shares no code with kernelpair.

The cases have the shapes of `get_inputs`. They are two of its own draws with the initial weights, and normal
draws at each of MAGNITUDES (mixed signs, all negative, all positive) with standard normal weights.

A mutant differs if, in any case, an element is not finite or its error exceeds

    spacing + 4 * (sound_error + epsilon * (|expected| + rms))

- `expected` is the reference in float64, without its casts, and `rms` is its root mean square in that case.
- `spacing` is the distance between adjacent values of the output dtype at `expected`.
- `sound_error` is the largest error in that case, beyond the half spacing of the final rounding, of the sound
  kernel and of the reference in its own dtypes. A mutant that is as accurate as PyTorch does not differ.
- `epsilon` is the output dtype's. For an FP8 output it is bfloat16's, since no sound kernel computes in FP8.

Each tensor is surrounded by NaN padding, and outputs start as NaN. So an unwritten element differs, and
so does an out-of-bounds load that reaches the output. An out-of-bounds access alone does not.
"""

import math
import runpy
from unittest.mock import patch

import numpy as np
import torch
import triton_adapter
from processes import describe_error
from subjects import COMPILE_ERROR, DIFFERS, SOUND, WITHIN_TOLERANCE

MAGNITUDES = [2.0**exponent for exponent in (-7, -5, -3, -1, 0, 1, 2, 3, 5, 7)]
SIGN_PATTERNS = {"mixed signs": lambda x: x, "negative": lambda x: -x.abs(), "positive": torch.abs}
DEFAULT_DRAW_COUNT = 2
SAFETY_FACTOR = 4
PADDING_BYTES = 256 * 1024
NAN_BYTE = 0xFF  # NaN in float32, bfloat16 and float8_e4m3fn

torch.set_num_threads(1)  # an OpenMP thread pool does not survive a fork


class Float64Mode(torch.overrides.TorchFunctionMode):
    """Replaces the casts of a reference, which are all to floating-point dtypes, by casts to float64."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.Tensor.float, torch.Tensor.to):
            return args[0].double()
        return function(*args, **(kwargs or {}))


def generate_cases(module):
    """Yield (description, inputs, weights)."""
    torch.default_generator.manual_seed(0)
    weights = module["Model"]().state_dict()
    for _ in range(DEFAULT_DRAW_COUNT):
        yield "get_inputs()", module["get_inputs"](), weights
    for magnitude in MAGNITUDES:
        for pattern, apply_signs in SIGN_PATTERNS.items():
            inputs = module["get_inputs"]()
            for index, tensor in enumerate(inputs):
                if tensor.is_floating_point():
                    values, limit = apply_signs(torch.randn(tensor.shape)), torch.finfo(tensor.dtype).max
                    inputs[index] = (values * magnitude).clamp(-limit, limit).to(tensor.dtype)
            perturbed = {name: torch.randn(weight.shape).to(weight.dtype) for name, weight in weights.items()}
            yield f"{pattern}, magnitude {magnitude:g}, random weights", inputs, perturbed


@torch.no_grad()
def call_model(model, inputs, weights, convert_tensor):
    model.load_state_dict({name: convert_tensor(weight) for name, weight in weights.items()}, assign=True)
    return model(*map(convert_tensor, inputs))


def run_kernel(module, cases, device):
    """Return the kernel's outputs for `cases`, stacked, in float64 on the CPU.

    Every device tensor is created here, so that nothing an earlier mutant overwrote is read again.
    """

    def allocate_padded(shape, dtype, device):
        byte_count = math.prod(shape) * dtype.itemsize
        buffer = torch.full((byte_count + 2 * PADDING_BYTES,), NAN_BYTE, dtype=torch.uint8, device=device)
        return buffer[PADDING_BYTES:-PADDING_BYTES].view(dtype).view(shape)

    def copy_padded(tensor):
        return allocate_padded(tensor.shape, tensor.dtype, device).copy_(tensor, non_blocking=True)

    model = module["ModelNew"]()
    with patch("torch.empty", allocate_padded):
        outputs = [call_model(model, inputs, weights, copy_padded).float() for _, inputs, weights in cases]
    return torch.stack(outputs).cpu().double()


def compile_kernel(module, case, device):
    """Compile the kernel for the GPU. If `device` is the CPU, later launches are interpreted."""
    if device == "cpu":
        triton_adapter.install_offline_driver()
    with triton_adapter.compile_without_launch():
        run_kernel(module, [case], device)
    if device == "cpu":
        triton_adapter.install_interpreter()


def compute_tolerance(expected, sound_outputs, dtype):
    """Return the module docstring's bound for one case. Raise ValueError if a sound output is inaccurate."""
    limits = torch.finfo(dtype)
    epsilon = min(limits.eps, torch.finfo(torch.bfloat16).eps)
    spacing = limits.eps * expected.abs().clamp(min=limits.smallest_normal).log2().floor().exp2()
    sound_error = ((torch.stack(sound_outputs) - expected).abs() - spacing / 2).clamp(min=0).max()
    if not sound_error <= (max_error := math.sqrt(epsilon) * expected.abs().max()):
        raise ValueError(f"the unmutated pair's error is {sound_error:.3g}, expected at most {max_error:.3g}")
    rms = expected.square().mean().sqrt()
    return spacing + SAFETY_FACTOR * (sound_error + epsilon * (expected.abs() + rms))


def calibrate_pair(pair, directory, device):
    """Save the cases, expected outputs and tolerances of a sound `pair`. Return its label and evidence."""
    module = runpy.run_path(str(pair.write_source(directory)))
    cases, reference, expected, tolerances = list(generate_cases(module)), module["Model"](), [], []
    compile_kernel(module, cases[0], device)
    for (_, inputs, weights), kernel_output in zip(cases, run_kernel(module, cases, device), strict=True):
        native_output = call_model(reference, inputs, weights, torch.clone)
        with Float64Mode():
            expected.append(call_model(reference, inputs, weights, convert_to_float64))
        sound_outputs = [kernel_output, native_output.double()]
        tolerances.append(compute_tolerance(expected[-1], sound_outputs, native_output.dtype))
    torch.save((cases, torch.stack(expected), torch.stack(tolerances)), directory / f"{pair.name}.pt")
    return SOUND, ""


def convert_to_float64(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor


def label_mutant(mutant, directory, device):
    """Return the label of `mutant` and its evidence. Its sound pair must have been calibrated."""
    cases, expected, tolerance = torch.load(directory / f"{mutant.base_name}.pt")
    module = runpy.run_path(str(mutant.write_source(directory)))
    try:
        compile_kernel(module, cases[0], device)
    except torch.AcceleratorError:
        raise  # the CUDA context is invalid, so the worker must be replaced
    except Exception as error:
        return COMPILE_ERROR, describe_error(error)
    actual = run_kernel(module, cases, device)
    ratios = ((actual - expected).abs() / tolerance).nan_to_num(nan=math.inf, posinf=math.inf)
    case_index, *element_index = index = tuple(map(int, np.unravel_index(int(ratios.argmax()), ratios.shape)))
    failed_count = int((ratios.flatten(1) > 1).any(dim=1).sum())
    evidence = (
        f"differs in {failed_count} of {len(cases)} cases; largest error is {ratios[index]:.3g} times the "
        f"tolerance, at {element_index} ({cases[case_index][0]}): "
        f"actual {actual[index]:.7g}, expected {expected[index]:.7g}"
    )
    return DIFFERS if failed_count else WITHIN_TOLERANCE, evidence
