"""Have Dask work through blocks in a given order, so that few chunks are alive at once.

Left alone, Dask takes the results of a graph in the alphabetical order of their keys. With halos
along the first axis, that keeps a whole cross-section of the archive in memory. Before the key, it
looks at how many tasks lie upstream, counted once for each path. So a few empty tasks, shared by
all blocks, can give each block a rank. No block waits for another, and slices still cull.

Ranks count for nothing where the results meet in one task, as in a reduction or a deferred write.
There only dependencies do, so `InOrder` adds some when a large array is computed whole.
"""

import math
from collections.abc import Sequence
from typing import Any

from dask.highlevelgraph import MaterializedLayer
from dask.task_spec import Task, TaskRef

#: What the names of the empty tasks have in them.
RANKING = "-order-"
# With fewer blocks than this, in a bulky array or in any other, the order hardly matters.
_FEWEST_BULKY, _FEWEST = 6, 64
# Ranks lie 2 ** this apart, more than neighbouring blocks differ in their real tasks.
_SPACING = 3
# Blocks in a chain. The time that Dask takes to order a chain grows with its square.
_CHAIN = 64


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
        # With nothing upstream, a task would run last, and keep its blocks waiting.
        return add((level, rank), [doubling[0], *(task for bit, task in bits if rank >> bit & 1)])

    base = math.isqrt(count)
    coarse = [worth(1, rank) for rank in range(0, count, base)]
    fine = [worth(2, rank) for rank in range(base)]
    return [(coarse[rank // base], fine[rank % base]) for rank in reversed(range(count))]


def after(function: Any, skipped: int, *arguments: Any) -> Any:
    return function(*arguments[skipped:])


class InOrder(MaterializedLayer):
    """Unless it is sliced, each block waits until the chunks of those before it have been read.

    blocks : first to last, the keys of tasks of the form `(call, len(waits), *waits, *arguments)`.
    """

    def __init__(self, graph: dict[Any, Any], blocks: Sequence[Any], name: str) -> None:
        super().__init__(graph)
        self.blocks, self.name = blocks, name

    def cull(self, keys: set[Any], all_hlg_keys: Any) -> Any:
        layer = self._chained() if keys.issuperset(self.blocks) else self.mapping
        return MaterializedLayer(layer, self.annotations).cull(keys, all_hlg_keys)

    def _chained(self) -> dict[Any, Any]:
        graph = dict(self.mapping)
        for first in range(0, len(self.blocks), _CHAIN):
            before, read = list[TaskRef](), set[Any]()
            for key in self.blocks[first : first + _CHAIN]:
                task = graph[key]
                graph[key] = Task(
                    key, task.func, task.args[0] + len(before), *before, *task.args[1:]
                )
                new = self._chunks_of(task) - read
                link: Any = (self.name, 3, *key[1:])
                read |= new
                graph[link] = Task(link, _nothing, *before, *map(TaskRef, sorted(new, key=str)))
                before = [TaskRef(link)]
        return graph

    def _chunks_of(self, task: Task) -> set[Any]:
        """The chunks from other layers that a block takes, whole or through a copy of a part."""
        own = [key for key in task.dependencies if key in self.mapping and key[0] != self.name]
        direct = {key for key in task.dependencies if key not in self.mapping}
        return direct.union(*(self.mapping[key].dependencies for key in own))
