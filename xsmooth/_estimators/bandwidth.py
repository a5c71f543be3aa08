"""Choosing a bandwidth: the candidates, their scores, and the labelled choice."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as dsa
import numpy as np
import xarray as xr

from .._dask.along import is_lazy
from .._model.axis import AxisGeometry
from .._model.inference_options import Search
from .._model.options import Fit
from .._xarray.apply import without
from .._xarray.axis_domain import AxisDomain
from .._xarray.cf import bare, units_of
from .._xarray.keywords import plain_length
from .._xarray.notices import warn
from .._xarray.positions import AxisPositions
from .._xarray.problem import Problem
from .._xarray.time import in_unit, readable_unit
from .._xarray.units import in_units

_PER_OCTAVE, _MOST_CANDIDATES = 3, 48
#: Positions that differ per series are judged by evenly spread series that hold about this many.
_MOST_POSITIONS = 1 << 22
_SCORES = {"gcv": "GCV score", "aicc": "AICc score", "loo": "leave-one-out score"}
_CYCLES = (
    ". A cycle with few samples in it, such as the seasons in monthly data, can pass for "
    "correlated noise; to keep it, choose with noise='white'"
)
#: Seconds that a search runs before its progress bar shows.
PATIENCE = 2.0


def check_judgeable(array: Any, function: str, names: Iterable[str]) -> None:
    """Refuse data that is not one real variable, or that uses one of the result's `names`."""
    if not isinstance(array, xr.DataArray):
        raise TypeError(
            f"{function} takes one DataArray, not a {type(array).__name__}; "
            "pick a variable, as in ds['tas']"
        )
    if array.dtype.kind == "c":
        raise TypeError(
            f"{function} needs real data, not {array.dtype}; pass .real and .imag in turn"
        )
    for name in {*array.dims, *array.coords}.intersection(names):
        raise ValueError(
            f"the result of {function} has a {name!r} of its own; rename the data's first, "
            f"as in .rename({name}='{name}_')"
        )


def settle_bandwidth(problem: Problem) -> Problem:
    """The problem with the default choice in place of `bandwidth="auto"`."""
    axis = problem.axis
    if not (isinstance(axis.request.bandwidth, str) and axis.request.bandwidth == "auto"):
        return problem
    check_judgeable(problem.array, 'bandwidth="auto"', ())
    candidates = default_candidates(axis)
    scores = score(problem, candidates, "gcv", True)
    chosen = xr.DataArray(_pick(scores, candidates, "gcv", [], False, True)[0])
    bound = None if is_lazy(candidates) else candidates[-1]
    request = replace(axis.request, bandwidth=plain_length(chosen), bound=bound)
    return Problem(problem.array, replace(axis, request=request))


def default_candidates(axis: AxisDomain) -> Any:
    """The candidates for an axis. If it is lazy so are they, the first repeated to a set length."""
    if axis.is_shared:
        return _spread_candidates(axis.placing)
    positions = bare(axis.coordinate.transpose(..., axis.dim)).data
    while positions.size > max(_MOST_POSITIONS, positions.shape[-1]):
        positions = positions[(slice(None),) * np.argmax(positions.shape[:-1]) + (np.s_[::2],)]
    if not is_lazy(positions):
        return _spread_candidates(axis.reader(positions))
    dtype = np.dtype("m8[us]" if axis.placing.ruler.is_time else float)
    padded = dask.delayed(partial(_padded_candidates, axis.reader, dtype), pure=True)(positions)
    return dsa.from_delayed(padded, (_MOST_CANDIDATES,), dtype)


def _padded_candidates(
    reader: Callable[[Any], AxisPositions], dtype: np.dtype, positions: np.ndarray
) -> np.ndarray:
    candidates = _spread_candidates(reader(positions)).astype(dtype)
    return np.pad(candidates, (_MOST_CANDIDATES - len(candidates), 0), "edge")


