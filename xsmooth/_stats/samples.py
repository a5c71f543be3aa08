"""A batch of whole series as plain matrices, which is all that inference sees of any geometry."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, Self, cast

import numpy as np

from .._model.axis import AxisGeometry, SharedAxis
from .._model.geometry import Geometry
from .._model.options import Fit
from .._model.turns import whole_turns
from .._numba.batching import AnyGeometry, Batch, for_each_batch, share_memory, take_batch
from .._numba.sharing import number_kinds
from .._numba.smoother import Smoother
from . import bands
from .regression import regress, robustness_with_terms
from .smoothing import blank_invalid, last_robustness, smooth, smoother_for

# The maps of a batch share one search for windows, but it holds several float64 copies of them.
_MOST_SAMPLES = 1 << 23


class Residuals(NamedTuple):
    """Arrays of shape (series, samples), NaN where a sample is invalid."""

    plain: np.ndarray
    #: Those that the noise is estimated from: after robust passes, the pseudo-residuals.
    effective: np.ndarray
    robustness: np.ndarray | None


@dataclass(frozen=True)
class Samples(Generic[AnyGeometry]):
    """Methods take and return arrays of shape (series, samples) or (series, targets)."""

    #: Float64, of shape (series, samples), NaN wherever a sample is invalid.
    values: np.ndarray
    weights: np.ndarray | None
    #: Its `series_arrays` have one axis for the series.
    geometry: AnyGeometry
    #: The shape of one series before it was flattened.
    shape: tuple[int, ...]
    threads: int
    #: Further regressors along an axis, of the values' shape. `smooth` then gives the polynomial.
    terms: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        weights: np.ndarray | None,
        geometry: AnyGeometry,
        threads: int,
        terms: Sequence[np.ndarray] = (),
    ) -> Self:
        series, shape = values.shape[: -geometry.ndim], values.shape[-geometry.ndim :]

        def join_series(array: np.ndarray) -> np.ndarray:
            """What all series share stays one broadcast row."""
            inner = array.shape[len(series) :]
            return np.broadcast_to(array, (*series, *inner)).reshape(math.prod(series), *inner)

        values = blank_invalid(values, weights, geometry).reshape(math.prod(series), -1)
        if weights is not None:
            own = weights.shape[: len(series)]
            weights = np.broadcast_to(weights.astype(float), (*own, *shape))
            weights = join_series(weights.reshape(*own, values.shape[1]))
        columns = tuple(join_series(np.asarray(term, float)) for term in terms)
        for column in columns:
            values[~np.isfinite(column)] = np.nan
        return cls(values, weights, geometry.map_series(join_series), shape, threads, columns)

    def pick(self, series: np.ndarray) -> Self:
        def take(array: np.ndarray) -> np.ndarray:
            return array[series] if array.strides[0] else array[: len(series)]

        weights = None if self.weights is None else take(self.weights)
        geometry = self.geometry.map_series(take)
        values, terms = self.values[series], tuple(map(take, self.terms))
        return replace(self, values=values, weights=weights, geometry=geometry, terms=terms)

    def distinct(self) -> tuple[Self, np.ndarray]:
        """One series for each different matrix L, and for each series which of them it shares."""
        arrays = [np.packbits(np.isnan(self.values), axis=-1), self.weights, *self.terms]
        arrays += self.geometry.series_arrays().values()
        varying = [array for array in arrays if array is not None and array.strides[0]]
        series = range(len(self.values))
        chosen, kinds = number_kinds(tuple(array[i].tobytes() for array in varying) for i in series)
        return self.pick(chosen), kinds

    @cached_property
    def at_samples(self) -> Self:
        """With the valid samples as the targets."""
        return replace(self, geometry=self.geometry.at_samples(self.shape))

    def scaled(self, share: float) -> Self:
        return replace(self, geometry=self.geometry.scaled(share))

    def shaped(self, array: np.ndarray) -> np.ndarray:
        """An array of the samples, with the geometry's axes again."""
        return array.reshape(len(array), *self.shape)

    def _arguments(self, fit: Fit) -> tuple[np.ndarray, np.ndarray | None, AnyGeometry, Fit, int]:
        weights = None if self.weights is None else self.shaped(self.weights)
        return self.shaped(self.values), weights, self.geometry, fit, self.threads

    def smoother(self, fit: Fit) -> Smoother:
        return smoother_for(self.geometry)(*self._arguments(fit))

    def smooth(self, fit: Fit) -> np.ndarray:
        if self.terms:
            return self._regress(fit)["trend"]
        return smooth(*self._arguments(fit)).reshape(len(self.values), -1)

    def _regress(self, fit: Fit) -> dict[str, np.ndarray]:
        assert isinstance(self.geometry, AxisGeometry)
        return regress(
            self.values, self.weights, self.geometry, fit, self.threads, self.terms, None
        )

    def robustness(self, fit: Fit) -> np.ndarray:
        """The bisquare weights of the last pass, without the user's."""
        if self.terms:
            assert isinstance(self.geometry, AxisGeometry)
            last = robustness_with_terms(self.values, self.weights, self.geometry, fit, self.terms)
        else:
            last = last_robustness(*self._arguments(fit))
        weights = 1.0 if last is None else last.reshape(self.values.shape)
        return np.where(np.isnan(self.values), np.nan, weights)

    def residuals(self, fit: Fit, fitted: np.ndarray | None = None) -> Residuals:
        """`fitted` saves work if the fit at the samples is known already."""
        own, fit = self.at_samples, fit.at_samples()
        if self.terms:
            fitted = own._regress(fit)["estimate"]
        plain = self.values - (own.smooth(fit) if fitted is None else fitted)
        if fit.circular:  # The shorter way round.
            plain -= whole_turns(plain, fit.circular)
        if not fit.iterations:
            return Residuals(plain, plain, None)
        robustness = own.robustness(fit)
        return Residuals(plain, bands.pseudo_residuals(plain, robustness), robustness)

    def rounding_level(self, residuals: Residuals) -> np.ndarray:
        return bands.rounding_level(self.values, self.weights, residuals.robustness)


