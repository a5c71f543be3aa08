"""From labelled variables to the sums of a density over blocks, and back."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask.arrays import is_lazy
from .._dask.driver import run_on_pieces
from .._model.density_bandwidths import area_and_spread, merge_moments, rule_of_thumb
from .._model.density_targets import cover_cells
from .._model.estimator import Estimator, Output, Piece, add
from .._model.kernels import KERNELS, Kernel
from .._model.options import result_dtype
from .._model.support import MOST_POINTS
from .._xarray.alignment import broadcastable, prepare_weights
from .._xarray.cf import bare, is_quantity, units_of
from .._xarray.coordinate_choice import check_dims
from .._xarray.keywords import check_weights_type
from .._xarray.results import result_attrs
from .._xarray.variables import without
from .marginals import Marginal, positive_bandwidths

# The fewest and most default targets along each of one, two, and more variables.
_GRID_SIZES = ((256, 4096), (64, 256), (16, 48))
# With many cells, the default grid stays nearer the fewest, to keep to this many results.
_DEFAULT_RESULT = 1 << 25
_MOST_TURNS = 100
_GAUSSIAN = KERNELS["gaussian"]
# Two cuts at 4 sigma can add up to 7e-4 of the peak. The square falls to 1e-7, at 5.7 sigma.
_UNCUT_GAUSSIAN = replace(_GAUSSIAN.squared(), support=_GAUSSIAN.support * math.sqrt(2))


class Density:
    """The density of one variable, or the joint density of several."""

    def __init__(
        self,
        marginals: Sequence[Marginal],
        dims: Sequence[Hashable],
        weights: xr.DataArray | None,
        kernel: Kernel,
        keep_attrs: bool,
    ) -> None:
        self.marginals, self.dims, self.keep_attrs = marginals, dims, keep_attrs
        # A joint density keeps the smoothers' cut, so that its conditional mean is theirs.
        self.kernel = _UNCUT_GAUSSIAN if kernel is _GAUSSIAN and not marginals[1:] else kernel
        self.supports = tuple(one.support for one in marginals)
        first, *rest = (one.array for one in marginals)
        like = xr.broadcast(first, *rest)[0] if rest else first
        check_dims(like, dims, has_positions=False)
        for one in marginals:
            if along := [dim for dim in dims if dim in getattr(one.bandwidth, "dims", ())]:
                raise ValueError(
                    f"bandwidth varies along {along}, but all samples of a density share one "
                    f"width; give a number, or one for each cell, such as bandwidth.mean({along})"
                )
        like = like.transpose(..., *dims)
        self.cells = like.dims[: -len(dims)]
        if taken := [one.dim for one in marginals if one.dim in self.cells]:
            raise ValueError(f"the result needs the dimension {taken[0]!r}; rename the data's")
        check_weights_type(weights, dims[0])
        others = (broadcastable(one.array, like, str(one.dim)) for one in marginals[1:])
        self.arrays = [bare(like).data, *others, prepare_weights(weights, like)]
        self.coords = without(like, dims, *(one.dim for one in marginals)).coords
        self.area, self.spread = area_and_spread(self.kernel)

    @cached_property
    def bandwidths(self) -> Any:
        """For each cell, one for each variable along the last axis."""
        shape = self.arrays[0].shape[: len(self.cells)]
        like = xr.DataArray(np.broadcast_to(0, shape), self.coords, self.cells)
        rules = tuple(
            one.bandwidth if isinstance(one.bandwidth, str) else "" for one in self.marginals
        )
        if any(rules):
            size = 2 + 2 * sum(1 + support.wraps for support in self.supports)
            sums = self._sum("moments", partial(_moments, self.supports), size, _merge_moments)
            rule = partial(rule_of_thumb, supports=self.supports, rules=rules)
            by_rule = _per_block(rule, sums, len(rules)) / self.spread
        columns = []
        for v, one in enumerate(self.marginals):
            if isinstance(one.bandwidth, str):
                columns.append(by_rule[..., v])
                continue
            given = broadcastable(one.bandwidth, like, "bandwidth").astype(float)[..., None]
            check = partial(_check_bandwidths, one.support.width / self.kernel.support)
            columns.append(_per_block(check, given, 1)[..., 0])
        return np.stack([np.broadcast_to(column, shape) for column in columns], axis=-1)

    def estimate(self, targets: Sequence[np.ndarray]) -> xr.DataArray:
        at = [np.atleast_1d(one).astype(float) for one in targets]
        shape = tuple(map(len, at))
        if math.prod(shape) > MOST_POINTS:
            raise ValueError(
                f"at makes a grid of shape {shape}, and {MOST_POINTS:,} points is the most; "
                "give fewer targets"
            )
        task = partial(_kernel_sums, self.supports, at, self.kernel)
        per_cell = np.moveaxis(self.bandwidths, -1, 0)[(..., *[None] * len(self.dims))]
        sums = self._sum("kde", task, math.prod(shape) + 1, add, per_cell)
        dtypes = (result_dtype(array.dtype) for array in self.arrays[:-1])
        scale = np.where(sums[..., -1] > 0, sums[..., -1], np.nan) * self.area ** len(at)
        density = sums[..., :-1] / (scale * self.bandwidths.prod(axis=-1))[..., None]
        data = density.astype(np.result_type(*dtypes)).reshape(*density.shape[:-1], *shape)
        for one, grid in zip(self.marginals, np.ix_(*at), strict=True):
            if one.support.wraps and one.at is None:  # Other variables may stretch the grid.
                data = data * ((grid >= one.support.low) & (grid <= one.support.high))
        return self._label(data, targets)

    def _sum(self, name: str, function: Any, size: int, merge: Any, *per_cell: Any) -> Any:
        """For each cell, `size` sums along the last axis."""
        values, *others, weights = self.arrays
        outputs = {"sums": Output(np.dtype(float), "series", {"sum": size})}
        estimator = Estimator(name, partial(function, len(self.dims)), outputs, "sums", merge)
        axes = range(len(self.cells), values.ndim)
        sums = run_on_pieces(estimator, [values, weights, *others, *per_cell], axes)["sums"]
        return np.moveaxis(sums[(..., *[0] * len(axes))], 0, -1)

    def _label(self, data: Any, targets: Sequence[np.ndarray]) -> xr.DataArray:
        first = self.marginals[0].array
        is_joint = len(self.marginals) > 1
        per: dict[str | None, int] = {}
        coords, single = {}, dict[Hashable, int]()
        for one, at in zip(self.marginals, targets, strict=True):
            units = units_of(one.array)
            per[units] = per.get(units, 0) + 1
            names = ("long_name", "standard_name")
            attrs = {key: one.array.attrs[key] for key in names if key in one.array.attrs}
            attrs |= {"units": units} if units else {}
            coords[one.dim] = one.dim, np.atleast_1d(at), attrs if self.keep_attrs else {}
            single |= {} if at.ndim else {one.dim: 0}
        # A density is the derivative of a probability, which has no units.
        probability = xr.DataArray(0.0, attrs={} if is_joint else first.attrs)
        if is_quantity(first.data):
            ones = [type(first.data)(1.0, units_of(one.array) or "") for one in self.marginals]
            # The difference of two temperatures has a unit of its own.
            volume: Any = math.prod(one - one for one in ones)
            data = type(first.data)(data, volume.units**-1)
        else:
            probability.attrs["units"] = "1"
        kept = result_attrs(probability, per) if self.keep_attrs else {}
        name = "density" if is_joint else first.name
        result = xr.DataArray(data, self.coords, (*self.cells, *coords), name, kept)
        return result.assign_coords(coords).isel(single)


def shared_targets(densities: Sequence[Density]) -> list[np.ndarray]:
    """For each variable, the targets that were given, or a grid that suits all the densities."""
    targets = []
    count = len(densities[0].marginals)
    for v, marginals in enumerate(zip(*(one.marginals for one in densities), strict=True)):
        at = marginals[0].at
        if any(not np.array_equal(one.at, at) for one in marginals):
            raise ValueError(
                "at differs between variables, but they share the dimension 'value'; give one "
                "list, or name them in variables=[...] for their joint density"
            )
        if at is None:
            grids = [_default_targets(one, v, *_GRID_SIZES[min(count, 3) - 1]) for one in densities]
            at = np.unique(np.concatenate(grids))
            # A density drops to zero at a bound, which another variable's grid may cross.
            ends = np.array([(one.support.low, one.support.high) for one in marginals])
            beyond = np.nextafter(ends, [-np.inf, np.inf])
            at = np.union1d(at, beyond[(beyond > at[0]) & (beyond < at[-1])])
        targets.append(at)
    return targets


def _default_targets(density: Density, v: int, fewest: int, most: int) -> np.ndarray:
    if is_lazy(*density.arrays, density.bandwidths):
        raise ValueError(
            "at is missing, and the range of lazy data is unknown; give the values to estimate "
            "at, as in at=np.linspace(-40, 40, 161)"
        )
    values = np.broadcast_arrays(density.arrays[0], density.arrays[v])[1]
    weights, bandwidths = density.arrays[-1], density.bandwidths[..., v]
    valid = np.isfinite(values) & (True if weights is None else weights > 0)
    most = max(min(most, _DEFAULT_RESULT // max(bandwidths.size, 1)), fewest)
    scales = density.kernel.support, density.spread / 8
    return cover_cells(values, valid, bandwidths, density.supports[v], *scales, fewest, most)


def _per_block(function: Any, array: Any, size: int) -> Any:
    """Apply a function that gives the last axis a new `size`."""
    if not is_lazy(array):
        return function(array)
    return array.map_blocks(function, chunks=(*array.chunks[:-1], (size,)), meta=array._meta)


def _check_bandwidths(turn: float, bandwidths: np.ndarray) -> np.ndarray:
    if (positive_bandwidths(bandwidths) > _MOST_TURNS * turn).any():
        raise ValueError(
            f"bandwidth={np.nanmax(bandwidths):g} reaches over {_MOST_TURNS} times across the "
            f"bounds or round the circle; give one below {_MOST_TURNS * turn:g}"
        )
    return bandwidths


def _flattened(piece: Piece, others: Sequence[np.ndarray], reduced: int) -> tuple[list[Any], Any]:
    """The variables and the weights, with one axis for the last `reduced`."""
    shape = piece.values.shape
    flat = (*shape[:-reduced], math.prod(shape[-reduced:]))
    *variables, weights = (
        None if one is None else np.broadcast_to(one, shape).reshape(flat)
        for one in (piece.values, *others, piece.weights)
    )
    return variables, weights


def _moments(supports: Any, reduced: int, piece: Piece) -> dict[str, np.ndarray]:
    from .._numba.kde.cell_sums import moments  # Numba loads on first use.

    sums = moments(*_flattened(piece, piece.extras, reduced), supports, piece.threads)
    return {"sums": np.moveaxis(sums, -1, 0)}


def _merge_moments(*parts: Any) -> dict[str, np.ndarray]:
    merged = merge_moments(*(np.moveaxis(part["sums"], 0, -1) for part in parts))
    return {"sums": np.moveaxis(merged, -1, 0)}


def _kernel_sums(
    supports: Any, at: Any, kernel: Kernel, reduced: int, piece: Piece
) -> dict[str, np.ndarray]:
    from .._numba.kde.cell_sums import kernel_sums

    *others, per_cell = piece.extras
    bandwidths = np.moveaxis(per_cell[(..., *[0] * reduced)], 0, -1)
    samples = _flattened(piece, others, reduced)
    sums = kernel_sums(*samples, bandwidths, supports, at, kernel, piece.threads)
    return {"sums": np.moveaxis(sums, -1, 0)}
