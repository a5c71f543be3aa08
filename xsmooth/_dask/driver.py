"""The one driver: run an estimator on arrays in memory, or build its Dask graph."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as dsa
import numpy as np
from dask.system import CPU_COUNT
from dask.utils import disable_gc

from .._model.estimator import Estimator, Output
from .._model.options import Fit
from .._model.plan import Part, Plan
from .._model.progress import tracking
from .arrays import Chunks, is_lazy, leading_chunks, pick_output
from .execution import BlockTask, PieceTask
from .halos import Halos, merge_chunks, plan_halos, target_chunks
from .overlap import map_halos
from .passes import second_pass
from .pieces import map_pieces
from .rechunking import cells_in_a_chunk, is_bulky, rechunk, restore, small_block
from .series import WholeSeries

# Parts that each read more than this share of an axis would only repeat each other's work.
_NEARLY_ALL = 0.9
# A few blocks are alive at once, so those over this share of the axis would hold all of it.
_MOSTLY = 0.5


def available_threads() -> int:
    """Threads for in-memory work: Dask's `num_workers`, or the cores that the process may use."""
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def run(
    estimator: Estimator,
    fit: Fit,
    plan: Plan,
    arrays: Sequence[Any],
    targets: Mapping[int, int],
) -> dict[str, Any]:
    """The estimator's outputs, as `BlockTask.run` shapes them; lazy if any array is.

    arrays : the values, the weights and the extras. Each is None, or has the values' axes, of
        length 1 where it broadcasts.
    targets : the geometry's axes, in its order, and the number of targets along each.
    """
    arrays = [*arrays[:2], *plan.arrays, *arrays[2:]]
    lazy = is_lazy(*arrays)
    threads = 1 if lazy else available_threads()
    planned = plan.build, plan.separate, len(plan.arrays)
    task = BlockTask(estimator, fit, tuple(targets), *planned, threads)
    if not lazy:
        with tracking(estimator.name):
            return task.run([Part(plan.whole)] * len(targets), *arrays)
    with disable_gc():  # It would walk through all the tasks so far, again and again.
        return _build_graph(task, plan, arrays, targets)


def _build_graph(
    task: BlockTask, plan: Plan, arrays: list[Any], targets: Mapping[int, int]
) -> dict[str, dsa.Array]:
    estimator, fit = task.estimator, task.fit
    shape, chunks = arrays[0].shape, leading_chunks(arrays)
    shapes = {name: _shape(output, shape, targets) for name, output in estimator.outputs.items()}
    cells = {
        name: math.prod((*one.leading.values(), *shapes[name]))
        for name, one in estimator.outputs.items()
    }
    # Without targets, the outputs per sample and per series must still be computed.
    if not all(shape[axis] for axis in targets) or not any(cells.values()):
        return {name: _blank(one, shapes[name], chunks) for name, one in estimator.outputs.items()}
    (first, only), *others = estimator.outputs.items()
    is_single = not (others or only.leading)
    function = partial(task.run_for, first) if is_single else task.run
    dtype = only.dtype if is_single else np.dtype(object)
    arrays = second_pass(arrays, list(targets))
    size = sum(cells[name] * one.dtype.itemsize for name, one in estimator.outputs.items())
    series = WholeSeries(chunks, tuple(targets), arrays[0].dtype, size / max(arrays[0].nbytes, 1))
    halos = _plan_cuts(plan, fit, arrays[0], chunks, targets) if any(plan.lines) else {}
    if len(halos) == 1 and series.uses_disk:
        halos = {axis: one for axis, one in halos.items() if one.longest < _MOSTLY * shape[axis]}
    if halos:
        lengths = {axis: halo.longest for axis, halo in halos.items()}
        arrays[0] = _bring_together(arrays[0], lengths, plan.together)
        blocks = map_halos(function, arrays, halos, estimator.name, dtype)
        finish = partial(_restore_windows, plan, halos, chunks)
    else:
        lengths = {axis: shape[axis] for axis in targets}
        arrays[0] = _bring_together(arrays[0], lengths, plan.together)
        series = replace(series, given=leading_chunks(arrays))
        gathered = series.gather(arrays, estimator.name)
        sizes = {axis: shapes[first][axis] for axis in targets}
        blocks = _map_series(function, gathered, sizes, plan.whole, estimator.name, dtype)
        finish = partial(_restore_series, series, chunks)
    results = {}
    for name, output in estimator.outputs.items():
        if not cells[name]:  # Its empty blocks would be views that keep the others alive.
            results[name] = _blank(output, shapes[name], chunks)
            continue
        sizes = {} if halos else {axis: shapes[name][axis] for axis in targets}
        array = blocks if is_single else pick_output(blocks, name, output, estimator.name, sizes)
        results[name] = finish(array, output)
    return results


def run_on_pieces(
    estimator: Estimator, arrays: Sequence[Any], axes: Sequence[int]
) -> dict[str, Any]:
    """`run`, for an estimator that needs no geometry. Extras may have leading axes."""
    task = PieceTask(replace(estimator, rows=None), tuple(axes), arrays[0].ndim)
    if is_lazy(*arrays):
        with disable_gc():
            return map_pieces(
                task, estimator.rows, second_pass(arrays, axes, estimator.rows is not None)
            )
    with tracking(estimator.name):
        found = replace(task, threads=available_threads()).run(estimator.rows, *arrays)
    return {name: task.pick(found, name) for name in estimator.outputs}


