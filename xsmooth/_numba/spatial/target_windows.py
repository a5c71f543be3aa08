"""Which targets may get a value, how far their windows reach, and the query that lists them."""

import numpy as np

from ..._model.options import Fit
from ..._model.space import is_known
from ..coasts.joined_neighbors import widen_near_land
from .lattice import ABSENT, Lattice
from .neighbors import enclosed_by_series, find_radii
from .radius_query import RadiusQuery, TargetWindows
from .sample_tree import SampleTree, spatial_order


def query_windows(
    lattice: Lattice, valid: np.ndarray, radius: np.ndarray, fit: Fit, threads: int
) -> tuple[RadiusQuery | None, np.ndarray]:
    """The windows of the lattice's targets that may get a value, and which targets those are."""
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
    targets = targets[spatial_order(space.embed(table[targets]) * space.stretch())]
    tree, reach = None, radius[targets] * fit.window.kernel.support
    uniform = np.zeros(len(targets), bool)
    if fit.window.adaptive:
        tree = SampleTree.for_neighbors(space, samples, kept)
        own = lattice.own_rows[targets]
        wanted = (own != ABSENT) & valid[own] | (not fit.enclose)
        if not wanted.all():
            wanted[~wanted] = enclosed_by_series(tree, table[targets[~wanted]])
            targets, reach = targets[wanted], reach[wanted]
        if not len(targets):
            return None, targets
        nearest, last = find_radii(tree, table[targets], len(kept), fit, threads)
        if space.coast:
            widen_near_land(space, targets, usable, fit, nearest, last)
        reach = np.maximum(reach, last * fit.window.kernel.support)
        uniform = (nearest >= reach - space.tolerance) & (not fit.window.kernel.closed)
    windows = TargetWindows(table[targets], reach, uniform)
    if space.coast:  # Gaps in the sea join its samples too.
        tree, kept = None, np.flatnonzero(space.coast.sea)
        windows = windows._replace(homes=space.coast.homes[targets])
    if tree is None or tree.periods:
        tree = SampleTree(space, samples, kept, float(reach.max()))
    return RadiusQuery(tree, windows, fit.window.kernel), targets
