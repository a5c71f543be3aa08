"""Tiles along the rows of a lattice, where each window is the one before it, shifted."""

from collections.abc import Iterator

import numpy as np

from ..simd import LANES, compiled, load, store, vectors
from .lattice import ABSENT, Lattice

# Terms listed at a time, so that they stay in cache for all the series.
_TERMS = 1 << 16


def shift_along_rows(
    lattice: Lattice, rows: np.ndarray, samples: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """The fields of `Tiles` from `targets` on, for stretches of up to eight rows of targets.

    samples, weights : (pairs,) and (pairs, LANES), the rows' windows in the first column.
    """
    assert lattice.columns is not None and lattice.output_columns is not None
    pair, row = np.nonzero(weights[:, : len(rows)])
    shifts = lattice.shifts[samples[pair]]
    mirrored = np.flatnonzero((shifts != 0) & (shifts != lattice.opposite))
    pair, row = (np.concatenate([one, one[mirrored]]) for one in (pair, row))
    shifts = np.concatenate([shifts, -shifts[mirrored]])

    # The terms of each row's first tile: a row of samples, a column, and a weight for each lane.
    shape = len(rows), len(lattice.sources), 2 * lattice.margin + LANES
    keys = np.ravel_multi_index((row, lattice.rows[samples[pair]], shifts + lattice.margin), shape)
    keys, terms = np.unique(keys[:, None] + np.arange(LANES), return_inverse=True)
    places = terms.reshape(-1, LANES) * LANES + np.arange(LANES)
    table = np.bincount(places.ravel(), weights[pair, row].repeat(LANES), len(keys) * LANES)
    owners, sources, columns = map(np.ascontiguousarray, np.unravel_index(keys, shape))
    bounds, sources = np.searchsorted(owners, np.arange(len(rows) + 1)), lattice.sources[sources]

    count = -(-len(lattice.output_columns) // LANES)
    step = -(-count // -(-count * max(len(keys), 1) // _TERMS))
    offsets = np.append(lattice.columns, np.full(LANES, ABSENT))
    # Tiles with weights of their own.
    edges = int(np.count_nonzero(offsets == ABSENT)) // LANES + 3
    for first in range(0, count, step):
        along = np.arange(first * LANES, min(first + step, count) * LANES)
        size, last = len(along) // LANES, len(lattice.output_columns) - 1
        starts, tables = np.zeros((2, len(rows) * size + 1), np.int64)
        listed, kernel = (
            np.empty(size * len(keys), np.int64),
            vectors((min(size, edges) + 1) * len(keys)),
        )
        kernel[: len(keys)] = table.reshape(-1, LANES)
        template = bounds, sources, columns
        _shift(
            *template,
            offsets[first * LANES :],
            size,
            (last + 1) // LANES - first,
            starts,
            listed,
            kernel,
            tables,
        )
        targets = lattice.outputs[rows, None] + lattice.output_columns[np.minimum(along, last)]
        for tile in range(size - 1, len(rows) * size, size) if along[-1] > last else ():
            own = kernel[tables[tile] : tables[tile] + starts[tile + 1] - starts[tile]]
            own[:, last % LANES :] = own[:, last % LANES, None]  # Spare lanes repeat the last.
        yield targets.ravel(), starts, listed, kernel, tables


@compiled
def _shift(
    bounds: np.ndarray,
    sources: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    size: int,
    whole: int,
    starts: np.ndarray,
    samples: np.ndarray,
    kernel: np.ndarray,
    tables: np.ndarray,
) -> None:
    """List `size` tiles along each row, of which the first `whole` have eight targets.

    bounds : (rows + 1,), each row's terms among `sources` and `columns`, which are where a term's
        row of samples starts and its column for the first tile.
    offsets : the flat offset of each column, or ABSENT.
    starts, samples, kernel, tables : as in `Tiles`. The kernel starts with the rows' own weights,
        which all their tiles share but those that lack a column or a target.
    """
    count, free = 0, len(sources)
    for row in range(len(bounds) - 1):
        for along in range(size):
            tile, first, x = row * size + along, count, along * LANES
            for term in range(bounds[row], bounds[row + 1]):
                offset = load(offsets, x + load(columns, term))
                store(samples, count, load(sources, term) + offset)
                count += offset != ABSENT
            starts[tile + 1], tables[tile] = count, bounds[row]
            if count - first < bounds[row + 1] - bounds[row] or along >= whole:
                tables[tile] = free
                for term in range(bounds[row], bounds[row + 1]):
                    if load(offsets, x + load(columns, term)) != ABSENT:
                        store(kernel, free, load(kernel, term))
                        free += 1
