"""Captures a call as a CUDA graph, and extracts one kernel from it, for which torch has no API."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from cuda.bindings import driver

_KERNEL = driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL
_MEMSET = driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_MEMSET


def capture(call: Callable[[], object], *, editable: bool = False) -> torch.cuda.CUDAGraph:
    graph, stream = torch.cuda.CUDAGraph(keep_graph=editable), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):  # a capture that fails does not restore the stream
        call()  # libraries set up a workspace for each stream, which cannot be done while capturing
        with torch.cuda.graph(graph, stream=stream):
            call()
    return graph


@contextmanager
def extract_kernel(
    graph: torch.cuda.CUDAGraph, kernel_index: int, grid: tuple[int, int, int], repeat_count: int
) -> Iterator[Callable[[], object]]:
    """Yield a function that launches the kernel at `kernel_index` in `graph`, `repeat_count` times."""
    full_graph = driver.CUgraph(graph.raw_cuda_graph())
    nodes = _check_status(
        driver.cuGraphGetNodes(full_graph, _check_status(driver.cuGraphGetNodes(full_graph))[1])
    )[0]
    node_types = [_check_status(driver.cuGraphNodeGetType(node))[0] for node in nodes]
    node_index = next(
        iter([index for index, node_type in enumerate(node_types) if node_type == _KERNEL][kernel_index:]),
        None,
    )
    parameters = (
        None if node_index is None else _check_status(driver.cuGraphKernelNodeGetParams(nodes[node_index]))[0]
    )
    if (
        node_index is None
        or parameters is None
        or (parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ) != grid
    ):
        raise RuntimeError("the call launches different kernels when it is captured")

    with ExitStack() as stack:

        def clone_subgraph(first_index: int) -> Any:
            (subgraph,) = _check_status(driver.cuGraphClone(full_graph))
            stack.callback(driver.cuGraphDestroy, subgraph)
            for node in (*nodes[:first_index], *nodes[node_index + 1 :]):
                _check_status(
                    driver.cuGraphDestroyNode(_check_status(driver.cuGraphNodeFindInClone(node, subgraph))[0])
                )
            return subgraph

        def create_launcher(subgraph: Any) -> Callable[[], object]:
            (executable,) = _check_status(driver.cuGraphInstantiate(subgraph, 0))
            stack.callback(driver.cuGraphExecDestroy, executable)
            stream = driver.CUstream(torch.cuda.current_stream().cuda_stream)
            return lambda: _check_status(driver.cuGraphLaunch(executable, stream))

        # Recompute the kernel's inputs, which a later kernel may have overwritten.
        create_launcher(clone_subgraph(0))()
        # A memset directly before a kernel resets its counters and locks, so it is kept.
        kernel_graph = clone_subgraph(node_index - (node_index > 0 and node_types[node_index - 1] == _MEMSET))
        dependencies: list[Any] = []
        (chain,) = _check_status(driver.cuGraphCreate(0))
        stack.callback(driver.cuGraphDestroy, chain)
        for _ in range(repeat_count):
            dependencies = _check_status(
                driver.cuGraphAddChildGraphNode(chain, dependencies, len(dependencies), kernel_graph)
            )
        yield create_launcher(chain)


def _check_status(result: tuple[Any, ...]) -> list[Any]:
    status, *values = result
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the CUDA driver returned {status.name}")
    return values
