"""What a score for correlated noise would misjudge: a cycle, and a rare spike."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, ndimage

from .._model.axis import AxisGeometry, SharedAxis
from .._model.cycles import Cycles, sample_times
from .samples import Samples
from .time_order import TimeOrder, median_steps, without_period

# A series has an annual or daily cycle if it spans so many, with so many samples in each; if two
# harmonics explain this share of what a quadratic leaves; and if the periodogram there stands so
# far above its mean at the frequencies that differ by these numbers of cycles in the record.
_FEWEST_CYCLES, _FEWEST_PER_CYCLE, _LEAST_SHARE, _LEAST_PEAK = 2.9, 3, 0.25, 11
_NEIGHBORS = (-4, -3, -2, -1, 1, 2, 3, 4)
# Any other period is found by a search, and so needs more proof: so many cycles, and a peak so far
# above the periodogram's median at these distances. Noise passes in about 3 series of 1000.
_FEWEST_FOUND_CYCLES, _LEAST_FOUND_PEAK = 5, 30
_BACKGROUND = np.r_[-10:-2, 3:11]
# A peak spreads over so many frequencies each way, and the highest has at least this share of it.
_PEAK_WIDTH, _SHARE_OF_HIGHEST = 2, 0.4
# The grid of that search has at most so many steps for each sample.
_STEPS_PER_SAMPLE = 4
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
    """One cycle of each series that has it."""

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


def detect_cycles(samples: Samples[AxisGeometry], calendar: Cycles) -> list[Cycle]:
    """The annual and the daily cycle; and in series with neither, the strongest of any period."""
    axis = without_period(samples.geometry)
    record = _Record.of(replace(samples, geometry=axis))
    periods = (calendar.year, calendar.day) if calendar.year else ()
    cycles = [cycle for period in periods if (cycle := _cycle_of_period(record, period))]
    others = np.ones(len(samples.values), bool)
    for cycle in cycles:
        others[cycle.series] = False
    steps = samples.values.shape[1]
    if isinstance(axis, SharedAxis) and not axis.even:
        usual = np.ptp(axis.positions) / median_steps(axis)[0]
        steps = min(round(usual) + 1, _STEPS_PER_SAMPLE * steps)
    if others.any() and (cycle := _strongest_cycle(record, others, steps)):
        cycles.append(cycle)
    return cycles


@dataclass(frozen=True)
class _Record:
    """Series less their parabolas. Arrays are (series, samples), or have one row for all."""

    #: From 0 at the start of the axis, in the units that derivatives are given per.
    times: np.ndarray
    #: The same, from -1 to 1.
    x: np.ndarray
    #: 0 at invalid samples.
    weights: np.ndarray
    detrended: np.ndarray
    #: (series,), the weighted sum of the squares of `detrended`.
    total: np.ndarray

    @classmethod
    def of(cls, samples: Samples[AxisGeometry]) -> Self:
        valid = samples.values == samples.values
        times = sample_times(samples.geometry, valid.shape[1])
        times = np.nan_to_num(times - np.fmin.reduce(times, axis=-1, keepdims=True))
        x = np.nan_to_num(2 * times / times.max(axis=-1, keepdims=True) - 1)
        weights = valid * 1.0 if samples.weights is None else np.where(valid, samples.weights, 0)
        lowest = np.fmin.reduce(samples.values, -1, keepdims=True)
        rest = _leaves(np.where(valid, samples.values - lowest, 0), weights, _parabola(x))
        return cls(times, x, weights, rest, np.einsum("ij,ij,ij->i", rest, rest, weights))


def _parabola(x: np.ndarray) -> list[np.ndarray]:
    return [np.ones_like(x), x, x * x]


def _leaves(values: np.ndarray, weights: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """What the least-squares fit of some columns leaves of the values."""
    terms = np.stack(columns, axis=1)
    if len(terms) == 1:  # Then each sum is one matrix product for all series.
        products = (terms[0, :, None] * terms[0]).reshape(-1, terms.shape[2])
        gram = (weights @ products.T).reshape(len(values), len(columns), len(columns))
    else:
        gram = (terms * weights[:, None]) @ terms.swapaxes(1, 2)
    alike = (gram == gram[0]).all()
    inverse = np.linalg.pinv(gram[: 1 if alike else None], 1e-10, hermitian=True)
    sums = terms @ (values * weights)[..., None]
    return values - ((inverse @ sums).swapaxes(1, 2) @ terms)[:, 0]


def _cycle_of_period(record: _Record, period: float) -> Cycle | None:
    turns, weights, valid = record.times / period, record.weights, record.weights > 0
    if turns.max() < _FEWEST_CYCLES:
        return None
    first = np.where(valid, turns, np.inf).min(axis=-1)
    covered = np.where(valid, turns, -np.inf).max(axis=-1) - first
    possible = (covered >= _FEWEST_CYCLES) & (valid.sum(axis=-1) >= _FEWEST_PER_CYCLE * covered)
    if not possible.any():
        return None
    angle = 2 * np.pi * turns
    waves = [wave(count * angle) for count in (1, 2) for wave in (np.cos, np.sin)]
    rest = _leaves(record.detrended, weights, _parabola(record.x) + waves)
    cycle = record.detrended - rest
    explained = (cycle * cycle * weights).sum(axis=-1)
    possible &= explained > _LEAST_SHARE * record.total
    if not possible.any():
        return None

    def power(weighted: np.ndarray, offset: int) -> np.ndarray:
        phase = angle + np.pi * offset * record.x
        parts = (np.einsum("...i,...i", weighted, wave(phase)) for wave in (np.cos, np.sin))
        return np.hypot(*parts) ** 2

    after = rest * weights
    nearby = sum(power(after, offset) for offset in _NEIGHBORS) / len(_NEIGHBORS)
    possible &= power(record.detrended * weights, 0) > _LEAST_PEAK * nearby
    if not len(series := np.flatnonzero(possible)):
        return None
    return Cycle(series, (cycle * weights / explained[:, None])[series])


def _strongest_cycle(record: _Record, searched: np.ndarray, steps: int) -> Cycle | None:
    """The highest peak of the periodogram, with each sample at the nearest of some even `steps`."""
    if steps < 2 * _BACKGROUND[-1] + 2:
        return None
    weighted, size = record.detrended * record.weights, fft.next_fast_len(steps, real=True)
    slots = np.rint((record.x + 1) * ((steps - 1) / 2)).astype(np.intp)
    grid = weighted
    if slots.shape != (1, steps) or (slots != np.arange(steps)).any():
        places = slots + size * np.arange(len(weighted))[:, None]
        grid = np.bincount(places.ravel(), weighted.ravel(), len(weighted) * size).reshape(-1, size)
    spectrum = fft.rfft(grid, size)
    power = spectrum.real**2 + spectrum.imag**2
    peaks = power.argmax(axis=-1)[:, None]
    # Beyond 0 and the highest frequency, the periodogram is its own mirror image.
    around = np.minimum((peaks + _BACKGROUND) % size, -(peaks + _BACKGROUND) % size)
    highest = np.take_along_axis(power, peaks, -1)[:, 0]
    background = np.median(np.take_along_axis(power, around, -1), axis=-1)
    least = _SHARE_OF_HIGHEST * _LEAST_SHARE * record.total * record.weights.sum(axis=-1) / 2
    searched = searched & (peaks[:, 0] >= _FEWEST_FOUND_CYCLES)
    series = np.flatnonzero(searched & (highest > np.fmax(_LEAST_FOUND_PEAK * background, least)))
    band = np.abs(np.arange(power.shape[1]) - peaks[series]) <= _PEAK_WIDTH
    slots = np.broadcast_to(slots, weighted.shape)[series]
    cycle = np.take_along_axis(fft.irfft(spectrum[series] * band, size), slots, -1)
    pattern = cycle * record.weights[series]
    overlap = (cycle * weighted[series]).sum(axis=-1)
    clear = overlap**2 > _LEAST_SHARE * record.total[series] * (pattern * cycle).sum(axis=-1)
    return Cycle(series[clear], (pattern / overlap[:, None])[clear]) if clear.any() else None
