"""Weighted sums over the windows of a batch of rows, four rows and eight columns at a time."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import Kernel
from ..linalg.sparse import STRIP
from ..simd import LANES, bits, compiled, element, inline, load, load_run, splat, store, vectors
from .lattice import Lattice
from .pairs import Pairs


class Stencil(NamedTuple):
    """Where the windows of a batch lie in a panel, for the first column of targets."""

    #: Strip `i`, of four rows of targets, has the terms from `starts[i]` to `starts[i + 1]`.
    starts: np.ndarray
    #: Each term's index among the pairs, its place, and its mirror image's place or `blank`.
    terms: np.ndarray
    #: The place of each target's own sample, or `blank`: a last row with no valid samples.
    own: np.ndarray
    blank: int
    #: Columns of the panel, those that are targets, and those on each side of them.
    width: int
    columns: int
    margin: int
    along: int
    folded: bool
    weights: np.ndarray
    offsets: np.ndarray
    #: Offsets and weights along a row, if the kernel factorises; else empty.
    taps: np.ndarray


class Tables(NamedTuple):
    """The weights of some sums: a power of the kernel times each monomial."""

    weights: np.ndarray
    #: For each sum, in the order of its table: its place in the result, table and power along rows.
    plan: np.ndarray
    taps: np.ndarray


def lay_stencil(
    lattice: Lattice, pairs: Pairs, own_rows: np.ndarray, kernel: Kernel, edge: float
) -> tuple[Stencil, np.ndarray]:
    """The stencil, and the lattice's rows that its panel holds."""
    columns = LANES if lattice.output_columns is None else len(lattice.output_columns)
    columns += -columns % (LANES if lattice.taps is None else 2 * LANES)
    # An odd number of vectors keeps the rows from competing for the same cache sets.
    width = (-(-(columns + 2 * lattice.margin) // LANES) | 1) * LANES
    slots = np.concatenate([lattice.rows[pairs.samples], own_rows])
    rows = np.empty(len(slots), np.int64)
    rows = rows[: _localise(slots, np.empty(len(lattice.sources), np.int64), rows)]
    places = slots * width + lattice.margin
    blank, count = len(rows) * width + lattice.margin, len(pairs.samples)
    own = np.full((len(pairs.starts) - 1) * LANES, blank)
    own[: len(own_rows)] = places[count:]
    places, mirrors = places[:count], np.full(count, blank)
    if lattice.folded:
        shifts = lattice.shifts[pairs.samples]
        mirrors = np.where((shifts == 0) | (shifts == lattice.opposite), blank, places - shifts)
        places = places + shifts
    starts, terms = np.zeros(len(own) // STRIP + 1, np.int64), np.empty((2 * count, 3), np.int64)
    _split_tiles(pairs.starts, pairs.weights, places, mirrors, starts, terms)
    taps = np.empty((2, 0))
    if lattice.taps is not None:
        distance = np.abs(lattice.taps)
        taps = np.stack([lattice.taps, kernel(np.where(distance < edge, distance, 1.0))])
    layout = width, columns, lattice.margin, lattice.along, lattice.folded
    return Stencil(starts, terms, own, blank, *layout, pairs.weights, pairs.offsets, taps), rows


@compiled
def _localise(rows: np.ndarray, slots: np.ndarray, distinct: np.ndarray) -> int:
    """Replace rows by their index in `distinct`, and -1 by its length. `slots` is scratch."""
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        if row >= 0:
            if not (0 <= slots[row] < count and distinct[slots[row]] == row):
                slots[row], distinct[count] = count, row
                count += 1
            rows[i] = slots[row]
    for i in range(len(rows)):
        rows[i] = count if rows[i] < 0 else rows[i]
    return count


@compiled
def _split_tiles(
    tiles: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    mirrors: np.ndarray,
    starts: np.ndarray,
    terms: np.ndarray,
) -> None:
    count = 0
    for strip in range(len(starts) - 1):
        lane = strip % 2 * STRIP
        for pair in range(tiles[strip // 2], tiles[strip // 2 + 1]):
            if bits(load(weights, pair) > 0.0) >> lane & 15:
                terms[count, 0] = pair * LANES + lane
                terms[count, 1], terms[count, 2] = places[pair], mirrors[pair]
                count += 1
        starts[strip + 1] = count


def plan_sums(exponents: np.ndarray, along: int, factorised: bool) -> tuple[np.ndarray, np.ndarray]:
    """The monomials that need a table, and `Tables.plan`."""
    is_along = np.arange(exponents.shape[1]) == along
    keys = list(map(tuple, (exponents * ~(is_along & factorised)).tolist()))
    index = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    plan = np.column_stack([range(len(keys)), [index[key] for key in keys], exponents @ is_along])
    return np.array(list(index), np.int64), plan[np.argsort(plan[:, 1], kind="stable")]


def tabulate(stencil: Stencil, exponents: np.ndarray, power: int = 1) -> Tables:
    """The tables for these monomials, which include all that divide them. Power 0 counts."""
    across, plan = plan_sums(exponents, stencil.along, factorised=stencil.taps.size > 0)
    keys, count, weights = across.tolist(), len(stencil.weights), stencil.weights[None]
    if len(keys) > 1 or power != 1:
        weights = vectors(len(keys) * count).reshape(len(keys), count, LANES)
        weights[0] = stencil.weights**power if power else stencil.weights > 0
    for place, key in enumerate(keys[1:], 1):
        axis = int(np.argmax(key))
        parent = keys.index([*key[:axis], key[axis] - 1, *key[axis + 1 :]])
        np.multiply(weights[parent], stencil.offsets[axis, :count], out=weights[place])
    taps = stencil.taps[1] ** power * stencil.taps[0] ** np.arange(plan[:, 2].max() + 1)[:, None]
    return Tables(weights, plan, taps)


@inline
def sum_strip(
    panel: np.ndarray,
    x: int,
    sign: int,
    terms: np.ndarray,
    first: int,
    last: int,
    weights: np.ndarray,
    table: int,
    out: np.ndarray,
    to: int,
    stride: int,
) -> None:
    """Four sums of the same samples, each with its mirror image added, taken off or ignored."""
    a = b = c = d = splat(panel, 0.0)
    for term in range(3 * first, 3 * last, 3):
        run: Any = load_run(panel, element(terms, term + 1) + x, a)
        if sign > 0:
            run += load_run(panel, element(terms, term + 2) + x, a)
        elif sign < 0:
            run -= load_run(panel, element(terms, term + 2) + x, a)
        at = table + element(terms, term)
        a += run * element(weights, at)
        b += run * element(weights, at + 1)
        c += run * element(weights, at + 2)
        d += run * element(weights, at + 3)
    store(out, to, a)
    store(out, to + stride, b)
    store(out, to + 2 * stride, c)
    store(out, to + 3 * stride, d)


@inline
def _sum_taps(
    lines: np.ndarray, width: int, x: int, taps: np.ndarray, out: np.ndarray, to: int, stride: int
) -> None:
    """Two vectors of two rows. Unaligned loads are the cost, so each serves both vectors."""
    a = b = c = d = splat(lines, 0.0)
    count = len(taps)
    for tap in range(min(LANES, count)):
        a += load_run(lines, x + tap, a) * load(taps, tap)
        c += load_run(lines, x + tap + width, a) * load(taps, tap)
    for tap in range(LANES, count):
        upper, lower = load_run(lines, x + tap, a), load_run(lines, x + tap + width, a)
        left, right = load(taps, tap), load(taps, tap - LANES)
        a += upper * left
        b += upper * right
        c += lower * left
        d += lower * right
    for tap in range(max(LANES, count), count + LANES):
        b += load_run(lines, x + tap, a) * load(taps, tap - LANES)
        d += load_run(lines, x + tap + width, a) * load(taps, tap - LANES)
    store(out, to, a)
    store(out, to + 1, b)
    store(out, to + stride, c)
    store(out, to + stride + 1, d)


@compiled
def sum_windows(
    stencil: Stencil,
    tables: Tables,
    panel: np.ndarray,
    wanted: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out[sum, row * columns + column]`, in vectors, for the strips that are `wanted`."""
    terms, weights, plan = stencil.terms, tables.weights, tables.plan
    stride, width, across = stencil.columns // LANES, stencil.width, stencil.width // LANES
    for strip in range(len(wanted)):
        first, last = stencil.starts[strip], stencil.starts[strip + 1]
        for step in range(len(plan)):
            to = plan[step, 0] * out.shape[1] + strip * STRIP * stride
            table, power = plan[step, 1] * weights.shape[1] * LANES, plan[step, 2]
            if tables.taps.shape[1]:
                if not step or plan[step, 1] != plan[step - 1, 1]:
                    for v in range(across):
                        x = v * LANES - stencil.margin
                        sum_strip(panel, x, 0, terms, first, last, weights, table, lines, v, across)
                taps = tables.taps[power]
                for row in range(0, STRIP, 2):
                    for v in range(0, stride, 2):
                        if wanted[strip, v] or wanted[strip, v + 1]:
                            x = row * width + v * LANES
                            _sum_taps(lines, width, x, taps, out, to + row * stride + v, stride)
                continue
            for v in range(stride):
                x = v * LANES
                if not wanted[strip, v]:
                    continue
                if not stencil.folded:
                    sum_strip(panel, x, 0, terms, first, last, weights, table, out, to + v, stride)
                elif power % 2:
                    sum_strip(panel, x, -1, terms, first, last, weights, table, out, to + v, stride)
                else:
                    sum_strip(panel, x, 1, terms, first, last, weights, table, out, to + v, stride)