def _shape(output: Output, shape: tuple[int, ...], targets: Mapping[int, int]) -> tuple[int, ...]:
    """An output's shape, after its leading axes."""
    along = {"target": targets, "sample": {}, "series": dict.fromkeys(targets, 1)}[output.per]
    return tuple(along.get(axis, size) for axis, size in enumerate(shape))


def _blank(output: Output, shape: tuple[int, ...], given: Chunks) -> dsa.Array:
    """An output that nothing informs, in the input's chunks along the axes that it keeps."""
    value, leading = False if output.dtype == bool else np.nan, tuple(output.leading.values())
    kept = (own if sum(own) == size else (size,) for own, size in zip(given, shape, strict=True))
    chunks = (*((size,) for size in leading), *kept)
    return dsa.full((*leading, *shape), value, dtype=output.dtype, chunks=chunks)


def _plan_cuts(
    plan: Plan, fit: Fit, values: Any, chunks: Chunks, targets: Mapping[int, int]
) -> dict[int, Halos]:
    """The halos along each of the geometry's axes. One that is not worth cutting is one part."""
    halos = {}
    for (axis, size), line in zip(targets.items(), plan.lines, strict=True):
        length = values.shape[axis]
        halos[axis] = Halos((size,), [0], [length], [Part(plan.whole)])
        if line is None:
            continue
        cheap = 0
        if len(targets) == 1 and is_bulky(values):
            # Longer blocks redo less of their halos, but make a slice read more.
            across = math.prod(map(max, chunks)) // max(chunks[axis])
            cheap = cells_in_a_chunk(values.dtype) // (4 * across)
        wanted = chunks[axis] if line.at is None else target_chunks(line, chunks[axis])
        cut = plan_halos(line, fit, wanted, cheap)
        read = np.subtract(cut.stops, cut.starts)
        if line.at is not None or (read.max() <= length and read.mean() < _NEARLY_ALL * length):
            halos[axis] = cut
    return halos


def _bring_together(values: Any, lengths: Mapping[int, int], wanted: int) -> Any:
    """Merge chunks of series until a block, of `lengths` along some axes, has `wanted` of them."""
    series = [axis for axis in range(values.ndim) if axis not in lengths]
    if wanted == 1 or not (series and values.size and is_lazy(values)):
        return values
    wanted = min(cells_in_a_chunk(values.dtype) // (2 * math.prod(lengths.values())), wanted)
    longest = max(series, key=values.shape.__getitem__)
    others = math.prod(values.chunksize[axis] for axis in series if axis != longest)
    merged = merge_chunks(values.chunks[longest], wanted // others)
    return rechunk(values, {longest: merged}, locally=True)


def _map_series(
    function: Callable[..., Any],
    arrays: Sequence[Any],
    sizes: Mapping[int, int],
    whole: Any,
    name: str,
    dtype: np.dtype,
) -> dsa.Array:
    """Call `function(parts, *blocks)` on whole series; it gives their axes new `sizes`."""
    axes = list(range(arrays[0].ndim))
    parts = dask.delayed([Part(whole)] * len(sizes), pure=True, traverse=False)
    pairs = [item for array in arrays for item in (array, None if array is None else axes)]
    return dsa.blockwise(
        function, axes, parts, None, *pairs,
        token=name, align_arrays=False, adjust_chunks=sizes, meta=np.empty((0,) * len(axes), dtype),
    )  # fmt: skip


def _restore_windows(
    plan: Plan, halos: Mapping[int, Halos], given: Chunks, array: dsa.Array, output: Output
) -> dsa.Array:
    """The input's chunks where the targets are the samples; else even ones, which Zarr needs."""
    chunks: list[Any] = list(given)
    unsorted = {}
    for (axis, halo), line in zip(halos.items(), plan.lines, strict=True):
        if line is not None and line.at is not None:
            chunks[axis] = dsa.core.normalize_chunks(max(halo.chunks), (line.size,))[0]
            if (np.diff(line.outputs) < 0).any():
                unsorted[axis + len(output.leading)] = np.argsort(line.outputs)
        elif sum(halo.chunks) != sum(given[axis]):
            chunks[axis] = halo.chunks
    array = restore(array, (*array.chunks[: len(output.leading)], *chunks))
    for axis, order in unsorted.items():
        array = rechunk(dsa.take(array, order, axis=axis), array.chunks, locally=True)
    return array


def _restore_series(
    series: WholeSeries, given: Chunks, array: dsa.Array, output: Output
) -> dsa.Array:
    """The input's chunks, as far as the output has its shape and they would fit a worker."""
    leading, chunks = array.chunks[: len(output.leading)], list(given)
    cells, roomy = math.prod(map(max, given)), small_block(output.dtype)
    if output.per == "sample" and leading:
        if cells * math.prod(output.leading.values()) > cells_in_a_chunk(output.dtype):
            return array
    for axis in series.axes:
        size, length, longest = array.shape[len(leading) + axis], sum(given[axis]), max(given[axis])
        if size != length:
            step = size if length == 1 else max(longest, roomy * longest // max(cells, 1))
            chunks[axis] = dsa.core.normalize_chunks(step, (size,))[0]
    if all(len(given[axis]) == 1 for axis in series.axes):
        return restore(array, (*leading, *chunks))
    return series.scatter(array, (*leading, *chunks))
