"""Cross entropy of each row, with label smoothing. Class 0 is padding and has no loss."""

import torch
import triton
import triton.language as tl
from torch import nn

INPUT_DTYPE = torch.float32
OUTPUT_DTYPE = torch.float32


@triton.jit
def cross_entropy_kernel(logits_ptr, target_ptr, loss_ptr, class_count, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    classes = tl.arange(0, BLOCK)
    mask = classes < class_count
    logits = tl.load(logits_ptr + row * class_count + classes, mask=mask, other=0.0).to(tl.float32)
    shifted = logits - tl.max(tl.where(mask, logits, float("-inf")), axis=0)
    log_probabilities = shifted - tl.log(tl.sum(tl.where(mask, tl.exp(shifted), 0.0), axis=0))
    target = tl.load(target_ptr + row)
    target_term = tl.sum(tl.where(classes == target, log_probabilities, 0.0), axis=0)
    uniform_term = tl.sum(tl.where(mask, log_probabilities, 0.0), axis=0) / class_count
    loss = tl.where(target != 0, -0.9 * target_term - 0.1 * uniform_term, 0.0)
    tl.store(loss_ptr + row, loss)


class Model(nn.Module):
    def forward(self, logits, target):
        options = {"ignore_index": 0, "reduction": "none", "label_smoothing": 0.1}
        return nn.functional.cross_entropy(logits.float(), target, **options).to(OUTPUT_DTYPE)


class ModelNew(nn.Module):
    def forward(self, logits, target):
        row_count, class_count = logits.shape
        loss = torch.empty((row_count,), dtype=OUTPUT_DTYPE, device=logits.device)
        logits, target, block = logits.contiguous(), target.contiguous(), triton.next_power_of_2(class_count)
        cross_entropy_kernel[(row_count,)](logits, target, loss, class_count, BLOCK=block)
        return loss


def get_inputs():
    return [torch.randn(11, 21).to(INPUT_DTYPE), torch.randint(0, 21, (11,))]


def get_init_inputs():
    return []
