"""Local regression on further terms beside the polynomial."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.cycles import in_unseen_season
from .._model.estimator import Block, Estimator, Output
from .._model.options import result_dtype
from .._xarray.apply import collect_datasets
from .._xarray.arguments import whole_number
from .._xarray.bounds import clip, find_bounds
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import as_dataset, as_estimate
from .checks import check_one_line, check_real_array, refuse_taken_names, single_axis
from .regressors import MOST_TERMS, annual_harmonics, users_terms


def regress(obj: Any, options: Options, terms: Any, harmonics: Any) -> Any:
    check_one_line(options, "local_regression")
    pairs = whole_number(harmonics, "harmonics", 0, MOST_TERMS // 2)
    return collect_datasets(obj, options, partial(_regress, terms, pairs))


def _regress(terms: Any, pairs: int, problem: Problem) -> xr.Dataset:
    single_axis(problem, "local_regression")
    given = users_terms(terms, problem)
    waves, waves_at = annual_harmonics(pairs, problem)
    _check(problem, list(given), list(waves))
    columns, dtype = given | waves, result_dtype(problem.values.dtype)
    outputs = {
        "estimate": Output(dtype),
        "trend": Output(dtype),
        "coefficients": Output(dtype, leading={"term": len(columns)}),
    }
    guarded = pairs if problem.fit.fill and problem.fit.enclose else 0
    streaming: Any = "windows" if problem.options.at is None and not guarded else "series"
    function = partial(_regress_block, waves_at, guarded)
    estimator = Estimator("local_regression", function, outputs, streaming)
    bounds = find_bounds(problem)
    found = problem.run(estimator, list(columns.values()))
    found["estimate"] = as_estimate(problem, clip(found["estimate"], bounds), per={})
    found["trend"] = as_estimate(problem, found["trend"], long_name="{} without the terms")
    return as_dataset(problem, found).assign_coords(term=list(columns))


def _check(problem: Problem, given: list[Hashable], waves: list[Hashable]) -> None:
    if problem.fit.iterations:
        check_real_array(
            problem.array, f"local_regression with iterations={problem.fit.iterations}"
        )
    problem.refuse_angles("cannot be a sum of terms, though their sine and cosine can")
    if len(given) + len(waves) > MOST_TERMS:
        raise ValueError(
            f"terms and harmonics make {len(given) + len(waves)} regressors; "
            f"give {MOST_TERMS} or fewer"
        )
    refuse_taken_names(problem, "local_regression", ("term", "estimate", "trend", "coefficients"))
    if taken := set(given) & set(waves):
        raise ValueError(f"the harmonics need the names {sorted(map(str, taken))}; rename yours")


def _regress_block(
    terms_at: list[np.ndarray] | None, pairs: int, block: Block
) -> dict[str, np.ndarray]:
    """pairs : the harmonics, which are the last terms, if they must not fill unseen seasons."""
    from .._stats.regression import regress  # Numba loads on first use.

    found = regress(*block.arguments, block.extras, terms_at)
    if pairs:
        own, at = (
            np.arctan2(*one[-2 * pairs :][:2]) for one in (block.extras, terms_at or block.extras)
        )
        valid = np.isfinite(block.values) & (True if block.weights is None else block.weights > 0)
        found["estimate"][in_unseen_season(valid, own, at, pairs)] = np.nan
    return found
