"""The kernel weights and offsets of tiles of eight targets, one target to a lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import CUSTOM, GAUSSIAN, Kernel
from ..kernel_weights import shape
from ..simd import LANES, bits, compiled, element, inline, load, splat, sqrt, store, where

#: The fields of a tile's targets. Distances are scaled.
#: LIMIT: the largest distance in the window. EDGE: from here on the kernel has its edge value.
#: NEAR: up to here a sample is at the target. INVERSE: the factor from distances to reaches.
#: UNIFORM: 1 where all samples of the window weigh 1. EXISTS: 0 in the lanes that pad a tile.
#: From POINT on: the embedded coordinates and, for offsets on the sphere, east and north.
LIMIT, INVERSE, EDGE, NEAR, UNIFORM, EXISTS, POINT = range(7)

# The squared arc as a series in the squared chord, highest power first; exact to 1,400 km.
_ARC = tuple(2 / (n * n * math.comb(2 * n, n)) for n in range(8, 0, -1))
_SHORT_CHORD = 0.05


class Pairs(NamedTuple):
    """The samples that lie in some window of each tile."""

    #: (tiles + 1,): tile `i` has the pairs from `starts[i]` to `starts[i + 1]`.
    starts: np.ndarray
    #: (pairs,): the sample of each.
    samples: np.ndarray
    #: (pairs, LANES): its kernel weight for each target of the tile; 0 outside the window.
    weights: np.ndarray
    #: (variables of the polynomial, at least pairs, LANES): its offsets from them, in reaches.
    offsets: np.ndarray


def is_inside(kernel: Kernel, distance: np.ndarray, slack: float) -> np.ndarray:
    """Whether distances, in reaches and good to `slack`, lie in the window."""
    return distance <= 1 + (slack if kernel.closed else -slack)


def weigh(kernel: Kernel, distance: np.ndarray, slack: float) -> np.ndarray:
    """The kernel at such distances. From the edge on it has its edge value."""
    return kernel(np.where(distance < 1 - slack, distance, 1.0))


@inline
def squared_arc(chord: Any, spare: np.ndarray) -> tuple[Any, Any]:
    """From a vector of squared chords: the squared arcs, and each arc over its sine.

    spare : (at least 2, LANES), scratch.
    """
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
def _in_reaches(distance: Any, fields: np.ndarray, base: int) -> Any:
    """A vector of scaled distances, from 0 to 1, for the tile whose `fields` begin at `base`."""
    return where(distance < load(fields, base + EDGE), distance * load(fields, base + INVERSE), 1.0)


@compiled
def list_pairs(
    points: np.ndarray,
    stretch: np.ndarray,
    resolution: np.ndarray,
    sphere: bool,
    code: int,
    fields: np.ndarray,
    starts: np.ndarray,
    candidates: np.ndarray,
    work: np.ndarray,
    pairs: Pairs,
    distances: np.ndarray,
) -> None:
    """Keep each tile's candidates that lie in some window of it, once each.

    points : (points, width), the embedded samples.
    stretch : (width,), the factors from their differences to scaled distances.
    resolution : (width,), the scaled offsets that are only rounding, and become 0.
    code : the kernel's.
    fields : (tiles, fields, LANES), the targets: see `LIMIT` and those beside it.
    starts : (tiles + 1,), where each tile's `candidates` start.
    candidates : 1-D, indices of `points`; one may be repeated at once.
    work : (coordinates + 2, LANES), scratch: two vectors for the arc, then the offsets.
    pairs : receives the result, with `samples` as indices of `points`.
    distances : (pairs, LANES). A user's kernel cannot be called from here, so for that alone this
        receives the distances in reaches, and the weights are 1 throughout the window.
    """
    width, count, room = points.shape[1], 0, pairs.offsets.shape[1]
    for tile in range(len(fields)):
        base, point = tile * fields.shape[1], -1
        limit, east = load(fields, base + LIMIT), base + POINT + width
        exists = load(fields, base + EXISTS) > 0.0
        for candidate in range(load(starts, tile), load(starts, tile + 1)):
            previous, point = point, load(candidates, candidate)
            if point == previous:
                continue
            # The Gaussian is a product, cut along each coordinate; the sphere counts as one.
            total, weight = splat(work, 0.0), splat(work, 1.0)
            inside = exists
            if sphere:
                x = element(points, point * width) - load(fields, base + POINT)
                y = element(points, point * width + 1) - load(fields, base + POINT + 1)
                z = element(points, point * width + 2) - load(fields, base + POINT + 2)
                chord, factor = x * x + y * y + z * z, load(stretch, 0)
                if not bits(chord * (factor * factor) <= limit * limit):
                    continue
                square, ratio = squared_arc(chord, work)
                total = square * (factor * factor)
                for axis in range(2 if len(pairs.offsets) else 0):
                    at = east + 3 * axis
                    along = (
                        x * load(fields, at) + y * load(fields, at + 1) + z * load(fields, at + 2)
                    )
                    store(work, 2 + axis, along * ratio * factor)
                if code == GAUSSIAN:
                    distance = sqrt(total)
                    inside = exists & (distance <= limit)
                    weight = shape(GAUSSIAN, _in_reaches(distance, fields, base))
            for axis in range(3 * sphere, width):
                along = element(points, point * width + axis) - load(fields, base + POINT + axis)
                along *= load(stretch, axis)
                total += along * along
                store(work, 2 + axis - sphere, along)
                if code == GAUSSIAN:
                    inside = inside & (abs(along) <= limit)
                    weight *= shape(GAUSSIAN, _in_reaches(abs(along), fields, base))
            if code != GAUSSIAN:
                inside = exists & (total <= limit * limit)
            if not bits(inside):
                continue
            if code == CUSTOM:
                store(distances, count, _in_reaches(sqrt(total), fields, base))
            elif code != GAUSSIAN:
                weight = shape(code, _in_reaches(sqrt(total), fields, base))
            weight = where(load(fields, base + UNIFORM) > 0.0, 1.0, weight)
            store(pairs.weights, count, where(inside, weight, 0.0))
            near = load(fields, base + NEAR)
            apart = inside & (total > near * near)
            for axis in range(len(pairs.offsets)):
                along = load(work, 2 + axis)
                counts = apart & (abs(along) > load(resolution, axis + sphere))
                offset = where(counts, along * load(fields, base + INVERSE), 0.0)
                store(pairs.offsets, axis * room + count, offset)
            store(pairs.samples, count, point)
            count += 1
        pairs.starts[tile + 1] = count
