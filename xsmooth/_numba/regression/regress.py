"""Regression on further terms over one block, whose last axis is smoothed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis, at_samples
from ..._model.options import Fit
from ..._stats.robustness import robustness_weights
from ..axis.axis_smoother import as_floats, cut_layout
from ..axis.terms import batches
from ..axis.window_batches import (
    WindowBatch,
    allowances,
    clear_invalid,
    for_each_window_batch,
    new_outputs,
)
from ..axis.windows import Rules
from ..batching import Batch, cut_series, run_jobs, take_batch
from ..simd import LANES
from ..views import View, gather, scatter
from .cross_products import Sums
from .design import Designs
from .shared_design import fit_shared

_TARGETS = 2048
# With many terms, fewer targets at a time keep their moments in bounds.
_MOMENTS = 1 << 22
_ROBUST_SAMPLES = 1 << 19
# The fewest series for which one design for all pays, and one design in each lane.
_FEWEST_SHARING, _FEWEST_ABREAST = 8, 4


class _Views(NamedTuple):
    """A group's part of each array."""

    values: View
    weights: View | None
    robustness: View | None
    terms: list[View]
    terms_at: list[View]
    results: list[View]


def regress(
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray] | None,
) -> np.ndarray:
    """The estimate, the trend and each term's coefficient, along a new first axis.

    terms_at : the terms at the targets, if those are not the samples.
    """
    out = new_outputs(values, 2 + len(terms), layout.size)
    if values.dtype.kind == "c":
        for part, result in ((values.real, out.real), (values.imag, out.imag)):
            part = np.where(np.isfinite(values), part, np.nan)
            result[...] = regress(part, weights, layout, fit, threads, terms, terms_at)
        return out
    values, weights = as_floats(values), None if weights is None else as_floats(weights)
    terms = [np.asarray(term, float) for term in terms]
    for term in terms:
        if not np.isfinite(term).all():
            values = np.where(np.isfinite(term), values, np.nan)
    if terms_at is None:
        has_halos = layout.size != values.shape[-1]
        own = layout.originals if isinstance(layout, SharedAxis) and has_halos else slice(None)
        terms_at = [term[..., own] if term.shape[-1] > 1 else term for term in terms]
    if not fit.iterations:
        _fit(values, weights, None, terms, terms_at, layout, fit, threads, out)
    elif values.size:

        def work(slab: Batch) -> None:
            given = None if weights is None else take_batch(weights, slab)
            cut, cut_at = ([take_batch(term, slab) for term in each] for each in (terms, terms_at))
            part = cut_layout(layout, slab)
            _fit_robustly(values[slab], given, cut, cut_at, part, fit, out[:, *slab])

        run_jobs(work, cut_series(values, _ROBUST_SAMPLES // values.shape[-1]), threads)
    return out


def _fit_robustly(
    values: np.ndarray,
    weights: np.ndarray | None,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray],
    layout: AxisGeometry,
    fit: Fit,
    out: np.ndarray,
) -> None:
    """Where a pass rejects so much that the estimate is undetermined, the plain fit stands."""
    length = values.shape[-1]

    def refit(robustness: np.ndarray | None) -> np.ndarray:
        result = np.full((len(out), *values.shape), np.nan)
        robustness = None if robustness is None else robustness.reshape(values.shape)
        own = at_samples(layout, length), fit.at_samples()
        _fit(values, weights, robustness, terms, terms, *own, 1, result)
        return result[0].reshape(-1, length)

    plain = refit(None)
    valid = np.where(np.isnan(plain), np.nan, values.reshape(-1, length).astype(float))

    def refit_or_keep(robustness: np.ndarray | None) -> np.ndarray:
        fitted = plain if robustness is None else refit(robustness)
        return np.where(np.isnan(fitted), plain, fitted)

    last = robustness_weights(valid, refit_or_keep, fit.iterations)
    _fit(values, weights, None, terms, terms_at, layout, fit, 1, out)
    if last is not None:
        robust = np.full_like(out, np.nan)
        _fit(values, weights, last.reshape(values.shape), terms, terms_at, layout, fit, 1, robust)
        np.copyto(out, robust, where=~np.isnan(robust[0]) | np.isnan(out[0]))


def _fit(
    values: np.ndarray,
    weights: np.ndarray | None,
    robustness: np.ndarray | None,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray],
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
    out: np.ndarray,
) -> None:
    def work(group: WindowBatch) -> None:
        views = _Views(
            group.samples(values),
            None if weights is None else group.samples(weights),
            None if robustness is None else group.samples(robustness),
            terms=[group.samples(term) for term in terms],
            terms_at=[group.targets(np.broadcast_to(term, out.shape[1:])) for term in terms_at],
            results=[group.targets(one) for one in out],
        )
        size = min(max(_TARGETS, 4 * group.windows.widest()), _MOMENTS // max(len(out), 4) ** 2)
        for first, batch in batches(group.windows, fit.window.kernel, size):
            windows, rows = batch.localised()
            if rows.start < rows.stop:
                sums = Sums(group.positions[rows], windows, fit)
                with np.errstate(all="ignore"):
                    _fit_batch(
                        views, sums, group.rules, rows, slice(first, first + len(batch.start))
                    )

    for_each_window_batch(work, values, weights, layout, fit, threads)


def _fit_batch(views: _Views, sums: Sums, rules: Rules, rows: slice, targets: slice) -> None:
    data, mass, robust, terms, terms_at, results = views

    def read(series: np.ndarray, designs: Designs) -> Designs:
        """Spare lanes repeat the last series, and get no value."""
        _read(data.pick(series, rows), designs.values)
        if mass is None:
            designs.weights[:] = 1
        else:
            _read(mass.pick(series, rows), designs.weights)
        clear_invalid(designs.values, designs.weights)
        valid = designs.weights.T[: len(series)].copy()
        allowed = np.full(designs.right.shape[1:], np.nan)
        allowed.T[: len(series)] = allowances(valid, sums.windows, rules, *sums.finest[:2])
        if robust is not None:
            designs.weights *= _read(robust.pick(series, rows), np.empty_like(designs.weights))
        for k, (term, term_at) in enumerate(zip(terms, terms_at, strict=True)):
            _read(term.pick(series, rows), designs.terms[k])
            _read(term_at.pick(series, targets), designs.own_terms[k])
        designs.form_equations(allowed)
        return designs

    alike = not any(np.ptp(one.series) for one in filter(None, (mass, robust, *terms, *terms_at)))
    counts, per_row = data.pick(rows=rows).count_finite()
    regular = alike & (counts == np.count_nonzero(per_row)) & (counts > 0)
    regular &= regular.sum() >= _FEWEST_SHARING
    sharing, others = np.flatnonzero(regular), np.flatnonzero(~regular & (counts > 0))
    if len(sharing):
        design = read(sharing[:1], Designs(sums, rules, len(terms), 1))
        fit_shared(
            design, data.pick(sharing, rows), [one.pick(sharing, targets) for one in results]
        )
    if len(others):
        width = LANES if len(others) >= _FEWEST_ABREAST else 1
        designs = Designs(sums, rules, len(terms), width)
        for first in range(0, len(others), width):
            series = others[first : first + width]
            for result, found in zip(results, _fit_each(read(series, designs)), strict=True):
                _write(found, result.pick(series, targets))


def _read(view: View, out: np.ndarray) -> np.ndarray:
    """Into an array of shape (rows, width)."""
    if out.shape[1] == LANES:
        gather(view, out[None])
    else:
        out[:] = view.read().T
    return out


def _write(found: np.ndarray, view: View) -> None:
    if found.shape[1] == LANES:
        scatter(found[None], np.zeros(LANES), view)
    else:
        view.write(found.reshape(1, -1))


def _fit_each(designs: Designs) -> np.ndarray:
    """Series that each have their own design."""
    designs.sum_right_sides()
    found, hard = designs.solve()
    for targets, series, rows, shares in designs.sample_weights(hard):
        values = np.nan_to_num(designs.values[rows, series[:, None]], posinf=0)
        found[:, targets, series] = np.einsum("wos,ws->ow", shares, values)
    return found
