"""Tasks that end one pass over the data, and what Dask's local schedulers must do about them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dask.callbacks import Callback
from dask.order import order
from dask.task_spec import Task, TaskRef

from .order import RANKING
from .scratch import ScratchFile

#: The name of the tasks that create scratch files.
OPENING = "transpose-open"


class Passed(NamedTuple):
    """The result of a barrier: the files that the pass has written, if any."""

    files: tuple[ScratchFile, ...]


def barrier(key: Any, before: Sequence[Any]) -> Task:
    """A task that waits for the keys `before`, and keeps none of their arrays."""
    _LOCAL_SCHEDULERS.register()
    return Task(key, _pass, *map(TaskRef, before))


def _pass(*results: Any) -> Passed:
    return Passed(tuple(one for one in results if isinstance(one, ScratchFile)))


def _open_first(graph: Any, state: dict[str, Any]) -> None:
    """Chunks would pile up while they wait for a file, or a rank, that is among the last tasks."""

    def is_awaited(key: Any) -> bool:
        return isinstance(key, tuple) and (OPENING in str(key[0]) or RANKING in str(key[0]))

    state["ready"].sort(key=is_awaited)


def _keep_order(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
    """Local schedulers run the newest ready tasks first: here, every read of the next pass.

    Those reads would pile up wherever they are to meet another array, as in `x - lowess(x)`.
    """
    if isinstance(result, Passed):
        if "xsmooth-order" not in state:
            state["xsmooth-order"] = order(graph)
        state["ready"].sort(key=state["xsmooth-order"].get, reverse=True)


def _remove_files(graph: Any, state: dict[str, Any], failed: bool) -> None:
    """A notebook keeps the traceback of an error or interrupt, and with it every result."""
    for result in state.get("cache", {}).values() if failed else ():
        for one in result.files if isinstance(result, Passed) else [result]:
            if isinstance(one, ScratchFile):
                one.remove()


_LOCAL_SCHEDULERS = Callback(start_state=_open_first, posttask=_keep_order, finish=_remove_files)
