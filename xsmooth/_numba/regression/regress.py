"""One linear pass of a regression on further terms, over a block, whose last axis is smoothed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._model.axis import AxisGeometry
from ..._model.options import Fit
from ..allowance import Rules
from ..axis.terms import batches
from ..axis.window_batches import (
    WindowBatch,
    allowances,
    clear_invalid,
    for_each_window_batch,
)
from ..simd import LANES
from ..views import View, gather, scatter
from .cross_products import Sums
from .design import Designs
from .shared_design import fit_shared

_TARGETS = 2048
# With many terms, fewer targets at a time keep their moments in bounds.
_MOMENTS = 1 << 22
# The fewest series for which one design for all pays, and one design in each lane.
_FEWEST_SHARING, _FEWEST_ABREAST = 8, 4


class _Views(NamedTuple):
    """A batch's part of each array."""

    values: View
    weights: View | None
    robustness: View | None
    terms: list[View]
    terms_at: list[View]
    results: list[View]
    own_rows: bool


def fit_terms(
    values: np.ndarray,
    weights: np.ndarray | None,
    robustness: np.ndarray | None,
    terms: Sequence[np.ndarray],
    terms_at: Sequence[np.ndarray],
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    out: np.ndarray,
    own_rows: bool = False,
) -> None:
    """Put the estimate, the trend and each term's coefficient along the first axis of `out`.

    `terms` are given at the samples and `terms_at` at the targets; both broadcast. With
    `own_rows` the estimate is x' M^-1 x, for the target's row x and the moments M, or else NaN.
    """

    def work(batch: WindowBatch) -> None:
        views = _Views(
            batch.samples(values),
            None if weights is None else batch.samples(weights),
            None if robustness is None else batch.samples(robustness),
            terms=[batch.samples(term) for term in terms],
            terms_at=[batch.targets(np.broadcast_to(term, out.shape[1:])) for term in terms_at],
            results=[batch.targets(one) for one in out],
            own_rows=own_rows,
        )
        # Whatever derivative the trend is, the estimate is a value.
        rules = batch.rules._replace(noise_limit=Rules.of(fit.at_samples()).noise_limit)
        size = min(max(_TARGETS, 4 * batch.windows.widest()), _MOMENTS // max(len(out), 4) ** 2)
        for first, some in batches(batch.windows, fit.window.kernel, size):
            windows, rows = some.localised()
            if rows.start < rows.stop:
                sums = Sums(batch.positions[rows], windows, fit)
                with np.errstate(all="ignore"):
                    _fit_targets(views, sums, rules, rows, slice(first, first + len(some.start)))

    # Each fold has its own terms, so folds could not share one design.
    folding = values[..., :1].size < _FEWEST_ABREAST
    for_each_window_batch(work, values, weights, geometry, fit, threads, folding)


def _fit_targets(views: _Views, sums: Sums, rules: Rules, rows: slice, targets: slice) -> None:
    data, mass, robust, terms, terms_at, results, own_rows = views

    def read(series: np.ndarray, designs: Designs) -> Designs:
        """Spare lanes repeat the last series, and get no value."""
        _read(data.pick(series, rows), designs.values)
        if mass is None:
            designs.weights[:] = 1
        else:
            _read(mass.pick(series, rows), designs.weights)
        clear_invalid(designs.values, designs.weights)
        valid = designs.weights.T[: len(series)].copy()
        allowed = np.zeros(designs.right.shape[1:])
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
    regular &= regular.sum() >= _FEWEST_SHARING and not own_rows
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
            solve = _solve_own_rows if own_rows else _fit_each
            for result, found in zip(results, solve(read(series, designs)), strict=True):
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
        scatter(found[None], view)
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


def _solve_own_rows(designs: Designs) -> np.ndarray:
    designs.right[0], designs.right[1 : designs.powers] = 1, 0
    designs.right[designs.powers :] = designs.scaled(designs.own_terms)
    return designs.solve()[0]
