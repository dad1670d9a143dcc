"""Records the allocator's history for one call, which torch exposes only through private functions."""

from collections.abc import Callable, Container
from dataclasses import replace

import torch

from kernelpair.model.measurements import Allocation
from kernelpair.model.pair import Location

MAX_ALLOCATION_COUNT = 2000
_MAX_EVENT_COUNT = 1_000_000


def trace_allocations(call: Callable[[], object], user_files: Container[str]) -> tuple[Allocation, ...]:
    torch.cuda.synchronize()
    torch.cuda.memory._record_memory_history(
        context="alloc", stacks="python", max_entries=_MAX_EVENT_COUNT, clear_history=True
    )
    try:
        outputs = call()
        events = torch.cuda.memory._snapshot()["device_traces"][0]
        del outputs
    finally:
        torch.cuda.memory._record_memory_history(None)
    allocations: list[Allocation] = []
    live_indices: dict[int, int] = {}
    step = 0
    for event in events:
        if event["action"] == "alloc" and len(allocations) < MAX_ALLOCATION_COUNT:
            user_locations = (
                Location(frame["filename"], frame["line"])
                for frame in event.get("frames", ())
                if frame["filename"] in user_files
            )
            live_indices[event["addr"]] = len(allocations)
            allocations.append(Allocation(event["size"], step, None, next(user_locations, None)))
        elif event["action"] == "free_requested" and event["addr"] in live_indices:
            index = live_indices.pop(event["addr"])
            allocations[index] = replace(allocations[index], freed_at=step)
        else:
            continue
        step += 1
    return tuple(allocations)
