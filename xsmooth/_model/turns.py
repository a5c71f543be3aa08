"""Angles, which are the same a whole turn on: their differences, and the range of results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .estimator import Block, Piece


def whole_turns(angles: Any, turn: float) -> Any:
    """The nearest multiple of `turn`. A difference less this goes the shorter way round."""
    return turn * (angles / turn).round()


@dataclass(frozen=True)
class AngleRange:
    """The one turn that results lie in. Estimators give them within half a turn of zero."""

    turn: float
    #: Where it starts...
    lowest: float
    #: ...unless the samples of a series show that theirs starts at 0, or at minus half a turn.
    follows_samples: bool

    def evidence(self, ndim: int, piece: Piece) -> dict[str, np.ndarray]:
        """Whether each series, along the last `ndim` axes, has samples that show either."""
        values, axes = piece.values, tuple(range(-ndim, 0))
        finite = np.isfinite(values)
        return {
            "past_half": (finite & (values > 0.500001 * self.turn)).any(axes),
            "negative": (finite & (values < 0)).any(axes),
        }

    def impose(
        self, function: Callable[[Block], Any], names: Sequence[str], block: Block
    ) -> Mapping[str, np.ndarray]:
        """The function's outputs, with the first of `names` in range and the others beside it.

        If it `follows_samples`, the `evidence` of the whole series ends the block's extras.
        """
        turn, start = self.turn, np.asarray(self.lowest)
        if self.follows_samples:
            *extras, past_half, negative = block.extras
            start = np.where(past_half, 0.0, np.where(negative, -turn / 2, start))
            block = replace(block, extras=extras)
        found = function(block)
        angles = found[names[0]]
        is_below, end = angles < start, (start + turn).astype(angles.dtype)
        shift = is_below * angles.dtype.type(turn)
        # A hair below the start rounds up to a whole turn.
        is_at_end = angles + shift >= end
        shift[is_at_end] -= turn
        for name in names:
            found[name] += shift
        np.copyto(angles, start, where=is_at_end)
        return found
