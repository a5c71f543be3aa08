"""The Gaussian mean of complete maps on the plane: down the columns, then along the rows.

Each pass sums differences from the central sample. So the data's own precision is enough, a
constant stays exactly constant, and no mean leaves its window's range.
"""

from typing import NamedTuple

import numpy as np

from ..._model.kernels import GAUSSIAN
from ..._model.options import Fit
from ..._model.space import SpatialGeometry
from ..batching import run_jobs
from ..simd import (
    VECTOR_BYTES,
    compiled,
    element,
    lanes_of,
    load,
    load_run,
    splat,
    store,
    store_run,
    vectors,
)
from .lattice import ABSENT, Lattice
from .map_batch import MapBatch
from .pairs import weigh
from .tuning import SMALLEST_FILTERED_MAP

# Vectors that are summed at a time.
_RUN = 4
# Beyond this many terms in a pass, float32 sums could miss the error bound.
_MOST_SINGLE_TERMS = 160


class Passes(NamedTuple):
    """The weights of both passes, in the precision of the sums."""

    #: (rows of targets, 3): the first row of samples in the window, its own row, and the end.
    spans: np.ndarray
    #: (rows of targets, longest span): the weights of those rows, which sum to 1.
    down: np.ndarray
    #: (2 * margin + 1,): the weights along a row.
    taps: np.ndarray
    #: (targets of a row + 2 * margin,): the column of each place in a padded row, or `ABSENT`.
    columns: np.ndarray
    #: Padded to whole runs: 1 at the places that have a column; 1 over each target's sum of taps.
    present: np.ndarray
    norms: np.ndarray


def plan_passes(
    batch: MapBatch, space: SpatialGeometry, lattice: Lattice, reach: float, fit: Fit
) -> Passes | None:
    """The passes, if the fit is such a mean and the rows lie contiguous."""
    if fit.window.kernel.code != GAUSSIAN or fit.degree or lattice.taps is None:
        return None
    if space.ndim != 2 or len(space.coordinates) != 2 or None in space.own or space.needed > 1:
        return None
    if batch.weights is not None or batch.values.dtype != batch.out.dtype:
        return None
    if space.sole_coordinate(1) != lattice.along or space.sole_coordinate(0) is None:
        return None
    other, run = space.coordinates[1 - lattice.along], _RUN * VECTOR_BYTES // batch.out.itemsize
    positions, length = other.values.reshape(-1), other.scale * reach
    positions = positions * np.sign(positions[-1] - positions[0])
    if other.period or not (np.diff(positions) > 0).all():
        return None
    if space.shape[1] < run or batch.out.shape[1] < SMALLEST_FILTERED_MAP:
        return None
    assert lattice.columns is not None
    kernel, slack = fit.window.kernel, space.tolerance / reach
    own, extent = np.arange(len(positions))[space.own[0]], length + space.tolerance * other.scale
    first = np.searchsorted(positions, positions[own] - extent)
    last = np.searchsorted(positions, positions[own] + extent, "right")
    rows, taps = (
        first[:, None] + np.arange((last - first).max()),
        weigh(kernel, abs(lattice.taps), slack),
    )
    if batch.out.itemsize == 4 and max(rows.shape[1], len(taps)) > _MOST_SINGLE_TERMS:
        return None
    down = weigh(
        kernel, abs(positions.take(rows, mode="clip") - positions[own, None]) / length, slack
    )
    down *= rows < last[:, None]
    present = np.append(lattice.columns != ABSENT, np.zeros(run + -len(lattice.columns) % run))
    norms = 1 / np.convolve(present, taps, "valid").clip(min=1)
    down, taps, present, norms = (
        array.astype(batch.out.dtype)
        for array in (down / down.sum(axis=1, keepdims=True), taps, present, norms)
    )
    return Passes(np.column_stack([first, own, last]), down, taps, lattice.columns, present, norms)


