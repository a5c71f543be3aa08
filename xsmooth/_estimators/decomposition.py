"""A series as a trend, a seasonal cycle and the rest."""

import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.decomposition import COMPONENTS, Decomposition
from .._model.estimator import Block, Estimator, Output
from .._model.even_grids import majority_grid
from .._model.options import result_dtype
from .._xarray.apply import collect_datasets
from .._xarray.arguments import odd_number, plain_length
from .._xarray.axis_domain import AxisDomain
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import Kind, as_dataset, as_estimate
from .checks import check_one_line, check_real_array, refuse_taken_names, single_axis

#: Steps in the grid of one series, absent ones included. The work holds a dozen such arrays.
LONGEST_GRID = 25_000_000
# The share of a cycle by which whole steps may drift from the period across the seasonal window.
_MOST_DRIFT = 0.125
_LABELS: dict[str, tuple[str, Kind]] = {
    "trend": ("trend of {}", "value"),
    "seasonal": ("seasonal cycle of {}", "difference"),
    "residual": ("residual of {}", "difference"),
}
_RESAMPLE = "put the data on one with .resample or local_poly(at=...)"


def split(obj: Any, options: Options, period: Any, seasonal: Any, trend: Any) -> Any:
    check_one_line(options, "a decomposition")
    seasonal = odd_number(seasonal, "seasonal", 3, 10**9)
    trend = None if trend is None else odd_number(trend, "trend", 3, 10**9)

    def of_problem(problem: Problem) -> xr.Dataset:
        array = problem.array
        check_real_array(array, "decompose")
        refuse_taken_names(problem, "decompose", COMPONENTS)
        problem.refuse_angles("are no sum of parts, though their sine and cosine are")
        axis = single_axis(problem, "decompose")
        steps, cycle = _lay_out(axis, plain_length(period), seasonal)
        usual = math.ceil(1.5 * cycle / (1 - 1.5 / seasonal)) | 1
        asked = Decomposition(steps, cycle, seasonal, trend or usual, options.fit.iterations)
        outputs = dict.fromkeys(COMPONENTS, Output(result_dtype(problem.values.dtype)))
        function = partial(_decompose_block, asked)
        found = problem.run(Estimator("decompose", function, outputs, "series"))
        parts = {
            name: as_estimate(problem, found[name], long_name=words, kind=kind)
            for name, (words, kind) in _LABELS.items()
        }
        return as_dataset(problem, parts)

    return collect_datasets(obj, options, of_problem)


def _decompose_block(asked: Decomposition, block: Block) -> dict[str, np.ndarray]:
    from .._stats.stl import decompose  # Numba loads on first use.

    values, _, geometry, _, threads = block.arguments
    return decompose(values, geometry, asked, threads)


def _lay_out(axis: AxisDomain, period: Any, seasonal: int) -> tuple[np.ndarray, int]:
    """Each sample's step of an even grid, and the steps in a cycle."""
    if not axis.is_shared:
        raise ValueError(
            "decompose needs one coordinate, in memory, for all series; .compute() it, or "
            + _RESAMPLE
        )
    positions = axis.encoded.axis.positions
    length = axis.encoded.encoding.length(period, "period")
    placed = np.isfinite(positions)
    stamps = np.unique(positions[placed])
    too_short = ValueError(
        f"decompose needs more than two cycles, but {axis.dim!r} spans "
        f"{np.ptp(stamps) / length if len(stamps) else 0:.3g} of period={period!r}; give the "
        "period of a shorter cycle, such as '1 day', or smooth with local_poly"
    )
    if len(stamps) < 2 or np.ptp(stamps) < 1.9 * length:
        raise too_short
    if (grid := majority_grid(stamps)) is None:
        raise ValueError(f"decompose needs an even grid, which {axis.dim!r} is not; {_RESAMPLE}")
    origin, step = grid
    if (count := np.ptp(stamps) / step) >= LONGEST_GRID:
        raise ValueError(
            f"decompose takes up to {LONGEST_GRID:,} steps along {axis.dim!r}, absent ones "
            f"included, not {count:,.0f}; coarsen the data"
        )
    steps = np.rint((positions - origin) / step)
    steps = np.where(placed, steps - steps[placed].min(), -1).astype(np.int64)
    exact = length / step
    cycle = round(exact)
    if cycle < 2:
        raise ValueError(
            f"period={period!r} is {exact:.3g} steps of {axis.dim!r}, and a cycle needs at least "
            "2; give a longer period, or for a trend alone use local_poly"
        )
    if abs(exact - cycle) * min(seasonal, count / cycle) > _MOST_DRIFT * cycle:
        raise ValueError(
            f"period={period!r} is {exact:.4g} steps of {axis.dim!r}, too far from a whole number "
            f"for seasonal={seasonal}; narrow that, or choose a grid that fits and {_RESAMPLE}"
        )
    if steps.max() < 2 * cycle:
        raise too_short
    return steps, cycle
