"""Which targets get a value: their windows' valid samples, counted and listed."""

from typing import NamedTuple

import numpy as np

from ..allowance import Rules, noise_allowed
from ..linalg.strips import STRIP
from ..simd import (
    LANES,
    bits,
    compiled,
    element,
    inline,
    keep_small,
    load,
    load_run,
    splat,
    store,
    store_run,
    where,
)
from .convex_hull import hull_workspace, in_hull
from .stencil import Stencil


class SampleMask(NamedTuple):
    """Which samples of a block are valid, and how many a window needs."""

    #: Panels: the samples' weights, and 1 where they are valid.
    weights: np.ndarray
    valid: np.ndarray
    #: The leading rows and columns of targets that exist. The others pad tiles and vectors.
    rows: int
    columns: int
    #: A sample of weight zero is still valid.
    robust: bool
    #: Valid samples that a window needs.
    needed: float
    #: (rows,), in reaches: the distance within which positions are equal, and their own error.
    tolerance: np.ndarray
    position_error: np.ndarray


class WindowSamples(NamedTuple):
    """Space for the valid samples of one window."""

    #: (room,): the place of each, and its kernel weight.
    places: np.ndarray
    kernel: np.ndarray
    #: (room, variables of the polynomial), in reaches.
    offsets: np.ndarray
    #: From `hull_workspace`.
    hull: np.ndarray

    @classmethod
    def of(cls, stencil: Stencil) -> "WindowSamples":
        size = int(np.diff(stencil.starts).max()) * max(stencil.images, 2) + 2
        dimensions = len(stencil.offsets)
        offsets = np.empty((size, dimensions))
        return cls(np.empty(size, np.int64), np.empty(size), offsets, hull_workspace(dimensions))


@inline
def _image_place(stencil: Stencil, term: int, image: int) -> int:
    """Where one of a term's images is: its mirror image, or a tap along the row."""
    if stencil.factorised:
        return element(stencil.terms, 3 * term + 1) + image - stencil.margin
    return element(stencil.terms, 3 * term + 1 + image)


@inline
def _image_weight(stencil: Stencil, row: int, term: int, image: int, point: np.ndarray) -> float:
    """That image's kernel weight for a `row` of targets.

    point : (variables,), receives its offsets.
    """
    pair, factorised = element(stencil.terms, 3 * term) + row % STRIP, stencil.factorised
    for axis in range(len(point)):
        store(point, axis, element(stencil.offsets, axis * stencil.offsets.shape[1] * LANES + pair))
    if len(point) and (factorised or image):
        along = element(stencil.taps, image) if factorised else -load(point, stencil.along)
        store(point, stencil.along, along)
    tap = element(stencil.taps, stencil.images + image) if factorised else 1.0
    return element(stencil.weights, pair) * tap


