"""Runs `triton.autotune` on a file from `pairs`: `python autotuned.py FILE CONFIGS_AS_JSON`.

Prints the first call's duration in seconds and the best config, as JSON. CUDA and Triton startup is excluded.
"""

import json
import re
import runpy
import sys
import tempfile
import time
from pathlib import Path

import torch
import triton
from workloads import create_tensor, run_scale

if __name__ == "__main__":
    configs = json.loads(sys.argv[2])
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        file.write(re.sub(rf", ({'|'.join(configs[0])})=\d+", "", Path(sys.argv[1]).read_text()))
        file.flush()
        pair = runpy.run_path(file.name)
        options = [
            {name: value for name, value in config.items() if name.startswith("num_")} for config in configs
        ]
        triton_configs = [
            triton.Config(
                {name: config[name] for name in config.keys() - launch_options.keys()}, **launch_options
            )
            for config, launch_options in zip(configs, options, strict=True)
        ]
        tuner = pair["ModelNew"].forward.__globals__["kernel"] = triton.autotune(triton_configs, [])(
            pair["kernel"]
        )
        module = pair["ModelNew"](*pair.get("get_init_inputs", list)()).cuda()
        inputs = [tensor.cuda() for tensor in pair["get_inputs"]()]
        warmup_input = create_tensor(256)
        triton.testing.do_bench(lambda: run_scale(warmup_input))
        start_s = time.perf_counter()
        module(*inputs)
        torch.cuda.synchronize()
        print(json.dumps([time.perf_counter() - start_s, configs[triton_configs.index(tuner.best_config)]]))
