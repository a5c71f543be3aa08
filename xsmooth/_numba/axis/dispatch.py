"""Choose, for each series of a slab, the cheapest way to form its sums."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis
from ..._model.options import Fit
from ..views import View
from .matrix import fit_linearly
from .moments import fit_by_moments
from .ragged import lay_out
from .windows import Rules, shared_windows

#: Fits some of a slab's series into the result, under robustness weights if given.
Route = Callable[[View | None, View], None]

# With fewer series than this, most lanes of a panel would be wasted.
_FEWEST_SHARING = 4
_RAGGED_SAMPLES = 1 << 15
_FOLDS = 512


def find_routes(
    values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit
) -> Iterator[Route]:
    """Routes that, run in order, cover every series of a real array (smoothed axis last)."""
    slab = _Slab.of(values, weights, layout, fit)
    everything = np.arange(len(slab.values.series))
    if not isinstance(layout, SharedAxis):
        yield from slab.one_by_one(everything)
    elif slab.bandwidth is None or _is_constant(slab.bandwidth.series):
        yield from slab.sharing(everything, slab.line_of(0))
    elif _is_constant(slab.bandwidth.rows):
        radii = slab.bandwidth.pick(rows=slice(1)).read()[:, 0]
        _, kinds, counts = np.unique(radii, return_inverse=True, return_counts=True)
        for kind in np.flatnonzero(counts >= 4 * _FEWEST_SHARING):
            series = np.flatnonzero(kinds == kind)
            yield from slab.sharing(series, slab.line_of(series[0]))
        yield from slab.one_by_one(np.flatnonzero(counts[kinds] < 4 * _FEWEST_SHARING))
    else:
        yield from slab.one_by_one(everything)


def _is_constant(offsets: np.ndarray) -> bool:
    return bool((offsets == offsets[0]).all())


@dataclass
class _Slab:
    values: View
    weights: View | None
    bandwidth: View | None
    positions: View | None
    layout: AxisGeometry
    fit: Fit

    @classmethod
    def of(
        cls, values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit
    ) -> "_Slab":
        def view(array: object, length: int = values.shape[-1]) -> View | None:
            if not isinstance(array, np.ndarray):
                return None
            return View.of(np.broadcast_to(array, (*values.shape[:-1], length)))

        positions = None
        if isinstance(layout, PerSeriesAxis):
            positions = layout.positions
            tolerance = np.broadcast_to(layout.tolerance, (*values.shape[:-1], 1))
            layout = replace(layout, tolerance=tolerance.reshape(-1))
        bandwidth = view(layout.bandwidth, layout.size)
        return cls(View.of(values), view(weights), bandwidth, view(positions), layout, fit)

    def line_of(self, series: int) -> SharedAxis:
        """The line with one series' bandwidths."""
        assert isinstance(self.layout, SharedAxis)
        if self.bandwidth is None:
            return self.layout
        return replace(self.layout, bandwidth=self.bandwidth.pick(np.array([series])).read()[0])

    def one_by_one(self, series: np.ndarray) -> Iterator[Route]:
        step = max(_RAGGED_SAMPLES // max(len(self.values.rows), self.layout.size), 1)
        arrays = self.values, self.weights, self.bandwidth, self.positions
        for first in range(0, len(series), step):
            yield lay_out(*arrays, series[first : first + step], self.layout, self.fit)

    def sharing(self, series: np.ndarray, line: SharedAxis) -> Iterator[Route]:
        """Series with the same bandwidths: those with the same valid samples share most."""
        fit, weights = self.fit, self.weights
        if len(series) < _FEWEST_SHARING:
            yield from self._folded(series, line) or self.one_by_one(series)
            return
        windows_ignore_gaps = not fit.window.adaptive and not (fit.fill and line.max_gap < np.inf)
        by_row = weights is not None and _is_constant(weights.series)
        by_series = weights is not None and not by_row and _is_constant(weights.rows)
        by_sample = weights is not None and not by_row and not by_series
        if by_sample and windows_ignore_gaps:
            yield _Shared(self, series, line, None, None)
            return

        kept = np.arange(len(line.rows))
        if weights is not None and by_row:
            kept = np.flatnonzero(weights.pick(slice(1), line.rows).read()[0] > 0)
        per_series, per_row = self.values.pick(series, line.rows[kept]).count_finite()
        kept = kept[per_row > 0]
        if weights is not None and by_series:
            per_series[~(weights.pick(series, slice(1)).read()[:, 0] > 0)] = 0
        gappy = (per_series > 0) & (per_series < len(kept))
        if weights is not None and by_sample:
            gappy |= ~(weights.pick(series, line.rows[kept]).read() > 0).all(axis=1)
        regular = np.count_nonzero(~gappy & (per_series > 0))
        if regular >= _FEWEST_SHARING and 6 * regular >= np.count_nonzero(gappy):
            # Running straight through memory beats picking, unless few series would gain.
            through = 3 * np.count_nonzero(gappy) < len(series) and not fit.iterations
            chosen = slice(None) if through else ~gappy
            blanks = None if by_sample else np.where(per_series[chosen] > 0, 0.0, np.nan)
            yield _Shared(self, series[chosen], line, kept, blanks)
            series = series[gappy]
        if windows_ignore_gaps and len(series) >= _FEWEST_SHARING:
            yield _Shared(self, series, line, None, None)
        else:
            yield from self.one_by_one(series)

    def _folded(self, series: np.ndarray, line: SharedAxis) -> list[Route]:
        """Cut long series on an even grid into stretches, which share windows as series do."""
        fit, count = self.fit, len(line.targets)
        same_windows = (
            line.even
            and line.at is None
            and fit.local
            and self.bandwidth is None
            and not isinstance(line.needed, np.ndarray)
            and line.max_gap == np.inf
        )
        halo = max(int(line.reach(fit)), fit.window.span) + 2
        folds = min((count - 2 * halo) // max(4 * halo, 256), _FOLDS) // 16 * 16
        if not same_windows or folds < 16:
            return []
        length = (count - 2 * halo) // folds
        routes: list[Route] = []
        cuts = np.array([0, halo, halo + length, halo + folds * length, count])
        for piece, (start, stop) in enumerate(zip(*line.sources(fit, cuts), strict=True)):
            if piece == 2:  # The first stretch stands for the rest.
                continue
            repeats = np.arange(folds if piece == 1 else 1) * length
            targets, rows = slice(cuts[piece], cuts[piece + 1]), line.rows[start:stop]

            def fold(view: View, rows: np.ndarray, repeats: np.ndarray = repeats) -> View:
                shifts = view.rows[rows[0] + repeats] - view.rows[rows[0]]
                offsets = (view.series[series, None] + shifts).reshape(-1)
                return View(view.flat, offsets, view.rows[rows])

            part = line.part(targets, slice(start, stop))
            weights = self.weights and fold(self.weights, rows)
            slab = _Slab(fold(self.values, rows), weights, None, None, part, fit)
            for route in slab.sharing(np.arange(len(slab.values.series)), part):
                routes.append(
                    lambda _, out, route=route, fold=fold, outputs=line.outputs[targets]: route(  # type: ignore[misc]
                        None, fold(out, outputs)
                    )
                )
        return routes if line.ordered else []


@dataclass
class _Shared:
    """Series with one set of windows; with `blanks`, one set of weights too."""

    slab: _Slab
    series: np.ndarray
    line: SharedAxis
    kept: np.ndarray | None
    blanks: np.ndarray | None

    def __call__(self, robust_weights: View | None, out: View) -> None:
        line, fit = self.line, self.slab.fit
        kept = slice(None) if self.kept is None else self.kept
        positions, rows = line.positions[kept], line.rows[kept]
        values, out = self.slab.values.pick(self.series, rows), out.pick(self.series, line.outputs)
        weights = robust_weights or self.slab.weights
        weights = weights and weights.pick(self.series, rows)
        windows, rules = shared_windows(line, fit, self.kept), Rules.of(fit, line)
        robust = robust_weights is not None
        if robust or self.blanks is None:
            fit_by_moments(positions, values, weights, robust, windows, fit, rules, out)
        else:
            by_row = weights is not None and not _is_constant(weights.rows)
            shared = weights.pick(slice(1)).read()[0] if weights and by_row else None
            fit_linearly(positions, values, shared, self.blanks, windows, fit, rules, out)