@inline
def list_valid_samples(
    stencil: Stencil, valid: np.ndarray, row: int, x: int, most: int, window: WindowSamples
) -> int:
    """Put in `window` up to `most` valid samples of the target at (`row`, `x`); return how many.

    valid : a panel, 1 where a sample is valid.
    """
    size = 0
    for term in range(stencil.starts[row // STRIP], stencil.starts[row // STRIP + 1]):
        for image in range(stencil.images):
            place = _image_place(stencil, term, image) + x
            if element(valid, place) > 0:
                kernel = _image_weight(stencil, row, term, image, window.offsets[size])
                store(window.places, size, place)
                store(window.kernel, size, kernel)
                size += kernel > 0
                if size == most:
                    return size
    return size


@inline
def _in_every_orthant(
    stencil: Stencil, valid: np.ndarray, row: int, x: int, lanes: int, point: np.ndarray
) -> int:
    """The quick enclosure test: a target with a sample in each closed orthant is in their hull.

    Returns the bits of those `lanes`, of the vector of targets at (`row`, `x`), that pass. The
    others may still be enclosed.

    valid : a panel, 1 where a sample is valid.
    point : (variables,), scratch.
    """
    if len(point) > 3:  # An integer has bits for the lanes of eight orthants.
        return 0
    first, like = stencil.starts[row // STRIP], splat(valid, 0.0)
    terms = stencil.starts[row // STRIP + 1] - first
    images = stencil.images
    # Strides that are prime visit everything, and reach all sides of the window early.
    term_stride, image_stride = 1_000_000_007 % max(terms, 1), 1_000_000_007 % images
    held = term = found = 0  # `held` has a byte of lanes for each orthant.
    for image in range(images):
        for _ in range(terms):
            term += term_stride - (terms if term + term_stride >= terms else 0)
            image += image_stride - (images if image + image_stride >= images else 0)
            seen = lanes & bits(
                load_run(valid, _image_place(stencil, first + term, image) + x, like) > 0.0
            )
            if seen and _image_weight(stencil, row, first + term, image, point) > 0:
                for axis in range(len(point)):
                    along = load(point, axis)
                    seen = seen * (along <= 0) | (seen << (LANES << axis)) * (along >= 0)
                found = held = held | seen
                for axis in range(len(point)):
                    found &= found >> (LANES << axis)
                if found & lanes == lanes:
                    return lanes
    return found & lanes


@compiled
def mark_wanted(stencil: Stencil, valid: np.ndarray, wanted: np.ndarray) -> None:
    """Mark the strips in which some target has a valid sample of its own.

    valid : a panel, 1 where a sample is valid.
    wanted : (strips, vectors in a row of targets) bool, updated.
    """
    like = splat(valid, 0.0)
    for row in range(len(stencil.own)):
        for v in range(wanted.shape[1]):
            own = load_run(valid, stencil.own[row] + v * LANES, like)
            wanted[row // STRIP, v] |= bits(own > 0.0) != 0


def set_leverage_limits(
    stencil: Stencil,
    mask: SampleMask,
    rules: Rules,
    totals: np.ndarray,
    heaviest: float,
    window: WindowSamples,
    limit: np.ndarray,
    snap: bool,
    references: np.ndarray,
) -> None:
    """Decide which targets get a value, and the largest (M^-1)_00 at which moments may give it.

    totals : (vectors of targets, LANES), the valid samples in each window or, if one is enough, the
        sum of their weights.
    heaviest : a bound on kernel times weight, which turns (M^-1)_00 into one on the noise.
    window : scratch.
    limit : (vectors of targets, LANES), receives `Equations.limit`.
    references : (targets,) int; with `snap`, receives the place of a valid sample of each window.
    """
    filled = np.empty((len(stencil.own), stencil.columns // LANES), np.int64)
    _limit_by_count(stencil.own, mask, rules, totals, heaviest, limit, snap, references, filled)
    if (snap or rules.enclose) and filled.any():  # Apart, so that only filling compiles these.
        doubtful = filled * rules.enclose
        if rules.enclose:
            _clear_surrounded(stencil, mask.valid, doubtful, window.offsets[0])
        if snap or doubtful.any():
            _examine_filled(stencil, mask, filled * snap, doubtful, window, limit, references)


@compiled
def _limit_by_count(
    own_places: np.ndarray,
    mask: SampleMask,
    rules: Rules,
    totals: np.ndarray,
    heaviest: float,
    limit: np.ndarray,
    snap: bool,
    references: np.ndarray,
    filled: np.ndarray,
) -> None:
    """`set_leverage_limits`, as if each target were enclosed and its own reference.

    own_places : (rows of targets,), `Stencil.own`.
    filled : (rows of targets, vectors in a row), receives a bit for each target in a gap.
    """
    like, stride = splat(limit, 0.0), filled.shape[1]
    for row in range(len(filled)):
        for v in range(stride):
            at, x = row * stride + v, v * LANES
            own, total = load_run(mask.valid, own_places[row] + x, like), load(totals, at)
            if mask.needed <= 1:
                total = where((total > 0.0) | mask.robust, 1.0, 0.0)
            # Rows that pad a tile have no samples.
            allowed = noise_allowed(row < mask.rows, own, 0.5, total, mask.needed, rules)
            unbounded = where(allowed > 0.0, np.inf, 0.0)  # A mean has no lower degree to take.
            store(limit, at, allowed * (1 / heaviest) if rules.degree else unbounded)
            present = min(max(mask.columns - x, 0), LANES)
            store_run(filled, at, bits((allowed > 0.0) & (allowed < np.inf)) & (1 << present) - 1)
            for lane in range(present, LANES):
                store_run(limit, at * LANES + lane, 0.0)
            for lane in range(LANES if snap else 0):
                store(references, at * LANES + lane, own_places[row] + x + lane)


@compiled
def _clear_surrounded(
    stencil: Stencil, valid: np.ndarray, doubtful: np.ndarray, point: np.ndarray
) -> None:
    """Clear the bits of the targets that pass `_in_every_orthant`.

    doubtful : (rows of targets, vectors in a row), a bit for each target.
    """
    keep_small()
    for at in range(doubtful.size):
        lanes = element(doubtful, at)
        if lanes:
            row, v = divmod(at, doubtful.shape[1])
            passed = _in_every_orthant(stencil, valid, row, v * LANES, lanes, point)
            store_run(doubtful, at, lanes ^ passed)


@compiled
def _examine_filled(
    stencil: Stencil,
    mask: SampleMask,
    unreferenced: np.ndarray,
    doubtful: np.ndarray,
    window: WindowSamples,
    limit: np.ndarray,
    references: np.ndarray,
) -> None:
    """Correct what `_limit_by_count` left for the targets in gaps, from their windows' samples.

    unreferenced, doubtful : (rows of targets, vectors in a row), a bit for each target that needs
        one of the `references`, and for each that its samples may not enclose.
    """
    keep_small()
    for at in range(doubtful.size):
        wanted, tested = element(unreferenced, at), element(doubtful, at)
        for lane in range(LANES if wanted | tested else 0):
            if not (wanted | tested) >> lane & 1:
                continue
            row, x = divmod(at * LANES + lane, stencil.columns)
            most = where(tested >> lane & 1 > 0, len(window.places), 1)
            size = list_valid_samples(stencil, mask.valid, row, x, most, window)
            absent = size == 0
            if wanted and size:
                store(references, at * LANES + lane, load(window.places, 0))
            if size and most > 1:
                absent = not in_hull(window.offsets, size, load(mask.tolerance, row), window.hull)
            if absent:
                store_run(limit, at * LANES + lane, 0.0)
