"""A few whole series as plain matrices, and the order in which their noise is correlated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._model.arrange import arrange
from .._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis, at_samples
from .._model.kernels import KERNELS
from .._model.options import Fit, Window
from .._numba.axis.axis_smoother import cut_layout, smooth, weigh_robustly
from .._numba.axis.ragged import Ragged, lay_out
from .._numba.batching import Batch, cut_series, run_jobs, take_batch
from .._numba.simd import allocating
from .._numba.views import View

_SAMPLES = 1 << 19
#: Fewer series than this would waste the lanes of a panel.
_FEWEST = 16
_ANY_FIT = Fit(Window(KERNELS["uniform"]))


class Sequence(NamedTuple):
    """The valid samples of some series, each in the order of its axis, laid end to end."""

    #: Where each sample is in a flat array of shape (series, axis).
    places: np.ndarray
    bounds: np.ndarray
    #: The distance from the sample before, in typical steps. Ties count as one step apart.
    steps: np.ndarray
    #: Each series' median step.
    typical: np.ndarray


@dataclass(frozen=True)
class Bundle:
    """Float64 values of shape (series, axis), NaN wherever a sample is invalid."""

    values: np.ndarray
    weights: np.ndarray | None
    layout: AxisGeometry

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry) -> "Bundle":
        shape = values.shape[:-1]

        def flatten(array: np.ndarray) -> np.ndarray:
            return np.broadcast_to(array, (*shape, array.shape[-1])).reshape(-1, array.shape[-1])

        layout = _map_arrays(layout, flatten)
        values = flatten(values.astype(float, order="C"))
        valid = np.isfinite(values)
        if weights is not None:
            weights = np.broadcast_to(flatten(weights.astype(float)), values.shape)
            valid &= weights > 0
        if isinstance(layout, PerSeriesAxis):
            valid &= np.isfinite(layout.positions)
        elif isinstance(layout, SharedAxis):
            valid &= np.bincount(layout.rows, minlength=values.shape[-1]) > 0
        if isinstance(layout.bandwidth, np.ndarray):
            valid &= ~np.isnan(layout.bandwidth).all(axis=-1, keepdims=True)
        return cls(np.where(valid, values, np.nan), weights, layout)

    def pick(self, series: np.ndarray) -> "Bundle":
        weights = None if self.weights is None else self.weights[series]
        return Bundle(self.values[series], weights, _map_arrays(self.layout, lambda a: a[series]))

    @cached_property
    def timeline(self) -> AxisGeometry:
        """The layout without its period: to the noise, pooled cycles are far apart."""
        layout = self.layout
        if isinstance(layout, SharedAxis) and layout.unwrapped is not None:
            return arrange(replace(layout.unwrapped, period=0.0), _ANY_FIT)
        return (
            replace(layout, period=0.0)
            if isinstance(layout, PerSeriesAxis) and layout.period
            else layout
        )

    @cached_property
    def own_layout(self) -> AxisGeometry:
        """The layout whose targets are the valid samples."""
        return at_samples(self.layout, self.values.shape[-1])

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """One series for each different matrix L, and for each series which of them it shares."""
        arrays = [np.packbits(np.isnan(self.values), axis=-1), self.weights, self.layout.bandwidth]
        arrays.append(self.layout.positions if isinstance(self.layout, PerSeriesAxis) else None)
        varying = [array for array in arrays if isinstance(array, np.ndarray) and array.strides[0]]
        seen: dict[tuple[bytes, ...], int] = {}
        firsts = [
            seen.setdefault(tuple(array[series].tobytes() for array in varying), series)
            for series in range(len(self.values))
        ]
        return np.unique(firsts, return_inverse=True)

    def lay_out(self, layout: AxisGeometry, fit: Fit) -> Ragged:
        def view(array: object, length: int = self.values.shape[-1]) -> View | None:
            if not isinstance(array, np.ndarray):
                return None
            return View.of(np.broadcast_to(array, (len(self.values), length)))

        positions = view(layout.positions) if isinstance(layout, PerSeriesAxis) else None
        arrays = View.of(self.values), view(self.weights), view(layout.bandwidth, layout.size)
        return lay_out(*arrays, positions, np.arange(len(self.values)), layout, fit)

    def sequence(self, ragged: Ragged | None = None) -> Sequence:
        """`ragged` saves work if the samples have been laid out along the timeline already."""
        if ragged is None:
            layout = replace(at_samples(self.timeline, self.values.shape[-1]), bandwidth=0.0)
            ragged = self.lay_out(layout, _ANY_FIT)
        bounds = np.r_[0, np.count_nonzero(self.values == self.values, axis=-1).cumsum()]
        return Sequence(ragged.sources, bounds, *measure_steps(ragged.positions, bounds))

    def axis_steps(self) -> np.ndarray:
        """The median step of the axis itself, gaps in the values aside."""
        assert isinstance(self.timeline, SharedAxis | PerSeriesAxis)
        positions = np.sort(np.atleast_2d(self.timeline.positions))
        placed = np.isfinite(positions)
        return measure_steps(positions[placed], np.r_[0, placed.sum(axis=-1).cumsum()])[1]

    def smooth(self, layout: AxisGeometry, fit: Fit) -> np.ndarray:
        return smooth(self.values, self.weights, layout, fit)

    def less(self, fitted: np.ndarray, fit: Fit) -> np.ndarray:
        """The values less the fitted ones; for angles, the shorter way round."""
        residuals = self.values - fitted
        if fit.circular:
            residuals -= fit.circular * np.round(residuals / fit.circular)
        return residuals

    def robustness(self, layout: AxisGeometry, fit: Fit) -> np.ndarray:
        """The bisquare weights of the last pass, without the user's."""
        values = np.exp(2j * np.pi / fit.circular * self.values) if fit.circular else self.values
        _, weights = weigh_robustly(values, self.weights, layout, replace(fit, circular=0.0))
        valid = self.values == self.values
        if weights is None:
            return np.where(valid, 1.0, np.nan)
        given = 1.0 if self.weights is None else self.weights
        return np.divide(weights, given, out=np.full(valid.shape, np.nan), where=valid)


