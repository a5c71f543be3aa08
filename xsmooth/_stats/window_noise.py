"""The uncertainty of a local fit along an axis under `noise="auto"`, or with further terms."""

import itertools
from dataclasses import replace

import numpy as np
from scipy import fft

from .._model.axis import AxisGeometry
from .._model.cycles import Cycles, sample_times
from .._model.inference_options import Band
from .._model.options import Fit
from .._numba.axis.ragged import lay_out_series
from .._numba.bins import spread_bins
from .._numba.slow_noise import correlation_per_step, cosines_needed
from . import bands
from .knots import TermRows, estimate_variances
from .noise import RowModel, Uncertainty, from_rows
from .regression import leverage_with_terms
from .samples import Samples
from .seasonal_cycle import remove_cycle
from .slow_noise import (
    Colour,
    cosine_powers,
    count_stretches,
    is_capped,
    judge_colour,
    variance_by_season,
    variance_by_stretch,
)
from .time_order import TimeOrder, median_steps, time_order, without_period

# The fit's response to all cosines is read off this many sums of them, each of every third.
_PROBES = 3
# From this many degrees of freedom on, the cosines are so many that one sum will do.
_ONE_PROBE_FROM = 64
# With fewer samples for each degree of freedom, cosines describe the fit too roughly to give phi.
_NARROW = 20
# Its cosines are then so quick that they need this many bins for each sample.
_NARROW_BINS = 4


def from_cosines(
    samples: Samples[AxisGeometry],
    fit: Fit,
    band: Band,
    residuals: np.ndarray,
    rounding: np.ndarray,
    wanted: np.ndarray,
) -> Uncertainty:
    """`wanted` marks the targets that have an estimate."""
    few, kinds = samples.distinct()
    own = few.at_samples.smoother(fit.at_samples())
    squares, leverage = own.squares(), own.leverage()
    if samples.geometry.repeats_samples(fit):
        leverage = RowModel(few, fit).white(few.values)[1]
    # L takes the variance of this many samples from white noise.
    slow = bands.total(leverage)
    removed = np.fmax(2 * slow - bands.total(squares), slow)
    if samples.terms:
        leverage, squares = _influence_with_terms(few, fit, band)
        removed *= bands.total(leverage) / slow
    dof, count = bands.total(leverage)[kinds], bands.count_valid(residuals)

    order, timeline = time_order(samples), without_period(samples.geometry)
    sizes = np.diff(order.bounds)
    root = 1.0 if samples.weights is None else np.sqrt(samples.weights.take(order.places))
    scale, decay = np.ones(len(order.places)) / root, None
    excess: np.ndarray | float = 1.0
    if band.correlated:
        r = np.nan_to_num(residuals.take(order.places) * root, copy=False)
        per_step = median_steps(timeline) / order.typical
        narrow = count < _NARROW * slow[kinds]
        known_phi, sigma = _exact_ar1(samples, fit, band, residuals, rounding, narrow)
        lags = _mean_links(known_phi ** (1 / per_step), order) if narrow.any() else known_phi
        colour = Colour(*np.full((len(Colour._fields), len(sizes)), np.nan))
        # Slower cosines would take signal for noise; quicker ones say less about the window.
        first = np.maximum(np.round(slow), 2)
        fineness = np.where(narrow, _NARROW_BINS, 1)
        probes = np.where(first[kinds] < _ONE_PROBE_FROM, _PROBES, 1)
        for split, repeats in itertools.product((1, _NARROW_BINS), (1, _PROBES)):
            if (group := (fineness == split) & (probes == repeats)).any():
                bins = fft.next_fast_len(split * samples.values.shape[1], real=True)
                used, one, which = np.unique(kinds[group], return_index=True, return_inverse=True)
                layout = _pick_order(order, np.flatnonzero(group)[one], samples.values.shape[1])
                gains = _gains(few.pick(used), layout, fit, band.cycles, first[used], bins, repeats)
                series = r[np.repeat(group, sizes)], np.r_[0, sizes[group].cumsum()]
                spent = removed[kinds[group]], first[kinds[group]]
                judged = judge_colour(*series, *spent, gains[which], bins, lags[group])
                for field, values in zip(colour, judged, strict=True):
                    field[group] = values
        sigma = np.where(np.isnan(sigma), np.sqrt(colour.variance), sigma)
        noisy = bands.sum_of_squares(residuals, samples.weights) > rounding
        lag = np.where(noisy, np.nan_to_num(colour.lag), 0)
        phi = correlation_per_step(order.steps, order.bounds, lag)
        decay = np.repeat(-np.log(np.maximum(phi, 1e-300)), sizes) * order.steps
        freedom, enough = bands.ar1_freedom(count - dof, lag), count - dof > 1 - 1e-9
        if band.noise == "auto":
            profile, unevenness = _variance_profile(r, order, timeline, band.cycles, samples)
            scale *= np.sqrt(profile)
            excess = np.where(noisy, colour.excess * colour.variance / sigma**2, 1)[:, None]
            freedom = np.minimum(freedom, np.maximum(colour.freedom / unevenness, 2))
        noise = bands.Noise(
            sigma=np.where(enough, sigma, np.nan),
            phi=phi**per_step,
            dof=dof,
            freedom=freedom,
            at_limit=is_capped(phi, sizes) & noisy,
            too_short=count - dof < bands.FEWEST_RESIDUALS,
        )
    else:
        noise = bands.white_noise(residuals, samples.weights, leverage[kinds], squares[kinds])

    white = None
    if band.noise == "auto" and not band.simultaneous:
        plain = fit == fit.at_samples() and samples.geometry.estimates_every_sample
        white = (own if plain else few.smoother(fit)).variance()[kinds]
    ranks = order.ranks(samples.values.size)
    variances, correlations = estimate_variances(samples, fit, wanted, ranks, scale, decay, white)
    return Uncertainty(noise, leverage[kinds], variances * excess, correlations)


