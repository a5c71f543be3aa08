"""A map as rows to be transformed, and whether `wide_windows` is then cheaper than direct sums."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..._model.kernels import GAUSSIAN
from ..._model.options import Fit
from ..._model.space import MOST_BYTES, SpatialGeometry
from ..linalg.strips import STRIP
from .lattice import Lattice
from .polynomial import Polynomial
from .tuning import (
    DIRECT_TERM_COST,
    KERNEL_TRANSFORM_COST,
    ROW_OVERHEAD,
    SPECTRAL_TERM_COST,
    TRANSFORM_COST,
)

#: Rows of targets that are summed at a time.
BAND = 2 * STRIP


class RowGrid(NamedTuple):
    """A map as rows along an even coordinate, with the other coordinate sorted across them."""

    space: SpatialGeometry
    along: int
    reach: float
    #: The length of the transforms: a ring's own, or one that keeps the ends of a row apart.
    length: int

    @property
    def positions(self) -> np.ndarray:
        return self.space.coordinates[1 - self.along].values.reshape(-1)

    @property
    def target_rows(self) -> range:
        (axis,) = self.space.coordinates[1 - self.along].axes
        return range(self.space.shape[axis])[self.space.own[axis] or slice(None)]

    @property
    def is_mirrored(self) -> bool:
        """Whether the last rows have the windows of the first, upside down."""
        rows, positions = self.target_rows, self.positions
        centre = 0 if self.space.sphere else positions[0] + positions[-1]
        error = np.abs(positions + positions[::-1] - centre).max()
        extent = self.reach * self.space.coordinates[1 - self.along].scale
        return rows.start + rows.stop == len(positions) and error < 1e-13 * extent

    def rows_near(self, row: int) -> slice:
        """The rows of samples that the windows of a row can hold."""
        extent = self.space.extent(1 - self.along, self.reach)
        near = np.flatnonzero(np.abs(self.positions - self.positions[row]) <= extent)
        return slice(int(near[0]), int(near[-1]) + 1)

    def margin(self, row: int) -> int:
        """The largest shift in the windows of a row."""
        one, space = self.space.coordinates[self.along], self.space
        if space.sphere:
            space = space.with_coordinate(1, replace(space.coordinates[1], at=self.positions[row]))
        extent = space.extent(self.along, self.reach)
        most = one.values.size // 2 if one.is_ring else one.values.size - 1
        crosses = space.sphere and not one.is_ring and most * abs(one.step) + extent >= 360
        return most if crosses else int(min(extent / abs(one.step) + 1, most))


def find_row_grid(
    space: SpatialGeometry,
    lattice: Lattice,
    alike: list[np.ndarray],
    valid: np.ndarray,
    reach: float,
    fit: Fit,
) -> RowGrid | None:
    """The rows to transform, if there are any and that is cheaper than the direct sums."""
    if space.ndim != 2 or len(space.coordinates) != 2 or None in space.own:
        return None
    if lattice.columns is None or None in map(space.sole_coordinate, range(2)):
        return None
    along = lattice.along
    one, other = space.coordinates[along], space.coordinates[1 - along]
    steps, extent = np.diff(other.values.reshape(-1)), reach * one.scale
    if not (0 < 2 * abs(one.step) < extent and ((steps > 0).all() or (steps < 0).all())):
        return None
    if space.sphere:
        if extent > 170 and fit.degree:  # The antipode has no direction.
            return None
    elif fit.window.kernel.code == GAUSSIAN or other.period:
        return None
    elif one.period and not (one.is_ring and 2 * extent + abs(one.step) < one.period):
        return None

    grid = RowGrid(space, along, reach, one.values.size)
    if not one.is_ring:
        margin = max(grid.margin(grid.target_rows[end]) for end in (0, -1))
        grid = grid._replace(length=fft.next_fast_len(one.values.size + margin, real=True))
    return grid if _transforms_pay(grid, alike, valid, fit) else None


def _transforms_pay(grid: RowGrid, alike: list[np.ndarray], valid: np.ndarray, fit: Fit) -> bool:
    space, polynomial = grid.space, Polynomial.of(2, fit.degree)
    rows = grid.target_rows
    some = [rows[int((k + 0.5) * len(rows) / 8)] for k in range(8)]
    heights = np.array([len(grid.positions[grid.rows_near(row)]) for row in some])
    terms, height = np.mean(heights * [grid.margin(row) for row in some]), heights.mean()
    if 8 * BAND * heights.max() * grid.length > MOST_BYTES // 2:
        return False
    # The direct sums skip land. If it is to be filled, they must still do much of it.
    land = np.mean(np.packbits(valid) == 0)
    terms *= max(1 - 1.5 * land, 0.1) / 1.5 if fit.fill else 1 - land
    if not space.sphere and fit.degree:  # The symmetric stencil.
        terms /= 3
    moments = len(polynomial.exponents)
    sums = sum(map(len, alike)) * polynomial.size + len(alike) * moments
    columns = space.target_shape[space.coordinates[grid.along].axes[0]]
    kernels = moments * (height * grid.length * KERNEL_TRANSFORM_COST + ROW_OVERHEAD)
    fields = sums * grid.length * (TRANSFORM_COST + height * SPECTRAL_TERM_COST)
    return fields + kernels / (1 + grid.is_mirrored) < sums * columns * terms * DIRECT_TERM_COST
