# Repeats a failed check. It needs kernelpair, and exits with 1 while the fault is there.
#
# wrong, checked on interpreter: With inputs of both signs, 201 of 400 elements of output are -1 times what
# they should be, at worst 0.993652 for -0.993652 at [1, 47].

from kernelpair.api import rerun

PAIR = {'name': 'wrong',
 'file': '/proc/self/cwd/wrong.py',
 'reference': {'source': {'path': '/proc/self/cwd/wrong.py',
                          'text': 'import torch\n'
                                  'import triton\n'
                                  'import triton.language as tl\n'
                                  'from torch import nn\n'
                                  '\n'
                                  'class Model(nn.Module):\n'
                                  '    def __init__(self):\n'
                                  '        super().__init__()\n'
                                  '        pass\n'
                                  '\n'
                                  '    def forward(self, x):\n'
                                  '        return 2 * x\n'
                                  '\n'
                                  'def get_inputs():\n'
                                  '    return [torch.rand(4, 100)]\n'
                                  'import torch\n'
                                  'import triton\n'
                                  'import triton.language as tl\n'
                                  'from torch import nn\n'
                                  '\n'
                                  '@triton.jit\n'
                                  'def elementwise(x_ptr, y_ptr, n, BLOCK: tl.constexpr):\n'
                                  '    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n'
                                  '    x = tl.load(x_ptr + i, mask=i < n)\n'
                                  '    tl.store(y_ptr + i, 2 * tl.abs(x), mask=i < n)\n'
                                  '\n'
                                  'def launch(x):\n'
                                  '    y = torch.empty_like(x)\n'
                                  '    elementwise[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), '
                                  'BLOCK=256)\n'
                                  '    return y\n'
                                  '\n'
                                  'class ModelNew(nn.Module):\n'
                                  '    def __init__(self):\n'
                                  '        super().__init__()\n'
                                  '        pass\n'
                                  '\n'
                                  '    def forward(self, x):\n'
                                  '        return launch(x)\n'},
               'entry': 'Model'},
 'kernel': {'source': {'path': '/proc/self/cwd/wrong.py',
                       'text': 'import torch\n'
                               'import triton\n'
                               'import triton.language as tl\n'
                               'from torch import nn\n'
                               '\n'
                               'class Model(nn.Module):\n'
                               '    def __init__(self):\n'
                               '        super().__init__()\n'
                               '        pass\n'
                               '\n'
                               '    def forward(self, x):\n'
                               '        return 2 * x\n'
                               '\n'
                               'def get_inputs():\n'
                               '    return [torch.rand(4, 100)]\n'
                               'import torch\n'
                               'import triton\n'
                               'import triton.language as tl\n'
                               'from torch import nn\n'
                               '\n'
                               '@triton.jit\n'
                               'def elementwise(x_ptr, y_ptr, n, BLOCK: tl.constexpr):\n'
                               '    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n'
                               '    x = tl.load(x_ptr + i, mask=i < n)\n'
                               '    tl.store(y_ptr + i, 2 * tl.abs(x), mask=i < n)\n'
                               '\n'
                               'def launch(x):\n'
                               '    y = torch.empty_like(x)\n'
                               '    elementwise[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)\n'
                               '    return y\n'
                               '\n'
                               'class ModelNew(nn.Module):\n'
                               '    def __init__(self):\n'
                               '        super().__init__()\n'
                               '        pass\n'
                               '\n'
                               '    def forward(self, x):\n'
                               '        return launch(x)\n'},
            'entry': 'ModelNew'},
 'setup': {'dtype': 'float16'}}

result = rerun(PAIR, seed=0, backward=False)
print(result)
raise SystemExit(result.verdict != "correct")
