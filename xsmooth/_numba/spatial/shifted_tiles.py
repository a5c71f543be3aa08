"""Tiles along the rows of a lattice, where each window is the one before it, shifted."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..simd import LANES, compiled, load, store, vectors
from .lattice import ABSENT, Lattice

# Terms listed at a time: enough to repay the calls, and few enough to stay in cache for all series.
_FEWEST_TERMS, _MOST_TERMS = 1 << 14, 1 << 16
# Between those, so many tiles of each row. Quantiles rank a stretch, and scan it for each tile.
_TILES = 12


def shift_along_rows(
    lattice: Lattice, rows: np.ndarray, samples: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """The fields of `Tiles` from `targets` on, for stretches of up to eight rows of targets.

    samples, weights : (pairs,) and (pairs, LANES), the rows' windows in the first column.
    """
    assert lattice.columns is not None and lattice.output_columns is not None
    bounds, sources, columns, table = _first_tiles(lattice, samples, weights[:, : len(rows)])
    count = -(-len(lattice.output_columns) // LANES)
    terms = min(max(_TILES * len(table), _FEWEST_TERMS), _MOST_TERMS)
    step = -(-count // -(-count * max(len(table), 1) // terms))
    offsets = np.append(lattice.columns, np.full(LANES, ABSENT))
    # Tiles with weights of their own.
    edges = int(np.count_nonzero(offsets == ABSENT)) // LANES + 3
    for first in range(0, count, step):
        along = np.arange(first * LANES, min(first + step, count) * LANES)
        size, last = len(along) // LANES, len(lattice.output_columns) - 1
        starts, tables = np.zeros((2, len(rows) * size + 1), np.int64)
        listed = np.empty(size * len(table), np.int64)
        kernel = vectors((min(size, edges) + 1) * len(table))
        kernel[: len(table)], whole = table, (last + 1) // LANES - first
        _shift(
            bounds, sources, columns, offsets[first * LANES :], size, whole, starts, listed, kernel,
            tables,
        )  # fmt: skip
        targets = lattice.outputs[rows, None] + lattice.output_columns[np.minimum(along, last)]
        for tile in range(size - 1, len(rows) * size, size) if along[-1] > last else ():
            own = kernel[tables[tile] : tables[tile] + starts[tile + 1] - starts[tile]]
            own[:, last % LANES :] = own[:, last % LANES, None]  # Spare lanes repeat the last.
        yield targets.ravel(), starts, listed, kernel, tables


def _first_tiles(
    lattice: Lattice, samples: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The terms of each row's first tile: three arrays as for `_shift`, and their weights."""
    shifts, count = lattice.shifts[samples], weights.shape[1]
    lines, line = np.unique(lattice.rows[samples], return_inverse=True)
    # The weights by row of targets, row of samples and shift, with room to slide a vector over.
    most = int(shifts.max(initial=0))
    centre = most + LANES - 1
    dense = np.zeros((len(lines), 2 * centre + 1, count))
    mirrored = (shifts != 0) & (shifts != lattice.opposite)
    np.add.at(dense, (line, centre + shifts), weights)
    np.add.at(dense, (line[mirrored], centre - shifts[mirrored]), weights[mirrored])
    lanes = sliding_window_view(dense.transpose(2, 0, 1), LANES, axis=2)[..., ::-1]
    owners, line, place = np.nonzero(functools.reduce(np.logical_or, np.moveaxis(lanes, -1, 0)))
    bounds = np.searchsorted(owners, np.arange(count + 1))
    columns = place + (lattice.margin - most)
    return bounds, lattice.sources[lines[line]], columns, lanes[owners, line, place]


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
