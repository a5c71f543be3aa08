"""Sort a batch's series by what they share, find their windows, and fit them block by block."""

import functools
from dataclasses import replace

import numpy as np

from ..._model.options import Fit
from ..._model.space import SpatialGeometry, is_known, refuse_if_large
from ..batching import run_jobs
from ..sharing import indices_by_key
from ..simd import LANES, VECTOR_BYTES
from .delaunay import Triangulation
from .gridding import at_points, find_grid_axes, fit_on_grid
from .lattice import Lattice, find_lattice, scattered
from .map_batch import ESTIMATE, ROWS, MapBatch
from .plane_gaussian import filter_maps, plan_passes
from .polynomial import Polynomial
from .row_grid import find_row_grid
from .target_block import TargetBlock
from .target_windows import query_windows
from .tuning import FEWEST_ALIKE, SUM_BYTES, TABLE_BYTES
from .wide_windows import fit_wide_windows


def fit_map_batch(
    batch: MapBatch,
    radii: np.ndarray,
    radius_rows: np.ndarray,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
) -> None:
    """Fit every series. Each has a row of `radii`, in scales: one radius, or one per target."""
    masks, kinds = _distinct_masks(batch)
    sharing = zip(radius_rows.tolist(), (kinds * fit.window.adaptive).tolist(), strict=True)
    for series in indices_by_key(sharing):
        keys = zip(kinds[series].tolist(), batch.weight_rows[series].tolist(), strict=True)
        alike = [series[some] for some in indices_by_key(keys)]
        packed = np.bitwise_or.reduce([masks[kind] for kind in np.unique(kinds[series])])
        valid = np.unpackbits(packed, count=batch.values.shape[1]).view(bool)
        _fit_shared_windows(batch, alike, valid, radii[radius_rows[series[0]]], space, fit, threads)


def _distinct_masks(batch: MapBatch) -> tuple[list[np.ndarray], np.ndarray]:
    """Each set of valid samples that occurs, as bits, and which of them each series has."""
    seen: dict[bytes, int] = {}
    weighted = None if batch.weights is None or batch.robust else batch.weights > 0
    kinds, step = [], max((1 << 18) // batch.values.shape[1], 1)
    for first in range(0, len(batch.values), step):
        valid = np.isfinite(batch.values[first : first + step])
        if weighted is not None:
            valid &= weighted[batch.weight_rows[first : first + step]]
        kinds += [seen.setdefault(mask.tobytes(), len(seen)) for mask in np.packbits(valid, axis=1)]
    return [np.frombuffer(mask, np.uint8) for mask in seen], np.array(kinds)


def _fit_shared_windows(
    batch: MapBatch,
    alike: list[np.ndarray],
    valid: np.ndarray,
    radius: np.ndarray,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
) -> None:
    """Fit series that share their windows.

    alike : the series, in sets that have the same weights and gaps.
    valid : (samples,) bool, those that are valid in any of them.
    radius : (1,) or (targets,), in scales.
    """
    fixed = len(radius) == 1 and radius[0] > 0 and not fit.window.adaptive
    reach = float(radius[0]) * fit.window.kernel.support
    has_shortcuts = fixed and batch.measure == ESTIMATE and not space.coast
    if has_shortcuts and (axes := find_grid_axes(space, reach, fit)):
        left = fit_on_grid(batch, alike, valid, space, axes, reach, fit, threads)
        if len(left):
            points, series = at_points(space, left), np.concatenate(alike)
            rest = replace(batch, out=np.empty((len(batch.out), len(left)), batch.out.dtype))
            _sum_directly(rest, alike, valid, radius, points, scattered(points), fit, threads)
            batch.out[series[:, None], left] = rest.out[series]
        return
    lattice = find_lattice(space, fit.window.kernel, reach) if fixed else scattered(space)
    pending = None
    if has_shortcuts and (passes := plan_passes(batch, space, lattice, reach, fit)):
        complete = [np.isfinite(batch.values[series[0]]).all() for series in alike]
        if any(complete):
            filter_maps(batch, alike[complete.index(True)], passes, space.shape[1], threads)
            alike = [series for series, done in zip(alike, complete, strict=True) if not done]
    elif has_shortcuts and (grid := find_row_grid(space, lattice, alike, valid, reach, fit)):
        pending = fit_wide_windows(batch, alike, grid, fit, threads)
        alike = [series for series in alike if any(pending[one].any() for one in series)]
    if alike:
        _sum_directly(batch, alike, valid, radius, space, lattice, fit, threads, pending)


def _sum_directly(
    batch: MapBatch,
    alike: list[np.ndarray],
    valid: np.ndarray,
    radius: np.ndarray,
    space: SpatialGeometry,
    lattice: Lattice,
    fit: Fit,
    threads: int,
    pending: np.ndarray | None = None,
) -> None:
    """The general way, which lists each window. On a lattice, it can keep to what is `pending`."""
    if pending is not None:
        assert lattice.output_columns is not None
        cells = np.add.outer(lattice.outputs, lattice.output_columns)
        is_open = np.logical_or.reduce(pending)[cells].any(axis=1)
        radius = np.where(is_open, radius, np.nan)
    found = None if batch.found is None else batch.found.setdefault(int(alike[0][0]), [])
    query, targets = query_windows(lattice, valid, radius, fit, threads, found)
    if len(targets) < len(lattice.outputs) and pending is None:
        batch.out[np.concatenate(alike)] = np.nan
    if query is None:
        return

    jobs = [(series, True) for series in alike]
    if lattice.columns is None:
        few = [series for series in alike if len(series) < FEWEST_ALIKE]
        mixed = np.sort(np.concatenate([np.empty(0, int), *few]))
        jobs = [job for job in jobs if len(job[0]) >= FEWEST_ALIKE]
        jobs += [(mixed[first : first + LANES], False) for first in range(0, len(mixed), LANES)]
    polynomial = Polynomial.of(len(space.coordinates) if fit.degree or fit.fill else 0, fit.degree)
    moments = len(polynomial.exponents)
    term_bytes = VECTOR_BYTES * (moments + polynomial.exponents.shape[1] + 1)
    widest = int(query.counts.max())
    refuse_if_large(widest * term_bytes, f"a window of about {widest:,} samples")
    columns = LANES if lattice.output_columns is None else len(lattice.output_columns)
    most = min(
        SUM_BYTES // (8 * columns * (moments + polynomial.size + 2)), len(targets) // threads
    )

    # Moments cannot tell that two periodic images in a window are one sample.
    width = 2 * (float(query.targets.reach.max()) + space.tolerance)
    repeats = any(
        0 < one.period <= width * one.scale for one in space.coordinates[2 * space.sphere :]
    )
    by_qr = batch.measure == ROWS or (repeats and batch.measure != ESTIMATE)

    @functools.lru_cache(LANES)
    def triangulate(series: int) -> Triangulation:
        kept = valid & is_known(space.sample_table())
        if batch.weights is not None:
            kept &= batch.weights[batch.weight_rows[series]] > 0
        return Triangulation(space, np.flatnonzero(kept))

    def work(part: slice) -> None:
        block = TargetBlock(lattice, query, part, targets[part], polynomial, fit, triangulate)
        for series, same in jobs:
            if pending is None:
                block.fit(batch, series, same, by_qr)
            else:
                block.fit_pending(batch, series, pending)

    run_jobs(work, query.blocks(TABLE_BYTES // term_bytes, max(most, 2 * LANES)), threads)
