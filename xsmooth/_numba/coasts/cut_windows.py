"""Find the windows of one size that land may cut, so that the others can take the fast paths."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from ..._model.cell_edges import cell_edges
from ..._model.kernels import KERNELS
from ..._model.options import Fit
from ..._model.space import SpatialGeometry
from ..batching import run_jobs
from ..simd import LANES, compiled, element, load, store
from ..spatial.lattice import ABSENT, Lattice, find_lattice
from ..spatial.target_windows import query_windows
from .flooding import ALL, Flood, enter, spread
from .joined_neighbors import reaches_cells

# Successive targets of a row that are flooded together: the bits of a positive integer.
_WORD = 62
# Pairs and rows of targets that are listed at a time.
_PAIRS, _ROWS = 1 << 16, 1 << 8


def find_cut_windows(space: SpatialGeometry, fit: Fit, threads: int) -> np.ndarray | None:
    """Marks that broadcast against the targets, on all cut windows and some others.

    None if there is no lattice, without which it is no quicker to fit the others apart.
    """
    assert space.mask is not None
    radius, box = float(space.radius), KERNELS["uniform"]  # It keeps each window whole.
    reach = radius * fit.window.kernel.support
    if None in space.own or find_lattice(space, box, reach).columns is None:
        return None
    space = _one_slice(space, space.mask)
    sea = np.broadcast_to(space.mask, space.shape).reshape(-1)  # type: ignore[arg-type]
    lattice = find_lattice(space, box, reach)
    if lattice.columns is None:
        shore = sea & (cell_edges(space) @ ~sea)
        reach *= math.sqrt(len(space.coordinates) - space.sphere)  # The corners of a Gaussian.
        cut = reaches_cells(space, shore, space.target_table(), reach)
    else:
        cut = _flood_rows(lattice, sea, fit, radius, threads)
    return cut.reshape(space.target_shape)


def _one_slice(space: SpatialGeometry, mask: np.ndarray) -> SpatialGeometry:
    """One place along each line that the mask does not vary along, such as time.

    A window is widest in the slice through its target, so it is cut only if that slice is.
    """
    for axis in range(space.ndim):
        index = space.sole_coordinate(axis)
        if index is not None and index >= 2 * space.sphere and mask.shape[axis] == 1:
            one = replace(space.coordinates[index], step=0.0, period=0.0)
            first = np.nan_to_num(one.values.take([0], axis))
            own = (*space.own[:axis], slice(None), *space.own[axis + 1 :])
            space = replace(space.with_coordinate(index, replace(one, values=first)), own=own)
    return space


def _flood_rows(
    lattice: Lattice, sea: np.ndarray, fit: Fit, radius: float, threads: int
) -> np.ndarray:
    """The cut windows, as flat marks. Those of a row have one shape, so they flood together."""
    assert lattice.columns is not None and lattice.output_columns is not None
    cut = np.zeros(lattice.outputs.size * lattice.output_columns.size, bool)
    if fit.window.kernel.function:  # Its zeros are no holes in the window.
        fit = fit.with_kernel(replace(fit.window.kernel, function=np.ones_like))
    query, targets = query_windows(lattice, sea, np.array([radius]), fit, threads)
    if query is None:
        return cut
    # A node is a row of samples at some shift from the target.
    along, margin = lattice.space.coordinates[lattice.along], lattice.margin
    rows = replace(along, values=np.zeros((1,) * along.values.ndim), period=0.0)
    between = cell_edges(lattice.space.with_coordinate(lattice.along, rows))
    graph = _with_shifts(between, 2 * margin + 1)
    starts, neighbors = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    words = (sea[lattice.sources[:, None] + lattice.columns] & (lattice.columns != ABSENT)) * 1
    _pack_ahead(words)
    centres = lattice.rows * (2 * margin + 1) + margin
    outputs = lattice.output_columns

    def work(part: slice) -> None:
        pairs = query.pairs(part, with_offsets=False)
        flood = Flood.of(len(starts), 2 * int(np.diff(pairs.starts).max()), np.int64)
        for place, target in enumerate(targets[part]):
            tile = slice(*pairs.starts[place // LANES :][:2])
            held = pairs.samples[tile][pairs.weights[tile, place % LANES] > 0]
            shifts = lattice.shifts[held]
            nodes = np.concatenate([centres[held] + shifts, centres[held] - shifts])
            rows, columns = np.divmod(nodes, 2 * margin + 1)
            home = lattice.own_rows[target] * (2 * margin + 1) + margin
            first = lattice.own_rows[target] * words.shape[1] + margin
            _mark_cut(
                starts, neighbors, nodes, rows * words.shape[1] + columns, home, first, words,
                flood, lattice.outputs[target] + outputs, cut,
            )  # fmt: skip

    run_jobs(work, query.blocks(_PAIRS, _ROWS), threads)
    return cut


def _with_shifts(between: sparse.csr_array, shifts: int) -> sparse.csr_array:
    """The edges between the nodes, from those between the rows."""
    along = sparse.eye_array(shifts, k=1) + sparse.eye_array(shifts, k=-1)
    return sparse.csr_array(sparse.kronsum(along, between.astype(float), "csr"))


@compiled
def _pack_ahead(words: np.ndarray) -> None:
    """Give each 0 or 1 of (rows, columns) those that follow it in its row, as its higher bits."""
    for row in range(len(words)):
        for x in range(words.shape[1] - 2, -1, -1):
            words[row, x] |= (words[row, x + 1] << 1) & ((1 << _WORD) - 1)


@compiled
def _mark_cut(
    starts: np.ndarray,
    neighbors: np.ndarray,
    nodes: np.ndarray,
    places: np.ndarray,
    home: int,
    first: int,
    words: np.ndarray,
    flood: Flood,
    outputs: np.ndarray,
    cut: np.ndarray,
) -> None:
    """Flood the windows of one row of targets.

    starts, neighbors : as in `Coast`, between nodes.
    nodes, places : 1-D, the window's nodes, and their flat indices in `words` for the first target.
    home, first : the same for the target's own cell.
    words : (rows, columns), from `_pack_ahead`.
    outputs : (targets,), their indices in `cut`, which is updated.
    """
    for x in range(0, len(outputs), _WORD):
        lanes = min(_WORD, len(outputs) - x)
        windows, coastal = element(words, first + x) & ((1 << lanes) - 1), 0
        for place in places:
            coastal |= windows & ~element(words, place + x)
        if not coastal:
            continue
        for i, node in enumerate(nodes):
            store(flood.open, node, element(words, load(places, i) + x) & coastal)
        spread(starts, neighbors, flood, enter(flood, home, coastal, 0), ALL)
        lost = 0
        for node in nodes:
            lost |= load(flood.open, node) & ~load(flood.reached, node)
            store(flood.open, node, 0)
            store(flood.reached, node, 0)
        flood.reached[home] = 0
        for lane in range(lanes):
            cut[outputs[x + lane]] = lost >> lane & 1
