"""Cut a space along the axes that are lines, so that the parts can be fitted apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .arrange import arrange
from .axis import PerSeriesAxis, SharedAxis
from .options import Fit
from .plan import Part
from .space import Coordinate, SpatialGeometry


def line_along(
    outline: SpatialGeometry, known: Sequence[Coordinate | None], axis: int, fit: Fit
) -> SharedAxis | None:
    """The axis as a line whose windows hold those of the space; None if it must stay whole."""
    index = next((i for i, one in enumerate(known) if one and one.axes == (axis,)), None)
    if index is None or outline.own[axis] is None:
        return None
    # The coordinates that are unknown here add their rounding to every window.
    placeholder = Coordinate(np.zeros((1,) * len(outline.own)), tolerance=0.25)
    space = replace(outline, coordinates=tuple(one or placeholder for one in known))
    one, extent = space.coordinates[index], space.extent(index, fit.window.kernel.support)
    if one.period and extent > one.period / 8:
        return None
    positions = one.values.reshape(-1)
    unsorted = PerSeriesAxis(
        positions=positions,
        at=None,
        period=one.period,
        tolerance=np.array([one.tolerance]),
        bandwidth=extent / fit.window.kernel.support,
        size=len(positions),
    )
    line = arrange(unsorted, fit)
    return line if line.ordered else None


def cut_space(space: SpatialGeometry, parts: Sequence[Part]) -> SpatialGeometry:
    """The space of one part of each axis."""
    for axis, (part, start) in enumerate(parts):
        if part is None:
            continue
        space = replace(space, own=(*space.own[:axis], part.originals, *space.own[axis + 1 :]))
        if not part.positions.size:  # Positions on several axes come cut as the values are.
            continue
        index = next(i for i, one in enumerate(space.coordinates) if one.axes == (axis,))
        one = space.coordinates[index]
        cycles, rows = np.divmod(part.rows + start, one.values.size)
        values, step = one.values.reshape(-1)[rows], one.step
        if cycles.any():
            values = values + cycles * np.copysign(one.period, part.unit)
            step *= one.is_ring
        shape = [-1 if other == axis else 1 for other in range(len(parts))]
        cut = replace(one, values=values.reshape(shape), step=step, period=0.0)
        space = space.with_coordinate(index, cut)
    return space
