"""The normal equations along one series of valid samples, with a target in each lane."""

from typing import Any

import numpy as np

from ..allowance import Rules, leverage_limit, noise_allowed, rests_on_counts
from ..kernel_weights import shape
from ..simd import (
    LANES,
    bits,
    compiled,
    inline,
    keep_rolled,
    load,
    load_tile,
    splat,
    store,
    where,
)
from .proxies import ProxyTree
from .terms import WITH_PROXIES, Terms, list_terms, next_block, next_run, open_tile, place_sample
from .windows import Windows


@inline
def _add_term(sums: Any, offset: Any, kernel: Any, weight: float, product: float) -> Any:
    """Add a term to a line's three moments and two right-hand sides, then to a parabola's others.

    The compiler drops the sums that are never stored.
    """
    m0, m1, m2, b0, b1, m3, m4, b2 = sums
    mass, data, square = kernel * weight, kernel * product, offset * offset
    moment = mass * offset
    return (
        m0 + mass, m1 + moment, m2 + moment * offset, b0 + data, b1 + data * offset,
        m3 + moment * square, m4 + moment * offset * square, b2 + data * square,
    )  # fmt: skip


@inline
def store_sums(sums: Any, power: int, row: int, moments: np.ndarray, right: np.ndarray) -> None:
    """Store those of the sums from this `power` on that the equations have."""
    stride = moments.shape[1]
    at = power * stride + row
    store(moments, at, sums[0])
    if len(moments) > 1:
        store(moments, at + stride, sums[1])
        store(moments, at + 2 * stride, sums[2])
    if power < len(right):
        store(right, at, sums[3])
    if power + 1 < len(right):
        store(right, at + stride, sums[4])


@inline
def _set_limits(
    windows: Windows,
    tile: int,
    terms: Terms,
    heaviest: float,
    rules: Rules,
    limit: np.ndarray,
    doubtful: np.ndarray,
) -> None:
    """Fill in a tile of those arrays of `Equations`, for weights of at most `heaviest`."""
    start = load_tile(windows.start, tile, terms.lanes)
    valid = load_tile(windows.stop, tile, terms.lanes) - start
    own_start = load_tile(windows.own_start, tile, terms.lanes)
    own = load_tile(windows.own_stop, tile, terms.lanes) - own_start
    needed = load_tile(windows.needed, tile, terms.lanes)
    wanted = load_tile(windows.wanted, tile, terms.lanes) > 0.0
    allowed = noise_allowed(wanted, own, own_start - start, valid, needed, rules)
    store(limit, tile, leverage_limit(allowed, heaviest, terms.peak))
    store(doubtful, tile, rests_on_counts(allowed, needed) if terms.has_zeros else 0)


@compiled
def sum_listed(
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    weights: np.ndarray,
    products: np.ndarray,
    heaviest: float,
    rules: Rules,
    moments: np.ndarray,
    right: np.ndarray,
    noise: np.ndarray,
    limit: np.ndarray,
    doubtful: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Sum the equations of each tile from a list of its terms, two powers at a time.

    weights, products : (tree.rows,), each sample's weight, and that times its value, followed by
        their proxy points.
    heaviest : no sample has more weight.
    moments, right, noise, limit, doubtful : those of `Equations`, with a vector for each tile.
    counts : (tiles,), receives a bound on each tile's number of terms.
    """
    rows, zero = terms.rows, splat(noise, 0.0)
    for tile in range(len(counts)):
        count = counts[tile] = list_terms(windows, tile, tree, WITH_PROXIES, terms)
        for power in range(0, max(len(moments) - 1, 1), 2):
            sums = zero, zero, zero, zero, zero, zero, zero, zero
            for term in range(count):
                keep_rolled()
                offset, kernel = load(terms.offsets, term), load(terms.weights, term)
                row = load(rows, term)
                sums = _add_term(sums, offset, kernel, load(weights, row), load(products, row))
            store_sums(sums, power, tile, moments, right)
            for term in range(count if power + 3 < len(moments) else 0):
                offset = load(terms.offsets, term)
                store(terms.weights, term, load(terms.weights, term) * offset * offset)
        by_proxy = 0.0
        for term in range(count if len(tree.levels) > 1 else 0):
            if load(rows, term) >= len(tree.positions):
                by_proxy += load(weights, load(rows, term)) * load(terms.sizes, term)
        store(noise, tile, by_proxy)
        _set_limits(windows, tile, terms, heaviest, rules, limit, doubtful)


@compiled
def sum_directly(
    kernel: tuple[int, ...],
    degree: tuple[int, ...],
    windows: Windows,
    tree: ProxyTree,
    terms: Terms,
    weights: np.ndarray,
    products: np.ndarray,
    heaviest: float,
    rules: Rules,
    moments: np.ndarray,
    right: np.ndarray,
    noise: np.ndarray,
    limit: np.ndarray,
    doubtful: np.ndarray,
    counts: np.ndarray,
) -> None:
    """`sum_listed` up to degree 2: add each term as it is weighed.

    kernel : any tuple one longer than the kernel's code. Its length is a constant, so the loops
        hold that formula alone; a choice inside them would take twice as long.
    degree : likewise, as long as the degree, or 1 for a mean.
    """
    code, x, lanes, zero = len(kernel) - 1, tree.positions, terms.lanes, splat(noise, 0.0)
    levels, rank = len(tree.levels) - 1, len(tree.points)
    for tile in range(len(counts)):
        targets, edges, inverses, middles, halves, firsts, lasts, ranges = open_tile(
            windows, tile, x, lanes
        )
        i, core_low, core_high, high = ranges
        far_apart = core_low > core_high and not bits((lasts - firsts + LANES) * 2.0 > high - i)
        sums, count, by_proxy = (zero, zero, zero, zero, zero, zero, zero, zero), 1, 0.0
        while i < high:
            if not core_low <= i < core_high:
                stop = core_low if i < core_low < core_high else high
                if far_apart:
                    i, stop = next_run(firsts, lasts, i, high)
                places = float(i) - middles
                for row in range(i, stop):
                    keep_rolled()
                    member = abs(places) < halves
                    offset, distance = place_sample(load(x, row), member, targets, inverses, edges)
                    near = where(member, shape(code, distance), 0.0)
                    sums = _add_term(sums, offset, near, load(weights, row), load(products, row))
                    places += 1.0
                count, i = count + stop - i, stop
                continue
            is_block, first, stop = next_block(tree, levels, i, core_high, targets, inverses)
            if is_block:
                start = (load(x, i) - targets) * inverses
                width, size = (load(x, stop - 1) - load(x, i)) * inverses, float(stop - i)
                for row in range(first, first + rank):
                    keep_rolled()
                    offset = start + width * load(tree.points, row - first)
                    near = shape(code, abs(offset)) * size
                    sums = _add_term(sums, offset, near, load(weights, row), load(products, row))
                    by_proxy += load(weights, row) * size
            else:
                for row in range(i, stop):
                    keep_rolled()
                    offset = (load(x, row) - targets) * inverses
                    near = shape(code, abs(offset))
                    sums = _add_term(sums, offset, near, load(weights, row), load(products, row))
            count, i = count + (rank if is_block else stop - i), stop
        counts[tile] = count
        store_sums(sums, 0, tile, moments, right)
        if len(degree) == 2:
            store(moments, 3 * moments.shape[1] + tile, sums[5])
            store(moments, 4 * moments.shape[1] + tile, sums[6])
            store(right, 2 * moments.shape[1] + tile, sums[7])
        store(noise, tile, by_proxy)
        _set_limits(windows, tile, terms, heaviest, rules, limit, doubtful)
