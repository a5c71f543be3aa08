"""Gaps of the series in a panel. A segment is a stretch from one end to the next."""

from typing import NamedTuple

import numpy as np

from ..simd import bits, compiled, inline, largest, load, splat, store, where

#: What a sample is: valid, in a gap that was bridged, or outside every segment.
VALID, BRIDGED, OUTSIDE = 0.0, 1.0, 2.0


class Gaps(NamedTuple):
    """The missing samples of a panel's first `length` rows."""

    length: int
    #: (batches,), whether there are any.
    found: np.ndarray
    #: (batches,), the longest gap that was bridged, from one valid end to the other.
    longest: np.ndarray
    #: Shaped like the panel: what each sample is, in the batches that have any.
    states: np.ndarray


@compiled
def bridge(panel: np.ndarray, longest: int, gaps: Gaps) -> None:
    """Fill short gaps with straight lines and all others with zeros, and fill in `gaps`.

    panel : (batches, rows, lanes).
    longest : the distance between the valid ends of the longest gap that is bridged.
    """
    zero, states = splat(panel, 0.0), gaps.states
    for batch in range(len(panel)):
        first = batch * panel.shape[1]
        finite = everywhere = bits(zero == 0.0)
        for row in range(first, first + gaps.length):
            finite &= bits(load(panel, row) * 0.0 == 0.0)
        gaps.found[batch], gaps.longest[batch] = finite != everywhere, 0.0
        if finite == everywhere:
            continue
        before, since = zero, zero + np.inf
        for row in range(first, first + gaps.length):
            valid = load(panel, row) * 0.0 == 0.0
            before, since = where(valid, load(panel, row), before), where(valid, zero, since + 1.0)
            store(panel, row, before)
            store(states, row, since)
        after, until, bridged = zero, zero + np.inf, zero
        for row in range(first + gaps.length - 1, first - 1, -1):
            before, since = load(panel, row), load(states, row)
            valid = since == 0.0
            after, until = where(valid, before, after), where(valid, zero, until + 1.0)
            short, share = since + until <= longest, since / (since + until)
            line = where(short, before * (1.0 - share) + after * share, zero)
            store(panel, row, where(valid, before, line))
            store(states, row, where(valid, VALID, where(short, zero + BRIDGED, OUTSIDE)))
            bridged = where(short & (since + until > bridged), since + until, bridged)
        gaps.longest[batch] = largest(bridged)


@inline
def _same_date(states: np.ndarray, row: int, year: float, years: int, end: int) -> int:
    """The nearest valid row that is whole (signed) years away and not past `end`; else `row`."""
    for count in range(1, years + 1):
        other = row + round(count * year)
        if abs(other - row) > abs(end - row):
            break
        if states[other] == VALID:
            return other
    return row


@compiled
def bridge_seasons(panel: np.ndarray, gaps: Gaps, year: float, years: int) -> None:
    """Bridge gaps of over a season anew, by lines between the same date in the years on each side.

    A line from one winter to the next would leave a summer out of a decade's mean.

    panel : (batches, rows, lanes), from `bridge`.
    year, years : the steps in a year, and how many years to look each way.
    """
    for batch in range(len(panel)):
        for lane in range(panel.shape[2] if gaps.longest[batch] > year / 4 else 0):
            series, states = panel[batch, :, lane], gaps.states[batch, :, lane]
            start = stop = valid = 0  # The segment's first and last rows, and the last valid one.
            for row in range(gaps.length):
                if states[row] != VALID:
                    continue
                if row == 0 or states[row - 1] == OUTSIDE:
                    start = stop = valid = row
                    while stop + 1 < gaps.length and states[stop + 1] != OUTSIDE:
                        stop += 1
                for missing in range(valid + 1, row if row - valid > year / 4 else 0):
                    before = _same_date(states, missing, -year, years, start)
                    after = _same_date(states, missing, year, years, stop)
                    if before < missing < after:
                        share = (missing - before) / (after - before)
                        series[missing] = series[before] * (1 - share) + series[after] * share
                valid = row


@compiled
def blank(gaps: Gaps, half: int, first: int, last: int, out: np.ndarray) -> None:
    """Make results missing where their own sample is, or their window leaves its segment.

    first, last : the range of rows to look at, which is at least `half` from both ends.
    out : the results, shaped like the states.
    """
    zero, states = splat(out, 0.0), gaps.states
    for batch in range(len(out)):
        if not gaps.found[batch]:
            continue
        base, clear = batch * out.shape[1], zero  # Samples since the last one that is outside.
        for ahead in range(base + first - half, base + last + half):
            clear = where(load(states, ahead) == OUTSIDE, zero, clear + 1.0)
            if ahead - half >= base + first:
                kept = (clear > 2 * half) & (load(states, ahead - half) == VALID)
                store(out, ahead - half, where(kept, load(out, ahead - half), np.nan))
