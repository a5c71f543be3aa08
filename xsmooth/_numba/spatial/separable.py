"""The Gaussian mean as a separable filter: along one axis first, then across the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._model.arrange import arrange
from ..._model.axis import AxisGeometry, PerSeriesAxis
from ..._model.kernels import GAUSSIAN
from ..._model.options import Fit
from ..._model.space import SpatialGeometry
from ..axis.axis_smoother import AxisSmoother


class Filtered(NamedTuple):
    """The means along one axis, which now comes before those of `geometry`, and their weights."""

    values: np.ndarray
    weights: np.ndarray | None
    geometry: SpatialGeometry
    #: Where the samples of the first problem's targets were not valid.
    invalid: np.ndarray


def separable_axis(geometry: SpatialGeometry, fit: Fit) -> int | None:
    """An axis that can go first. Two coordinates are summed quickly as they are."""
    is_plain_mean = fit.window.kernel.code == GAUSSIAN and not (
        fit.degree or fit.window.adaptive or fit.fill
    )
    if (
        not is_plain_mean
        or len(geometry.coordinates) < 3
        or geometry.needed > 1
        or np.ndim(geometry.radius)
    ):
        return None
    lines = (geometry.sole_coordinate(axis) for axis in range(geometry.ndim))
    flat = range(2 * geometry.sphere, len(geometry.coordinates))
    return next((axis for axis, index in enumerate(lines) if index in flat), None)


def filter_axis(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: SpatialGeometry,
    fit: Fit,
    axis: int,
    threads: int,
) -> Filtered:
    """`weights` include the areas."""
    if weights is not None:
        weights = weights[(None,) * (values.ndim - weights.ndim)]
    place, index = axis - geometry.ndim, geometry.sole_coordinate(axis)
    one = geometry.coordinates[index or 0]
    positions, own = one.values.reshape(-1), geometry.own[axis] or slice(None)
    unsorted = PerSeriesAxis(
        positions=positions,
        at=None,
        period=one.period,
        tolerance=np.array([one.tolerance]),
        bandwidth=one.scale * float(geometry.radius),
        size=len(positions),
    )
    line, unguarded = arrange(unsorted, fit), replace(fit, fill=True, enclose=False, guard=False)

    def along(array: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        weights = None if weights is None else np.moveaxis(weights, place, -1)
        array = np.moveaxis(array, place, -1)
        means = AxisSmoother.map_batches(_apply, array, weights, line, unguarded, threads)
        return np.moveaxis(means[..., own], -1, -geometry.ndim)

    valid = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    means = along(values, weights)
    if (weights is None or weights.shape[place] == 1) and (valid == valid.take([0], place)).all():
        masses = None if weights is None else np.moveaxis(weights, place, -geometry.ndim)
    else:
        masses = along(np.where(valid, 1.0 if weights is None else weights, 0.0), None)
    rest = tuple(
        replace(other, values=other.values.take(0, axis))
        for other in geometry.coordinates
        if other is not one
    )
    smaller = replace(
        geometry, coordinates=rest, own=geometry.own[:axis] + geometry.own[axis + 1 :], area=None
    )
    return Filtered(means, masses, smaller, ~valid[(..., *geometry.own)])


def _apply(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    out: np.ndarray,
) -> None:
    AxisSmoother(values, weights, geometry, fit, threads).apply(None, out)