def filter_maps(
    batch: MapBatch, series: np.ndarray, passes: Passes, width: int, threads: int
) -> None:
    """Write the means of some series, whose rows have `width` samples."""
    rows, dtype = len(passes.spans), batch.out.dtype
    step, size = -(-rows // threads), len(passes.present) * dtype.itemsize // VECTOR_BYTES

    def work(job: tuple[int, int]) -> None:
        index, first = job
        space = vectors((passes.down.shape[1] + 2) * size, dtype)
        values, out = batch.values[index].reshape(-1, width), batch.out[index].reshape(rows, -1)
        lines = space[:size], space[size : 2 * size], space[2 * size :]
        _filter_rows(values, passes, first, min(first + step, rows), *lines, out)

    run_jobs(work, [(one, first) for one in series for first in range(0, rows, step)], threads)


@compiled
def _filter_rows(
    values: np.ndarray,
    passes: Passes,
    start: int,
    stop: int,
    line: np.ndarray,
    padded: np.ndarray,
    ring: np.ndarray,
    out: np.ndarray,
) -> None:
    """Filter the rows of targets from `start` to `stop`.

    values, out : (rows, columns), of samples and of targets.
    line, padded : vectors, scratch, each as long as `passes.present`.
    ring : (runs, longest span, _RUN) as vectors, scratch: the latest rows, padded and aligned.
    """
    spans, down, taps, columns, present, norms = passes
    lanes, like, height = lanes_of(line), splat(line, 0.0), down.shape[1]
    run, width, count, margin = _RUN * lanes, values.shape[1], out.shape[1], len(taps) // 2
    copied = 0
    for row in range(start, stop):
        first, own, last = spans[row, 0], spans[row, 1], spans[row, 2]
        for source in range(max(first, copied), last):
            for v in range(len(line)):
                x, to = v * lanes, (v // _RUN * height + source % height) * _RUN + v % _RUN
                column = load(columns, x) if x + lanes <= len(columns) else ABSENT
                if column != ABSENT and load(columns, x + lanes - 1) == column + lanes - 1:
                    store(ring, to, load_run(values, source * width + column, like))
                    continue
                store(ring, to, like)
                for lane in range(min(lanes, len(columns) - x)):
                    column = load(columns, x + lane)
                    if column != ABSENT:
                        store_run(ring, to * lanes + lane, element(values, source * width + column))
        copied, oldest, centre = last, first % height, own % height
        for v in range(0, len(line), _RUN):
            at, slot = v * height + centre * _RUN, oldest
            p, q, r, s = load(ring, at), load(ring, at + 1), load(ring, at + 2), load(ring, at + 3)
            a = b = c = d = like
            for term in range(row * height, row * height + last - first):
                at, weight = v * height + slot * _RUN, element(down, term)
                a += (load(ring, at) - p) * weight
                b += (load(ring, at + 1) - q) * weight
                c += (load(ring, at + 2) - r) * weight
                d += (load(ring, at + 3) - s) * weight
                slot = slot + 1 if slot + 1 < height else 0
            store(padded, v, p + a)
            store(padded, v + 1, q + b)
            store(padded, v + 2, r + c)
            store(padded, v + 3, s + d)
        for x in range(0, count, run):
            at = x + margin
            p, q = load_run(padded, at, like), load_run(padded, at + lanes, like)
            r, s = load_run(padded, at + 2 * lanes, like), load_run(padded, at + 3 * lanes, like)
            a = b = c = d = like
            if load(present, x) and load(present, min(x + run, count) + 2 * margin - 1):
                for tap in range(len(taps)):
                    at, weight = x + tap, load(taps, tap)
                    a += (load_run(padded, at, like) - p) * weight
                    b += (load_run(padded, at + lanes, like) - q) * weight
                    c += (load_run(padded, at + 2 * lanes, like) - r) * weight
                    d += (load_run(padded, at + 3 * lanes, like) - s) * weight
            else:
                for tap in range(len(taps)):
                    at, weight = x + tap, load(taps, tap)
                    a += (load_run(padded, at, like) - p) * (load_run(present, at, like) * weight)
                    at += lanes
                    b += (load_run(padded, at, like) - q) * (load_run(present, at, like) * weight)
                    at += lanes
                    c += (load_run(padded, at, like) - r) * (load_run(present, at, like) * weight)
                    at += lanes
                    d += (load_run(padded, at, like) - s) * (load_run(present, at, like) * weight)
            v = x // lanes
            store(line, v, p + a * load_run(norms, x, like))
            store(line, v + 1, q + b * load_run(norms, x + lanes, like))
            store(line, v + 2, r + c * load_run(norms, x + 2 * lanes, like))
            store(line, v + 3, s + d * load_run(norms, x + 3 * lanes, like))
        for v in range(count // lanes):
            store_run(out, row * count + v * lanes, load(line, v))
        for x in range(count - count % lanes, count):
            store_run(out, row * count + x, element(line, x))
