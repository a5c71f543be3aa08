"""The progress bar of long calls on data in memory.

`tracking` opens it round a piece of work. Each loop inside that goes through `tracked`
divides its part of the bar evenly among its items, so no caller has to count the work.
"""

import multiprocessing
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import dask

Item = TypeVar("Item")

#: Seconds that work runs before its bar shows.
PATIENCE = 2.0
# Loops inside a smaller part of the bar would not visibly move it.
_FINEST = 0.02
# A bar that opened any later would only flash.
_ALL_BUT_DONE = 0.999
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"


@dataclass
class _Bar:
    name: str
    start: float = field(default_factory=time.monotonic)
    lock: Any = field(default_factory=threading.Lock)
    display: Any = None

    def show(self, done: float) -> None:
        done = min(max(done, 0.0), 1.0)
        if self.display is not None:
            self.display.update(done - self.display.n)
        elif time.monotonic() - self.start >= PATIENCE and done < _ALL_BUT_DONE and _is_wanted():
            from tqdm import tqdm

            self.display = tqdm(
                desc=f"xsmooth: {self.name}", total=1.0, initial=done, miniters=0,
                bar_format=_FORMAT, leave=False,
            )  # fmt: skip


@dataclass
class _Part:
    """A share of the whole bar, and how much of the whole has been done within it."""

    bar: _Bar
    size: float = 1.0
    outer: "_Part | None" = None
    done: float = 0.0

    def move_to(self, done: float) -> None:
        with self.bar.lock:
            part, change = self, done - self.done
            part.done = done
            while part.outer is not None:
                part = part.outer
                part.done += change
            self.bar.show(part.done)


_current: ContextVar[_Part | None] = ContextVar("progress", default=None)


def _is_wanted() -> bool:
    is_worker = multiprocessing.parent_process() is not None
    return bool(dask.config.get("xsmooth.progress", True)) and not is_worker


@contextmanager
def tracking(name: str) -> Iterator[None]:
    """Give the work inside a bar, unless it has one or runs in a worker's thread."""
    if _current.get() is not None or threading.current_thread() is not threading.main_thread():
        yield
        return
    bar = _Bar(name)
    token = _current.set(_Part(bar))
    try:
        yield
    finally:
        _current.reset(token)
        if bar.display is not None:
            bar.display.close()


def tracked(work: Callable[[Item], Any], count: int) -> Callable[[Item], Any]:
    """`work`, to be called `count` times in any threads, moving the bar as each call ends."""
    outer = _current.get()
    if outer is None or outer.size < _FINEST:
        return work
    if outer.done:  # A further pass over the same data starts its part again.
        outer.move_to(0.0)

    def work_and_report(item: Item) -> Any:
        part = _Part(outer.bar, outer.size / count, outer)
        token = _current.set(part)
        try:
            result = work(item)
        finally:
            _current.reset(token)
        part.move_to(part.size)
        return result

    return work_and_report


def map_steps(work: Callable[[Item], Any], items: Collection[Item]) -> list[Any]:
    """The result of `work` on each item, in turn."""
    return list(map(tracked(work, len(items)), items))
