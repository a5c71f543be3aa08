"""The bandwidths to choose among: the user's, or some that suit the spacing of the samples."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import dask
import dask.array as dsa
import numpy as np
import xarray as xr

from .._dask.arrays import is_lazy
from .._model.estimator import Block, Estimator, Output
from .._model.options import Fit
from .._model.space import METRES_PER_DEGREE
from .._xarray.arguments import plain_length
from .._xarray.axis_domain import AxisDomain
from .._xarray.cf import bare, units_of
from .._xarray.metric import is_time
from .._xarray.positions import AxisPositions
from .._xarray.problem import Problem
from .._xarray.spatial_domain import SpatialDomain
from .._xarray.units import as_metres

_PER_OCTAVE, _MOST_CANDIDATES = 3, 48
# Scores change slowly with the bandwidth, so a longer list of the user's own is a slip.
_MOST_GIVEN = 1000
# On maps a candidate costs more. Wider windows hold thousands of samples each, and seldom win.
_PER_OCTAVE_ON_MAPS, _WIDEST_STEPS = 2, 32
# Positions that differ per series are represented by evenly spread series with about this many.
_MOST_POSITIONS = 1 << 22


@dataclass(frozen=True)
class Candidates:
    #: Ascending numbers or timedeltas, lazy if the positions are; or the text of each of `dicts`.
    labels: Any
    #: The labels are kilometres, whatever the coordinates' units.
    in_km: bool = False
    dicts: tuple[Mapping[Any, Any], ...] = ()

    def scalings(self) -> list[tuple[Any, Any]]:
        """Bandwidths, each with the shares of it that are candidates."""
        if self.dicts:
            return [(one, np.ones(1)) for one in self.dicts]
        widest = self.labels[-1]
        bandwidth = xr.DataArray(widest) if is_lazy(widest) else widest
        return [(f"{widest} km" if self.in_km else bandwidth, self.labels / widest)]


def find_candidates(problem: Problem, given: list[Any] | None) -> Candidates:
    """Each of the `given` bandwidths once, or the default ones."""
    domain = problem.domain
    if isinstance(domain, SpatialDomain):
        return _read_lengths(given or _across_space(problem.array, domain))
    assert isinstance(domain, AxisDomain)
    if given is None:
        return Candidates(_along_axis(domain))
    encoding = domain.encoded.encoding
    lengths = [encoding.length(one, "candidates") for one in given]
    return Candidates(encoding.label_length(np.unique(lengths)))


def _read_lengths(given: list[Any]) -> Candidates:
    if all(isinstance(one, Mapping) for one in given):
        by_text = {str(dict(one)): one for one in given}
        return Candidates(np.array(list(by_text)), dicts=tuple(by_text.values()))
    if all(as_metres(one) for one in given):
        labels, in_km = np.unique([as_metres(one) for one in given]) / 1000, True
    elif all(np.asarray(one).dtype.kind in "iuf" for one in given):
        labels, in_km = np.unique(np.array(given, float)), False
    else:
        raise TypeError(f"candidates={given!r} must be all numbers, all lengths or all dicts")
    if not (labels[0] > 0 and labels[-1] < np.inf):
        raise ValueError(f"candidates={given!r} must be positive and finite")
    return Candidates(labels, in_km)


def _along_axis(axis: AxisDomain) -> Any:
    """The candidates for an axis. If it is lazy so are they, the first repeated to a set length."""
    if axis.is_shared:
        return _spread_candidates(axis.encoded)
    positions = bare(axis.coordinate.transpose(..., axis.dim)).data
    while positions.size > max(_MOST_POSITIONS, positions.shape[-1]):
        positions = positions[(slice(None),) * np.argmax(positions.shape[:-1]) + (np.s_[::2],)]
    if not is_lazy(positions):
        return _spread_candidates(axis.reader(positions))
    dtype = np.dtype("m8[us]" if axis.encoded.encoding.is_time else float)
    padded = dask.delayed(partial(_padded_candidates, axis.reader, dtype), pure=True)(positions)
    return dsa.from_delayed(padded, (_MOST_CANDIDATES,), dtype)


def _padded_candidates(
    reader: Callable[[Any], AxisPositions], dtype: np.dtype, positions: np.ndarray
) -> np.ndarray:
    candidates = _spread_candidates(reader(positions)).astype(dtype)
    return np.pad(candidates, (_MOST_CANDIDATES - len(candidates), 0), "edge")


def _spread_candidates(encoded: AxisPositions) -> np.ndarray:
    """From a few steps to the whole axis, three to an octave, as the user would write them."""
    fit = encoded.options.fit
    steps = np.diff(np.sort(encoded.axis.positions))
    steps = np.where(np.isfinite(steps) & (steps > encoded.axis.tolerance), steps, 0)
    step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
    span = min(steps.sum(axis=-1).max(initial=0), encoded.axis.period / 2 or np.inf)
    fewest = fit.degree // 2 + 2
    most = max(span / step, 2 * fewest)
    reaches = np.unique(_geometric(fewest, most, _PER_OCTAVE).round())
    # On a stretched grid, such as a profile's, windows must also suit its finest quarter.
    fine = np.quantile(steps[steps > 0], 0.25) if steps.any() else step
    if (octaves := np.log2(step / fine)) >= 1:
        more = min(int(_PER_OCTAVE * octaves), _MOST_CANDIDATES - len(reaches))
        reaches = np.r_[fewest * 2 ** (np.arange(-more, 0) / _PER_OCTAVE), reaches]
    return encoded.encoding.label_length(_as_bandwidths(reaches * step, fit))


def _geometric(fewest: float, most: float, per_octave: int) -> np.ndarray:
    count = min(round(per_octave * np.log2(most / fewest)) + 1, _MOST_CANDIDATES)
    return np.geomspace(fewest, most, count)


def _as_bandwidths(reaches: np.ndarray, fit: Fit) -> np.ndarray:
    """A Gaussian smooths about as much as a compact kernel that reaches two sigma."""
    return reaches / math.sqrt(fit.window.kernel.support)


def list_candidates(candidates: Any) -> list[Any]:
    if isinstance(candidates, xr.DataArray):
        candidates = candidates.compute()
    if np.ndim(candidates) > 1 or isinstance(candidates, str | dict) or not np.iterable(candidates):
        raise TypeError(f"candidates={candidates!r} must be a list of bandwidths")
    listed = [plain_length(one) for one in islice(candidates, _MOST_GIVEN + 1)]
    if len(listed) > _MOST_GIVEN:
        raise ValueError(
            f"there are more than {_MOST_GIVEN} candidates, and each costs a fit; a few to each "
            "doubling are enough, as from np.geomspace(low, high, 20)"
        )
    if not listed:
        raise ValueError(
            "candidates is empty; list some bandwidths, or leave it out for the default"
        )
    return listed


def _across_space(array: xr.DataArray, domain: SpatialDomain) -> list[Any]:
    """From a couple of the samples' typical spacings up."""
    options = domain.options
    names = options.use_coordinate if isinstance(options.use_coordinate, list | tuple) else []
    names = [*names, *(options.dim if isinstance(options.dim, list | tuple) else [])]
    if any(
        is_time(array[name]) for name in names if isinstance(name, str) and name in array.coords
    ):
        raise ValueError(
            "time and space share no scale, so there are no default candidates; list some, as in "
            "candidates=[{('lat', 'lon'): '100km', 'time': '3D'}, ...]"
        )
    window = replace(options.fit.window, neighbors=9, enclosing=False)
    domain = domain.with_options(
        bandwidth=None, fit=replace(options.fit, window=window), weights=None
    )
    coordinates = domain.metric.coordinates.values()
    if any(one.chunks is not None for one in coordinates):
        raise ValueError(
            f"the coordinates {list(domain.metric.coordinates)} are lazy, so their spacing is "
            "unknown; load them with .compute(), or give select_bandwidth some candidates"
        )
    first = array.isel({dim: 0 for dim in array.dims if dim not in domain.dims})
    blank = first.copy(data=np.zeros(first.shape))
    outputs = dict.fromkeys(("step", "extent"), Output(np.dtype(float), "series"))
    found = Problem(blank, replace(domain, node=blank)).run(Estimator("spacing", _spacing, outputs))
    step, extent = float(found["step"].data), float(found["extent"].data)
    fewest = options.fit.degree / 2 + 1.5
    most = np.clip(extent / step, 2 * fewest, _WIDEST_STEPS)
    widths = _as_bandwidths(_geometric(fewest, most, _PER_OCTAVE_ON_MAPS) * step, options.fit)
    metres = METRES_PER_DEGREE if domain.metric.sphere else 1.0
    if domain.metric.sphere or all(as_metres(units_of(one)) for one in coordinates):
        return [f"{width * metres:.3g} m" for width in widths]
    return [float(f"{width:.3g}") for width in widths]


def _spacing(block: Block) -> dict[str, np.ndarray]:
    from .._numba.spatial.sample_tree import spacing  # Numba loads on first use.

    step, extent = spacing(block.arguments[2])
    return {"step": step, "extent": extent}
