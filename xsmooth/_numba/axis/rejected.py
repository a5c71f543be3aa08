"""Find the windows along an axis that the robust passes mostly rejected."""

import functools
from collections.abc import Iterator

import numpy as np

from ..._model.kernels import Kernel
from ..medians import SORTED_SAMPLES, Medians, find_medians
from ..simd import compiled, element, load, store
from .windows import Windows

# The kernel is bounded by its values at the ends of this many equal steps.
_STEPS = 1024


def rejected_windows(
    positions: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray | None,
    robustness: np.ndarray,
    windows: Windows,
    kernel: Kernel,
) -> Iterator[Medians]:
    """Their medians, as flat indices into arrays of shape (series, targets) and (series, samples).

    values, weights, robustness : (series, samples); values are NaN where invalid.
    """
    rejected = robustness == 0
    if not rejected.any():
        return
    votes, floor, core = _bound_kernel(kernel) if kernel.function else _bound_named_kernel(kernel)
    doubtful = np.zeros((len(values), len(windows.start)), bool)
    mass = np.isfinite(values) * 1.0
    if weights is not None:
        mass = np.where(weights > 0, mass * weights, 0)
    sums = np.zeros((2, len(positions) + 1))
    _screen(positions, mass, rejected.view(np.uint8), windows, votes, floor, core, *sums, doubtful)
    places, width = np.flatnonzero(doubtful), windows.widest()
    step = max(SORTED_SAMPLES // max(width, 1), 1)
    for first in range(0, len(places), step):
        some = places[first : first + step]
        series, j = np.divmod(some[:, None], len(windows.start))
        rows = windows.start[j] + np.arange(width)
        inside, rows = rows < windows.stop[j], np.minimum(rows, windows.stop[j] - 1)
        distance = np.abs(positions[rows] - windows.target[j]) * windows.inverse[j]
        near = kernel(np.where(distance < windows.edge[j], distance, 1.0)) * inside
        samples = series * len(positions) + rows
        found = find_medians(
            samples, values.take(samples), near * mass.take(samples), rejected.take(samples)
        )
        yield found._replace(window=some[found.window])


def _bound_kernel(kernel: Kernel) -> tuple[np.ndarray, np.ndarray, float]:
    """The `votes`, `floor` and `core` of `_screen`."""
    distances = np.arange(_STEPS + 2).clip(max=_STEPS) / _STEPS
    table = kernel(distances)
    floor, ends = np.minimum.accumulate(table), (table[1:], table[:-1])
    votes = np.column_stack([-np.minimum(*ends), np.maximum(*ends)])
    return votes, floor, float(distances[np.argmax(floor * distances)])


_bound_named_kernel = functools.cache(_bound_kernel)


@compiled
def _screen(
    x: np.ndarray,
    weights: np.ndarray,
    rejected: np.ndarray,
    windows: Windows,
    votes: np.ndarray,
    floor: np.ndarray,
    core: float,
    lost: np.ndarray,
    kept: np.ndarray,
    doubtful: np.ndarray,
) -> None:
    """Mark the windows in which bounds on the kernel do not show that most weight is kept.

    x : (samples,), the positions.
    weights, rejected : (series, samples); 0 at invalid samples, and uint8.
    votes : (`_STEPS` + 1, 2), for each step: minus the kernel's least value, and its greatest.
    floor : (`_STEPS` + 2,), its least value up to each step.
    core : the share of a window, about its target, whose weight bounds the whole most tightly.
    lost, kept : (samples + 1,), starting with 0: space for the weight before each sample.
    doubtful : (series, targets) bool, all False.
    """
    for s in range(len(weights)):
        mass, out = weights[s], rejected[s]
        gone = left = 0.0
        for i in range(len(x)):
            gone, left = (
                gone + load(mass, i) * load(out, i),
                left + load(mass, i) * (1 - load(out, i)),
            )
            store(lost, i + 1, gone)
            store(kept, i + 1, left)
        rounding = 1e-12 * (gone + left)
        for j in range(len(windows.start) if gone else 0):
            start, stop = load(windows.start, j), load(windows.stop, j)
            against = load(lost, stop) - load(lost, start)
            if start == stop or (against == 0 and load(kept, stop) - load(kept, start) > gone):
                continue
            target, inverse = load(windows.target, j), load(windows.inverse, j) * _STEPS
            own, half = load(windows.own_start, j), int((stop - start) * core / 2)
            low, high = min(max(own - half, start), stop - 1), min(own + half + 1, stop)
            high = max(high, low + 1)
            far = max(abs(load(x, low) - target), abs(load(x, high - 1) - target))
            least = load(floor, int(min(far * inverse, _STEPS)) + 1)
            if against + rounding < least * (load(kept, high) - load(kept, low)):
                continue
            balance = 0.0
            for i in range(start, stop):
                k = int(min(abs(load(x, i) - target) * inverse, _STEPS))
                balance += load(mass, i) * element(votes, 2 * k + load(out, i))
            doubtful[s, j] = balance > 0
