"""The scores of candidate bandwidths, for a block of whole series in any geometry."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._model.cycles import Cycles
from .._model.geometry import Geometry
from .._model.inference_options import Search
from .._model.options import Fit
from .._model.progress import map_steps
from .._numba.ar1_sums import sum_innovations
from . import bands, criteria
from .features import detect_cycles, without_spikes
from .samples import Samples, fill_by_batch
from .time_order import TimeOrder, time_order

# Correlation times, in typical steps, between which the likelihood is interpolated.
_TIMES = np.exp(np.arange(-5.6, 9.3, 0.1))
# Steps that agree in their first six bits share their sums.
_DROPPED_BITS = 47


def score_candidates(
    values: np.ndarray,
    weights: np.ndarray | None,
    geometry: Geometry,
    fit: Fit,
    search: Search,
    threads: int,
    calendar: Cycles,
) -> tuple[np.ndarray, np.ndarray]:
    """Each series' scores, along a last axis of candidates, and its number of valid samples."""
    series = values.shape[: -geometry.ndim]
    out = {"scores": np.full((*series, len(search.shares)), np.nan), "counts": np.zeros(series)}
    score = partial(_score_batch, fit.at_samples(), search, calendar)
    fill_by_batch(score, out, values, weights, geometry, threads)
    return out["scores"], out["counts"]


def _score_batch(
    fit: Fit, search: Search, calendar: Cycles, samples: Samples
) -> dict[str, np.ndarray]:
    likelihood, cycles = None, []
    if search.correlated:
        order = time_order(samples)
        likelihood = _Likelihood(order, samples.weights)
        if not fit.circular:
            samples = without_spikes(samples, order)
            cycles = detect_cycles(samples, calendar)
    counts, (few, kinds) = bands.count_valid(samples.values), samples.distinct()
    scores = np.full((len(counts), len(search.shares)), np.inf)

    def find_leverage(share: float, fit: Fit) -> np.ndarray:
        """Of the few."""
        return few.at_samples.scaled(share).smoother(fit).leverage()

    def score(column: int) -> None:
        share = search.shares[column]
        found, leverage = samples.scaled(share).residuals(fit), find_leverage(share, fit)
        residuals = found.effective
        if likelihood is not None:
            innovation, dof = likelihood.innovation(residuals), bands.total(leverage)[kinds]
            squares = bands.sum_of_squares(residuals, samples.weights)
            scores[:, column] = criteria.ar1_score(innovation, squares, dof, counts)
            for cycle in cycles:
                scores[:, column] *= cycle.cost(found.plain)
        else:
            leverage = leverage[kinds]
            for degree in range(fit.degree - 1, -1, -1) if search.criterion == "loo" else ():
                # Without its own sample, a thin window falls back on a lower degree.
                if (thin := leverage > criteria.FULL_LEVERAGE).any():
                    lower = replace(fit, degree=degree)
                    residuals[thin] = samples.scaled(share).residuals(lower).effective[thin]
                    leverage[thin] = find_leverage(share, lower)[kinds][thin]
            scores[:, column] = criteria.white_score(
                search.criterion, residuals, samples.weights, leverage
            )
        if column == len(search.shares) - 1:
            # What even the widest window fits to rounding has no noise to choose by, unless that
            # window is too narrow to do anything but interpolate.
            squares = bands.sum_of_squares(residuals, samples.weights)
            exact = squares <= samples.rounding_level(found)
            scores[exact & (scores[:, -1] != np.inf) | (counts == 0)] = np.nan

    # Only the last of a repeated candidate counts.
    map_steps(score, {share: column for column, share in enumerate(search.shares)}.values())
    return {"scores": scores, "counts": counts}


class _Likelihood:
    """The Gaussian AR(1) likelihood of residuals, from sums over the steps of each length."""

    def __init__(self, order: TimeOrder, weights: np.ndarray | None) -> None:
        self._places, self._bounds = order.places, order.bounds
        self._root = np.ones(len(self._places))
        if weights is not None:
            self._root = np.sqrt(weights.take(self._places))
        codes = (order.steps.view(np.int64) >> (_DROPPED_BITS - 1)) + 1 >> 1
        used = np.bincount(codes - codes.min()) > 0
        self._kinds = (used.cumsum() - 1)[codes - codes.min()]
        steps = ((np.flatnonzero(used) + codes.min()) << _DROPPED_BITS).view(float)
        decay = steps[:, None] / _TIMES
        link, fresh = np.exp(-decay), -np.expm1(-2 * decay)
        self._table = np.stack([1 / fresh, -2 * link / fresh, link**2 / fresh, np.log(fresh)], 1)

    def innovation(self, residuals: np.ndarray) -> np.ndarray:
        """The variance that the best correlation time leaves, with the cost of that time."""
        arrays = self._places, self._bounds, self._root, self._kinds, self._table
        squares, logs = sum_innovations(residuals.reshape(-1), *arrays)
        count = np.diff(self._bounds)[:, None]
        profile = np.log(squares / count) + (logs + criteria.CORRELATION_COST * _TIMES) / count
        best = profile.argmin(axis=-1).clip(1, len(_TIMES) - 2)
        left, middle, right = np.take_along_axis(profile, best[:, None] + [-1, 0, 1], -1).T
        bend = left - 2 * middle + right
        dips = (middle < left) & (middle < right)
        least = np.where(dips, middle - (right - left) ** 2 / (8 * bend), profile.min(axis=-1))
        return np.exp(least)
