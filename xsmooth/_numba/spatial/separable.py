"""A Gaussian mean factorises: take it along one axis, and leave the others as a smaller problem."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._model.arrange import arrange
from ..._model.axis import PerSeriesAxis
from ..._model.kernels import GAUSSIAN
from ..._model.options import Fit
from ..._model.space import SpatialGeometry
from ..axis.axis_smoother import smooth


class Peeled(NamedTuple):
    """The means along one axis, which now comes before those of `space`, and their weights."""

    values: np.ndarray
    weights: np.ndarray | None
    space: SpatialGeometry
    #: Where the samples of the first problem's targets were not valid.
    invalid: np.ndarray


def axis_to_peel(space: SpatialGeometry, fit: Fit) -> int | None:
    """An axis that can go first. Two coordinates are summed quickly as they are."""
    is_plain_mean = fit.window.kernel.code == GAUSSIAN and not (
        fit.degree or fit.window.adaptive or fit.fill
    )
    if not is_plain_mean or len(space.coordinates) < 3 or space.needed > 1 or np.ndim(space.radius):
        return None
    lines = (space.sole_coordinate(axis) for axis in range(len(space.own)))
    flat = range(2 * space.sphere, len(space.coordinates))
    return next((axis for axis, index in enumerate(lines) if index in flat), None)


def peel(
    values: np.ndarray,
    weights: np.ndarray | None,
    space: SpatialGeometry,
    fit: Fit,
    axis: int,
    threads: int,
) -> Peeled:
    """`weights` include the areas."""
    if weights is not None:
        weights = weights[(None,) * (values.ndim - weights.ndim)]
    place, index = axis - len(space.own), space.sole_coordinate(axis)
    one = space.coordinates[index or 0]
    positions, own = one.values.reshape(-1), space.own[axis] or slice(None)
    track = PerSeriesAxis(
        positions=positions,
        at=None,
        period=one.period,
        tolerance=np.array([one.tolerance]),
        bandwidth=one.scale * float(space.radius),
        size=len(positions),
    )
    line, unguarded = arrange(track, fit), replace(fit, fill=True, enclose=False, guard=False)

    def along(array: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        weights = None if weights is None else np.moveaxis(weights, place, -1)
        means = smooth(np.moveaxis(array, place, -1), weights, line, unguarded, threads)
        return np.moveaxis(means[..., own], -1, -len(space.own))

    valid = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    means = along(values, weights)
    if (weights is None or weights.shape[place] == 1) and (valid == valid.take([0], place)).all():
        masses = None if weights is None else np.moveaxis(weights, place, -len(space.own))
    else:
        masses = along(np.where(valid, 1.0 if weights is None else weights, 0.0), None)
    rest = tuple(
        replace(other, values=other.values.take(0, axis))
        for other in space.coordinates
        if other is not one
    )
    smaller = replace(
        space, coordinates=rest, own=space.own[:axis] + space.own[axis + 1 :], area=None
    )
    return Peeled(means, masses, smaller, ~valid[(..., *space.own)])
