"""Find an even axis, along which all targets have the same window but for a shift.

The samples then form rows along that axis. Windows are listed for one column only, and the sums
run along whole rows. Without such an axis each sample is a row, and the series are the columns.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._model.kernels import GAUSSIAN, Kernel
from ..._model.space import SpatialGeometry, refuse_if_large
from .tuning import LONG_ROW, SHORTEST_FACTORISED_ROW, SHORTEST_ROW

#: In place of the index of a row, column or coordinate that does not exist.
ABSENT = -1


@dataclass(frozen=True)
class Lattice:
    """The samples and targets as rows. With the defaults, each point is a row of its own."""

    #: One column of targets, and the samples at each shift from it, on one side.
    space: SpatialGeometry
    #: (samples of `space`,): the row of each, and its shift along the row.
    rows: np.ndarray
    shifts: np.ndarray
    #: (rows of targets,): the row of samples that is the same points, or `ABSENT`.
    own_rows: np.ndarray
    #: (rows of samples,) and (rows of targets,): where each begins in a flat series, and result.
    sources: np.ndarray
    outputs: np.ndarray
    #: The coordinate along the rows.
    along: int = ABSENT
    #: The flat offsets of a row's samples, to `margin` beyond the targets; `ABSENT` off the ends.
    columns: np.ndarray | None = None
    #: The flat offsets of a row's targets in the result.
    output_columns: np.ndarray | None = None
    #: The largest shift in a window.
    margin: int = 0
    #: The shift that is the same sample on both sides: 0, or half way round the sphere.
    opposite: int = 0
    #: If the kernel factorises: each shift's offset in reaches, from `-margin` to `margin`.
    taps: np.ndarray | None = None
    #: The window is round, and has the same steps to either side along every axis.
    symmetric: bool = False

    @property
    def folded(self) -> bool:
        """Whether each term stands for its mirror image too."""
        return self.along != ABSENT and self.taps is None


def scattered(space: SpatialGeometry) -> Lattice:
    """Each sample as a row of its own."""
    rows, outputs = np.arange(math.prod(space.shape)), np.arange(math.prod(space.target_shape))
    own = space.own_samples()
    own = np.full(len(outputs), ABSENT) if own is None else own
    return Lattice(space, rows, np.zeros_like(rows), own, rows, outputs)


def find_lattice(space: SpatialGeometry, kernel: Kernel, reach: float) -> Lattice:
    """The best rows for windows that all have the same reach."""
    choices = []
    for axis, size in enumerate(space.target_shape):
        index = space.sole_coordinate(axis)
        if index is None or space.own[axis] is None or (space.sphere and index == 1):
            continue
        one = space.coordinates[index]
        if size >= SHORTEST_ROW and abs(one.step) > 2 * space.tolerance * one.scale:
            factorises = kernel.code == GAUSSIAN and space.sphere and index > 1
            rank = factorises and size >= SHORTEST_FACTORISED_ROW, min(size, LONG_ROW), axis
            choices.append((rank, axis, index))
    if not choices or reach <= 2 * space.tolerance or space.coast:
        return scattered(space)
    return _rows_along(space, kernel, reach, *max(choices)[1:])


def _rows_along(
    space: SpatialGeometry, kernel: Kernel, reach: float, axis: int, index: int
) -> Lattice:
    """The lattice whose rows run along an `axis` of the data, which has the coordinate `index`."""
    one, size = space.coordinates[index], space.shape[axis]
    longitude, step = space.sphere and index == 0, one.step
    extent, period = space.extent(index, reach), one.period
    ring = one.is_ring
    # Windows that cross the gap of an incomplete ring find their samples at the far end.
    crosses = not ring and 0 < period <= (size - 1) * abs(step) + extent
    most = size - 1 if not ring else size // 2 if longitude else np.inf
    margin = size - 1 if crosses else int(min(extent / abs(step), most))
    count = math.prod(space.shape) // size
    refuse_if_large(count * 24 * (margin * ring), "the periodic images of the samples")
    taps = None
    if kernel.code == GAUSSIAN and not longitude and not crosses:
        taps = np.arange(-margin, margin + 1) * (step / (one.scale * reach))

    shape = [-1 if other == axis else 1 for other in range(len(space.own))]
    shifts = np.arange(margin + 1 if taps is None else 1).reshape(shape)
    column = replace(one, values=shifts * step, period=one.period * crosses)
    own = tuple(slice(1) if other == axis else cut for other, cut in enumerate(space.own))
    first_column = replace(space.with_coordinate(index, column), own=own)
    sources, stride = _row_starts(space.shape, axis)
    outputs, output_stride = _row_starts(space.target_shape, axis)
    rows = np.broadcast_to(np.arange(count).reshape(sources.shape), first_column.shape).reshape(-1)
    own_samples = first_column.own_samples()
    first, last, _ = (space.own[axis] or slice(None)).indices(size)
    columns = np.arange(first - margin, last + margin)
    columns = columns % size if ring else columns
    return Lattice(
        space=first_column,
        rows=rows,
        shifts=np.broadcast_to(shifts, first_column.shape).reshape(-1),
        own_rows=np.full(outputs.size, ABSENT) if own_samples is None else rows[own_samples],
        sources=sources.reshape(-1),
        outputs=outputs.reshape(-1),
        along=index,
        columns=np.where((columns >= 0) & (columns < size), columns * stride, ABSENT),
        output_columns=np.arange(last - first) * output_stride,
        margin=margin,
        opposite=size // 2 if ring and longitude and size % 2 == 0 else 0,
        taps=taps,
        symmetric=taps is None and not crosses and _is_even_grid(space, index),
    )


def _is_even_grid(space: SpatialGeometry, along: int) -> bool:
    """Whether each coordinate has an even axis of its own, with no seam across the rows."""
    return not (space.sphere or None in space.own or len(space.coordinates) == 1) and all(
        one.step
        and space.sole_coordinate(one.axes[0]) == index
        and (one.is_ring or not one.period or index == along)
        for index, one in enumerate(space.coordinates)
    )


def _row_starts(shape: tuple[int, ...], axis: int) -> tuple[np.ndarray, int]:
    """The flat index of each row's first element, and the step along a row."""
    ranges = [np.arange(1 if other == axis else size) for other, size in enumerate(shape)]
    return np.ravel_multi_index(np.ix_(*ranges), shape), math.prod(shape[axis + 1 :])
