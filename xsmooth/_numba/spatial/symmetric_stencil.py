"""Sums over round windows on a grid that is even along every axis, using both of its symmetries.

For one row of targets, opposite rows of samples are first summed into one line for each distance
along the row. Each moment is then a short sum of those lines, shifted both ways. So a quarter of
the window is visited, once for each monomial across the rows and not once for each moment.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import Kernel
from ..linalg.strips import STRIP
from ..simd import LANES, compiled, element, inline, load, load_run, splat, store
from .lattice import Lattice
from .pairs import is_inside, weigh
from .stencil import DEGREE_ACROSS, POWER, SUM, TABLE, Stencil, plan_sums, sum_strip


class SymmetricStencil(NamedTuple):
    """Like `WeightTables`, with the terms that they are for. A step leads to another row."""

    #: (rows of targets, steps, 3), shortest step first: the flat index of its weights in a table,
    #: the place that it leads to, and the opposite place.
    terms: np.ndarray
    #: (strips of shifts,): how many steps have each `STRIP` shifts along the row in the window.
    counts: np.ndarray
    #: (tables, steps, shifts padded to strips): the kernel times a monomial across the rows.
    weights: np.ndarray
    #: (sums, 4), in the order of their tables: see `SUM`.
    plan: np.ndarray
    #: (powers, shifts): the powers of each shift's offset.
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
    """The sums of these monomials, for a block whose panel holds the lattice's `rows`."""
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
    inside = is_inside(kernel, distance, slack)
    inside[:, lattice.margin + 1 :] = False
    weights = inside * weigh(kernel, distance, slack)
    weights[0] /= 2  # These are their own opposites.
    weights[:, 0] /= 2
    counts = inside[:, ::STRIP].sum(axis=0)
    steps, weights, shifts = steps[: counts[0]], weights[: counts[0]], shifts[: inside[0].sum()]

    shape = [
        1 if axis in space.coordinates[along].axes else n for axis, n in enumerate(space.shape)
    ]
    places = np.full(len(lattice.sources), stencil.blank)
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
    terms[..., 1:] = np.where(exists, places[found], stencil.blank)

    across, plan = plan_sums(exponents, along, factorised=True)
    factors = np.prod((steps * strides) ** across[:, None], axis=-1)
    plan = np.column_stack([plan, across.sum(axis=1)[plan[:, TABLE]]])
    taps = shifts ** np.arange(plan[:, POWER].max() + 1)[:, None]
    return SymmetricStencil(terms, counts[counts > 0], factors[..., None] * weights, plan, taps)


@inline
def _sum_shifts(
    lines: np.ndarray, width: int, x: int, sign: int, taps: np.ndarray, power: int
) -> Any:
    """One vector of a moment: each line at its own shift ahead, plus `sign` times that behind.

    lines : (shifts, width) as vectors; the targets are at flat index `x` of the first line.
    taps : (powers, shifts), of which row `power` weighs the lines.
    """
    ahead = behind = splat(lines, 0.0)
    for shift in range(taps.shape[1]):
        tap = element(taps, power * taps.shape[1] + shift)
        ahead += load_run(lines, x + shift * (width + 1), ahead) * tap
        behind += load_run(lines, x + shift * (width - 1), ahead) * tap
    return ahead + behind * sign


@compiled
def sum_symmetric(
    stencil: Stencil,
    symmetric: SymmetricStencil,
    panel: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum a panel over every window, with the weights of each of the symmetric stencil's sums.

    lines : (1, shifts padded to strips * width // LANES, LANES), scratch.
    out : (sums, vectors of targets, LANES), receives the sums; targets are in row-major order.
    """
    terms, counts, weights, plan, taps = symmetric
    stride, width, margin = stencil.columns // LANES, stencil.width, stencil.margin
    across = width // LANES
    for row in range(len(terms)):
        first = row * terms.shape[1]
        for step in range(len(plan)):
            table, power = plan[step, TABLE], plan[step, POWER]
            for strip in range(len(counts) if not step or table != plan[step - 1, TABLE] else 0):
                last, at = first + load(counts, strip), table * weights[0].size + strip * STRIP
                for v in range(across):
                    x, to = v * LANES - margin, strip * STRIP * across + v
                    if plan[step, DEGREE_ACROSS] % 2:
                        sum_strip(panel, x, -1, terms, first, last, weights, at, lines, to, across)
                    else:
                        sum_strip(panel, x, 1, terms, first, last, weights, at, lines, to, across)
            to, sign = plan[step, SUM] * out.shape[1] + row * stride, 1 - power % 2 * 2
            for v in range(stride):
                store(out, to + v, _sum_shifts(lines, width, v * LANES + margin, sign, taps, power))
