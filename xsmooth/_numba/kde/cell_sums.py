"""The two sums of a density over one block, both of which pool across blocks.

Arrays have the cells' axes, then one axis of samples; all broadcast against the first variable.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..._model.density_bandwidths import merge_moments
from ..._model.kernels import CUSTOM, Kernel
from ..._model.support import MOST_POINTS, Support
from ..axis.window_batches import read_valid
from ..batching import as_floats, run_jobs
from ..simd import LANES, allocating, load, reassociating
from ..views import View
from .parzen import add_kernels, margin

# Samples copied at a time, which bounds the memory.
_SAMPLES = 1 << 17
# The fewest cells copied together, so that whole cache lines are used where cells are adjacent.
_SERIES = 16


def _for_each_piece(
    work: Callable[[slice, np.ndarray, np.ndarray], None],
    variables: Sequence[np.ndarray],
    weights: np.ndarray | None,
    supports: Sequence[Support],
    points: int,
    threads: int,
) -> None:
    """Call `work(cells, samples, weights)`; samples have shape (cells, variables, samples)."""
    shape = variables[0].shape
    if not variables[0].size:
        return
    first, *others, mass = (
        None if array is None else View.of(np.broadcast_to(as_floats(array), shape))
        for array in (*variables, weights)
    )
    assert first is not None
    step = max(min(max(_SAMPLES // shape[-1], _SERIES), 16 * _SAMPLES // points), 1)

    def work_on_cells(start: int) -> None:
        for row in range(0, shape[-1], _SAMPLES):
            piece = slice(start, start + step), slice(row, row + _SAMPLES)
            values, w = read_valid(first.pick(*piece), mass and mass.pick(*piece))
            columns = [values, *(view.pick(*piece).read() for view in filter(None, others))]
            for column in columns[1:]:
                w[~np.isfinite(column)] = 0
            columns = list(map(Support.fold, supports, columns))
            work(piece[0], np.stack(columns, 1) if others else columns[0][:, None], w)

    run_jobs(work_on_cells, range(0, len(first.series), step), threads)


def moments(
    variables: Sequence[np.ndarray],
    weights: np.ndarray | None,
    supports: Sequence[Support],
    threads: int,
) -> np.ndarray:
    """Each cell's moments, as `merge_moments` takes them. Angles give those of cosine and sine."""
    size = 2 + 2 * sum(1 + support.wraps for support in supports)
    out = np.zeros((math.prod(variables[0].shape[:-1]), size))

    def work(cells: slice, samples: np.ndarray, w: np.ndarray) -> None:
        if any(support.wraps for support in supports):
            columns = []
            for column, support in zip(samples.swapaxes(0, 1), supports, strict=True):
                angle = np.where(w > 0, column, 0) % support.width * (2 * np.pi / support.width)
                columns += [np.cos(angle), np.sin(angle)] if support.wraps else [column]
            samples = np.stack(columns, 1)
        out[cells] = merge_moments(out[cells], _moments(samples, w))

    _for_each_piece(work, variables, weights, supports, size, threads)
    return out.reshape(*variables[0].shape[:-1], size)


