"""Have Dask work through blocks in a given order, so that few chunks are alive at once.

Left alone, Dask takes the results of a graph in the alphabetical order of their keys. With halos
along the first axis, that keeps a whole cross-section of the archive in memory. Before the key, it
looks at how many tasks lie upstream, counted once for each path. So a few empty tasks, shared by
all blocks, can give each block a rank. No block waits for another, and slices still cull.
"""

import math
from typing import Any

from dask.task_spec import Task, TaskRef

# With fewer blocks than this, in a bulky array or in any other, the order hardly matters.
_FEWEST_BULKY, _FEWEST = 6, 64
# Ranks lie 2 ** this apart, more than neighbouring blocks differ in their real tasks.
_SPACING = 3


def _nothing(*_: None) -> None:
    return None


def ranks(count: int, bulky: bool, name: str, graph: dict[Any, Any]) -> list[tuple[TaskRef, ...]]:
    """For each of `count` blocks, first to last, the tasks to depend on; they join `graph`."""
    if count < (_FEWEST_BULKY if bulky else _FEWEST):
        return [()] * count

    def add(label: tuple[Any, ...], upstream: list[TaskRef]) -> TaskRef:
        key = (name, *label)
        graph[key] = Task(key, _nothing, *upstream)
        return TaskRef(key)

    doubling: list[TaskRef] = []
    for bit in range(count.bit_length() + _SPACING):
        doubling.append(add((0, bit), doubling))

    def worth(level: int, rank: int) -> TaskRef:
        bits = enumerate(doubling[_SPACING:])
        return add((level, rank), [task for bit, task in bits if rank >> bit & 1])

    base = math.isqrt(count)
    coarse = [worth(1, rank) for rank in range(0, count, base)]
    fine = [worth(2, rank) for rank in range(base)]
    return [(coarse[rank // base], fine[rank % base]) for rank in reversed(range(count))]
