"""Running quantiles, and the dimension of their levels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.options import result_dtype
from .._xarray.apply import Data, map_estimates
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import as_estimate
from .checks import check_real_array


@dataclass(frozen=True)
class Levels:
    values: tuple[float, ...]
    #: As in xarray's own `quantile`, a single level has no dimension.
    coordinate: xr.DataArray

    @classmethod
    def of(cls, q: Any) -> "Levels":
        given = np.asarray(q)
        message = f"q={q!r} must be a number from 0 to 1, or a list of them; 90% is q=0.9"
        if given.dtype.kind not in "iuf":
            raise TypeError(message)
        if given.ndim > 1 or not given.size or not ((given >= 0) & (given <= 1)).all():
            raise ValueError(message)
        # By way of the text, a float32 0.1 is a tenth.
        levels = given.astype(str).astype(float)
        coordinate = xr.DataArray(levels, dims=["quantile"] * given.ndim, name="quantile")
        return cls(tuple(levels.ravel().tolist()), coordinate)

    def output(self, problem: Problem) -> Output:
        """That of a variable's quantiles, if it can have any."""
        check_real_array(problem.array, "a quantile")
        problem.refuse_angles("have no order and so no quantiles")
        if self.coordinate.name in problem.array.dims:
            raise ValueError("the result needs the dimension 'quantile'; rename the data's")
        return Output(result_dtype(problem.values.dtype), leading={"quantile": len(self.values)})

    @property
    def long_name(self) -> str:
        return "quantile of {}" if self.coordinate.ndim else f"{self.values[0]:g} quantile of {{}}"

    def squeeze(self, found: xr.Variable) -> xr.Variable:
        return found if self.coordinate.ndim else found[0]


def running_quantiles(obj: Data, options: Options, q: Any) -> Data:
    levels = Levels.of(q)

    def estimate(problem: Problem) -> xr.Variable:
        function = partial(_quantile_block, levels.values)
        found = problem.run(Estimator("quantile", function, {"values": levels.output(problem)}))
        return as_estimate(problem, levels.squeeze(found["values"]), long_name=levels.long_name)

    return map_estimates(obj, options, estimate, levels.coordinate, keeps_skipped=True)


def _quantile_block(q: tuple[float, ...], block: Block) -> dict[str, np.ndarray]:
    from .._stats.window_statistics import window_quantiles  # Numba loads on first use.

    return {"values": window_quantiles(*block.arguments, q)}
