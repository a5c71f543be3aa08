"""Group a stack's series by what they share, find their windows, and work through the batches."""

from collections.abc import Hashable, Iterable

import numpy as np

from ..._model.options import Fit
from ..._model.space import SpatialGeometry, refuse_if_large
from ..batching import run_jobs
from ..simd import LANES, VECTOR_BYTES
from .lattice import Lattice, find_lattice, scattered
from .multivariate_qr import ESTIMATE, ROWS
from .neighbors import cloud_of_neighbors, enclosed_by_series, find_radii
from .radius_query import Cloud, Search, Targets, spatial_order
from .target_block import MapBatch, Polynomial, TargetBlock

# What a batch's tables of weights, and its sums, may take: about what the caches hold.
_TABLE_BYTES, _SUM_BYTES = 1 << 24, 1 << 22
# With fewer series alike than this, lanes are better filled with any series.
_FEWEST_ALIKE = 4


def sweep(
    stack: MapBatch,
    radii: np.ndarray,
    radius_rows: np.ndarray,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
) -> None:
    """Fit every series. Each has a row of `radii`, in scales: one radius, or one per target."""
    masks, kinds = _distinct_masks(stack)
    sharing = zip(radius_rows.tolist(), (kinds * fit.window.adaptive).tolist(), strict=True)
    for series in _groups(sharing):
        keys = zip(kinds[series].tolist(), stack.weight_rows[series].tolist(), strict=True)
        alike = [series[some] for some in _groups(keys)]
        packed = np.bitwise_or.reduce([masks[kind] for kind in np.unique(kinds[series])])
        valid = np.unpackbits(packed, count=stack.values.shape[1]).view(bool)
        _sweep_windows(stack, alike, valid, radii[radius_rows[series[0]]], space, fit, threads)


def _distinct_masks(stack: MapBatch) -> tuple[list[np.ndarray], np.ndarray]:
    """Each set of valid samples that occurs, as bits, and which of them each series has."""
    seen: dict[bytes, int] = {}
    weighted = None if stack.weights is None or stack.robust else stack.weights > 0
    kinds, step = [], max((1 << 18) // stack.values.shape[1], 1)
    for first in range(0, len(stack.values), step):
        valid = np.isfinite(stack.values[first : first + step])
        if weighted is not None:
            valid &= weighted[stack.weight_rows[first : first + step]]
        kinds += [seen.setdefault(mask.tobytes(), len(seen)) for mask in np.packbits(valid, axis=1)]
    return [np.frombuffer(mask, np.uint8) for mask in seen], np.array(kinds)


def _groups(keys: Iterable[Hashable]) -> list[np.ndarray]:
    groups: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key, []).append(index)
    return [np.array(group) for group in groups.values()]


def _sweep_windows(
    stack: MapBatch,
    alike: list[np.ndarray],
    valid: np.ndarray,
    radius: np.ndarray,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
) -> None:
    """Fit groups of series that share their windows; `valid` marks the samples that any has."""
    fixed = len(radius) == 1 and radius[0] > 0 and not fit.window.adaptive
    reach = float(radius[0]) * fit.window.kernel.support
    lattice = find_lattice(space, fit.window.kernel, reach) if fixed else scattered(space)
    search, targets = _search(lattice, valid, radius, fit, threads)
    if len(targets) < len(lattice.outputs):
        stack.out[np.concatenate(alike)] = np.nan
    if search is None:
        return

    jobs = [(series, True) for series in alike]
    if lattice.columns is None:
        few = [series for series in alike if len(series) < _FEWEST_ALIKE]
        mixed = np.sort(np.concatenate([np.empty(0, int), *few]))
        jobs = [job for job in jobs if len(job[0]) >= _FEWEST_ALIKE]
        jobs += [(mixed[first : first + LANES], False) for first in range(0, len(mixed), LANES)]
    polynomial = Polynomial.of(len(space.coordinates) if fit.degree or fit.fill else 0, fit.degree)
    moments = len(polynomial.exponents)
    term_bytes = VECTOR_BYTES * (moments + polynomial.exponents.shape[1] + 1)
    widest = int(search.counts.max())
    refuse_if_large(widest * term_bytes, f"a window of about {widest:,} samples")
    columns = LANES if lattice.output_columns is None else len(lattice.output_columns)
    most = min(
        _SUM_BYTES // (8 * columns * (moments + polynomial.size + 2)), len(targets) // threads
    )

    # Moments cannot tell that two periodic images in a window are one sample.
    width = 2 * (float(search.targets.reach.max()) + space.tolerance)
    repeats = any(
        0 < one.period <= width * one.scale for one in space.coordinates[2 * space.sphere :]
    )
    singly = stack.measure == ROWS or (repeats and stack.measure != ESTIMATE)

    def work(part: slice) -> None:
        batch = TargetBlock(lattice, search, part, targets[part], polynomial, fit)
        for series, same in jobs:
            batch.fit(stack, series, same, singly)

    run_jobs(work, search.batches(_TABLE_BYTES // term_bytes, max(most, 2 * LANES)), threads)


def _search(
    lattice: Lattice, valid: np.ndarray, radius: np.ndarray, fit: Fit, threads: int
) -> tuple[Search | None, np.ndarray]:
    """The windows of the lattice's targets that may get a value, and which targets those are."""
    space = lattice.space
    samples, table = space.sample_table(), space.target_table()
    usable = np.isfinite(samples).all(axis=1)
    radius = np.broadcast_to(radius, len(table))
    wanted = np.isfinite(table).all(axis=1) & np.isfinite(radius)
    if lattice.columns is None:
        usable &= valid
        if not fit.fill:
            wanted &= valid[lattice.own_rows]
    kept, targets = np.flatnonzero(usable), np.flatnonzero(wanted)
    if not len(kept) or not len(targets):
        return None, targets[:0]
    targets = targets[spatial_order(space.embed(table[targets]) * space.stretch())]
    cloud, reach = None, radius[targets] * fit.window.kernel.support
    flat = np.zeros(len(targets), bool)
    if fit.window.adaptive:
        cloud = cloud_of_neighbors(space, samples, kept)
        own = lattice.own_rows[targets]
        wanted = (own >= 0) & valid[own] | (not fit.enclose)
        if not wanted.all():
            wanted[~wanted] = enclosed_by_series(cloud, table[targets[~wanted]])
            targets, reach = targets[wanted], reach[wanted]
        if not len(targets):
            return None, targets
        nearest, last = find_radii(cloud, table[targets], len(kept), fit, threads)
        reach = np.maximum(reach, last * fit.window.kernel.support)
        flat = (nearest >= reach - space.tolerance) & (not fit.window.kernel.closed)
    if cloud is None or cloud.periods:
        cloud = Cloud(space, samples, kept, float(reach.max()))
    return Search(cloud, Targets(table[targets], reach, flat), fit.window.kernel), targets
