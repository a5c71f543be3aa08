"""The `Smoother` in several dimensions."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..._model.options import Fit, result_dtype
from ..._model.space import SpatialGeometry
from ..batching import as_floats
from ..sharing import as_rows, unbroadcast
from ..smoother import Estimate, Smoother
from .map_batch import ESTIMATE, LEVERAGE, ROWS, SQUARES, MapBatch
from .separable import filter_axis, separable_axis
from .traversal import fit_map_batch

# Below this many samples, starting threads costs more than they save.
_THREADED_SAMPLES = 1 << 15


@dataclass
class SpatialSmoother(Smoother[SpatialGeometry]):
    """All the maps of a block share one search for windows, so they make one batch.

    Threads share out the targets instead. The windows of all targets would outgrow memory, so
    each pass lists them anew, and only how far the neighbours reach is kept.
    """

    _found: dict[int, list[np.ndarray]] = field(default_factory=dict, init=False)

    @classmethod
    def map_batches(
        cls,
        estimate: Estimate[SpatialGeometry],
        values: np.ndarray,
        weights: np.ndarray | None,
        geometry: SpatialGeometry,
        fit: Fit,
        threads: int,
    ) -> np.ndarray:
        shape = (*values.shape[: -geometry.ndim], *geometry.target_shape)
        out = np.empty(shape, result_dtype(values.dtype))
        if values.size and out.size:
            estimate(values, weights, geometry, fit, threads, out)
        else:
            out[...] = np.nan
        return out

    @classmethod
    def inference_batch_size(cls, values: np.ndarray, geometry: SpatialGeometry) -> int:
        return math.prod(values.shape[: -geometry.ndim])

    def apply(self, robustness: np.ndarray | None, out: np.ndarray, last: bool = True) -> None:
        geometry, fit = self.geometry, self.fit
        axis = None if fit.iterations else separable_axis(geometry, fit)
        if axis is not None:
            weights = _multiply(self.weights, geometry.area)
            rest = filter_axis(self.values, weights, geometry, fit, axis, self.threads)
            smoother = SpatialSmoother(rest.values, rest.weights, rest.geometry, fit, self.threads)
            smoother.apply(None, np.moveaxis(out, axis - geometry.ndim, -geometry.ndim))
            out[rest.invalid] = np.nan
        elif out.flags.c_contiguous:
            self._sweep(self.values, robustness, ESTIMATE, out, last)
        else:
            out[...] = self._sweep(
                self.values, robustness, ESTIMATE, np.empty(out.shape, out.dtype), last
            )

    def leverage(self) -> np.ndarray:
        return self._measure(self.values, None, LEVERAGE)

    def variance(self) -> np.ndarray:
        return self._squares if self.weights is None else self._sum_squares(1 / self.weights)

    def squares(self) -> np.ndarray:
        return self._squares

    def rows(self, robustness: np.ndarray | None) -> np.ndarray:
        return self._measure(self.values, robustness, ROWS, self.values[0].size)

    @cached_property
    def _squares(self) -> np.ndarray:
        return self._sum_squares(1.0)

    def _sum_squares(self, factors: np.ndarray | float) -> np.ndarray:
        """The sum of L^2 times each sample's factor."""
        return self._measure(np.where(np.isnan(self.values), np.nan, factors), None, SQUARES)

    def _measure(
        self, values: np.ndarray, robustness: np.ndarray | None, measure: int, *per_target: int
    ) -> np.ndarray:
        out = np.full((len(values), math.prod(self.geometry.target_shape), *per_target), np.nan)
        return self._sweep(values, robustness, measure, out, True) if out.size else out

    def _sweep(
        self,
        values: np.ndarray,
        robustness: np.ndarray | None,
        measure: int,
        out: np.ndarray,
        last: bool,
    ) -> np.ndarray:
        """One pass over the windows, into a contiguous array."""
        geometry = self.geometry
        series, targets = values.shape[: -geometry.ndim], geometry.target_shape
        product = _multiply(self.weights, geometry.area, robustness)
        table, weight_rows = None, np.zeros(math.prod(series), np.int64)
        if product is not None:
            table, weight_rows = as_rows(product, series, geometry.shape)
            largest = np.fmax.reduce(table, axis=1, keepdims=True, initial=1e-300)
            table = table * np.ldexp(1.0, -np.frexp(largest)[1])
            table.flags.writeable = False
        radius = unbroadcast(np.asarray(geometry.radius, float))
        per_target = math.prod(radius.shape[-len(targets) :]) > 1
        radii, radius_rows = as_rows(radius, series, targets if per_target else (1,) * len(targets))
        if not per_target:
            radii, kinds = np.unique(radii, return_inverse=True)
            radii, radius_rows = radii[:, None], kinds.reshape(-1)[radius_rows]
        flat = np.require(as_floats(values), None, "C").reshape(len(weight_rows), -1).view()
        flat.flags.writeable = False  # One compiled version serves all inputs.
        results = out.reshape(len(flat), -1)
        votes = None
        if last and robustness is not None and not robustness.all():
            votes = _multiply(self.weights, geometry.area, np.where(robustness == 0, 1.0, -1.0))
            assert votes is not None
            votes = np.ascontiguousarray(votes).reshape(flat.shape)
            votes.flags.writeable = False
        batch = MapBatch(flat, table, weight_rows, robustness is not None, results, measure, votes)
        if self.fit.iterations and self.fit.window.adaptive and measure == ESTIMATE:
            batch = replace(batch, found=self._found)
        threads = self.threads if values.size + out.size >= 2 * _THREADED_SAMPLES else 1
        fit_map_batch(batch, radii, radius_rows, replace(geometry, area=None), self.fit, threads)
        return out


def _multiply(*arrays: np.ndarray | None) -> np.ndarray | None:
    factors = [
        unbroadcast(array).astype(float, copy=False) for array in arrays if array is not None
    ]
    return math.prod(factors[1:], start=factors[0]) if factors else None