def fill_by_batch(
    find: Callable[[Samples[AnyGeometry]], dict[str, np.ndarray]],
    out: dict[str, np.ndarray],
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AnyGeometry,
    threads: int,
    terms: Sequence[np.ndarray] = (),
) -> None:
    """Put what `find` says of each batch into `out`, whose arrays start with the series' axes.

    A batch with no valid sample is skipped.
    """
    if isinstance(geometry, SharedAxis):  # Probes and bins of the noise count from the start.
        geometry = cast(AnyGeometry, geometry.forwards())

    def work(batch: Batch, samples: Samples[AnyGeometry]) -> None:
        if not np.isnan(samples.values).all():
            for name, found in find(samples).items():
                out[name][batch] = found.reshape(out[name][batch].shape)

    most = smoother_for(geometry).inference_batch_size(values, geometry)
    _in_batches(work, values, weights, geometry, most, threads, terms)


def for_each_samples(
    work: Callable[[Batch, Samples], None],
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: Geometry,
    threads: int,
    copies: int = 1,
) -> None:
    """Call `work` on every batch, if there are targets. Here maps too come a few at a time.

    copies : how many times smaller the batches are to be.
    """
    if targets := math.prod(geometry.target_shape):
        length = max(math.prod(values.shape[-geometry.ndim :]), targets)
        most = smoother_for(geometry).inference_batch_size(values, geometry)
        most = max(min(most, _MOST_SAMPLES // length) // copies, 1)
        _in_batches(work, values, weights, geometry, most, threads)


def _in_batches(
    work: Callable[[Batch, Samples[AnyGeometry]], None],
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: AnyGeometry,
    most: int,
    threads: int,
    terms: Sequence[np.ndarray] = (),
) -> None:
    is_one_batch = most >= math.prod(values.shape[: -geometry.ndim])

    def convert(batch: Batch, part: np.ndarray, mass: np.ndarray | None, own: AnyGeometry) -> None:
        cut = [take_batch(term, batch) for term in terms]
        with np.errstate(all="ignore"):  # Empty and noiseless series divide by zero.
            work(batch, Samples.of(part, mass, own, threads if is_one_batch else 1, cut))

    most = most if is_one_batch else share_memory(most, threads)
    for_each_batch(convert, values, weights, geometry, most, threads)
