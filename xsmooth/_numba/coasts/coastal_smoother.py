"""Fits and lists of windows under a mask, as passes of those that know no mask.

Land has no area, so it is no sample in any pass. The first pass takes whichever fast path suits;
the second lists the windows that land cuts, target by target.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._model.cell_edges import cell_edges
from ..._model.options import Fit
from ..._model.space import Coast, SpatialGeometry, is_known
from ..sharing import as_rows, number_kinds, unbroadcast
from ..spatial.sample_tree import SampleTree
from ..spatial.spatial_smoother import SpatialSmoother
from ..spatial.spatial_tiles import list_spatial_tiles
from ..tiles import Tiles
from .cut_windows import find_cut_windows


class Pass(NamedTuple):
    """A geometry without a mask, and the targets whose results it gives, in their own shape."""

    space: SpatialGeometry
    targets: np.ndarray


@dataclass
class CoastalSmoother(SpatialSmoother):
    """The `Smoother` of a geometry that has a mask."""

    @cached_property
    def _groups(self) -> list[tuple[Any, list[Pass]]]:
        series = self.values.shape[: -self.geometry.ndim]
        return list(_plan_groups(self.geometry, series, self.fit, self.threads))

    def apply(self, robustness: np.ndarray | None, out: np.ndarray, last: bool = True) -> None:
        def run(smoother: SpatialSmoother, robustness: np.ndarray | None, out: np.ndarray) -> None:
            smoother.apply(robustness, out, last)

        self._combine(run, self.values, robustness, out, self.geometry.target_shape)

    def _measure(
        self, values: np.ndarray, robustness: np.ndarray | None, measure: int, *per_target: int
    ) -> np.ndarray:
        def run(smoother: SpatialSmoother, robustness: np.ndarray | None, out: np.ndarray) -> None:
            out[...] = smoother._measure(smoother.values, robustness, measure, *per_target)

        out = np.empty((len(values), math.prod(self.geometry.target_shape), *per_target))
        self._combine(run, values, robustness, out, (out.shape[1], *[1] * len(per_target)))
        return out

    def _combine(
        self,
        run: Callable[[SpatialSmoother, np.ndarray | None, np.ndarray], None],
        values: np.ndarray,
        robustness: np.ndarray | None,
        out: np.ndarray,
        targets: tuple[int, ...],
    ) -> None:
        """Put in `out` what `run` gives in each pass. The `targets` have that shape there."""
        series, ndim = values.shape[: -self.geometry.ndim], self.geometry.ndim
        for group, passes in self._groups:
            own, weights, kept = (
                _pick(one, series, ndim, group) for one in (values, self.weights, robustness)
            )
            result, done = out[group], np.zeros(targets, bool)
            for space, marks in passes:
                found = np.empty_like(result) if done.any() else result
                run(SpatialSmoother(own, weights, space, self.fit, self.threads), kept, found)
                if found is not result:
                    np.copyto(result, found, where=marks.reshape(targets))
                done |= marks.reshape(targets)
            np.copyto(result, np.nan, where=~done)
            if group is not ...:
                out[group] = result


def list_coastal_tiles(
    work: Callable[[Tiles], None],
    values: np.ndarray,
    space: SpatialGeometry,
    fit: Fit,
    marks: np.ndarray,
    threads: int,
) -> None:
    """`list_spatial_tiles` under a mask. Where tiles share a target, the last one is right."""
    for group, passes in _plan_groups(space, (len(values),), fit, threads):
        series = np.arange(len(values))[group]

        def renumber(tiles: Tiles, series: np.ndarray = series) -> None:
            own = series[tiles.sources // values.shape[1]]
            work(tiles._replace(sources=own * values.shape[1], outputs=own * marks.shape[1]))

        for one, targets in passes:
            wanted = marks[group] & targets.reshape(-1)
            list_spatial_tiles(renumber, values[group], one, fit, wanted, threads)


def _pick(array: Any, series: tuple[int, ...], ndim: int, group: Any) -> Any:
    """Some series of an array that broadcasts against them, along one axis."""
    if group is ... or not np.ndim(array):
        return array
    inner = array.shape[-ndim:]
    array = unbroadcast(array)
    if math.prod(array.shape[:-ndim]) == 1:
        return np.broadcast_to(array.reshape(array.shape[-ndim:]), (len(group[0]), *inner))
    return np.broadcast_to(array, (*series, *inner))[group]


def _plan_groups(
    space: SpatialGeometry, series: tuple[int, ...], fit: Fit, threads: int
) -> Iterator[tuple[Any, list[Pass]]]:
    """For each different mask: the index of the series that have it, and their passes."""
    assert space.mask is not None
    mask = unbroadcast(space.mask)
    inner = mask.shape[-space.ndim :]
    masks, rows = as_rows(mask, series, inner)
    firsts, kinds = number_kinds(np.packbits(one).tobytes() for one in masks)
    edges = cell_edges(space) if space.is_grid else None
    for kind, first in enumerate(firsts):
        group = (
            np.unravel_index(np.flatnonzero(kinds[rows] == kind), series)
            if series and len(firsts) > 1
            else ...
        )
        area, radius = (_pick(one, series, space.ndim, group) for one in (space.area, space.radius))
        own = replace(space, mask=masks[first].reshape(inner), area=area, radius=radius)
        yield group, _plan_passes(own, edges, fit, threads)


def _plan_passes(
    space: SpatialGeometry, edges: sparse.csr_array | None, fit: Fit, threads: int
) -> list[Pass]:
    """For one mask. Without `edges`, the samples are scattered."""
    assert space.mask is not None
    mask, plain, shape = space.mask, replace(space, mask=None), space.target_shape
    if edges is None or mask.all():
        replaced = tuple(axis for axis, own in enumerate(space.own) if own is None)
        mask = np.any(mask, replaced, keepdims=True)
        cuts = zip(space.own, mask.shape, strict=True)
        mask = mask[tuple(own if own and size > 1 else slice(None) for own, size in cuts)]
        return [Pass(plain, np.broadcast_to(mask, shape))]
    coast = _find_coast(space, np.broadcast_to(mask, space.shape).reshape(-1), edges)
    listed = (coast.sea[coast.homes]).reshape(shape)
    passes = []
    if not (fit.window.adaptive or np.ndim(space.radius)):
        if (cut := find_cut_windows(space, fit, threads)) is not None:
            passes, listed = [Pass(plain, listed & ~cut)], listed & cut
    coastal = replace(plain, coast=coast, radius=np.where(listed, space.radius, np.nan))
    return [one for one in (*passes, Pass(coastal, listed)) if one.targets.any()]


def _find_coast(space: SpatialGeometry, mask: np.ndarray, edges: sparse.csr_array) -> Coast:
    """mask : (cells,). A cell of unknown position is as good as land."""
    table = space.sample_table()
    known = is_known(table)
    sea = mask & known
    kept = sea[edges.indices] & np.repeat(sea, np.diff(edges.indptr))
    starts = np.r_[0, kept.cumsum()][edges.indptr].astype(edges.indices.dtype)
    homes = space.own_samples()
    if homes is None:
        homes = _nearest_cells(space, table, np.flatnonzero(known), sea)
    return Coast(sea, sea & (edges @ ~sea), starts, edges.indices[kept], homes)


def _nearest_cells(
    space: SpatialGeometry, table: np.ndarray, cells: np.ndarray, sea: np.ndarray
) -> np.ndarray:
    """The one of some `cells` that each target lies in. On a border, the sea's first."""
    targets = space.target_table()
    homes, known = np.zeros(len(targets), np.int64), is_known(targets)
    if len(cells):
        tree = SampleTree.for_neighbors(space, table, cells)
        ranks = np.arange(min(2 ** len(space.coordinates), len(cells))) + 1
        distances, found = tree.kdtree.query(tree.locate(targets[known]), ranks)
        found = tree.samples[found]
        is_tied = distances <= distances[:, :1] * (1 + 1e-9) + 2 * space.tolerance
        ranked = np.where(is_tied, found + len(sea) * ~sea[found], 2 * len(sea))
        homes[known] = ranked.min(axis=1) % len(sea)
    return homes
