"""Runs the two evaluators that the benchmark compares: kernelpair and KernelBench."""

import dataclasses
from pathlib import Path

import peer

# KernelBench casts every input to `precision`, class indices included, has no FP8 precision, and uses
# torch.allclose, which raises for FP8. Unadapted, it would reject sound pairs or compile their kernels for
# other dtypes. This suffix restores the input dtypes and widens an FP8 output, which changes no output value.
PEER_ADAPTER = """
_input_dtypes = [tensor.dtype for tensor in get_inputs()]

def _adapt_dtypes(model_class):
    class AdaptedModel(model_class):
        def forward(self, *inputs):
            output = super().forward(*(tensor.to(dtype) for tensor, dtype in zip(inputs, _input_dtypes)))
            return output.bfloat16() if output.dtype.itemsize == 1 else output
    return AdaptedModel

Model, ModelNew = _adapt_dtypes(Model), _adapt_dtypes(ModelNew)
"""


def evaluate_with_peer(subject, directory):
    """Return KernelBench's verdict and reason. FP8 gets the bfloat16 precision, its most tolerant one."""
    import torch

    peer.stub_dependencies()
    path = dataclasses.replace(subject, source=subject.source + PEER_ADAPTER).write_source(directory)
    precision = torch.float32 if subject.dtype == "float32" else torch.bfloat16
    result = peer.run_evaluation(path, precision=precision)
    torch.cuda.synchronize()  # raises if the CUDA context is invalid, so that the worker is replaced
    keys = ("compilation_error", "runtime_error", "correctness_issue")
    reason = "; ".join(str(result.metadata[key]) for key in keys if key in result.metadata)
    return "correct" if result.correctness else "incorrect", reason


def evaluate_with_checker(subjects, directory, device):
    """Set kernelpair's verdict and reason on each subject. One without a result counts as unverified."""
    from kernelpair.api import profile_all

    paths = [subject.write_source(directory) for subject in subjects]
    results = {Path(result.pair.file).stem: result for result in profile_all(*paths, device=device)}
    for subject in subjects:
        if subject.name in results:
            result = results[subject.name]
            subject.checker_verdict, subject.checker_reason = str(result.verdict), result.reason
        else:
            subject.checker_verdict, subject.checker_reason = "unverified", "profile_all returned no result"