def _spread_candidates(placing: AxisPositions) -> np.ndarray:
    """From a few steps to the whole axis, three to an octave, as the user would write them."""
    fit = placing.request.fit
    steps = np.diff(np.sort(placing.tracks.positions))
    steps = np.where(np.isfinite(steps) & (steps > placing.tracks.tolerance), steps, 0)
    step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
    span = min(steps.sum(axis=-1).max(initial=0), placing.tracks.period / 2 or np.inf)
    fewest = fit.degree // 2 + 2
    most = max(span / step, 2 * fewest)
    count = min(round(_PER_OCTAVE * np.log2(most / fewest)) + 1, _MOST_CANDIDATES)
    reaches = np.unique(np.geomspace(fewest, most, count).round())
    # A Gaussian smooths about as much as a compact kernel that reaches two sigma.
    return placing.ruler.label_length(reaches * step / np.sqrt(fit.window.kernel.support))


def list_candidates(candidates: Any) -> list[Any]:
    if isinstance(candidates, xr.DataArray):
        candidates = candidates.compute()
    if np.ndim(candidates) > 1 or isinstance(candidates, str | dict) or not np.iterable(candidates):
        raise TypeError(f"candidates={candidates!r} must be a list of bandwidths")
    if not (listed := [plain_length(one) for one in candidates]):
        raise ValueError(
            "candidates is empty; list some bandwidths, or leave it out for the default"
        )
    return listed


def read_candidates(axis: AxisDomain, candidates: Any) -> np.ndarray:
    """The user's candidates, ascending and each once, as numbers or timedeltas."""
    ruler, units = axis.placing.ruler, units_of(axis.coordinate)
    lengths = [
        ruler.length(in_units(one, units), "candidates") for one in list_candidates(candidates)
    ]
    return ruler.label_length(np.unique(lengths))


def score(problem: Problem, candidates: Any, criterion: str, correlated: bool) -> Any:
    """For each series, along a last axis: the candidates' scores, then its valid samples."""
    axis, array = problem.axis, problem.array
    request = replace(
        axis.request,
        fit=axis.request.fit.at_samples(),
        bandwidth=xr.DataArray(candidates[-1]) if is_lazy(candidates) else candidates[-1],
        at=None,
        max_gap=None,
    )
    widest = Problem(array, replace(axis, request=request, new_dim=axis.dim, squeeze=False))
    lazy = is_lazy(widest.values, widest.weights, axis.coordinate.data)
    # As one item of an array, the shares reach every block whole, even if they are lazy.
    item = np.dtype([("shares", float, (len(candidates),))])
    shares = (candidates / candidates[-1]).view(item).reshape((1,) * array.ndim)
    found = widest.run(
        partial(_score_block, criterion, correlated, not lazy), name="score",
        dtype=np.dtype(float), extras=[shares], size=len(candidates) + 1,
    )  # fmt: skip
    found = np.moveaxis(found, array.get_axis_num(axis.dim), -1)
    return found.rechunk({-1: -1}) if lazy else found


def _score_block(
    criterion: str,
    correlated: bool,
    show: bool,
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
    shares: np.ndarray,
) -> np.ndarray:
    from .._stats.selection import score_candidates

    search = Search(tuple(shares["shares"].flat), criterion, correlated)
    run = partial(score_candidates, values, weights, layout, fit, search, threads)
    return with_progress(run, values[..., :1].size * len(search.shares)) if show else run()


def with_progress(run: Callable[[Callable[[int], object]], Any], total: int) -> Any:
    from tqdm import tqdm

    options: dict[str, Any] = {"bar_format": "{l_bar}{bar}| {remaining} left", "leave": False}
    with tqdm(desc="choosing a bandwidth", total=total, delay=PATIENCE, **options) as bar:
        return run(bar.update)


