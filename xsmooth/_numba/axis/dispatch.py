"""Choose, for each series of a batch, the cheapest way to form its sums.

The more that series have in common, the less work each costs:

- the same windows, valid samples and weights: one matrix, `matrix.fit_linearly`;
- the same windows: eight series to a vector, `moments.fit_by_moments`;
- nothing: end to end, eight targets to a vector, `serial.fit_serially`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis
from ..._model.options import Fit
from ..allowance import Rules
from ..medians import write_medians
from ..views import View
from .matrix import fit_linearly
from .moments import fit_by_moments
from .ragged import BatchViews
from .rejected import rejected_windows
from .window_batches import read_valid
from .window_search import shared_windows
from .windows import Windows


class Path(Protocol):
    def __call__(self, robust_weights: View | None, out: View) -> None:
        """Fit some of a batch's series into the result, under robustness weights if given."""

    def take_medians(self, robustness: np.ndarray, out: View) -> None:
        """Replace the estimates of mostly rejected windows. `robustness` is (series, axis)."""


# With fewer series than this, most lanes of a panel would be wasted. Where each series has its own
# bandwidth, it takes more of one bandwidth to repay picking them out.
_FEWEST_SHARING, _FEWEST_OF_A_BANDWIDTH = 4, 16
# In a robust fit a matrix serves only the first pass. Fewer samples repay neither forming it nor
# compiling its loops.
_ROBUST_SAMPLES = 1 << 17
# Forming a matrix pays while there are at most this many series with gaps for each one without.
_GAPPY_PER_REGULAR = 6
# Running straight through memory beats picking. So while under one series in this many has gaps,
# the matrix takes those too, and they are then fitted again.
_SERIES_PER_GAPPY = 3
# About so many series stand for all in `mostly_own_windows`.
_PROBED_SERIES = 16


def choose_paths(
    values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit
) -> Iterator[Path]:
    """Paths that, run in order, cover every series of a real array (smoothed axis last)."""
    batch = BatchViews.of(values, weights, geometry, fit)
    bandwidth, others = batch.bandwidth, batch.all_series
    if isinstance(geometry, SharedAxis):
        if bandwidth is None or _is_constant(bandwidth.series):
            yield from _sharing(batch, others, _line_of(batch, 0))
            return
        if _is_constant(bandwidth.rows):
            radii = bandwidth.pick(rows=slice(1)).read()[:, 0]
            _, kinds, counts = np.unique(radii, return_inverse=True, return_counts=True)
            for kind in np.flatnonzero(counts >= _FEWEST_OF_A_BANDWIDTH):
                series = np.flatnonzero(kinds == kind)
                yield from _sharing(batch, series, _line_of(batch, series[0]))
            others = np.flatnonzero(counts[kinds] < _FEWEST_OF_A_BANDWIDTH)
    yield from batch.end_to_end(others)


