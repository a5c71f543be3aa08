"""`ends="reflect"`: continue each segment past its ends, so that all of its windows are whole."""

import numpy as np

from ..._model.filters import Filter
from ..simd import allocating, compiled
from .gaps import OUTSIDE, VALID, Gaps

# The annual waves that go on past an end: so many pairs, each with so many samples a turn.
_ANNUAL_PAIRS, _FEWEST_SAMPLES = 3, 2.2


class EndFit:
    """The least-squares fit that goes on past an end: a line and, with a `year`, annual waves.

    A mirrored season would leak into the result: a record that ends in autumn would end warm.
    """

    def __init__(self, design: Filter) -> None:
        self._design, self._inverses = design, dict[int, np.ndarray]()
        steps = np.arange(-2.0 * design.half, design.end_span)
        pairs = range(1, min(_ANNUAL_PAIRS, int(design.year / _FEWEST_SAMPLES)) + 1)
        waves = [f(2 * np.pi * k * steps / design.year) for k in pairs for f in (np.sin, np.cos)]
        self._terms = np.array([np.ones_like(steps), steps, *waves])

    def extend(self, panel: np.ndarray, ends: np.ndarray, extended: np.ndarray) -> None:
        """Copy the windows of each end's targets, continued past its segment, to a lane."""
        lengths = np.minimum(ends[:, 2] - ends[:, 1], self._design.end_span)
        counts, kinds = np.unique(lengths, return_inverse=True)
        inverses = np.array([self._inverse(count) for count in counts.tolist()])[kinds]
        fitted, sums = np.empty(self._terms.shape[1]), np.empty(len(self._terms))
        _extend(panel, ends, self._design.half, self._terms, inverses, fitted, sums, extended)

    def _inverse(self, count: int) -> np.ndarray:
        """That of the normal equations of `count` samples; 0 for the terms that need more."""
        if count not in self._inverses:
            used = len(self._terms) if count >= 2 * self._design.year - 1 else 2
            terms = self._terms[: min(used, count), 2 * self._design.half :][:, :count]
            spare = len(self._terms) - len(terms)
            self._inverses[count] = np.pad(np.linalg.inv(terms @ terms.T), (0, spare))
        return self._inverses[count]


@allocating
def list_ends(gaps: Gaps, series: int, half: int, first: int, last: int) -> np.ndarray:
    """The ends whose windows the rows from `first` to `last` need, for a panel's first `series`.

    Gives (ends, 4): the series, its segment's start and stop, and the first of the `half` targets.
    """
    lanes, ends = gaps.states.shape[2], []
    for s in range(series):
        batch, lane, start = s // lanes, s % lanes, 0
        for stop in range(0 if gaps.found[batch] else gaps.length, gaps.length + 1):
            if stop < gaps.length and gaps.states[batch, stop, lane] != OUTSIDE:
                continue
            for end in range((stop > start) + (stop - start > half)):
                target = stop - half if end else start
                if target < last and target + half > first:
                    ends.append((s, start, stop, target))
            start = stop + 1
    listed = np.empty((len(ends), 4), np.int64)
    for i, entry in enumerate(ends):
        for k in range(4):
            listed[i, k] = entry[k]
    return listed


@compiled
def _extend(
    panel: np.ndarray,
    ends: np.ndarray,
    half: int,
    terms: np.ndarray,
    inverses: np.ndarray,
    fitted: np.ndarray,
    sums: np.ndarray,
    extended: np.ndarray,
) -> None:
    """Past an end the fit goes on, and the departures from it are mirrored.

    Mirroring through the last sample would keep a line too, but leave that sample unfiltered.

    panel : (batches, rows, lanes), bridged.
    ends : from `list_ends`.
    terms : (terms, steps), at the steps inward from an end, from -2 * half to the last one fitted.
    inverses : (ends, terms, terms), of the normal equations.
    fitted, sums : (steps,) and (terms,), scratch.
    extended : (batches, 3 * half or more, lanes).
    """
    lanes, origin = panel.shape[2], 2 * half
    for i in range(len(ends)):
        s, start, stop, target = ends[i, 0], ends[i, 1], ends[i, 2], ends[i, 3]
        series, out = panel[s // lanes, :, s % lanes], extended[i // lanes, :, i % lanes]
        first, last = target - half, target + 2 * half - 1
        for row in range(max(first, start), min(last + 1, stop)):
            out[row - first] = series[row]
        for side in range(2):
            end, inward = (stop - 1, -1) if side else (start, 1)
            beyond = last - end if side else end - first
            if beyond <= 0:
                continue
            for k in range(len(terms)):
                total = 0.0
                for step in range(min(len(fitted) - origin, stop - start)):
                    value = np.float64(series[end + inward * step])
                    total += terms[k, origin + step] * (value - series[end])
                sums[k] = total
            for step in range(len(fitted)):
                fitted[step] = 0.0
            for k in range(1, len(terms)):  # The constant cancels.
                coefficient = 0.0
                for j in range(len(terms)):
                    coefficient += inverses[i, k, j] * sums[j]
                for step in range(len(fitted)):
                    fitted[step] += coefficient * terms[k, step]
            cycle = max(2 * (stop - start - 1), 1)  # A short segment is mirrored again and again.
            for step in range(1, beyond + 1):
                mirror = min(step % cycle, cycle - step % cycle)
                rise = fitted[origin - step] - fitted[origin + mirror]
                out[end - inward * step - first] = series[end + inward * mirror] + rise


@compiled
def place(sums: np.ndarray, ends: np.ndarray, half: int, gaps: Gaps, out: np.ndarray) -> None:
    """Copy the results of the series from `EndFit.extend` to their targets that are valid.

    sums : (batches, half or more, lanes), with a lane for each of the `ends`.
    out : the results, shaped like the states.
    """
    lanes = out.shape[2]
    for i in range(len(ends)):
        batch, lane, stop, target = ends[i, 0] // lanes, ends[i, 0] % lanes, ends[i, 2], ends[i, 3]
        for row in range(target, min(target + half, stop)):
            if not gaps.found[batch] or gaps.states[batch, row, lane] == VALID:
                out[batch, row, lane] = sums[i // lanes, row - target, i % lanes]
