"""Weighted sums over the windows of a block of rows, four rows and eight columns at a time."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import Kernel
from ..linalg.strips import STRIP
from ..numbering import number_distinct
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
    vectors,
)
from .lattice import ABSENT, Lattice
from .pairs import Pairs, weigh
from .polynomial import monomial_steps

#: The columns of a plan, which has a row for each sum: its index in the result, its table of
#: weights, and its monomial's power along the rows. A symmetric stencil adds the degree across.
SUM, TABLE, POWER, DEGREE_ACROSS = range(4)


class Stencil(NamedTuple):
    """Where the windows of a block lie in a panel, for the first column of targets.

    A term is a pair that has weight in a strip. Its images are the samples that it stands for.
    """

    #: (strips + 1,): strip `i` has the terms from `starts[i]` to `starts[i + 1]`.
    starts: np.ndarray
    #: (terms, 3): the flat index in `weights` for the strip's first row; the sample's place; and
    #: its mirror image's place, or `blank`.
    terms: np.ndarray
    #: (rows of targets, padded to whole tiles,): the place of the target's own sample, or `blank`.
    own: np.ndarray
    #: The first column's place in the blank row.
    blank: int
    #: Columns of the panel; those that are targets, padded to whole vectors; those on each side.
    width: int
    columns: int
    margin: int
    #: The coordinate along the rows, or `ABSENT`.
    along: int
    #: A term's images are a sample and its mirror image along the row.
    folded: bool
    #: The kernel factorises, and a term's images are the `taps` along the row.
    factorised: bool
    #: How many images each term has.
    images: int
    #: As in `Pairs`.
    weights: np.ndarray
    offsets: np.ndarray
    #: (2, images) if `factorised`: the offset in reaches and the kernel weight of each tap.
    taps: np.ndarray


class WeightTables(NamedTuple):
    """The weights of some sums: a power of the kernel times each monomial."""

    #: (tables, pairs, LANES).
    weights: np.ndarray
    #: (sums, 3), in the order of their tables: see `SUM`.
    plan: np.ndarray
    #: (powers, images) for a factorised stencil: each tap's weight times a power of its offset.
    taps: np.ndarray


def lay_stencil(
    lattice: Lattice, pairs: Pairs, own_rows: np.ndarray, kernel: Kernel, slack: float
) -> tuple[Stencil, np.ndarray]:
    """The stencil, and the lattice's rows that its panel holds.

    `own_rows` are the block's. Offsets in reaches are good to `slack`.
    """
    columns = LANES if lattice.output_columns is None else len(lattice.output_columns)
    columns += -columns % (LANES if lattice.taps is None else 2 * LANES)
    # An odd number of vectors keeps the rows from competing for the same cache sets.
    width = (-(-(columns + 2 * lattice.margin) // LANES) | 1) * LANES
    present = np.flatnonzero(own_rows != ABSENT)
    wanted = np.concatenate([lattice.rows[pairs.samples], own_rows[present]])
    slots, rows = number_distinct(wanted, len(lattice.sources))
    places = slots * width + lattice.margin
    blank, count = len(rows) * width + lattice.margin, len(pairs.samples)
    own = np.full((len(pairs.starts) - 1) * LANES, blank)
    own[present] = places[count:]
    places, reflected = places[:count], np.full(count, blank)
    if lattice.folded:
        shifts = lattice.shifts[pairs.samples]
        reflected = np.where((shifts == 0) | (shifts == lattice.opposite), blank, places - shifts)
        places = places + shifts
    starts, terms = np.zeros(len(own) // STRIP + 1, np.int64), np.empty((2 * count, 3), np.int64)
    _split_tiles(pairs.starts, pairs.weights, places, reflected, starts, terms)
    taps, images = np.empty((2, 0)), 1 + lattice.folded
    if lattice.taps is not None:
        taps = np.stack([lattice.taps, weigh(kernel, abs(lattice.taps), slack)])
        images = len(lattice.taps)
    stencil = Stencil(
        starts=starts,
        terms=terms,
        own=own,
        blank=blank,
        width=width,
        columns=columns,
        margin=lattice.margin,
        along=lattice.along,
        folded=lattice.folded,
        factorised=lattice.taps is not None,
        images=images,
        weights=pairs.weights,
        offsets=pairs.offsets,
        taps=taps,
    )
    return stencil, rows


@compiled
def _split_tiles(
    tiles: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    reflected: np.ndarray,
    starts: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Give each of a tile's two strips the pairs that have weight in it.

    tiles, weights : `Pairs.starts` and `Pairs.weights`.
    places, reflected : (pairs,), the places of each sample and of its mirror image.
    starts, terms : receive those of the `Stencil`; `terms` has room for (2 * pairs, 3).
    """
    keep_small()
    count = 0
    for strip in range(len(starts) - 1):
        lane = strip % 2 * STRIP
        for pair in range(tiles[strip // 2], tiles[strip // 2 + 1]):
            if bits(load(weights, pair) > 0.0) >> lane & (1 << STRIP) - 1:
                terms[count, 0] = pair * LANES + lane
                terms[count, 1], terms[count, 2] = places[pair], reflected[pair]
                count += 1
        starts[strip + 1] = count


def plan_sums(exponents: np.ndarray, along: int, factorised: bool) -> tuple[np.ndarray, np.ndarray]:
    """The monomials that need a table, and `WeightTables.plan`."""
    is_along = np.arange(exponents.shape[1]) == along
    keys = list(map(tuple, (exponents * ~(is_along & factorised)).tolist()))
    index = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    plan = np.column_stack([range(len(keys)), [index[key] for key in keys], exponents @ is_along])
    return np.array(list(index), np.int64), plan[np.argsort(plan[:, TABLE], kind="stable")]


def tabulate(stencil: Stencil, exponents: np.ndarray, power: int = 1) -> WeightTables:
    """The tables for these monomials, which include all that divide them. Power 0 counts."""
    across, plan = plan_sums(exponents, stencil.along, factorised=stencil.factorised)
    count, weights = len(stencil.weights), stencil.weights[None]
    if len(across) > 1 or power != 1:
        weights = vectors(len(across) * count).reshape(len(across), count, LANES)
        weights[0] = stencil.weights**power if power else stencil.weights > 0
    for place, (parent, axis) in enumerate(monomial_steps(across), 1):
        np.multiply(weights[parent], stencil.offsets[axis, :count], out=weights[place])
    offsets, kernel = stencil.taps
    taps = kernel**power * offsets ** np.arange(plan[:, POWER].max() + 1)[:, None]
    return WeightTables(weights, plan, taps)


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
    """Four weighted sums of the same samples, for the vector of columns from `x` on.

    sign : the factor of each sample's mirror image: 1, -1 for an odd power, or 0 without one.
    terms : (terms, 3), as in `Stencil`; those from `first` to `last` are summed.
    weights : contiguous; a term's four weights lie side by side, from `table` plus its index on.
    out : vectors; the sums go to `to`, `to + stride` and so on.
    """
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
    """Filter two vectors of two rows. Unaligned loads are the cost, so each serves both vectors.

    lines : (STRIP, width) as vectors, the sums across rows; the first tap is at flat index `x`.
    taps : (images,), the weights along the row.
    out : vectors; the results go to `to` and the next, and likewise `stride` further on.
    """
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


def sum_windows(
    stencil: Stencil,
    tables: WeightTables,
    panel: np.ndarray,
    wanted: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum a panel over each window, with the weights of each of the tables' sums.

    wanted : (strips, vectors in a row of targets) bool; the others may be left unset.
    lines : (1, at least STRIP * width // LANES, LANES), scratch.
    out : (sums, vectors of targets, LANES), receives the sums; targets are in row-major order.
    """
    if stencil.factorised:
        _sum_factorised(stencil, tables, panel, wanted, lines, out)
    else:
        _sum_terms(stencil, tables, panel, wanted, out)


@compiled
def _sum_factorised(
    stencil: Stencil,
    tables: WeightTables,
    panel: np.ndarray,
    wanted: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """`sum_windows` across the rows, and then along them."""
    terms, weights, plan = stencil.terms, tables.weights, tables.plan
    stride, width, across = stencil.columns // LANES, stencil.width, stencil.width // LANES
    for strip in range(len(wanted)):
        first, last = stencil.starts[strip], stencil.starts[strip + 1]
        for step in range(len(plan)):
            to = plan[step, SUM] * out.shape[1] + strip * STRIP * stride
            table, taps = (
                plan[step, TABLE] * weights.shape[1] * LANES,
                tables.taps[plan[step, POWER]],
            )
            if not step or plan[step, TABLE] != plan[step - 1, TABLE]:
                for v in range(across):
                    x = v * LANES - stencil.margin
                    sum_strip(panel, x, 0, terms, first, last, weights, table, lines, v, across)
            for row in range(0, STRIP, 2):
                for v in range(0, stride, 2):
                    if wanted[strip, v] or wanted[strip, v + 1]:
                        x = row * width + v * LANES
                        _sum_taps(lines, width, x, taps, out, to + row * stride + v, stride)


@compiled
def _sum_terms(
    stencil: Stencil, tables: WeightTables, panel: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    """`sum_windows` term by term. Each sign has a call of its own, to keep it out of the loop."""
    terms, weights, plan, stride = stencil.terms, tables.weights, tables.plan, wanted.shape[1]
    for strip in range(len(wanted)):
        first, last = stencil.starts[strip], stencil.starts[strip + 1]
        for step in range(len(plan)):
            start = plan[step, SUM] * out.shape[1] + strip * STRIP * stride
            table, power = plan[step, TABLE] * weights.shape[1] * LANES, plan[step, POWER]
            for v in range(stride):
                x, to = v * LANES, start + v
                if not wanted[strip, v]:
                    continue
                if not stencil.folded:
                    sum_strip(panel, x, 0, terms, first, last, weights, table, out, to, stride)
                elif power % 2:
                    sum_strip(panel, x, -1, terms, first, last, weights, table, out, to, stride)
                else:
                    sum_strip(panel, x, 1, terms, first, last, weights, table, out, to, stride)
