"""What a pair's code was observed to do at run time, as opposed to what its source text names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch

from kernelpair.worker.adapters.codegen import count_compiled_graphs


@dataclass
class RuntimeFeatures:
    uses_torch_compile: bool = False
    graph_replay_count: int = 0

    @property
    def allows_moving_tensors(self) -> bool:
        """A CUDA graph, and code from `torch.compile`, may hold the addresses of inputs and weights."""
        return not (self.uses_torch_compile or self.graph_replay_count)

    @contextmanager
    def observe(self) -> Iterator[None]:
        replay, graph_count = torch.cuda.CUDAGraph.replay, count_compiled_graphs()

        def count_replay(graph: Any) -> None:
            self.graph_replay_count += 1
            replay(graph)

        try:
            with patch.object(torch.cuda.CUDAGraph, "replay", count_replay):
                yield
        finally:
            self.uses_torch_compile |= count_compiled_graphs() > graph_count
