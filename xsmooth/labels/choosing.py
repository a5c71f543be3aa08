"""Choosing a bandwidth: the candidates, their scores, and the labelled choice."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..blocks.along import is_lazy
from ..core.inference.spec import Search
from ..core.line import Layout
from ..core.spec import Fit
from .axis import Axis
from .durations import in_unit, readable_unit
from .lengths import in_units
from .metadata import bare, units_of
from .notices import warn
from .problem import Problem
from .request import plain_length
from .variables import without

_PER_OCTAVE, _MOST_CANDIDATES = 3, 48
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
    chosen = label_choice(scores, candidates, "gcv", [], False)["bandwidth"]
    request = replace(axis.request, bandwidth=plain_length(chosen), bound=candidates[-1])
    return Problem(problem.array, replace(axis, request=request))


def default_candidates(axis: Axis) -> np.ndarray:
    """From a few steps to the whole axis, three to an octave, as the user would write them."""
    placing, fit = axis.placing, axis.request.fit
    if axis.coordinate.chunks is not None:
        raise ValueError(
            f"the coordinate {axis.coordinate.name!r} is lazy, so its spacing is unknown; load it "
            "with .compute(), or give select_bandwidth some candidates"
        )
    if not axis.is_shared:
        placing = axis.reader(bare(axis.coordinate.transpose(..., axis.dim)).values)
    steps = np.diff(np.sort(placing.tracks.positions))
    steps = np.where(np.isfinite(steps) & (steps > placing.tracks.tolerance), steps, 0)
    step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
    span = min(steps.sum(axis=-1).max(initial=0), placing.tracks.period / 2 or np.inf)
    fewest = fit.degree // 2 + 2
    most = max(span / step, 2 * fewest)
    count = min(round(_PER_OCTAVE * np.log2(most / fewest)) + 1, _MOST_CANDIDATES)
    reaches = np.unique(np.geomspace(fewest, most, count).round())
    # A Gaussian smooths about as much as a compact kernel that reaches two sigma.
    return placing.ruler.label_length(reaches * step / np.sqrt(fit.kernel.support))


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


def read_candidates(axis: Axis, candidates: Any) -> np.ndarray:
    """The user's candidates, ascending and each once, as numbers or timedeltas."""
    ruler, units = axis.placing.ruler, units_of(axis.coordinate)
    lengths = [
        ruler.length(in_units(one, units), "candidates") for one in list_candidates(candidates)
    ]
    return ruler.label_length(np.unique(lengths))


def score(problem: Problem, candidates: np.ndarray, criterion: str, correlated: bool) -> Any:
    """For each series, along a last axis: the candidates' scores, then its valid samples."""
    axis, array = problem.axis, problem.array
    request = replace(
        axis.request,
        fit=axis.request.fit.at_samples(),
        bandwidth=candidates[-1],
        at=None,
        max_gap=None,
    )
    widest = Problem(array, replace(axis, request=request, new_dim=axis.dim, squeeze=False))
    search = Search(tuple(candidates / candidates[-1]), criterion, correlated)
    lazy = is_lazy(widest.values, widest.weights, axis.coordinate.data)
    function = partial(_score_block, search, not lazy)
    found = widest.run(function, name="score", dtype=np.dtype(float), size=len(candidates) + 1)
    found = np.moveaxis(found, array.get_axis_num(axis.dim), -1)
    return found.rechunk({-1: -1}) if lazy else found


def _score_block(
    search: Search,
    show: bool,
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: Layout,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    from ..core.inference.search import score_candidates

    run = partial(score_candidates, values, weights, layout, fit, search, threads)
    return with_progress(run, values[..., :1].size * len(search.shares)) if show else run()


def with_progress(run: Callable[[Callable[[int], object]], Any], total: int) -> Any:
    from tqdm import tqdm

    options: dict[str, Any] = {"bar_format": "{l_bar}{bar}| {remaining} left", "leave": False}
    with tqdm(desc="choosing a bandwidth", total=total, delay=PATIENCE, **options) as bar:
        return run(bar.update)


def label_choice(
    found: Any, candidates: np.ndarray, criterion: str, dims: list[Hashable], per_series: bool
) -> xr.Dataset:
    """The choice from what `score` found; `dims` names the series of a map."""
    from ..core.inference.criteria import pool

    scores, counts = found[..., :-1], found[..., -1]
    if not per_series:
        longest = np.max(counts) if counts.size else np.zeros(())
        scores, counts, dims = pool(scores, counts, criterion), longest, []
    scores = xr.Variable([*dims, "candidate"], scores, {"long_name": f"{criterion.upper()} score"})
    bandwidth, at_limit = xr.apply_ufunc(
        partial(_choose, candidates, per_series), scores, xr.Variable(dims, counts),
        input_core_dims=[["candidate"], []], output_core_dims=[[], []], keep_attrs=False,
        dask="parallelized", output_dtypes=[candidates.dtype, bool],
    )  # fmt: skip
    variables = {"bandwidth": bandwidth, "score": scores, "at_limit": at_limit}
    return xr.Dataset(variables, {"candidate": candidates})


def _choose(
    candidates: np.ndarray, per_series: bool, scores: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from ..core.inference.criteria import FEWEST_SAMPLES, choose

    best, at_limit = choose(scores, counts)
    if per_series:
        missing = np.array("NaT" if candidates.dtype.kind == "m" else "nan", candidates.dtype)
        return np.where(counts > 0, candidates[best], missing), at_limit
    chosen = candidates[best]
    if candidates.dtype.kind == "m":
        chosen = f"{in_unit(chosen, readable_unit(chosen)):.4g} {readable_unit(chosen)}"
    if counts < FEWEST_SAMPLES:
        warn(
            f"with {int(counts)} valid samples, the data is too short to choose a bandwidth by; "
            f"{chosen} is a guess, so set one yourself"
        )
    elif at_limit:
        end = "largest" if best == len(candidates) - 1 else "smallest usable"
        warn(
            f"the chosen bandwidth, {chosen}, is the {end} candidate, so the best may lie beyond "
            "that limit; look at .smooth.plot.selection, or give select_bandwidth other candidates"
        )
    return np.asarray(candidates[best]), np.asarray(at_limit | (counts == 0))


def select(
    problem: Problem, candidates: Any, criterion: str, correlated: bool, per_series: bool
) -> xr.Dataset:
    axis = problem.axis
    candidates = (
        default_candidates(axis) if candidates is None else read_candidates(axis, candidates)
    )
    found = score(problem, candidates, criterion, correlated)
    dims = [dim for dim in problem.array.dims if dim != axis.dim]
    result = label_choice(found, candidates, criterion, dims, per_series)
    units = None if axis.placing.ruler.is_time else units_of(axis.coordinate)
    for name in ("bandwidth", "candidate"):
        result[name].attrs = {"long_name": "bandwidth"} | (
            {"units": units.partition(" since ")[0]} if units else {}
        )
    return result.assign_coords(without(problem.array, [axis.dim]).coords) if per_series else result
