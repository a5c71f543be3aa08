"""Which targets get a value: their windows' valid samples, counted and listed."""

from typing import NamedTuple

import numpy as np

from ..axis.windows import Rules, noise_allowed
from ..linalg.sparse import STRIP
from ..simd import (
    LANES,
    bits,
    compiled,
    element,
    inline,
    inner,
    load,
    load_run,
    splat,
    store,
    store_run,
    where,
)
from .convex_hull import hull_workspace, in_hull
from .stencil import Stencil


class Mask(NamedTuple):
    """Panels of the samples' weights and of 1 where they are valid."""

    weights: np.ndarray
    valid: np.ndarray
    #: The leading columns of targets that exist.
    columns: int
    robust: bool
    needed: float
    #: For each row of targets, in reaches: equal positions' distance, and the positions' error.
    tolerance: np.ndarray
    blur: np.ndarray


class Window(NamedTuple):
    """Space for the valid samples of one window."""

    places: np.ndarray
    kernel: np.ndarray
    offsets: np.ndarray
    hull: np.ndarray

    @classmethod
    def of(cls, stencil: Stencil) -> "Window":
        size = int(np.diff(stencil.starts).max()) * max(stencil.taps.shape[1], 2) + 2
        dimensions = len(stencil.offsets)
        offsets = np.empty((size, dimensions))
        return cls(np.empty(size, np.int64), np.empty(size), offsets, hull_workspace(dimensions))


@inline
def _place(stencil: Stencil, term: int, image: int) -> int:
    """Where one of a term's images is: its mirror image, or a tap along the row."""
    if stencil.taps.shape[1]:
        return element(stencil.terms, 3 * term + 1) + image - stencil.margin
    return element(stencil.terms, 3 * term + 1 + image)


@inline
def _describe(stencil: Stencil, row: int, term: int, image: int, point: np.ndarray) -> float:
    """Return that image's kernel weight for a row of targets, and put its offsets in `point`."""
    pair, taps = element(stencil.terms, 3 * term) + row % STRIP, stencil.taps.shape[1]
    for axis in range(len(point)):
        store(point, axis, element(stencil.offsets, axis * stencil.offsets.shape[1] * LANES + pair))
    if len(point) and (taps or image):
        along = element(stencil.taps, image) if taps else -load(point, stencil.along)
        store(point, stencil.along, along)
    return element(stencil.weights, pair) * (element(stencil.taps, taps + image) if taps else 1)


@inner
def collect(
    stencil: Stencil, valid: np.ndarray, row: int, x: int, most: int, window: Window
) -> int:
    """List up to `most` valid samples of a window, and return their number."""
    size = 0
    for term in range(stencil.starts[row // STRIP], stencil.starts[row // STRIP + 1]):
        for image in range(max(stencil.taps.shape[1], 1 + stencil.folded)):
            place = _place(stencil, term, image) + x
            if element(valid, place) > 0:
                kernel = _describe(stencil, row, term, image, window.offsets[size])
                store(window.places, size, place)
                store(window.kernel, size, kernel)
                size += kernel > 0
                if size == most:
                    return size
    return size


@inner
def _surrounded(
    stencil: Stencil, valid: np.ndarray, row: int, x: int, lanes: int, point: np.ndarray
) -> int:
    """Which `lanes` of a vector of targets have a sample in each closed orthant: a quick proof."""
    if len(point) > 3:
        return 0
    first, like = stencil.starts[row // STRIP], splat(valid, 0.0)
    terms = stencil.starts[row // STRIP + 1] - first
    images = max(stencil.taps.shape[1], 1 + stencil.folded)
    # Strides that are prime visit everything, and reach all sides of the window early.
    term_stride, image_stride = 1_000_000_007 % max(terms, 1), 1_000_000_007 % images
    held = term = found = 0  # `held` has a byte of lanes for each orthant.
    for image in range(images):
        for _ in range(terms):
            term += term_stride - (terms if term + term_stride >= terms else 0)
            image += image_stride - (images if image + image_stride >= images else 0)
            seen = lanes & bits(
                load_run(valid, _place(stencil, first + term, image) + x, like) > 0.0
            )
            if seen and _describe(stencil, row, first + term, image, point) > 0:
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
    """Mark the strips in which some target has a valid sample of its own."""
    like = splat(valid, 0.0)
    for row in range(len(stencil.own)):
        for v in range(wanted.shape[1]):
            own = load_run(valid, stencil.own[row] + v * LANES, like)
            wanted[row // STRIP, v] |= bits(own > 0.0) != 0


@compiled
def judge(
    stencil: Stencil,
    mask: Mask,
    rules: Rules,
    totals: np.ndarray,
    heaviest: float,
    window: Window,
    limit: np.ndarray,
    witnesses: np.ndarray,
) -> None:
    """Set each target's largest (M^-1)_00, or NaN; and, if asked, name a sample of its window.

    `totals` counts the valid samples or, if one is enough, sums their weights.
    """
    like, stride = splat(limit, 0.0), stencil.columns // LANES
    for row in range(len(stencil.own)):
        for v in range(stride):
            at, x = row * stride + v, v * LANES
            own, total = load_run(mask.valid, stencil.own[row] + x, like), load(totals, at)
            if mask.needed <= 1:
                total = where((total > 0.0) | mask.robust, 1.0, 0.0)
            # Whether a target is enclosed is settled below; rows that pad a tile have no samples.
            needed = mask.needed if row < len(mask.tolerance) else np.inf
            allowed = noise_allowed(own, 0.5, total, needed, rules)
            store(limit, at, allowed * (1 / heaviest) if rules.degree else allowed + np.inf)
            filled = bits(allowed < np.inf) & (1 << min(mask.columns - x, LANES)) - 1
            if not (filled or len(witnesses) or x + LANES > mask.columns):
                continue
            doubtful = filled * rules.enclose
            if doubtful:
                doubtful ^= _surrounded(stencil, mask.valid, row, x, doubtful, window.offsets[0])
            for lane in range(LANES):
                witness, absent = stencil.own[row] + x + lane, x + lane >= mask.columns
                if not absent and (filled if len(witnesses) else doubtful) >> lane & 1:
                    most = len(window.places) if doubtful >> lane & 1 else 1
                    size = collect(stencil, mask.valid, row, x + lane, most, window)
                    witness, absent = window.places[0] if size else witness, not size
                    if size and most > 1:
                        absent = not in_hull(window.offsets, size, mask.tolerance[row], window.hull)
                if absent:
                    store_run(limit, at * LANES + lane, np.nan)
                if len(witnesses):
                    store(witnesses, at * LANES + lane, witness)
