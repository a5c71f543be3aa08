"""Quantiles of each window, and what the statistics beside the polynomial fit have in common."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry
from .._model.geometry import Geometry
from .._model.options import Fit, result_dtype
from .._numba.axis.axis_tiles import list_axis_tiles
from .._numba.batching import Batch
from .._numba.coasts.coastal_smoother import list_coastal_tiles
from .._numba.quantile.listed import tile_quantiles
from .._numba.quantile.running import quantiles
from .._numba.spatial.spatial_tiles import list_spatial_tiles
from .._numba.tiles import Tiles
from .samples import Samples, for_each_samples


def plain_mean(fit: Fit) -> Fit:
    """The kernel average, which says by the rules of any fit which targets get a value."""
    return replace(fit, degree=0, guard=False)


def for_each_tiles(
    work: Callable[[Tiles], None], samples: Samples, fit: Fit, marks: np.ndarray
) -> None:
    """Call `work` on tiles that cover the targets which `marks`, (series, targets), has set."""
    geometry = samples.geometry
    if isinstance(geometry, AxisGeometry):
        list_axis_tiles(work, samples.values, geometry, fit, marks)
    elif getattr(geometry, "mask", None) is not None:
        list_coastal_tiles(work, samples.values, geometry, fit, marks, samples.threads)
    else:
        list_spatial_tiles(work, samples.values, geometry, fit, marks, samples.threads)


def masses(samples: Samples) -> np.ndarray:
    """What each sample counts for beside the kernel: its weight times its area, or 0 if invalid."""
    mass = np.where(
        np.isnan(samples.values), 0.0, 1.0 if samples.weights is None else samples.weights
    )
    if (area := getattr(samples.geometry, "area", None)) is not None:
        samples.shaped(mass)[...] *= np.fmax(area, 0)
    return mass


def window_quantiles(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: Geometry,
    fit: Fit,
    threads: int,
    q: tuple[float, ...],
) -> np.ndarray:
    """The weighted quantiles at each target, along a new first axis."""
    if isinstance(geometry, AxisGeometry):  # There, each window starts from the one before.
        return quantiles(values, weights, geometry, fit, threads, q=q)
    shape = (len(q), *values.shape[: -geometry.ndim], *geometry.target_shape)
    out, levels = np.full(shape, np.nan, result_dtype(values.dtype)), np.array(q, float)

    def work(batch: Batch, samples: Samples) -> None:
        at_valid = geometry.estimates_every_sample and not fit.fill
        wanted = ~np.isnan(samples.values if at_valid else samples.smooth(plain_mean(fit)))
        found = np.full((len(q), *wanted.shape), np.nan)
        ranked, mass = np.fmin(samples.values, np.inf), masses(samples)

        def find(tiles: Tiles) -> None:
            tile_quantiles(tiles, ranked, mass, levels, found)

        for_each_tiles(find, samples, plain_mean(fit), wanted)
        np.copyto(found, np.nan, where=~wanted)
        out[:, *batch] = found.reshape(out[:, *batch].shape)

    for_each_samples(work, values, weights, geometry, threads)
    return out
