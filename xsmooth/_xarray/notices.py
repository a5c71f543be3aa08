"""Warnings that point at the user's own line."""

import inspect
import os
import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1]) + os.sep


def warn(message: str) -> None:
    frames, frame = [], inspect.currentframe()
    while frame is not None:
        frames.append(frame.f_code.co_filename)
        frame = frame.f_back
    outermost = max(depth for depth, name in enumerate(frames) if name.startswith(_PACKAGE))
    warnings.warn(message, UserWarning, stacklevel=outermost + 2)