def _map_arrays(layout: AxisGeometry, function: Callable[[np.ndarray], np.ndarray]) -> AxisGeometry:
    """Apply a function to whatever the layout holds for each series."""
    names = ["bandwidth"] + ["positions", "tolerance"] * isinstance(layout, PerSeriesAxis)
    arrays = {name: getattr(layout, name) for name in names}
    changes: dict = {name: function(array) for name, array in arrays.items() if np.ndim(array)}
    return replace(layout, **changes)


def for_each_bundle(
    work: Callable[[Batch, Bundle], None],
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    threads: int,
) -> None:
    """Cut a block, whose last axis is smoothed, into bundles; skip those with no valid sample."""

    def job(slab: Batch) -> None:
        part = None if weights is None else take_batch(weights, slab)
        bundle = Bundle.of(values[slab], part, cut_layout(layout, slab))
        if not np.isnan(bundle.values).all():
            with np.errstate(all="ignore"):  # Empty and noiseless series divide by zero.
                work(slab, bundle)

    if values.size:
        length = max(values.shape[-1], layout.size)
        most = max(_SAMPLES // length, _FEWEST if length < _SAMPLES // 4 else 1)
        run_jobs(job, cut_series(values, most), threads)


@allocating
def measure_steps(positions: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Sequence.steps` and `Sequence.typical`."""
    steps, typical = np.ones(len(positions)), np.ones(len(bounds) - 1)
    for series in range(len(typical)):
        low, high = bounds[series], bounds[series + 1]
        gaps = positions[low + 1 : high] - positions[low : max(high - 1, low)]
        if len(gaps) and gaps.max() > 0:
            # On a grid the least step is mostly the median too, which saves the partition.
            least = gaps.min()
            common = least > 0 and 2 * np.count_nonzero(gaps == least) > len(gaps)
            typical[series] = least if common else np.median(gaps[gaps > 0])
        for i in range(len(gaps)):
            steps[low + 1 + i] = gaps[i] / typical[series] if gaps[i] > 0 else 1.0
    return steps, typical
