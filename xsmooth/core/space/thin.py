"""Which targets get a value: their windows' valid samples, counted and listed."""

from typing import NamedTuple

import numpy as np

from ..operator import STRIP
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
from ..windows import Rules, noise_allowed
from .hull import ROUNDING, hull_distance, hull_workspace
from .sums import Stencil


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
        size = int(np.diff(stencil.starts).max()) * max(stencil.taps.shape[1], 2) + 1
        dimensions = len(stencil.offsets)
        offsets = np.empty((size, dimensions))
        return cls(np.empty(size, np.int64), np.empty(size), offsets, hull_workspace(dimensions))


@inline
def _orthants(point: np.ndarray) -> int:
    """A bit for each closed orthant that holds the point."""
    held = 1
    for axis in range(len(point)):
        held = held * (point[axis] <= 0) | (held << (1 << axis)) * (point[axis] >= 0)
    return held


@inner
def collect(
    stencil: Stencil, valid: np.ndarray, row: int, x: int, enough: int, window: Window
) -> tuple[int, bool]:
    """List a window's valid samples; say if every orthant has one.

    Stops at the first sample if `enough` is 1, and at the last orthant if it is 2.
    """
    first, size = stencil.starts[row // STRIP], 0
    terms, taps = stencil.starts[row // STRIP + 1] - first, stencil.taps.shape[1]
    dimensions, room = len(stencil.offsets), stencil.offsets.shape[1] * LANES
    images, held = max(taps, 1 + stencil.folded), 0
    everywhere = (1 << (1 << dimensions)) - 1 if dimensions < 6 else 0
    # Strides that are prime visit everything, and reach all sides of the window early.
    term_stride = 1_000_000_007 % max(terms, 1) if enough else 1
    image_stride = 1_000_000_007 % images if enough else 1
    term = start = 0
    for _ in range(images):
        image = start = start + 1 if start + 1 < images else 0
        for _ in range(terms):
            term += term_stride - (terms if term + term_stride >= terms else 0)
            image += image_stride - (images if image + image_stride >= images else 0)
            at = 3 * (first + term)
            place = element(stencil.terms, at + 1 + (0 if taps else image)) + x
            place += image - stencil.margin if taps else 0
            pair = element(stencil.terms, at) + row % STRIP
            kernel = element(stencil.weights, pair)
            if not (element(valid, place) > 0 and kernel > 0):
                continue
            point = window.offsets[size]
            for axis in range(dimensions):
                store(point, axis, element(stencil.offsets, axis * room + pair))
            if dimensions and taps:
                point[stencil.along] = element(stencil.taps, image)
            elif dimensions and image:
                point[stencil.along] = -point[stencil.along]
            store(window.places, size, place)
            store(
                window.kernel, size, kernel * (element(stencil.taps, taps + image) if taps else 1)
            )
            size += 1
            if enough:
                held |= _orthants(point)
                if enough == 1 or held == everywhere:
                    return size, True
    return size, False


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
            allowed = noise_allowed(own, 0.5, total, mask.needed, rules)
            store(limit, at, allowed * (1 / heaviest) if rules.degree else allowed + np.inf)
            filled = bits(allowed < np.inf)
            if not (filled or len(witnesses) or x + LANES > mask.columns):
                continue
            for lane in range(LANES):
                witness = stencil.own[row] + x + lane
                if x + lane >= mask.columns or row >= len(mask.tolerance):
                    store_run(limit, at * LANES + lane, np.nan)
                elif filled >> lane & 1 and (rules.enclose or len(witnesses)):
                    enough = 1 + rules.enclose
                    size, enclosed = collect(stencil, mask.valid, row, x + lane, enough, window)
                    if size and not enclosed:
                        near = mask.tolerance[row] + ROUNDING
                        enclosed = hull_distance(window.offsets, size, near, window.hull) <= near
                    if enclosed:
                        witness = window.places[0]
                    else:
                        store_run(limit, at * LANES + lane, np.nan)
                if len(witnesses):
                    store(witnesses, at * LANES + lane, witness)
