"""The results of the windows that sums cannot settle: thin ones, noisy fills and rejected ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._model.options import NOISE_LIMIT
from ..allowance import Rules
from ..filling import (
    blend,
    interpolate_by_entropy,
    interpolate_on_line,
    project_on_line,
    shares_by_kernel,
)
from ..medians import find_medians, write_median_rows, write_medians
from ..simd import compiled, element, keep_small, load, store, store_run, where
from .convex_hull import ROUNDING
from .coverage import SampleMask, WindowSamples
from .map_batch import ESTIMATE, LEVERAGE, ROWS, SQUARES, MapBatch, Places
from .multivariate_qr import Rows, fit_rows
from .polynomial import Derivative, Polynomial
from .stencil import Stencil
from .window_lists import WindowLists, list_windows


class Corners(NamedTuple):
    """The interpolants of some targets, as arrays of shape (targets, variables + 1)."""

    samples: np.ndarray
    weights: np.ndarray


@dataclass
class Fallback:
    """For the series that share a `mask`. A target is `row * stencil.columns + column`."""

    batch: MapBatch
    stencil: Stencil
    mask: SampleMask
    values: Places
    out: Places
    window: WindowSamples
    polynomial: Polynomial
    derivative: Derivative
    rules: Rules
    #: A window need not enclose its target, so cannot give the interpolant itself.
    adaptive: bool

    def refit(self, targets: np.ndarray, corners: Corners | None = None) -> np.ndarray:
        """Fit the targets by QR. Returns those whose fills must be done again, with `corners`."""
        rules, mask = self.rules, self.mask
        waiting, weightless = np.zeros((2, len(targets)), bool)
        for run, lists in self._list(targets, mask.weights):
            rows, columns = np.divmod(lists.targets, self.stencil.columns)
            entries, degrees, shares = found = fit_rows(
                lists,
                self.polynomial,
                self.derivative,
                rows,
                mask.position_error,
                rules.noise_limit,
            )
            starts, sources = lists.starts, lists.sources
            weightless[run] = empty = starts[1:] == starts[:-1]
            if rules.degree and rules.noise_limit <= NOISE_LIMIT and not lists.owned.all():
                if rules.degree > 1:
                    kernel = lists.weights / np.where(lists.weights > 0, lists.own_weights, 1)
                    shares_by_kernel(entries, kernel, starts, rules.noise_limit, shares)
                shares[degrees < rules.degree] = 0
                shares[lists.owned | empty] = 1
                if corners is not None:
                    added = corners.samples[run] + self.values.columns[columns, None]
                    starts, sources, entries = _blend_with_corners(
                        lists, found, Corners(added, corners.weights[run])
                    )
                elif self.adaptive:
                    waiting[run] = shares < 1
                elif shares.min() < 1:
                    work = np.empty((len(lists.offsets) + 1,) * 2)
                    errors = ROUNDING + mask.position_error[rows]
                    _blend_in_windows(lists, found, errors, self.window, work)
            scales = np.where(empty | (degrees < rules.deriv), np.nan, self.derivative.scales[rows])
            self._write(lists.targets, starts, sources, entries, scales, degrees)
        if self.batch.measure == ESTIMATE and not rules.deriv and weightless.any():
            self._take_plain_medians(targets[weightless])
        return targets[waiting]

    def take_medians(self, targets: np.ndarray, base: int, to: int) -> None:
        """Replace the results of those targets whose windows the last robust pass mostly rejected.

        base, to : where the series begins in `values` and in `out`.
        """
        assert self.batch.votes is not None
        values, length, deriv = self.values.flat, self.batch.result_length, self.rules.deriv
        for _, lists in self._list(targets, self.mask.valid):
            sources, kernel = lists.padded()
            sources += base
            votes = np.where(kernel > 0, self.batch.votes.take(sources), 0)
            found = find_medians(sources, values[sources], kernel * abs(votes), votes > 0)
            places = to + self.out.offsets(lists.targets[found.window])
            if self.batch.measure == ROWS:
                table, ends = self.out.flat.reshape(-1, length), np.mod(found[1:], length)
                write_median_rows(ends[0], ends[1], deriv, table, places // length)
            else:
                write_medians(values, found, deriv, self.out.flat, places)

    def _take_plain_medians(self, targets: np.ndarray) -> None:
        """Where robustness has rejected a whole window, in any pass."""
        values = self.values.flat
        for _, lists in self._list(targets, self.mask.valid):
            sources, kernel = lists.padded()
            for base, to in zip(self.values.bases, self.out.bases, strict=True):
                own, held = sources + base, kernel > 0
                window, lower, upper = find_medians(own, values[own], 1.0 * held, held)
                places = to + self.out.offsets(lists.targets[window])
                self.out.flat[places] = values[lower] / 2 + values[upper] / 2

    def _list(
        self, targets: np.ndarray, weights: np.ndarray
    ) -> Iterator[tuple[slice, WindowLists]]:
        return list_windows(targets, self.stencil, self.mask, weights, self.values, self.window)

    def _write(
        self,
        targets: np.ndarray,
        starts: np.ndarray,
        sources: np.ndarray,
        entries: np.ndarray,
        scales: np.ndarray,
        degrees: np.ndarray,
    ) -> None:
        """Write the batch's measure of some rows of L, which are their `entries` times `scales`."""
        measure, values, out = self.batch.measure, self.values, self.out
        places = out.offsets(targets)
        if measure == SQUARES:  # Periodic images of a sample have one entry of L between them.
            shape = len(targets), len(values.flat)
            matrix = sparse.csr_array((entries, sources, starts), shape, copy=True)
            matrix.sum_duplicates()
            starts, sources = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
            entries, scales = matrix.data**2, scales**2
        if measure in (ESTIMATE, SQUARES):
            means = (degrees == 0) & (measure == ESTIMATE)
            _apply_rows(
                starts, sources, entries, scales, means, values.flat, values.bases, out.flat,
                out.bases, places,
            )  # fmt: skip
            return
        owners = np.repeat(np.arange(len(targets)), np.diff(starts))
        if measure == LEVERAGE:
            rows, columns = np.divmod(targets, self.stencil.columns)
            own = self.stencil.own[rows] + columns
            valid = self.mask.valid.take(own) > 0
            is_own = valid[owners] & (sources == values.offsets(own * valid)[owners])
            found = np.bincount(owners, entries * is_own, len(targets)) * scales
            out.flat[out.bases[:, None] + places] = found
            return
        length = self.batch.result_length
        for to in out.bases:
            out.flat.reshape(-1, length)[(to + places) // length] = 0 * scales[:, None]
            np.add.at(out.flat, to + places[owners] + sources % length, entries * scales[owners])


def _blend_with_corners(lists: WindowLists, rows: Rows, corners: Corners) -> tuple[np.ndarray, ...]:
    """The starts, sources and entries of the rows, each with its corners appended."""
    count, shares = corners.samples.shape[1], rows.shares.repeat(np.diff(lists.starts))
    ends, added = lists.starts[1:].repeat(count), (1 - rows.shares[:, None]) * corners.weights
    entries = shares * np.where(shares > 0, rows.entries, 0)
    return (
        lists.starts + count * np.arange(len(lists.starts)),
        np.insert(lists.sources, ends, corners.samples.ravel()),
        np.insert(entries, ends, added.ravel()),
    )


@compiled
def _blend_in_windows(
    lists: WindowLists, rows: Rows, errors: np.ndarray, window: WindowSamples, work: np.ndarray
) -> None:
    """Blend each row whose share is below 1 with its window's interpolant. Spoils the weights.

    errors : (targets,), of the offsets.
    window, work : scratch; the latter is (variables + 1, variables + 1).
    """
    keep_small()
    variables, offsets, out = len(lists.offsets), window.offsets, window.kernel
    for k in range(len(errors)):
        if load(rows.shares, k) == 1:
            continue
        first, size = load(lists.starts, k), 0
        for i in range(first, load(lists.starts, k + 1)):
            if load(lists.weights, i) > 0:
                for axis in range(variables):
                    offset = element(lists.offsets, axis * lists.offsets.shape[1] + i)
                    store_run(offsets, size * variables + axis, offset)
                size += 1
        if project_on_line(offsets, size, load(errors, k), out):
            interpolate_on_line(out, lists.own_weights[first:], size, out)
        else:
            interpolate_by_entropy(offsets, lists.weights[first:], size, out, work)
        blend(rows.entries[first:], out, size, load(rows.shares, k))
        for i in range(first + size, load(lists.starts, k + 1)):
            store(rows.entries, i, 0.0)


@compiled
def _apply_rows(
    starts: np.ndarray,
    sources: np.ndarray,
    entries: np.ndarray,
    scales: np.ndarray,
    means: np.ndarray,
    values: np.ndarray,
    bases: np.ndarray,
    out: np.ndarray,
    out_bases: np.ndarray,
    places: np.ndarray,
) -> None:
    """Multiply some series by some rows of L.

    starts, sources, entries : the rows, laid out as in `WindowLists`.
    scales, means, places : (targets,), the factor of each row; whether it is a mean, which rounding
        must not take out of its samples' range; and its offset in the results.
    values, bases, out, out_bases : 1-D, all series and where the wanted ones begin.
    """
    keep_small()
    for series in range(len(bases)):
        base = load(bases, series)
        for k in range(len(scales)):
            scale = load(scales, k)
            total, low, high = 0.0 * scale, np.inf, -np.inf
            for i in range(load(starts, k), load(starts, k + 1)):
                value = np.float64(load(values, base + load(sources, i)))
                total += load(entries, i) * scale * value
                low, high = where(value < low, value, low), where(value > high, value, high)
            if means[k]:
                total = where(total < low, low, where(total > high, high, total))
            store(out, load(out_bases, series) + load(places, k), total)
