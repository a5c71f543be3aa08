"""Warnings that point at the user's own line, and that the chunks of one call do not repeat."""

import inspect
import os
import uuid
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from dask.tokenize import normalize_token

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_CALL: ContextVar[str | None] = ContextVar("call", default=None)
#: The node and the variable that are being worked on, where there are several.
_SUBJECT: ContextVar[tuple[Hashable, ...]] = ContextVar("subject", default=())
#: For each call and message that this process has warned of, a mark of the one who did.
_GIVEN: dict[tuple[str, str], object] = {}


class WarnsOnce:
    """A function of blocks that gives each of its warnings once in a process."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.call = function, uuid.uuid4().hex
        self.subject = _SUBJECT.get()

    def __dask_tokenize__(self) -> Any:
        return normalize_token(self.function)  # Equal calls still share their tasks.

    def __call__(self, *arguments: Any) -> Any:
        previous = _CALL.set(self.call)
        try:
            with naming(None if _SUBJECT.get() else self.subject):
                return self.function(*arguments)
        finally:
            _CALL.reset(previous)


@contextmanager
def naming(key: Hashable) -> Iterator[None]:
    """Let `warn_of_variable` name a node, a variable, or a tuple of those."""
    names = () if key is None else key if isinstance(key, tuple) else (key,)
    previous = _SUBJECT.set(_SUBJECT.get() + names)
    try:
        yield
    finally:
        _SUBJECT.reset(previous)


def warn_of_variable(message: str) -> None:
    """A warning about one variable's values, which need not hold for the others."""
    subject = "/".join(map(str, _SUBJECT.get()))
    warn(f"{message}. This is about {subject!r}" if subject else message)


def warn(message: str) -> None:
    call, mark = _CALL.get(), object()
    if call and _GIVEN.setdefault((call, message), mark) is not mark:
        return
    frames, frame = [], inspect.currentframe()
    while frame is not None:
        frames.append(frame.f_code.co_filename)
        frame = frame.f_back
    outermost = max(depth for depth, name in enumerate(frames) if name.startswith(_PACKAGE))
    warnings.warn(message, UserWarning, stacklevel=outermost + 2)