def label_choice(
    found: Any,
    candidates: np.ndarray,
    criterion: str,
    dims: list[Hashable],
    per_series: bool,
    correlated: bool = False,
) -> xr.Dataset:
    """The choice from what `score` found; `dims` names the series of a map."""
    variables = _pick(found, candidates, criterion, dims, per_series, correlated)
    named = dict(zip(("bandwidth", "score", "at_limit"), variables, strict=True))
    return xr.Dataset(named, {"candidate": candidates})


def _pick(
    found: Any,
    candidates: Any,
    criterion: str,
    dims: list[Hashable],
    per_series: bool,
    correlated: bool,
) -> tuple[xr.Variable, xr.Variable, xr.Variable]:
    """The bandwidth, the scores, and whether the choice is at a limit."""
    from .._stats.criteria import pool

    if not (found.size or per_series):  # No series at all is like one without samples.
        nothing = np.append(np.full(len(candidates), np.nan), 0)
        found = dsa.from_array(nothing) if is_lazy(found) else nothing
    scores, counts = found[..., :-1], found[..., -1]
    if not per_series:
        scores, counts, dims = pool(scores, counts, criterion), np.max(counts), []
    scores = xr.Variable([*dims, "candidate"], scores, {"long_name": _SCORES[criterion]})
    bandwidth, at_limit = xr.apply_ufunc(
        partial(_choose, per_series, correlated), xr.Variable("candidate", candidates), scores,
        xr.Variable(dims, counts), input_core_dims=[["candidate"], ["candidate"], []],
        output_core_dims=[[], []], keep_attrs=False,
        dask="parallelized", output_dtypes=[candidates.dtype, bool],
    )  # fmt: skip
    return bandwidth, scores, at_limit


def _choose(
    per_series: bool,
    correlated: bool,
    candidates: np.ndarray,
    scores: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    from .._stats.criteria import FEWEST_SAMPLES, choose

    candidates = candidates.reshape(-1)
    best, at_limit = choose(scores, counts)
    if per_series:
        missing = np.array("NaT" if candidates.dtype.kind == "m" else "nan", candidates.dtype)
        return np.where(counts > 0, candidates[best], missing), at_limit
    chosen = candidates[best]
    if candidates.dtype.kind == "m":
        chosen = f"{in_unit(chosen, readable_unit(chosen)):.4g} {readable_unit(chosen)}"
    elif candidates.dtype.kind == "f":
        chosen = f"{chosen:.6g}"
    if counts < FEWEST_SAMPLES:
        warn(
            f"with {int(counts)} valid samples, the data is too short to choose a bandwidth by; "
            f"{chosen} is a guess, so set one yourself"
        )
    elif at_limit:
        widest = best == len(candidates) - 1
        end = "largest" if widest else "smallest usable"
        advice = _CYCLES if widest and correlated else ""
        warn(
            f"the chosen bandwidth, {chosen}, is the {end} candidate, so the best may lie beyond "
            "that limit; look at .smooth.plot.selection, or give select_bandwidth other candidates"
            + advice
        )
    return np.asarray(candidates[best]), np.asarray(at_limit | (counts == 0))


def select(
    problem: Problem, candidates: Any, criterion: str, correlated: bool, per_series: bool
) -> xr.Dataset:
    axis = problem.axis
    if candidates is None and axis.coordinate.chunks is not None:
        raise ValueError(
            f"the coordinate {axis.coordinate.name!r} is lazy, so the candidates cannot be "
            "labelled; load it with .compute(), or give some candidates"
        )
    candidates = (
        default_candidates(axis) if candidates is None else read_candidates(axis, candidates)
    )
    found = score(problem, candidates, criterion, correlated)
    dims = [dim for dim in problem.array.dims if dim != axis.dim]
    result = label_choice(found, candidates, criterion, dims, per_series, correlated)
    units = None if axis.placing.ruler.is_time else units_of(axis.coordinate)
    for name in ("bandwidth", "candidate"):
        result[name].attrs = {"long_name": "bandwidth"} | (
            {"units": units.partition(" since ")[0]} if units else {}
        )
    return result.assign_coords(without(problem.array, [axis.dim]).coords) if per_series else result
