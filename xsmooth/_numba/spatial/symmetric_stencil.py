"""Sums over round windows on a grid that is even along every axis, using both of its symmetries.

For one row of targets, opposite rows of samples are first summed into one line for each distance
along the row. Each moment is then a short sum of those lines, shifted both ways. So a quarter of
the window is visited, once for each monomial across the rows and not once for each moment.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import Kernel
from ..linalg.sparse import STRIP
from ..simd import LANES, compiled, element, inline, load, load_run, splat, store
from .lattice import Lattice
from .stencil import Stencil, plan_sums, sum_strip


class SymmetricStencil(NamedTuple):
    """Like `Tables`, with the terms that they are for."""

    #: For each row of targets and step across rows: a weight's index, a place and its opposite.
    terms: np.ndarray
    #: How many steps reach each four distances along the row.
    counts: np.ndarray
    weights: np.ndarray
    plan: np.ndarray
    taps: np.ndarray


def find_symmetric_stencil(
    lattice: Lattice,
    stencil: Stencil,
    rows: np.ndarray,
    own_rows: np.ndarray,
    kernel: Kernel,
    reach: float,
    exponents: np.ndarray,
) -> SymmetricStencil:
    """The sums of these monomials, for a batch whose panel holds the lattice's `rows`."""
    space, along = lattice.space, lattice.along
    strides = np.array([one.step / (one.scale * reach) for one in space.coordinates])
    slack = space.tolerance / reach
    most = ((1 + slack) / np.abs(strides)).astype(int)
    sizes = np.array([np.inf if one.is_ring else one.values.size for one in space.coordinates])
    most = np.minimum(most, sizes - 1).astype(int)
    most[along] = 0
    steps = np.indices(2 * most + 1).reshape(len(most), -1).T - most
    steps = steps[len(steps) // 2 :]  # The others are their opposites.
    steps = steps[np.linalg.norm(steps * strides, axis=1).argsort()]
    shifts = np.arange(lattice.margin // STRIP * STRIP + STRIP) * strides[along]
    distance = np.hypot(np.linalg.norm(steps * strides, axis=1)[:, None], shifts)
    inside = distance <= 1 + (slack if kernel.closed else -slack)
    inside[:, lattice.margin + 1 :] = False
    weights = inside * kernel(np.where(distance < 1 - slack, distance, 1.0))
    weights[0] /= 2  # These are their own opposites.
    weights[:, 0] /= 2
    counts = inside[:, ::STRIP].sum(axis=0)
    steps, weights, shifts = steps[: counts[0]], weights[: counts[0]], shifts[: inside[0].sum()]

    shape = [
        1 if axis in space.coordinates[along].axes else n for axis, n in enumerate(space.shape)
    ]
    places = np.full(len(lattice.sources) + 1, stencil.blank)
    places[rows] = np.arange(len(rows)) * stencil.width + stencil.margin
    cells, found, exists = np.unravel_index(own_rows, shape), 0, True
    for index, one in enumerate(space.coordinates):
        if index != along:
            (axis,) = one.axes
            moved = cells[axis][:, None, None] + steps[:, index, None] * [1, -1]
            exists = exists & (one.is_ring | ((moved >= 0) & (moved < shape[axis])))
            found = found + moved % shape[axis] * int(np.prod(shape[axis + 1 :]))
    terms = np.empty((len(own_rows), len(steps), 3), np.int64)
    terms[..., 0] = np.arange(len(steps)) * weights.shape[1]
    terms[..., 1:] = places[np.where(exists, found, -1)]

    across, plan = plan_sums(exponents, along, factorised=True)
    factors = np.prod((steps * strides) ** across[:, None], axis=-1)
    plan = np.column_stack([plan, across.sum(axis=1)[plan[:, 1]]])
    taps = shifts ** np.arange(plan[:, 2].max() + 1)[:, None]
    return SymmetricStencil(terms, counts[counts > 0], factors[..., None] * weights, plan, taps)


@inline
def _sum_shifts(
    lines: np.ndarray, width: int, x: int, sign: int, taps: np.ndarray, power: int
) -> Any:
    ahead = behind = splat(lines, 0.0)
    for shift in range(taps.shape[1]):
        tap = element(taps, power * taps.shape[1] + shift)
        ahead += load_run(lines, x + shift * (width + 1), ahead) * tap
        behind += load_run(lines, x + shift * (width - 1), ahead) * tap
    return ahead + behind * sign


@compiled
def sum_symmetric(
    stencil: Stencil,
    mirrors: SymmetricStencil,
    panel: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """As `sum_windows`, for every target."""
    terms, counts, weights, plan, taps = mirrors
    stride, width, margin = stencil.columns // LANES, stencil.width, stencil.margin
    across = width // LANES
    for row in range(len(terms)):
        first = row * terms.shape[1]
        for step in range(len(plan)):
            table, power = plan[step, 1], plan[step, 2]
            for strip in range(len(counts) if not step or table != plan[step - 1, 1] else 0):
                last, at = first + load(counts, strip), table * weights[0].size + strip * STRIP
                for v in range(across):
                    x, to = v * LANES - margin, strip * STRIP * across + v
                    if plan[step, 3] % 2:
                        sum_strip(panel, x, -1, terms, first, last, weights, at, lines, to, across)
                    else:
                        sum_strip(panel, x, 1, terms, first, last, weights, at, lines, to, across)
            to, sign = plan[step, 0] * out.shape[1] + row * stride, 1 - power % 2 * 2
            for v in range(stride):
                store(out, to + v, _sum_shifts(lines, width, v * LANES + margin, sign, taps, power))
