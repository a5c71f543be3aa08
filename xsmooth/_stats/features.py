"""What a score for correlated noise would misjudge: a calendar cycle, and a rare spike."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from .._model.axis import AxisGeometry
from .._model.cycles import sample_times
from .samples import Samples
from .time_order import TimeOrder

# A series has a cycle if it spans so many, with so many samples in each; if two harmonics explain
# this share of what a quadratic leaves; and if the periodogram there stands so far above its mean
# at the frequencies that differ by these numbers of cycles in the record.
_FEWEST_CYCLES, _FEWEST_PER_CYCLE, _LEAST_SHARE, _LEAST_PEAK = 2.9, 3, 0.25, 11
_NEIGHBORS = (-4, -3, -2, -1, 1, 2, 3, 4)
# The share of a cycle's amplitude that a fit may lose at no cost.
_FREE_LOSS = 0.1
# A spike lies so many mean steps from the median of so many samples; no smooth curve does. If more
# than this share of the samples are such, they are the noise, as in rain.
_SPIKE_HEIGHT, _SPIKE_WINDOW, _MOST_SPIKES = 10, 21, 0.02


def without_spikes(samples: Samples[AxisGeometry], order: TimeOrder) -> Samples[AxisGeometry]:
    """The samples with the running median in place of each spike."""
    ordered, values = samples.values.take(order.places), samples.values
    jumps = np.abs(np.diff(ordered))
    for start, stop in zip(order.bounds[:-1], order.bounds[1:], strict=True):
        if stop - start < _SPIKE_WINDOW:
            continue
        series, steps = ordered[start:stop], jumps[start : stop - 1]
        height = _SPIKE_HEIGHT * steps.mean()
        if steps.max() <= height:
            continue
        median = ndimage.median_filter(series, _SPIKE_WINDOW, mode="mirror")
        spikes = np.flatnonzero(np.abs(series - median) > height)
        if 0 < len(spikes) <= max(_MOST_SPIKES * len(series), 1):
            values = values.copy() if values is samples.values else values
            values.put(order.places[start + spikes], median[spikes])
    return replace(samples, values=values)


@dataclass(frozen=True)
class Cycle:
    """The harmonics of one period, in the series that have it."""

    #: Which of the series have it.
    series: np.ndarray
    #: Of shape (those series, samples). Its product with anything sums to that thing's share of
    #: the cycle.
    pattern: np.ndarray

    def cost(self, residuals: np.ndarray) -> np.ndarray:
        """The factor on the score of a fit that leaves these residuals: 1 if it keeps the cycle."""
        lost = np.nansum(residuals[self.series] * self.pattern, axis=-1)
        factors = np.ones(len(residuals))
        factors[self.series] = np.fmax(lost / _FREE_LOSS, 1) ** 2
        return factors


def detect_cycle(samples: Samples[AxisGeometry], period: float) -> Cycle | None:
    """`period` is in the units that derivatives are given per."""
    valid = samples.values == samples.values
    turns = sample_times(samples.geometry, valid.shape[1]) / period
    turns = np.nan_to_num(turns - np.fmin.reduce(turns, axis=-1, keepdims=True))
    span = np.ptp(turns, axis=-1, keepdims=True)
    first = np.where(valid, turns, np.inf).min(axis=-1)
    covered = np.where(valid, turns, -np.inf).max(axis=-1) - first
    possible = (covered >= _FEWEST_CYCLES) & (valid.sum(axis=-1) >= _FEWEST_PER_CYCLE * covered)
    if not possible.any():
        return None
    weights = valid * 1.0 if samples.weights is None else np.where(valid, samples.weights, 0)
    values = np.where(valid, samples.values - np.fmin.reduce(samples.values, -1, keepdims=True), 0)
    x, angle = np.nan_to_num(2 * turns / span - 1), 2 * np.pi * turns
    waves = [wave(count * angle) for count in (1, 2) for wave in (np.cos, np.sin)]
    terms = np.stack([np.ones_like(x), x, x * x, *waves], axis=1)
    alike = len(terms) == 1 and (weights == weights[0]).all()  # Then one design serves all.
    weighted = terms * weights[: 1 if alike else None, None]
    gram, sums = weighted @ terms.swapaxes(1, 2), weighted @ values[..., None]

    def leaves(count: int) -> np.ndarray:
        """What the first terms leave of the values."""
        inverse = np.linalg.pinv(gram[:, :count, :count], 1e-10, hermitian=True)
        return values - ((inverse @ sums[:, :count]).swapaxes(1, 2) @ terms[:, :count])[:, 0]

    def power(weighted: np.ndarray, offset: int) -> np.ndarray:
        phase = angle + np.pi * offset * x
        parts = (np.einsum("...i,...i", weighted, wave(phase)) for wave in (np.cos, np.sin))
        return np.hypot(*parts) ** 2

    detrended, rest = leaves(3), leaves(len(terms[0]))
    cycle, before = detrended - rest, detrended * weights
    explained = (cycle * cycle * weights).sum(axis=-1)
    possible &= explained > _LEAST_SHARE * (before * detrended).sum(axis=-1)
    if not possible.any():
        return None
    after = rest * weights
    nearby = sum(power(after, offset) for offset in _NEIGHBORS) / len(_NEIGHBORS)
    possible &= power(before, 0) > _LEAST_PEAK * nearby
    if not len(series := np.flatnonzero(possible)):
        return None
    return Cycle(series, (cycle * weights / explained[:, None])[series])