def _exact_ar1(
    samples: Samples[AxisGeometry],
    fit: Fit,
    band: Band,
    residuals: np.ndarray,
    rounding: np.ndarray,
    chosen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Phi and sigma from the rows of L for the `chosen` series, unless there are terms; or NaN."""
    phi, sigma = np.full((2, len(chosen)), np.nan)
    if chosen.any() and not samples.terms:
        some, nowhere = samples.pick(np.flatnonzero(chosen)), np.zeros((chosen.sum(), 0), bool)
        noise = from_rows(some, fit, band, residuals[chosen], rounding[chosen], nowhere).noise
        phi[chosen], sigma[chosen] = noise.phi, noise.sigma
    return phi, sigma


def _mean_links(phi: np.ndarray, order: TimeOrder) -> np.ndarray:
    """The mean correlation of each series' neighbours, given that over its typical step."""
    sizes = np.diff(order.bounds)
    owner = order.owners()
    return (np.bincount(owner, phi[owner] ** order.steps, len(sizes)) - phi) / (sizes - 1)


def _influence_with_terms(
    samples: Samples[AxisGeometry], fit: Fit, band: Band
) -> tuple[np.ndarray, np.ndarray]:
    """The leverage and, if the noise is white, the sums of L^2."""
    own, fit = samples.at_samples, fit.at_samples()
    leverage, squares = np.full((2, *own.values.shape), np.nan)
    if band.correlated and not own.geometry.repeats_samples(fit):
        leverage = leverage_with_terms(own.values, own.weights, own.geometry, fit, own.terms)
    ragged = lay_out_series(own.values, own.weights, own.geometry, fit)
    targets = np.flatnonzero(np.isnan(leverage.take(ragged.outputs)))
    if len(targets):
        order = time_order(own)
        ranks, places = order.ranks(own.values.size), ragged.outputs[targets]
        rows = TermRows(own, ragged, targets, ranks, whole=True)
        forms = rows.forms(np.ones(len(order.places)), own=ranks[places])
        leverage.reshape(-1)[places], squares.reshape(-1)[places] = forms.diagonal, forms.square
    return leverage, squares


def _pick_order(order: TimeOrder, series: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and bounds of some `series`, as if they were alone."""
    sizes = np.diff(order.bounds)[series]
    bounds = np.r_[0, sizes.cumsum()]
    places = order.places[
        np.arange(bounds[-1]) + np.repeat(order.bounds[series] - bounds[:-1], sizes)
    ]
    return places + np.repeat((np.arange(len(series)) - series) * length, sizes), bounds


def _gains(
    samples: Samples[AxisGeometry],
    layout: tuple[np.ndarray, np.ndarray],
    fit: Fit,
    cycles: Cycles,
    first: np.ndarray,
    bins: int,
    probes: int,
) -> np.ndarray:
    """The share of white noise in each cosine that stays in the residuals: (series, cosines)."""
    places, bounds = layout
    tops = np.minimum(cosines_needed(first), np.diff(bounds))
    cosines = np.arange(min(int(cosines_needed(first.max())), bins))
    # With these signs the cosines do not pile up at the ends, where the fit is different.
    signs = 1.0 - 2 * (np.random.default_rng(0).random(len(cosines)) < 0.5)
    before, after = np.zeros((2, len(first), len(cosines)))
    for probe in range(probes):
        amplitudes = signs * (cosines % probes == probe) * (cosines < tops[:, None])
        waves = spread_bins(fft.idct(amplitudes, n=bins), bounds, False)
        values = np.full(samples.values.shape, np.nan)
        values.reshape(-1)[places] = waves
        root = 1.0 if samples.weights is None else np.sqrt(samples.weights)
        left = (
            remove_cycle(replace(samples, values=values / root), fit, cycles).residuals(fit).plain
        )
        left = np.nan_to_num((left * root).take(places), copy=False)
        before += cosine_powers(waves, bounds, bins)[:, : len(cosines)]
        after += cosine_powers(left, bounds, bins)[:, : len(cosines)]
    return np.where(before > 0, after / before, 0)


def _variance_profile(
    residuals: np.ndarray, order: TimeOrder, axis: AxisGeometry, cycles: Cycles, samples: Samples
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's variance over its series' mean; the mean square of the part that is slow."""
    sizes, profile = np.diff(order.bounds), np.ones(len(residuals))
    length, owner = samples.values.shape[1], order.owners()
    if cycles.year:
        times = sample_times(axis, length)
        times -= np.fmin.reduce(times, axis=1, keepdims=True)
        own = np.broadcast_to(times, samples.values.shape).take(order.places)
        for period, repeats in cycles.shown(times).items():
            if repeats.any():
                level = variance_by_season(residuals / np.sqrt(profile), order.bounds, own / period)
                profile *= level if repeats.all() else np.where(repeats[owner], level, 1)
    stretches = count_stretches(length)
    slow = variance_by_stretch(residuals / np.sqrt(profile), order.bounds, stretches)
    profile *= spread_bins(slow, order.bounds, True)
    profile /= (np.bincount(owner, profile, len(sizes)) / sizes)[owner]
    return profile, (slow**2).mean(axis=1)
