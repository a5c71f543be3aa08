"""Choosing a bandwidth: the candidates' scores, and the labelled choice."""

from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as dsa
import numpy as np
import xarray as xr

from .._dask.arrays import is_lazy
from .._model.cycles import Cycles
from .._model.estimator import Block, Estimator, Output
from .._model.inference_options import Search
from .._xarray.apply import collect_datasets
from .._xarray.arguments import flag, one_of, plain_length
from .._xarray.durations import in_unit, readable_unit
from .._xarray.keywords import Options
from .._xarray.notices import warn_of_variable
from .._xarray.problem import Problem
from .._xarray.spatial_domain import SpatialDomain
from .._xarray.variables import without
from .candidates import Candidates, find_candidates, list_candidates
from .checks import check_noise, check_real_array, refuse_taken_names
from .regressors import find_cycles
from .uncertainty import NOISES

_NAMES = ("candidate", "bandwidth", "score", "at_limit")
_SCORES = {"gcv": "GCV score", "aicc": "AICc score", "loo": "leave-one-out score"}
_FOLLOWS_DATA = (
    ". The data has little noise, or a cycle that the choice keeps; for the trend under a cycle, "
    "smooth anomalies or use decompose"
)
_ALL_NOISE = ". All that a line leaves passes for correlated noise; to keep more, use noise='white'"


def select(
    obj: Any, options: Options, candidates: Any, criterion: Any, noise: Any, per_series: Any
) -> Any:
    correlated = one_of(noise, "noise", NOISES) != "white"
    if one_of(criterion, "criterion", tuple(_SCORES)) != "gcv" and correlated:
        raise ValueError(
            f"criterion={criterion!r} assumes independent noise; add noise='white', or use 'gcv'"
        )
    search, per_series = Search((), criterion, correlated), flag(per_series, "per_series")
    given = None if candidates is None else list_candidates(candidates)

    def of_problem(problem: Problem) -> xr.Dataset:
        check_real_array(problem.array, "select_bandwidth")
        refuse_taken_names(problem, "select_bandwidth", _NAMES)
        check_noise(problem, correlated)
        return _select(problem.with_options(bandwidth="auto"), given, search, per_series)

    # A length such as "300km" may call for the sphere, which the geometry must know.
    return collect_datasets(obj, replace(options, bandwidth=given and given[0]), of_problem)


def settle_bandwidth(problem: Problem, correlated: bool = True) -> Problem:
    """The problem with the default choice in place of `bandwidth="auto"`."""
    if not problem.options.is_auto:
        return problem
    if correlated and isinstance(problem.domain, SpatialDomain):
        raise ValueError(
            "bandwidth='auto' allows for noise that is correlated along one line, which has no "
            "meaning across several dimensions. If the errors of neighbouring cells are "
            "independent, pass the bandwidth from select_bandwidth(..., noise='white')"
        )
    check_real_array(problem.array, 'bandwidth="auto"')
    at_samples = Problem(problem.array, problem.domain.at_samples())
    candidates, search = find_candidates(at_samples, None), Search((), "gcv", correlated)
    chosen = xr.DataArray(_pick(at_samples, candidates, search, per_series=False)["bandwidth"])
    chosen.attrs = {"units": "km"} if candidates.in_km else {}
    widest = None if is_lazy(candidates.labels) else candidates.labels[-1]
    return problem.with_options(bandwidth=plain_length(chosen), widest=widest)


def _select(
    problem: Problem, given: list[Any] | None, search: Search, per_series: bool
) -> xr.Dataset:
    problem = Problem(problem.array, problem.domain.at_samples())
    candidates = find_candidates(problem, given)
    if is_lazy(candidates.labels):
        raise ValueError(
            "the coordinate is lazy, so the candidates cannot be labelled; load it with "
            ".compute(), or give some candidates"
        )
    if candidates.dicts and per_series:
        raise ValueError("per_series=True needs candidates that are single lengths, not dicts")
    found = _pick(problem, candidates, search, per_series)
    result, units = xr.Dataset(found, {"candidate": candidates.labels}), None
    if candidates.dicts:
        by_text = dict(zip(candidates.labels, candidates.dicts, strict=True))
        result["bandwidth"] = xr.apply_ufunc(
            np.vectorize(by_text.get, [object]), result["bandwidth"],
            dask="parallelized", output_dtypes=[object],
        )  # fmt: skip
    else:
        widest = problem.domain.with_options(bandwidth=candidates.scalings()[0][0])
        units = "km" if candidates.in_km else widest.length_units
    for name in ("bandwidth", "candidate"):
        result[name].attrs = {"long_name": "bandwidth"} | ({"units": units} if units else {})
    series = without(problem.array, problem.options.dims)
    return result.assign_coords(series.coords) if per_series else result


