"""The rate at which an axis was sampled, which may change along it, and where rows are absent."""

import numpy as np

# This many gaps in a row, each within this share of the last, are a rate and no accident.
_RUN, _STEADY = 6, 0.05
# A run sets the step for this many gaps beside it. Further off, a block of gaps does.
BESIDE, _BLOCK = 8, 32
# A stamp that is within this share of a step of its place is on the grid.
JITTER = 0.15
# At random times, about one gap in 20,000 is this many interquartile ranges above the quartile.
_OUTAGE = 8
#: For trailing windows, the kind of axis is read from this many first stamps and never revised.
FIRST_STAMPS = 12


def find_holes(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The usual step around each of an axis's positive gaps, and whether a gap lacks samples."""
    steps, longest = _by_blocks(gaps)
    is_steady = _in_runs(gaps)
    places = np.arange(len(gaps))
    before = np.maximum.accumulate(np.where(is_steady, places, -BESIDE - 1))
    after = np.minimum.accumulate(np.where(is_steady, places, len(gaps) + BESIDE)[::-1])[::-1]
    # Where the rate changes, the slower one counts.
    rate = np.maximum(
        *(gaps.take(run, mode="clip") * (abs(run - places) <= BESIDE) for run in (before, after))
    )
    return np.where(rate > 0, rate, steps), gaps > np.where(rate > 0, 1.5 * rate, longest)


def find_holes_so_far(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`find_holes`, with each gap judged only by the first stamps and those before it."""
    places, blocks = np.arange(len(gaps)), gaps[: len(gaps) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    rules = zip(_block_rules(gaps[None, : FIRST_STAMPS - 1]), _block_rules(blocks), strict=True)
    steps, longest = (np.r_[first, later] for first, later in rules)
    longest[1:] = np.maximum(longest[1:], longest[:-1])
    starts = np.r_[True, np.abs(np.diff(gaps)) > _STEADY * gaps[1:]]
    is_steady = places - np.maximum.accumulate(places * starts) >= _RUN - 1
    before = np.maximum.accumulate(np.where(is_steady, places, -BESIDE - 1))
    rate, own = gaps.take(before, mode="clip") * (places - before <= BESIDE), places // _BLOCK
    return np.where(rate > 0, rate, steps[own]), gaps > np.where(rate > 0, 1.5 * rate, longest[own])


def _in_runs(gaps: np.ndarray) -> np.ndarray:
    runs = np.r_[0, np.cumsum(np.abs(np.diff(gaps)) > _STEADY * gaps[1:])]
    return np.bincount(runs)[runs] >= _RUN


def _by_blocks(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each gap, the usual step in its part of the axis, and the longest that lacks nothing."""
    size = min(_BLOCK, len(gaps))
    starts = np.minimum(np.arange(0, len(gaps), size), len(gaps) - size)
    steps, longest = _block_rules(gaps[starts[:, None] + np.arange(size)])
    padded = np.pad(longest, 1, "edge")
    longest = np.maximum.reduce([padded[:-2], longest, padded[2:]])
    own = np.arange(len(gaps)) // size
    return steps[own], longest[own]


def _block_rules(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of gaps, the usual step and the longest that lacks nothing."""
    blocks, size = np.sort(blocks), blocks.shape[1]
    low, median, high = (blocks[:, (size - 1) * quarter // 4] for quarter in (1, 2, 3))
    multiples = blocks / low[:, None]
    is_grid = (np.abs(multiples - multiples.round().clip(1)) < JITTER).mean(axis=1) >= 0.75
    longest = np.where(is_grid, 1.5 * low, np.maximum(high + _OUTAGE * (high - low), 1.5 * high))
    return np.where(is_grid, low, median), longest
