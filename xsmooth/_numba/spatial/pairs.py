"""The kernel weights and offsets of tiles of eight targets, one target to a lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import CUSTOM, GAUSSIAN
from ..kernel_weights import shape
from ..simd import LANES, bits, compiled, element, inline, load, splat, sqrt, store, where

#: A tile's fields. After `POINT` come the embedded coordinates and, on the sphere, the compass.
LIMIT, INVERSE, EDGE, NEAR, FLAT, POINT = range(6)

# The squared arc as a series in the squared chord, highest power first; exact to 1,400 km.
_ARC = tuple(2 / (n * n * math.comb(2 * n, n)) for n in range(8, 0, -1))
_SHORT_CHORD = 0.05


class Pairs(NamedTuple):
    """Tile `i` has the terms from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    samples: np.ndarray
    weights: np.ndarray
    #: For each coordinate, if wanted, the distance from the target: signed, in reaches.
    offsets: np.ndarray


@inline
def _arc(chord: Any, spare: np.ndarray) -> tuple[Any, Any]:
    """From the squared chord: the squared arc, and the arc over its sine."""
    if bits(chord > _SHORT_CHORD):
        store(spare, 0, chord)
        for lane in range(LANES):
            half = min(math.sqrt(spare[0, lane]) / 2, 1.0)
            arc, sine = 2 * math.asin(half), 2 * half * math.sqrt(1 - half * half)
            spare[0, lane], spare[1, lane] = arc * arc, arc / sine if sine > 0 else 1.0
        return load(spare, 0), load(spare, 1)
    square = chord * _ARC[0] + _ARC[1]
    ratio = chord * (len(_ARC) * _ARC[0]) + (len(_ARC) - 1) * _ARC[1]
    for k in range(2, len(_ARC)):
        square, ratio = square * chord + _ARC[k], ratio * chord + (len(_ARC) - k) * _ARC[k]
    return square * chord, ratio


@inline
def _in_reaches(distance: Any, lanes: np.ndarray, base: int) -> Any:
    return where(distance < load(lanes, base + EDGE), distance * load(lanes, base + INVERSE), 1.0)


@compiled
def list_pairs(
    points: np.ndarray,
    stretch: np.ndarray,
    snaps: np.ndarray,
    sphere: bool,
    code: int,
    lanes: np.ndarray,
    spans: np.ndarray,
    candidates: np.ndarray,
    slots: np.ndarray,
    work: np.ndarray,
    pairs: Pairs,
) -> None:
    """Keep each tile's candidates that lie in some window of it, once each.

    For a user's kernel the weights are distances instead: -2 outside, -1 for weight 1.
    """
    width, count, room = points.shape[1], 0, pairs.offsets.shape[1]
    for tile in range(len(spans)):
        base, first = tile * lanes.shape[1], count
        limit, east = load(lanes, base + LIMIT), base + POINT + width
        for candidate in range(spans[tile, 0], spans[tile, 1]):
            point = load(candidates, candidate)
            slot = load(slots, point)
            if first <= slot < count and load(pairs.samples, slot) == point:
                continue
            # The Gaussian is a product, cut along each coordinate; the sphere counts as one.
            total, weight = splat(work, 0.0), splat(work, 1.0)
            inside = limit >= 0.0
            if sphere:
                x = element(points, point * width) - load(lanes, base + POINT)
                y = element(points, point * width + 1) - load(lanes, base + POINT + 1)
                z = element(points, point * width + 2) - load(lanes, base + POINT + 2)
                chord, factor = x * x + y * y + z * z, load(stretch, 0)
                if not bits(chord * (factor * factor) <= limit * limit):
                    continue
                square, ratio = _arc(chord, work)
                total = square * (factor * factor)
                for axis in range(2 if len(pairs.offsets) else 0):
                    at = east + 3 * axis
                    along = x * load(lanes, at) + y * load(lanes, at + 1) + z * load(lanes, at + 2)
                    store(work, 2 + axis, along * ratio * factor)
                if code == GAUSSIAN:
                    distance = sqrt(total)
                    inside = distance <= limit
                    weight = shape(GAUSSIAN, _in_reaches(distance, lanes, base))
            for axis in range(3 * sphere, width):
                along = element(points, point * width + axis) - load(lanes, base + POINT + axis)
                along *= load(stretch, axis)
                total += along * along
                store(work, 2 + axis - sphere, along)
                if code == GAUSSIAN:
                    inside = inside & (abs(along) <= limit)
                    weight *= shape(GAUSSIAN, _in_reaches(abs(along), lanes, base))
            if code != GAUSSIAN:
                inside = total <= limit * limit
            if not bits(inside):
                continue
            if code != GAUSSIAN:
                weight = _in_reaches(sqrt(total), lanes, base)
                weight = weight if code == CUSTOM else shape(code, weight)
            shift = 2.0 if code == CUSTOM else 0.0
            weight = where(load(lanes, base + FLAT) > 0.0, 1.0 - shift, weight)
            store(pairs.weights, count, where(inside, weight, -shift))
            near = load(lanes, base + NEAR)
            apart = inside & (total > near * near)
            for axis in range(len(pairs.offsets)):
                along = load(work, 2 + axis)
                counts = apart & (abs(along) > load(snaps, axis + sphere))
                offset = where(counts, along * load(lanes, base + INVERSE), 0.0)
                store(pairs.offsets, axis * room + count, offset)
            store(pairs.samples, count, point)
            store(slots, point, count)
            count += 1
        pairs.starts[tile + 1] = count
