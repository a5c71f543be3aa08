"""The data less its trend."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.axis import SharedAxis
from .._model.cycles import Cycles, sample_times
from .._model.estimator import Block, Estimator, Output, Piece
from .._model.options import result_dtype
from .._xarray.apply import Data, map_estimates
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import as_estimate
from .checks import check_length, check_one_line, check_real_array, single_axis
from .regressors import find_cycles, read_harmonics

# Above this degree, normal equations lose too much where a series covers little of the axis.
_HIGHEST_FROM_SUMS = 2


def remove_trend(obj: Data, options: Options, harmonics: Any, is_local: bool) -> Data:
    check_one_line(options, "detrend")
    pairs = read_harmonics(harmonics)
    if options.is_auto:
        raise ValueError(
            "bandwidth='auto' follows every cycle, so detrend would leave only noise; give the "
            "time scale of the trend, as in '15 years', or no bandwidth for one polynomial"
        )

    def estimate(problem: Problem) -> xr.Variable:
        check_real_array(problem.array, "detrend")
        check_length(problem, "detrend")
        problem.refuse_angles("have no polynomial trend until they are unwrapped")
        cycles = find_cycles(problem, pairs)
        outputs = {
            "rest": Output(result_dtype(problem.values.dtype), "target" if is_local else "sample")
        }
        if (axis := _axis_for_sums(problem, is_local)) is None:
            function = partial(_series_block, cycles, is_local)
            found = problem.run(Estimator("detrend", function, outputs, "series"))
        elif is_local:
            terms = _fit_terms(problem, axis, cycles, True)
            found = problem.run(Estimator("detrend", _window_block, outputs), terms)
        else:
            terms = _fit_terms(problem, axis, cycles, False)
            found = problem.run(Estimator("detrend", _subtract_piece, outputs, "samples"), terms)
        return as_estimate(problem, found["rest"], long_name="detrended {}", kind="difference")

    return map_estimates(obj, options, estimate)


def _axis_for_sums(problem: Problem, is_local: bool) -> SharedAxis | None:
    """The axis, if the fit can be had from one pass of sums; else it needs whole series."""
    domain, fit = single_axis(problem, "detrend"), problem.fit
    if is_local:
        suits = fit.local and not isinstance(domain.options.bandwidth, xr.DataArray)
    else:
        suits = fit.degree <= _HIGHEST_FROM_SUMS and not fit.iterations
    if not (suits and domain.is_shared and problem.array.size):
        return None
    axis = domain.geometry
    return axis if isinstance(axis, SharedAxis) and len(axis.rows) == axis.size else None


def _fit_terms(problem: Problem, axis: SharedAxis, cycles: Cycles, is_local: bool) -> list[Any]:
    """The first pass: the coefficients and then the columns of what the second subtracts.

    That is the polynomial or, before a local fit, the cycle that its window smooths away.
    """
    from .._stats import seasonal_cycle  # Numba loads on first use.

    array, dim = problem.array, problem.options.dim
    times = sample_times(axis, axis.size)
    degree, longest = problem.fit.degree, np.inf
    if is_local:
        degree = seasonal_cycle.DEGREE_BESIDE_CYCLE
        longest = float(seasonal_cycle.longest_cycle(axis.reach(problem.fit), axis, problem.fit))
    waves = cycles.waves(times, longest)
    if is_local and not len(waves.periods):
        return []
    with np.errstate(invalid="ignore"):  # A single position has no extent.
        design, _ = seasonal_cycle.form_design(times, waves, degree)
    size, real = len(design.is_wave), np.dtype(float)
    along = [-1 if one == dim else 1 for one in array.dims]
    table = np.concatenate([times, design.columns[0]]).reshape(size + 1, *along)
    outputs = {
        "sums": Output(real, "series", {"_sum": size * (size + 3) // 2 + 1}),
        "ends": Output(real, "series", {"_end": 2}),
    }
    sums = problem.run(Estimator("trend-sums", _sum_piece, outputs, "sums", _merge), [table])
    solved = xr.apply_ufunc(
        partial(_solve, design.is_wave, design.spans[0], is_local), sums["sums"], sums["ends"],
        input_core_dims=[["_sum"], ["_end"]], output_core_dims=[["_column"]], dask="parallelized",
        output_dtypes=[real], dask_gufunc_kwargs={"output_sizes": {"_column": size}},
    )  # fmt: skip
    used = [0, *(j for j in range(1, size) if design.is_wave[j] == is_local)]
    return [solved[..., j].set_dims(array.dims).data for j in used] + [table[1 + j] for j in used]


def _sum_piece(piece: Piece) -> dict[str, np.ndarray]:
    from .._stats.detrending import sum_products

    table = piece.extras[0].reshape(len(piece.extras[0]), -1)
    return sum_products(piece.values, piece.weights, table, piece.threads)


def _merge(first: Any, second: Any) -> dict[str, np.ndarray]:
    """The ends are the first valid time and minus the last, so that the least of each is kept."""
    return {"sums": first["sums"] + second["sums"], "ends": np.fmin(first["ends"], second["ends"])}


def _solve(*arguments: Any) -> np.ndarray:
    from .._stats.detrending import solve_sums

    return solve_sums(*arguments)


def _less_terms(part: Piece | Block, terms: Sequence[np.ndarray]) -> np.ndarray:
    from .._stats.detrending import subtract_terms

    half = len(terms) // 2
    return subtract_terms(part.values, part.weights, terms[:half], terms[half:], part.threads)


def _subtract_piece(piece: Piece) -> dict[str, np.ndarray]:
    return {"rest": _less_terms(piece, piece.extras)}


def _window_block(block: Block) -> dict[str, np.ndarray]:
    from .._stats.smoothing import smooth

    values, axis = block.values, block.geometry
    assert isinstance(axis, SharedAxis)
    level = replace(block, values=_less_terms(block, block.extras)) if block.extras else block
    trend = smooth(*level.arguments)
    own = values if values.shape[-1] == axis.size else values[..., axis.originals]
    return {"rest": np.subtract(own, trend, out=trend)}


def _series_block(cycles: Cycles, is_local: bool, block: Block) -> dict[str, np.ndarray]:
    from .._stats.detrending import detrend_series

    return {"rest": detrend_series(*block.arguments, cycles, is_local)}
