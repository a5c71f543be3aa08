"""Regression on further terms over one block, whose last axis is smoothed."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..engine import as_floats, cut_layout
from ..groups import Group, allowances, for_each_group, new_outputs, read_valid
from ..line import Layout, Line, at_samples
from ..robust import robustness_weights
from ..slabs import Slab, cut_series, run_jobs, take_slab
from ..spec import Fit
from ..terms import batches
from ..views import View
from .design import Designs
from .sums import Sums

_TARGETS = 2048
_SAMPLES = 1 << 16
_ROBUST_SAMPLES = 1 << 19


def regress(
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: Layout,
    fit: Fit,
    threads: int,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray] | None,
) -> np.ndarray:
    """The estimate, the trend and each term's coefficient, along a new first axis.

    terms_at : the terms at the targets, if those are not the samples.
    """
    out = new_outputs(values, 2 + len(terms), layout.size)
    values, weights = as_floats(values), None if weights is None else as_floats(weights)
    terms = [np.asarray(term, float) for term in terms]
    for term in terms:
        if not np.isfinite(term).all():
            values = np.where(np.isfinite(term), values, np.nan)
    if terms_at is None:
        is_part = isinstance(layout, Line) and layout.size != values.shape[-1]
        own = layout.originals if isinstance(layout, Line) and is_part else slice(None)
        terms_at = [term[..., own] if term.shape[-1] > 1 else term for term in terms]
    if not fit.iterations:
        _fit(values, weights, None, terms, terms_at, layout, fit, threads, out)
    elif values.size:

        def work(slab: Slab) -> None:
            given = None if weights is None else take_slab(weights, slab)
            cut, cut_at = ([take_slab(term, slab) for term in each] for each in (terms, terms_at))
            part = cut_layout(layout, slab)
            _fit_robustly(values[slab], given, cut, cut_at, part, fit, out[:, *slab])

        run_jobs(work, cut_series(values, _ROBUST_SAMPLES // values.shape[-1]), threads)
    return out


def _fit_robustly(
    values: np.ndarray,
    weights: np.ndarray | None,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray],
    layout: Layout,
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
    layout: Layout,
    fit: Fit,
    threads: int,
    out: np.ndarray,
) -> None:
    def work(group: Group) -> None:
        data = group.samples(values)
        mass, robust = (
            None if one is None else group.samples(one) for one in (weights, robustness)
        )
        sources = list(map(group.samples, terms))
        own = [group.targets(np.broadcast_to(term, out.shape[1:])) for term in terms_at]
        results = list(map(group.targets, out))
        alike = all(not np.ptp(one.series) for one in filter(None, (mass, robust, *sources, *own)))
        size = max(_TARGETS, 4 * group.windows.widest())
        for first, batch in batches(group.windows, fit.kernel, size):
            windows, rows = batch.localised()
            if rows.start == rows.stop:
                continue
            targets = slice(first, first + len(windows.start))
            sums = Sums(group.positions[rows], windows, fit)
            step = max(_SAMPLES // len(sums.positions) // 8, 1) * 8

            def designs(series: np.ndarray) -> tuple[Designs, np.ndarray]:
                y, w = read_valid(_across(data, series, rows), mass and _across(mass, series, rows))
                z = _read_terms(sources, series, rows, len(y))
                allowed = allowances(np.ascontiguousarray(w.T), windows, group.rules).T
                allowed = np.broadcast_to(allowed, (len(allowed), len(series)))
                w = w if robust is None else w * _across(robust, series, rows).read()
                z_at = _read_terms(own, series, targets, len(allowed))
                return Designs(sums, group.rules, w, z, z_at, allowed), np.where(w > 0, y, 0)

            counts, per_row = data.pick(rows=rows).count_finite()
            regular = alike & (counts == np.count_nonzero(per_row)) & (counts > 0)
            regular &= regular.sum() > 2
            sharing, others = np.flatnonzero(regular), np.flatnonzero(~regular & (counts > 0))
            if len(sharing):
                views = [result.pick(sharing, targets) for result in results]
                _fit_shared(designs(sharing[:1])[0], data.pick(sharing, rows), views, step)
            for series in _runs(others, step):
                for result, found in zip(results, _fit_each(*designs(series)), strict=True):
                    _across(result, series, targets).write(found)

    def quietly(group: Group) -> None:
        with np.errstate(all="ignore"):
            work(group)

    for_each_group(quietly, values, weights, layout, fit, threads)


def _runs(series: np.ndarray, step: int) -> Iterator[np.ndarray]:
    return (series[first : first + step] for first in range(0, len(series), step))


def _across(view: View, series: np.ndarray, rows: slice = slice(None)) -> View:
    """Part of a view, transposed so that it reads as (rows, series)."""
    return View(view.flat, view.rows[rows], view.series[series])


def _read_terms(views: Sequence[View], series: np.ndarray, rows: slice, length: int) -> np.ndarray:
    out = np.empty((len(views), length, len(series)))
    for view, term in zip(views, out, strict=True):
        term[:] = _across(view, series, rows).read()
    return np.moveaxis(out, 0, 2)


def _fit_each(designs: Designs, values: np.ndarray) -> np.ndarray:
    """Series that each have their own design."""
    found, hard = designs.solve(designs.right_sides(values.copy())[:, None])
    for targets, series, rows, shares in designs.sample_weights(hard):
        found[:, 0, targets, series] = np.einsum(
            "wos,ws->ow", shares, values[rows, series[:, None]]
        )
    return found[:, 0]


def _fit_shared(design: Designs, data: View, results: Sequence[View], step: int) -> None:
    """Series with one design: invert its equations once, then multiply."""
    unit = np.eye(design.size)[:, :, None, None]
    inverse, hard = design.solve(np.broadcast_to(unit, (*unit.shape[:2], *design.allowed.shape)))
    inverse = np.ascontiguousarray(np.moveaxis(inverse[..., 0], 2, 0))
    invalid, everything = design.weights[:, 0] == 0, np.arange(len(data.series))
    for series in _runs(everything, step):
        values = _across(data, series).read()
        values[invalid] = 0
        found = np.empty((len(results), len(inverse), len(series)))
        np.matmul(inverse, design.right_sides(values).swapaxes(0, 1), out=found.swapaxes(0, 1))
        for result, one in zip(results, found, strict=True):
            _across(result, series).write(one)
    for targets, _, rows, shares in design.sample_weights(hard):
        used, places = np.unique(rows, return_inverse=True)
        matrix = np.zeros((len(results), len(targets), len(used)))
        np.add.at(
            matrix, (slice(None), np.arange(len(targets))[:, None], places), shares.swapaxes(0, 1)
        )
        for series in _runs(everything, 8 * step):
            values = _across(data.pick(rows=used), series).read()
            values[invalid[used]] = 0
            for result, one in zip(results, matrix @ values, strict=True):
                _across(result.pick(rows=targets), series).write(one)
