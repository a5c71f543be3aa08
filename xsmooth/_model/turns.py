"""Angles as differences."""

from typing import Any


def whole_turns(angles: Any, turn: float) -> Any:
    """The nearest multiple of `turn`. A difference less this goes the shorter way round."""
    return turn * (angles / turn).round()
