"""Operators with long rows: whole tiles are summed at once, in runs that limit the rounding."""

from typing import Any, NamedTuple

import numpy as np

from ..simd import LANES, compiled, element, keep_rolled, load, splat, store
from .sparse import Operator

# Terms that are summed before they join the total, which keeps long float32 sums within 3e-6.
_RUN = 128


class Stage(NamedTuple):
    """An operator that is applied over and over, each time `step` rows further on."""

    operator: Operator
    step: int

    @classmethod
    def of(cls, matrix: np.ndarray, rows: np.ndarray, step: int, dtype: np.dtype) -> "Stage":
        """From a matrix of whole tiles, (outputs, terms), and the row that each term reads."""
        tiles = matrix.reshape(-1, LANES, len(rows)).transpose(0, 2, 1)
        used = tiles.any(axis=2)
        starts = np.r_[0, used.sum(axis=1).cumsum()]
        outputs, weights = LANES * np.arange(len(starts)), tiles[used].astype(dtype, order="C")
        return cls(Operator(starts, outputs, rows[np.nonzero(used)[1]], weights), step)


@compiled
def apply_stage(
    stage: Stage, repeats: int, panel: np.ndarray, first: int, out: np.ndarray, to: int, adds: bool
) -> None:
    """Apply a stage from the panel's row `first` on; write, or add, from row `to` of `out` on.

    All eight sums of a tile stay in registers, which nearly doubles the speed of `sparse.apply`.

    panel, out : (batches, rows, lanes).
    """
    starts, outputs, rows, weights = stage.operator
    zero = splat(panel, 0.0)
    for batch in range(len(panel)):
        for repeat in range(repeats):
            base = batch * panel.shape[1] + first + repeat * stage.step
            for tile in range(len(starts) - 1):
                output = batch * out.shape[1] + to + repeat * outputs[-1] + outputs[tile]
                for k in range(0 if adds else LANES):
                    store(out, output + k, zero)
                for run in range(starts[tile], starts[tile + 1], _RUN):
                    a = b = c = d = e = f = g = h = zero
                    for term in range(run, min(run + _RUN, starts[tile + 1])):
                        keep_rolled()
                        row: Any = load(panel, base + load(rows, term))
                        at = term * LANES
                        a += row * element(weights, at)
                        b += row * element(weights, at + 1)
                        c += row * element(weights, at + 2)
                        d += row * element(weights, at + 3)
                        e += row * element(weights, at + 4)
                        f += row * element(weights, at + 5)
                        g += row * element(weights, at + 6)
                        h += row * element(weights, at + 7)
                    sums = a, b, c, d, e, f, g, h
                    for k in range(LANES):
                        store(out, output + k, load(out, output + k) + sums[k])
