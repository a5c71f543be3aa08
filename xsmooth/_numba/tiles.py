"""Windows as plain lists of samples, for the statistics that are no weighted sums."""

from typing import Any, NamedTuple

import numpy as np

from .simd import LANES, element, inline, load, store, store_run


class Tiles(NamedTuple):
    """Some targets, eight to a tile, with the samples in their windows. It has no geometry.

    A sample or a target is an offset from the start of its series, in a contiguous array of all
    the samples or of all the targets.
    """

    #: (series,) each: where the series that have these windows start, in those two arrays.
    sources: np.ndarray
    outputs: np.ndarray
    #: (targets,); tile `i` has those from `i * LANES` on.
    targets: np.ndarray
    #: (tiles + 1,): tile `i` has the terms from `starts[i]` to `starts[i + 1]`.
    starts: np.ndarray
    #: (terms,): the sample of each.
    samples: np.ndarray
    #: (rows, LANES): a term's kernel weight for each target of its tile. Tiles may share rows.
    kernel: np.ndarray
    #: (tiles,): the row of each tile's first term.
    tables: np.ndarray


@inline
def kernel_of(tiles: Tiles, tile: int, term: int) -> Any:
    return load(tiles.kernel, load(tiles.tables, tile) + term - load(tiles.starts, tile))


@inline
def any_marked(tiles: Tiles, tile: int, series: int, marks: np.ndarray) -> bool:
    """Whether a contiguous array of uint8 is set at some target of a tile."""
    found = 0
    for j in range(tile * LANES, min((tile + 1) * LANES, len(tiles.targets))):
        found |= element(marks, load(tiles.outputs, series) + load(tiles.targets, j))
    return found != 0


@inline
def read_targets(tiles: Tiles, tile: int, series: int, array: np.ndarray, spare: np.ndarray) -> Any:
    """A contiguous array at a tile's targets, as a vector. spare : (1, LANES), workspace."""
    for lane in range(LANES):
        target = load(tiles.targets, min(tile * LANES + lane, len(tiles.targets) - 1))
        store_run(spare, lane, element(array, load(tiles.outputs, series) + target))
    return load(spare, 0)


@inline
def write_targets(
    tiles: Tiles, tile: int, series: int, found: Any, out: np.ndarray, spare: np.ndarray
) -> None:
    """The reverse of `read_targets`."""
    store(spare, 0, found)
    for lane in range(min(LANES, len(tiles.targets) - tile * LANES)):
        target = load(tiles.targets, tile * LANES + lane)
        store_run(out, load(tiles.outputs, series) + target, element(spare, lane))