def mostly_own_windows(
    values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit
) -> bool:
    """A guess, from a few series, at whether most would be laid end to end."""
    if not isinstance(geometry, SharedAxis):
        return True
    if not fit.window.adaptive or values.ndim == 1:
        return False
    count = values.size // values.shape[-1]
    some = np.unravel_index(np.arange(0, count, count // _PROBED_SERIES | 1), values.shape[:-1])
    valid = np.isfinite(values[some])
    if weights is not None:
        valid &= np.broadcast_to(weights, values.shape)[some] > 0
    counts = np.count_nonzero(valid, axis=1)
    gappy = (counts > 0) & (counts < np.count_nonzero(valid.any(axis=0)))
    return bool(2 * np.count_nonzero(gappy) > np.count_nonzero(counts))


def _is_constant(offsets: np.ndarray) -> bool:
    return bool((offsets == offsets[0]).all())


def _line_of(batch: BatchViews, series: int) -> SharedAxis:
    """The line with one series' bandwidths."""
    assert isinstance(batch.geometry, SharedAxis)
    if batch.bandwidth is None:
        return batch.geometry
    return replace(batch.geometry, bandwidth=batch.bandwidth.pick(np.array([series])).read()[0])


def _sharing(batch: BatchViews, series: np.ndarray, line: SharedAxis) -> Iterator[Path]:
    """Series with the same bandwidths: those with the same valid samples share most."""
    fit, weights = batch.fit, batch.weights
    if len(series) < _FEWEST_SHARING:
        yield from batch.end_to_end(series)
        return
    windows_ignore_gaps = not fit.window.adaptive and not (fit.fill and line.max_gap < np.inf)
    by_row = weights is not None and _is_constant(weights.series)
    by_series = weights is not None and not by_row and _is_constant(weights.rows)
    by_sample = weights is not None and not by_row and not by_series
    if by_sample and windows_ignore_gaps:
        yield _Shared(batch, series, line)
        return

    kept = np.arange(len(line.rows))
    if weights is not None and by_row:
        kept = np.flatnonzero(weights.pick(slice(1), line.rows).read()[0] > 0)
    per_series, per_row = batch.values.pick(series, line.rows[kept]).count_finite()
    kept = kept[per_row > 0]
    empty = per_series == 0
    if weights is not None and by_series:
        empty |= ~(weights.pick(series, slice(1)).read()[:, 0] > 0)
    gappy = ~empty & (per_series < len(kept))
    if weights is not None and by_sample:
        gappy |= ~(weights.pick(series, line.rows[kept]).read() > 0).all(axis=1)
    with_gaps, regular = np.count_nonzero(gappy), np.count_nonzero(~gappy & ~empty)
    if regular >= _FEWEST_SHARING and _GAPPY_PER_REGULAR * regular >= with_gaps:
        through = _SERIES_PER_GAPPY * with_gaps < len(series) and not fit.iterations
        chosen = slice(None) if through else ~gappy
        by_matrix = not by_sample and (
            int(regular) * len(kept) >= _ROBUST_SAMPLES or not fit.iterations
        )
        yield _Shared(batch, series[chosen], line, kept, by_matrix, empty[chosen])
        series = series[gappy]
    if windows_ignore_gaps and len(series) >= _FEWEST_SHARING:
        yield _Shared(batch, series, line)
    else:
        yield from batch.end_to_end(series)


@dataclass
class _Shared:
    """Series with one set of windows."""

    batch: BatchViews
    series: np.ndarray
    line: SharedAxis
    #: The line's positions that are valid in these series; None if each series has its own.
    kept: np.ndarray | None = None
    #: Form L, which needs weights that are the same up to a factor for each series.
    by_matrix: bool = False
    #: With `by_matrix`, which of the series have no valid sample at all.
    empty: np.ndarray | None = None

    @cached_property
    def _samples(self) -> tuple[np.ndarray, np.ndarray, Windows]:
        """Their positions and rows, and the windows among them."""
        line, kept = self.line, slice(None) if self.kept is None else self.kept
        windows = shared_windows(line, self.batch.fit, self.kept)
        return line.positions[kept], line.rows[kept], windows

    def __call__(self, robust_weights: View | None, out: View) -> None:
        line, fit, (positions, rows, windows) = self.line, self.batch.fit, self._samples
        values, out = self.batch.values.pick(self.series, rows), out.pick(self.series, line.outputs)
        weights = robust_weights or self.batch.weights
        weights = weights and weights.pick(self.series, rows)
        rules, robust = Rules.of(fit, line), robust_weights is not None
        if robust or not self.by_matrix:
            fit_by_moments(positions, values, weights, robust, windows, fit, rules, out)
        else:
            assert self.empty is not None
            by_row = weights is not None and not _is_constant(weights.rows)
            shared = weights.pick(slice(1)).read()[0] if weights and by_row else None
            fit_linearly(positions, values, shared, self.empty, windows, fit, rules, out)

    def take_medians(self, robustness: np.ndarray, out: View) -> None:
        line, batch, fit = self.line, self.batch, self.batch.fit
        (positions, rows, windows), rejected = self._samples, robustness == 0
        series = self.series[rejected.any(axis=1)[self.series]]
        if not len(series):
            return
        weights = batch.weights and batch.weights.pick(series, rows)
        values, mass = read_valid(batch.values.pick(series, rows), weights)
        samples = positions, values, mass, rejected[series].take(rows, axis=1)
        for found in rejected_windows(*samples, windows, fit.window.kernel):
            which, targets = np.divmod(found.window, len(windows.start))
            places = out.series[series[which]] + out.rows[line.outputs[targets]]
            write_medians(values.reshape(-1), found, fit.deriv, out.flat, places)
