"""The oracle's uses of Triton's private names: compiling without a launch, and running without a GPU.

Triton 3.6's interpreter stores bfloat16 and FP8 as integers, computes on those integers, and truncates in
casts. The patches here compute in float32 and round as the GPU does. They last until the process exits.
"""

import contextlib
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime import interpreter
from triton.runtime.cache import triton_key
from triton.runtime.interpreter import InterpretedFunction, InterpreterBuilder, ReduceOps, TensorHandle
from triton.runtime.jit import JITFunction

OFFLINE_TARGET = GPUTarget("cuda", 90, 32)
EMULATED_DTYPES = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}
COMPILED_RUN = JITFunction.run

triton_key()  # hashes Triton's libraries, which takes about a second, once for all forked workers


@contextlib.contextmanager
def compile_without_launch():
    def compile_kernel(kernel, *args, grid, warmup, **kwargs):
        return COMPILED_RUN(kernel, *args, grid=grid, warmup=True, **kwargs)

    with patch.object(JITFunction, "run", compile_kernel):
        yield


def install_offline_driver():
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: OFFLINE_TARGET,
    )
    triton.runtime.driver.set_active(driver)


def decode_values(handle):
    dtype = EMULATED_DTYPES.get(handle.dtype.name)
    return torch.from_numpy(np.array(handle.data)).view(dtype).float().numpy() if dtype else handle.data


def encode_values(values, triton_dtype):
    dtype, storage_dtype = EMULATED_DTYPES.get(triton_dtype.name), interpreter._get_np_dtype(triton_dtype)
    if not dtype:
        return TensorHandle(values.astype(storage_dtype), triton_dtype)
    tensor = torch.from_numpy(np.array(values, dtype=np.float32))
    if dtype.itemsize == 1:  # the GPU's conversion to FP8 saturates
        tensor = tensor.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return TensorHandle(tensor.to(dtype).view(getattr(torch, storage_dtype.name)).numpy(), triton_dtype)


def convert_dtype(builder, source, target_type, rounding_mode=None):
    return encode_values(decode_values(source), target_type.scalar)


def apply_binary_operator(builder, left, right, operator):
    operator = {np.maximum: np.fmax, np.minimum: np.fmin}.get(operator, operator)  # the GPU's ignore NaN
    values = operator(decode_values(left), decode_values(right))
    return encode_values(values, tl.int1 if values.dtype == bool else left.dtype.scalar)


def multiply_matrices(builder, left, right, accumulator, *options):
    product = decode_values(left).astype(np.float32) @ decode_values(right).astype(np.float32)
    return encode_values(product + accumulator.data, accumulator.dtype.scalar)


def reduce_sum(reduction, tensor):
    total = decode_values(tensor.handle).sum(axis=reduction.axis, keepdims=True)
    data = encode_values(total, tensor.dtype).data
    return reduction.to_tensor(data if reduction.keep_dims else data.squeeze(reduction.axis), tensor.dtype)


def install_interpreter():
    """Interpret every later launch, as TRITON_INTERPRET=1 would if it were set before importing Triton."""
    JITFunction.run = lambda kernel, *args, **kwargs: InterpretedFunction(kernel.fn).run(*args, **kwargs)
    JITFunction.__call__ = lambda kernel, *args, **kwargs: InterpretedFunction(kernel.fn)(*args, **kwargs)
    InterpreterBuilder.cast_impl = InterpreterBuilder.create_fp_to_fp = convert_dtype
    InterpreterBuilder.binary_op = apply_binary_operator
    InterpreterBuilder.create_dot = multiply_matrices
    InterpreterBuilder.get_bf16 = lambda builder, value: encode_values(np.array([value]), tl.bfloat16)
    ReduceOps.sum = reduce_sum
    patch_tensor_class = interpreter._patch_lang_tensor

    def patch_tensor_index(tensor_class, scope):  # NumPy 2.4 rejects int() of a 1-element array
        patch_tensor_class(tensor_class, scope)
        scope.set_attr(tensor_class, "__index__", lambda tensor: int(tensor.handle.data.item()))

    interpreter._patch_lang_tensor = patch_tensor_index
