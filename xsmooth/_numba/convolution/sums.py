"""The sums of a convolution, on panels that have no missing values.

Long taps are factorised. The samples that a whole block of targets reaches, its core, are cut into
blocks too, and each pair of blocks is joined by a matrix of a few taps. If the taps are smooth, or
pass a narrow band, one small basis spans the rows of all those matrices. Then each block of samples
is reduced to its coordinates in that basis, those are convolved, and the result is expanded. Only
the edges of the window are summed directly, so no sample enters a sum outside its window.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..linalg.sparse import Operator, apply_repeatedly
from ..panels import PanelBuffer
from ..simd import LANES

#: The sizes of block that are tried.
BLOCKS = (32, 64, 128, 256)
# The most that factorising may change the taps, as a share of their absolute sum, by bytes a value.
_TOLERANCES = {4: 1e-7, 8: 1e-12}
# The basis is found from this many stretches of taps for each sample of a block. They start at
# multiples of an irrational number, which no period of the taps can keep in step with.
_STRETCHES, _GOLDEN_RATIO = 3, (5**0.5 - 1) / 2


class Stage(NamedTuple):
    """An operator that is applied over and over, each time `step` rows further on."""

    operator: Operator
    step: int

    @classmethod
    def of(cls, matrix: np.ndarray, rows: np.ndarray, step: int, dtype: np.dtype) -> "Stage":
        """From a matrix of whole tiles, (outputs, terms), and the row that each term reads."""
        tiles = matrix.reshape(-1, LANES, len(rows)).transpose(0, 2, 1)
        used = tiles.any(axis=2)
        starts = np.r_[0, used.sum(axis=1).cumsum()]
        outputs, weights = LANES * np.arange(len(starts)), tiles[used].astype(dtype, order="C")
        return cls(Operator(starts, outputs, rows[np.nonzero(used)[1]], weights), step)

    def apply(
        self, repeats: int, panel: np.ndarray, first: int, out: np.ndarray, to: int, adds: bool
    ) -> None:
        apply_repeatedly(self.operator, repeats, self.step, panel, first, out, to, adds)


class Convolution(NamedTuple):
    #: The whole window, or its edges if there is a core.
    direct: Stage
    #: The stages that reduce, convolve and expand the core, and the blocks in it.
    core: tuple[Stage, Stage, Stage] | None = None
    blocks: int = 0

    def __call__(
        self, panel: np.ndarray, first: int, count: int, out: np.ndarray, to: int, work: PanelBuffer
    ) -> None:
        """Sum `count` windows, which begin at the rows from `first` on, into the rows from `to` on.

        panel, out : each with room for a block's overhang, which must be finite in the panel.
        """
        repeats = -(-count // self.direct.step)
        self.direct.apply(repeats, panel, first, out, to, False)
        if self.core is not None:
            reduce, convolve, expand = self.core
            sources = repeats + self.blocks - 1
            sums = sources * convolve.step
            reduced = work.panel(len(panel), sums + repeats * convolve.step, panel.dtype)
            reduce.apply(sources, panel, first, reduced, 0, False)
            convolve.apply(repeats, reduced, 0, reduced, sums, False)
            expand.apply(repeats, reduced, sums, out, to, True)


def plan_convolution(taps: np.ndarray, identity: float, dtype: np.dtype) -> Convolution:
    """The cheapest way to weigh each window's samples, from first to last, by these taps."""
    return _plan(taps.astype(float).tobytes(), identity, dtype)


@functools.lru_cache(maxsize=4)  # Every block of a lazy array asks for the same.
def _plan(packed: bytes, identity: float, dtype: np.dtype) -> Convolution:
    taps = np.frombuffer(packed)
    best = Convolution(_direct(taps, identity, LANES, slice(0), dtype))
    cost = float(len(best.direct.operator.rows))
    for size in BLOCKS:
        blocks = (len(taps) + 1) // size - 1
        edges = len(taps) + LANES - blocks * size
        if blocks < 4 or edges > cost:
            break
        for basis in _bases(taps, size, _TOLERANCES[dtype.itemsize]):
            rank = basis.shape[1]
            terms = edges + 2 * rank + blocks * rank**2 / size
            if terms > 0.8 * cost:  # Three more passes through memory must be repaid.
                break
            if core := _factorise(taps, blocks, basis, dtype):
                inner = slice(size - 1, size - 1 + blocks * size)
                best = Convolution(_direct(taps, identity, size, inner, dtype), core, blocks)
                cost = terms
                break
    return best


def _direct(taps: np.ndarray, identity: float, size: int, core: slice, dtype: np.dtype) -> Stage:
    """The stage that gives `size` targets their sums over all samples but those of the `core`."""
    rows = np.delete(np.arange(len(taps) + size - 1), core)
    matrix = np.pad(taps, size)[size + rows - np.arange(size)[:, None]]
    matrix, own = np.hstack([matrix, identity * np.eye(size)]), len(taps) // 2 + np.arange(size)
    return Stage.of(matrix, np.r_[rows, own], size, dtype)


def _bases(taps: np.ndarray, size: int, tolerance: float) -> list[np.ndarray]:
    """Orthonormal columns, in whole tiles, that may span every stretch of `size` taps."""
    stretches = sliding_window_view(taps, size)
    picked = np.arange(_STRETCHES * size) * _GOLDEN_RATIO % 1 * len(stretches)
    _, strengths, axes = np.linalg.svd(stretches[picked.astype(int)], full_matrices=False)
    ranks = (
        rank for rank in range(LANES, size, LANES) if strengths[rank] <= tolerance * strengths[0]
    )
    return [axes[:rank].T for rank in ranks]


def _factorise(
    taps: np.ndarray, blocks: int, basis: np.ndarray, dtype: np.dtype
) -> tuple[Stage, Stage, Stage] | None:
    """The stages of the core, if they give every target its taps to the tolerance."""
    (size, rank), stretches = basis.shape, sliding_window_view(taps, len(basis))
    couplings, errors = np.empty((rank, blocks, rank)), np.zeros(size)
    for block in range(blocks):
        # From the last target to the first, both the rows and the columns are stretches of taps.
        pair = np.ascontiguousarray(stretches[block * size : (block + 1) * size])
        couplings[:, block] = basis.T @ pair @ basis
        errors += np.abs(basis @ couplings[:, block] @ basis.T - pair).sum(axis=1)
    if not errors.max() <= _TOLERANCES[dtype.itemsize] * np.abs(taps).sum():
        return None
    scale = np.sqrt(size)  # Coordinates are no larger than the values, so they cannot overflow.
    return (
        Stage.of(basis.T / scale, size - 1 + np.arange(size), size, dtype),
        Stage.of(couplings.reshape(rank, -1), np.arange(blocks * rank), rank, dtype),
        Stage.of(basis[::-1] * scale, np.arange(rank), rank, dtype),
    )
