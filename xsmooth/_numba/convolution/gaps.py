"""Gaps and ends of the series in a panel. A segment is a stretch from one end to the next."""

from typing import NamedTuple

import numpy as np

from ..simd import allocating, bits, compiled, inline, largest, load, splat, store, where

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


@inline
def _slope(series: np.ndarray, start: int, count: int) -> float:
    """That of the least-squares line through `count` samples of a 1-D series."""
    total = 0.0
    for i in range(count):
        total += (i - (count - 1) / 2) * (np.float64(series[start + i]) - series[start])
    return 12.0 * total / (count * (count * count - 1.0)) if count > 1 else 0.0


@compiled
def extend(panel: np.ndarray, ends: np.ndarray, half: int, extended: np.ndarray) -> None:
    """Copy the windows of each end's targets, continued past the segment, into a lane of its own.

    The departures from a line through the last half window are mirrored, and the line goes on.
    Mirroring through the last sample would keep a line too, but leave that sample unfiltered.

    panel : (batches, rows, lanes), bridged.
    ends : from `list_ends`.
    extended : (batches, 3 * half or more, lanes).
    """
    lanes = panel.shape[2]
    for i in range(len(ends)):
        s, start, stop, target = ends[i, 0], ends[i, 1], ends[i, 2], ends[i, 3]
        series, count = panel[s // lanes, :, s % lanes], min(half + 1, stop - start)
        below = _slope(series, start, count) if target - half < start else 0.0
        above = _slope(series, stop - count, count) if target + 2 * half > stop else 0.0
        cycle = max(2 * (stop - start - 1), 1)
        for row in range(target - half, target + 2 * half):
            mirror = row
            if not start <= row < stop:
                turn = (row - start) % cycle
                mirror = start + min(turn, cycle - turn)
            rise = (row - mirror) * (below if row < start else above)
            extended[i // lanes, row - target + half, i % lanes] = series[mirror] + rise


@compiled
def place(sums: np.ndarray, ends: np.ndarray, half: int, gaps: Gaps, out: np.ndarray) -> None:
    """Copy the results of the series from `extend` to their targets that are valid.

    sums : (batches, half or more, lanes), with a lane for each of the `ends`.
    out : the results, shaped like the states.
    """
    lanes = out.shape[2]
    for i in range(len(ends)):
        batch, lane, stop, target = ends[i, 0] // lanes, ends[i, 0] % lanes, ends[i, 2], ends[i, 3]
        for row in range(target, min(target + half, stop)):
            if not gaps.found[batch] or gaps.states[batch, row, lane] == VALID:
                out[batch, row, lane] = sums[i // lanes, row - target, i % lanes]
