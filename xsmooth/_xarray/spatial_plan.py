"""How the blocks of a fit across several dimensions get their geometry, and where they are cut."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np

from .._dask.arrays import Chunks, is_lazy
from .._model.axis import SharedAxis
from .._model.cell_areas import cell_areas
from .._model.options import Fit
from .._model.partition import cut_space, line_along
from .._model.plan import Part, Plan
from .._model.rotation import unrotated
from .._model.space import SpatialGeometry
from .spatial_positions import GeometryTemplate

# Finding the windows costs about as much as smoothing this many irregular maps, or regular globes.
_MAPS_PER_SEARCH, _GLOBES_PER_SEARCH = 64, 8


def plan_blocks(
    template: GeometryTemplate,
    areas: Any,
    radii: Any,
    mask: Any,
    positions: list[Any],
    axes: list[int],
    ndim: int,
    chunks: Chunks | None,
    fit: Fit,
) -> Plan:
    """The plan for arrays with `ndim` axes, among which the geometry's are `axes`.

    positions : the values of the coordinates that the template does not know.
    chunks : the data's, if it may be cut with halos.
    """
    series = [axis for axis in range(ndim) if axis not in axes]
    order = [*series, *axes]

    def in_data_order(array: Any) -> Any:
        return None if array is None else array[(None,) * len(series)].transpose(np.argsort(order))

    if areas is None and template.outline.sphere and template.known[0] and template.known[1]:
        areas = in_data_order(cell_areas(template.known[0], template.known[1]))
    separate = tuple(axis for axis in series if any(one.shape[axis] > 1 for one in positions))
    is_irregular = positions or mask is not None
    together = _MAPS_PER_SEARCH if is_irregular else _GLOBES_PER_SEARCH**template.outline.sphere
    lines: list[SharedAxis | None] = [None] * len(axes)
    if chunks is not None:
        own, extents = template.outline.own, {}
        split = [place for place, axis in enumerate(axes) if own[place] and len(chunks[axis]) > 1]
        if (
            any(one.shape[axes[place]] > 1 for one in positions for place in split)
            and all(one.size for one in positions)
            and not separate
            and not any(is_lazy(one) and np.squeeze(one).ndim > 2 for one in positions)
        ):
            from .._model.halo_extents import find_halo_extents  # SciPy loads on first use.

            # Read once and whole, areas and rounding do not depend on the chunks.
            positions = list(dask.compute(*positions)) if is_lazy(*positions) else positions
            whole = [one.transpose(order)[(0,) * len(series)] for one in positions]
            space = template.space(whole, measured=areas is not None)
            template = template.having_read(space)
            areas = areas if space.area is None else in_data_order(space.area)
            loose = [index for index, known in enumerate(template.known) if known is None]
            whole = [space.coordinates[index].values for index in loose]
            split = [place for place in split if any(one.shape[place] > 1 for one in whole)]
            extents = find_halo_extents(space, loose, split, fit) if split else {}
            positions = list(map(in_data_order, whole))
        lines = [
            extents.get(place) or line_along(template.outline, template.known, place, fit)
            for place in range(len(axes))
        ]
        longitude = template.known[0]
        if template.pole and longitude and longitude.axes and np.ptp(longitude.values) > 180:
            lines[longitude.axes[0]] = None  # Once unrotated, a halo's images would count twice.
    build, arrays = partial(_build, template), [areas, radii, mask, *positions]
    return Plan(build, arrays, lines, together=together, separate=separate)


def _build(
    template: GeometryTemplate, arrays: Sequence[Any], parts: Sequence[Part]
) -> SpatialGeometry:
    areas, radii, mask, *positions = arrays
    positions = [one.reshape(one.shape[-len(parts) :]) for one in positions]
    space = cut_space(template.space(positions, measured=areas is not None), parts)
    space = unrotated(space, template.pole) if template.pole else space
    areas = space.area if areas is None else areas
    if mask is not None:
        areas = np.where(mask, 1.0 if areas is None else areas, 0.0)
        sizes = zip(parts, template.sizes, space.shape, strict=True)
        wraps = tuple(min(-part.start % max(size, 1), held) for part, size, held in sizes)
        space = replace(space, mask=mask, wraps=wraps)
    return replace(
        space,
        area=areas,
        radius=space.radius if radii is None else radii,
    )