def _score(problem: Problem, candidates: Candidates, search: Search) -> tuple[Any, Any]:
    """Each series' scores along a last axis, and its number of valid samples."""
    scores, real = [], np.dtype(float)
    for bandwidth, shares in candidates.scalings():
        outputs = {
            "scores": Output(real, "series", {"candidate": len(shares)}),
            "counts": Output(real, "series"),
        }
        # As one item of an array, the shares reach every block whole, even if they are lazy.
        item = shares.view(np.dtype([("shares", float, (len(shares),))]))
        scaled = problem.with_options(bandwidth=bandwidth)
        function = partial(_score_block, search, find_cycles(scaled, None))
        extras = [item.reshape((1,) * problem.array.ndim)]
        found = scaled.run(Estimator("score", function, outputs, "series"), extras)
        scores.append(np.moveaxis(found["scores"].data, 0, -1))
    joined: Any = np.concatenate(scores, axis=-1)
    counts = np.nan_to_num(found["counts"].data)  # Lazy outputs of an empty axis are NaN.
    return joined.rechunk({-1: -1}) if is_lazy(joined) else joined, counts


def _score_block(search: Search, cycles: Cycles, block: Block) -> dict[str, np.ndarray]:
    from .._stats.selection import score_candidates  # Numba loads on first use.

    values, weights, geometry, fit, threads = block.arguments
    search = replace(search, shares=tuple(block.extras[0]["shares"].flat))
    scores, counts = score_candidates(values, weights, geometry, fit, search, threads, cycles)
    return {"scores": np.moveaxis(scores, -1, 0), "counts": counts}


def _pick(
    problem: Problem, candidates: Candidates, search: Search, per_series: bool
) -> dict[str, xr.Variable]:
    """The bandwidth, the scores, and whether the choice is at a limit."""
    from .._stats.criteria import pool

    labels, (scores, counts) = candidates.labels, _score(problem, candidates, search)
    dims = [dim for dim in problem.array.dims if dim not in problem.options.dims]
    if not per_series:
        if not counts.size:  # No series at all is like one without samples.
            like = dsa if is_lazy(scores) else np
            scores, counts = like.full(len(labels), np.nan), like.zeros(())
        scores, counts, dims = pool(scores, counts, search.criterion), np.max(counts), []
    score = xr.Variable([*dims, "candidate"], scores, {"long_name": _SCORES[search.criterion]})
    bandwidth, at_limit = xr.apply_ufunc(
        partial(_choose, per_series, search.correlated), xr.Variable("candidate", labels), score,
        xr.Variable(dims, counts), input_core_dims=[["candidate"], ["candidate"], []],
        output_core_dims=[[], []], keep_attrs=False,
        dask="parallelized", output_dtypes=[labels.dtype, bool],
    )  # fmt: skip
    return {"bandwidth": bandwidth, "score": score, "at_limit": at_limit}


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
        warn_of_variable(
            f"with {int(counts)} valid samples, the data is too short to choose a bandwidth by; "
            f"{chosen} is a guess, so set one yourself"
        )
    elif at_limit:
        widest = best == len(candidates) - 1
        end = "largest" if widest else "smallest usable"
        advice = (_ALL_NOISE if widest else _FOLLOWS_DATA) if correlated else ""
        warn_of_variable(
            f"the chosen bandwidth, {chosen}, is the {end} candidate, so the best may lie beyond "
            "that limit; look at .smooth.plot.selection, or give select_bandwidth other candidates"
            + advice
        )
    return np.asarray(candidates[best]), np.asarray(at_limit | (counts == 0))