@allocating
def _moments(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each cell's moments, (cells, 2 + 2 * variables), as `merge_moments` takes them.

    samples : (cells, variables, samples); those of weight zero may hold anything.
    weights : (cells, samples).
    """
    out = np.zeros((len(samples), 2 + 2 * samples.shape[1]))
    for cell in range(len(samples)):
        w, valid = weights[cell], 0
        while valid < len(w) and not w[valid]:
            valid += 1
        for v in range(samples.shape[1] if valid < len(w) else 0):
            found = _moments_about(samples[cell, v], w, samples[cell, v, valid])
            out[cell, 0], out[cell, 1], out[cell, 2 + 2 * v], out[cell, 3 + 2 * v] = found
    return out


@reassociating
def _moments_about(x: np.ndarray, w: np.ndarray, pivot: float) -> tuple[float, ...]:
    """sum(w), sum(w^2) / sum(w), the mean, and the weighted sum of squares about it.

    x, w : (samples,); `pivot` is a valid sample, so that a constant has no spread.
    """
    total = typical = shift = spread = 0.0
    for i in range(len(w)):
        weight, offset = load(w, i), load(x, i) - pivot
        total += weight
        shift += weight * offset if weight else 0.0
    mean, inverse = pivot + shift / total, 1 / total
    for i in range(len(w)):
        weight, offset = load(w, i), load(x, i) - mean
        # The max keeps the factors in this order: a weight's square may be out of range.
        typical += weight * max(weight * inverse, 0.0)
        spread += weight * offset * offset if weight else 0.0
    return total, typical, mean, spread


def kernel_sums(
    variables: Sequence[np.ndarray],
    weights: np.ndarray | None,
    bandwidths: np.ndarray,
    supports: Sequence[Support],
    at: Sequence[np.ndarray],
    kernel: Kernel,
    threads: int,
) -> np.ndarray:
    """Each cell's weighted sum of kernels on the flattened grid, followed by its total weight."""
    cells, shape = variables[0].shape[:-1], tuple(map(len, at))
    reaches = np.broadcast_to(bandwidths, (*cells, len(at))).reshape(-1, len(at)) * kernel.support
    longest = np.fmax.reduce(reaches, axis=0, initial=0)
    images, owners = zip(*map(Support.images, supports, at, longest), strict=True)
    sizes = np.array(list(map(len, images)))
    points = math.prod(sizes.tolist())
    if points > MOST_POINTS:
        raise ValueError(
            f"at, with its reflections and turns, makes a grid of {points:,} points, and "
            f"{MOST_POINTS:,} is the most; give fewer targets or a smaller bandwidth"
        )
    targets = np.full((len(at), sizes.max() + LANES), np.nan)
    for row, image in zip(targets, images, strict=True):
        row[: len(image)] = image
    places = np.ravel_multi_index(np.ix_(*owners), shape).ravel() if points else owners[0][:0]
    in_order = np.array_equal(places, np.arange(math.prod(shape)))
    out = np.zeros((len(reaches), math.prod(shape) + 1))

    def work(part: slice, samples: np.ndarray, w: np.ndarray) -> None:
        sums = np.zeros((len(samples), points + LANES))
        if points and kernel.code == CUSTOM:
            for cell in zip(samples, w, reaches[part], sums[:, :points], strict=True):
                _add_users_kernels(*cell, images, kernel)
        elif points:
            add_kernels(samples, w, reaches[part], targets, sizes, kernel.code, kernel.kinked, sums)
        if in_order:
            out[part, :-1] += sums[:, :points]
        else:
            np.add.at(out[part].T, places, sums[:, :points].T)
        out[part, -1] += w.sum(axis=1)

    _for_each_piece(work, variables, weights, supports, points + 1, threads)
    return out.reshape(*cells, out.shape[1])


def _add_users_kernels(
    samples: np.ndarray,
    weights: np.ndarray,
    reaches: np.ndarray,
    out: np.ndarray,
    images: Sequence[np.ndarray],
    kernel: Kernel,
) -> None:
    """The plain sum: a Python function may jump anywhere, and compiled code cannot call it."""
    valid = np.flatnonzero(weights)
    step = max(_SAMPLES // max(len(images[-1]), len(out) // len(images[-1])), 1)
    for first in range(0, len(valid), step):
        rows, factors = valid[first : first + step], []
        for values, targets, reach in zip(samples, images, reaches, strict=True):
            distance = np.abs(values[rows, None] - targets)
            inside = distance <= reach + margin(targets, reach)
            factors.append(np.zeros(distance.shape))
            factors[-1][inside] = kernel(np.minimum(distance[inside] / reach, 1))
        product = weights[rows, None]
        for factor in factors[:-1]:
            product = (product[:, :, None] * factor[:, None]).reshape(len(rows), -1)
        out += (product.T @ factors[-1]).ravel()
