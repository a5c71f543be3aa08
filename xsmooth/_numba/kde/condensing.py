"""Condense many samples of one variable into the centroids of short stretches."""

from typing import NamedTuple

import numpy as np

from ..simd import inline, inner, load, store, where

# So many that most buckets hold one cut or none, and a sample finds its stretch with no search.
_BUCKETS_PER_CUT = 8


@inline
def count_up_to(ascending: np.ndarray, low: int, high: int, value: float) -> int:
    """How many entries of a 1-D array are at most `value`, given that `low` to `high` are."""
    while low < high:
        middle = (low + high) >> 1
        under = load(ascending, middle) <= value
        low, high = where(under, middle + 1, low), where(under, high, middle)
    return low


class Stretches(NamedTuple):
    """Space to condense the samples of one cell. `_find_stretches` explains most arrays."""

    #: (2 * targets,), where the targets' kernels end.
    edges: np.ndarray
    #: (cuts,) each: the edges, and the targets too if the kernel has a kink.
    cuts: np.ndarray
    firsts: np.ndarray
    scales: np.ndarray
    #: (buckets + 2,).
    before: np.ndarray
    #: (samples,) each.
    places: np.ndarray
    offsets: np.ndarray
    #: (samples + 2,), each stretch's mass and moment, side by side.
    sums: np.ndarray
    #: (1, samples / 2) and (samples / 2,), the result.
    centroids: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(cls, targets: int, samples: int, kinked: bool) -> "Stretches":
        cuts, buckets = (2 + kinked) * targets, _BUCKETS_PER_CUT * (2 + kinked) * targets
        return cls(
            np.empty(2 * targets), np.empty(cuts), np.zeros(cuts, np.int64), np.empty(cuts),
            np.empty(buckets + 2, np.int64), np.empty(samples, np.int64), np.empty(samples),
            np.empty(samples + 2), np.empty((1, samples // 2)), np.empty(samples // 2),
        )  # fmt: skip


@inner
def merge(first: np.ndarray, second: np.ndarray, count: int, out: np.ndarray) -> None:
    """Fill `out` with `count` entries of `first` and the rest from `second`, all 1-D, ascending."""
    i = 0
    for at in range(len(out)):
        from_first = at - i == len(out) - count or (i < count and first[i] <= second[at - i])
        out[at] = first[i] if from_first else second[at - i]
        i += from_first


@inner
def condense(
    values: np.ndarray, weights: np.ndarray, reach: float, stretches: int, space: Stretches
) -> tuple[bool, int]:
    """Replace the samples in each short stretch by their centroid, if that makes them fewer.

    Returns whether it does, and the number of centroids.

    No stretch spans one of `space.cuts`, where some target's kernel has an edge or a kink. An
    interval that is out of every target's reach is a single stretch, so outliers cost nothing.

    values, weights : (samples,).
    stretches : how many there are to a reach.
    """
    _, cuts, firsts, scales, before, places, offsets, sums, centroids, masses = space
    for k in range(len(cuts) - 1):
        width = cuts[k + 1] - cuts[k]
        scales[k] = 0.0 if width > 3 * reach else stretches / reach
        firsts[k + 1] = firsts[k] + int(width * scales[k]) + 1
    per_value = (len(before) - 2) / (cuts[-1] - cuts[0])
    if not (0 < firsts[-1] <= len(masses) and 0 < per_value < np.inf):
        return False, 0
    for bucket in range(len(before)):
        store(before, bucket, 0)
    for cut in cuts:
        before[int((cut - cuts[0]) * per_value) + 1] += 1
    for bucket in range(1, len(before)):
        store(before, bucket, load(before, bucket) + load(before, bucket - 1))

    # Two loops: a store to a place that takes long to find holds up the loads after it.
    _find_stretches(values, cuts, firsts, scales, before, per_value, places, offsets)
    for at in range(2 * firsts[-1] + 2):
        store(sums, at, 0.0)
    for i in range(len(weights)):
        at, weight = 2 * load(places, i), load(weights, i)
        mass, moment = load(sums, at) + weight, load(sums, at + 1) + weight * load(offsets, i)
        store(sums, at, mass)
        store(sums, at + 1, moment)
    count = 0
    for k in range(len(cuts) - 1):
        last = np.nextafter(cuts[k + 1], -np.inf)
        for at in range(firsts[k], firsts[k + 1]):
            mass, moment = load(sums, 2 * at), load(sums, 2 * at + 1)
            centroids[0, count], masses[count] = min(cuts[k] + moment / mass, last), mass
            count += mass > 0
    return True, count


@inner
def _find_stretches(
    values: np.ndarray,
    cuts: np.ndarray,
    firsts: np.ndarray,
    scales: np.ndarray,
    before: np.ndarray,
    per_value: float,
    places: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Find the stretch that each value lies in.

    values : (samples,).
    cuts, firsts : (cuts,), ascending, and the number of the first stretch after each.
    scales : (cuts,), stretches per unit of value between each cut and the next.
    before : (buckets + 2,), the cuts below each even bucket; there are `per_value` to a unit.
    places : (samples,), filled with the stretch; values beyond the cuts share a spare last one.
    offsets : (samples,), filled with the distance above the cut below.
    """
    lowest, highest = cuts[0], cuts[-1]
    for i in range(len(values)):
        value, place, offset = load(values, i), firsts[-1], 0.0
        if lowest <= value < highest:
            bucket = int((value - lowest) * per_value)
            k = load(before, bucket) - 1
            k += load(cuts, k + 1) <= value  # With no branch: most buckets have one cut or none.
            if load(cuts, k + 1) <= value:
                k = count_up_to(cuts, k, load(before, bucket + 1), value) - 1
            offset = value - load(cuts, k)
            place = load(firsts, k) + int(offset * load(scales, k))
        store(places, i, place)
        store(offsets, i, offset)
