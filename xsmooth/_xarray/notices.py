"""Warnings that point at the user's own line, and that the chunks of one call do not repeat."""

import inspect
import os
import uuid
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from dask.tokenize import normalize_token

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_CALL: ContextVar[str | None] = ContextVar("call", default=None)
#: For each call and message that this process has warned of, a mark of the one who did.
_GIVEN: dict[tuple[str, str], object] = {}


class WarnsOnce:
    """A function of blocks that gives each of its warnings once in a process."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.call = function, uuid.uuid4().hex

    def __dask_tokenize__(self) -> Any:
        return normalize_token(self.function)  # Equal calls still share their tasks.

    def __call__(self, *arguments: Any) -> Any:
        previous = _CALL.set(self.call)
        try:
            return self.function(*arguments)
        finally:
            _CALL.reset(previous)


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
