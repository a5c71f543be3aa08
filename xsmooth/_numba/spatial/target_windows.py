"""Which targets may get a value, how far their windows reach, and the query that lists them."""

import numpy as np

from ..._model.options import Fit
from ..._model.space import is_known
from ..coasts.joined_neighbors import widen_near_land
from .lattice import ABSENT, Lattice
from .neighbors import enclosed_by_series, find_radii
from .radius_query import RadiusQuery, TargetWindows
from .sample_tree import SampleTree, spatial_order

#: Nothing yet; or the targets in spatial order, their reaches, and which windows are uniform.
Found = list[np.ndarray]


def query_windows(
    lattice: Lattice,
    valid: np.ndarray,
    radius: np.ndarray,
    fit: Fit,
    threads: int,
    found: Found | None = None,
) -> tuple[RadiusQuery | None, np.ndarray]:
    """The windows of the lattice's targets that may get a value, and which targets those are.

    found : keeps the reaches of these targets from one robust pass to the next.
    """
    space = lattice.space
    samples, table = space.sample_table(), space.target_table()
    usable = is_known(samples)
    radius = np.broadcast_to(radius, len(table))
    wanted = is_known(table) & np.isfinite(radius)
    if lattice.columns is None:
        usable &= valid
        if not fit.fill:
            wanted &= valid[lattice.own_rows]
    kept, targets = np.flatnonzero(usable), np.flatnonzero(wanted)
    if not len(kept) or not len(targets):
        return None, targets[:0]
    found, tree = [] if found is None else found, None
    if not found:
        tree = SampleTree.for_neighbors(space, samples, kept) if fit.window.adaptive else None
        found += _find_reaches(lattice, tree, table, targets, radius, valid, usable, fit, threads)
    targets, reach, uniform = found
    if not len(targets):
        return None, targets
    windows = TargetWindows(table[targets], reach, uniform)
    if space.coast:  # Gaps in the sea join its samples too.
        tree, kept = None, np.flatnonzero(space.coast.sea)
        windows = windows._replace(homes=space.coast.homes[targets])
    if tree is None or tree.periods:
        tree = SampleTree(space, samples, kept, float(reach.max()))
    return RadiusQuery(tree, windows, fit.window.kernel), targets


def _find_reaches(
    lattice: Lattice,
    tree: SampleTree | None,
    table: np.ndarray,
    targets: np.ndarray,
    radius: np.ndarray,
    valid: np.ndarray,
    usable: np.ndarray,
    fit: Fit,
    threads: int,
) -> Found:
    """`tree` holds the `usable` samples if the windows depend on their neighbours."""
    space, kernel = lattice.space, fit.window.kernel
    targets = targets[spatial_order(space.embed(table[targets]) * space.stretch())]
    if tree is not None:
        own = lattice.own_rows[targets]
        wanted = (own != ABSENT) & valid[own] | (not fit.enclose)
        if not wanted.all():
            wanted[~wanted] = enclosed_by_series(tree, table[targets[~wanted]])
            targets = targets[wanted]
    reach = radius[targets] * kernel.support
    if tree is None or not len(targets):
        return [targets, reach, np.zeros(len(targets), bool)]
    nearest, last = find_radii(tree, table[targets], int(usable.sum()), fit, threads)
    if space.coast:
        widen_near_land(space, targets, usable, fit, nearest, last)
    reach = np.maximum(reach, last * kernel.support)
    return [targets, reach, (nearest >= reach - space.tolerance) & (not kernel.closed)]
