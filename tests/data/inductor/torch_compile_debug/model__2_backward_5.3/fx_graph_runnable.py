
import os
os.environ['TORCH_LOGS'] = 'output_code'
os.environ['TORCH_COMPILE_DEBUG'] = '1'
os.environ['TORCH_CUDA_ARCH_LIST'] = '9.0a'
os.environ['TORCHINDUCTOR_CACHE_DIR'] = 'inductor_cache'
os.environ['TRITON_CACHE_DIR'] = 'inductor_cache/triton/0'

import torch
from torch import tensor, device
import torch.fx as fx
from torch._dynamo.testing import rand_strided
from math import inf
import torch._inductor.inductor_prims



import torch._dynamo.config
import torch._inductor.config
import torch._functorch.config
import torch.fx.experimental._config

torch._inductor.config.deterministic = False
torch._inductor.config.triton.store_cubin = False
torch._inductor.config.trace.enabled = False
torch._inductor.config.trace.save_real_tensors = False
torch._inductor.config.test_configs.runtime_triton_dtype_assert = False
torch._functorch.config.functionalize_rng_ops = False
torch._functorch.config.debug_partitioner = False
torch._functorch.config.fake_tensor_allow_unsafe_data_ptr_access = True
torch._functorch.config.unlift_effect_tokens = False
torch._functorch.config.selective_decompose = False



isolate_fails_code_str = None





if "__compile_source__" in globals():
    import inspect as __after_aot_inspect
    import linecache as __after_aot_linecache
    __after_aot_filename = __after_aot_inspect.currentframe().f_code.co_filename
    __after_aot_linecache.cache[__after_aot_filename] = (
        len(__compile_source__),
        None,
        __compile_source__.splitlines(True),
        __after_aot_filename,
    )
# torch version: 2.11.0+cu130
# torch cuda version: 13.0
# torch git version: 70d99e998b4955e0049d13a98d77ae1b14db1f45


# CUDA Info: 
# nvcc: NVIDIA (R) Cuda compiler driver 
# Copyright (c) 2005-2025 NVIDIA Corporation 
# Built on Wed_Aug_20_01:58:59_PM_PDT_2025 
# Cuda compilation tools, release 13.0, V13.0.88 
# Build cuda_13.0.r13.0/compiler.36424714_0 

# GPU Hardware Info: 
# NVIDIA H100 80GB HBM3 : 1 

torch._higher_order_ops.triton_kernel_wrap.kernel_side_table.reset_table()

from torch.nn import *
class Repro(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()



    def forward(self, primals_1, tangents_1):
        expand = torch.ops.aten.expand.default(tangents_1, [300]);  tangents_1 = None
        mul = torch.ops.aten.mul.Tensor(primals_1, primals_1)
        tanh = torch.ops.aten.tanh.default(mul);  mul = None
        mul_1 = torch.ops.aten.mul.Tensor(tanh, tanh);  tanh = None
        sub = torch.ops.aten.sub.Tensor(1, mul_1);  mul_1 = None
        mul_2 = torch.ops.aten.mul.Tensor(expand, sub);  expand = sub = None
        mul_3 = torch.ops.aten.mul.Tensor(mul_2, primals_1);  mul_2 = primals_1 = None
        add = torch.ops.aten.add.Tensor(mul_3, mul_3);  mul_3 = None
        return (add,)

def load_args(reader):
    buf0 = reader.storage(None, 1200, device=device(type='cuda', index=0))
    reader.tensor(buf0, (300,), is_leaf=True)  # primals_1
    buf1 = reader.storage(None, 4, device=device(type='cuda', index=0))
    reader.tensor(buf1, (), is_leaf=True)  # tangents_1
load_args._version = 0
mod = Repro()
if __name__ == '__main__':
    from torch._dynamo.repro.after_aot import run_repro
    with torch.no_grad():
        run_repro(mod, load_args, accuracy=False, command='run', save_dir=None, tracing_mode='real', check_str=None)
        # To run it separately, do 
        # mod, args = run_repro(mod, load_args, accuracy=False, command='get_args', save_dir=None, tracing_mode='real', check_str=None)
        # mod(*args)