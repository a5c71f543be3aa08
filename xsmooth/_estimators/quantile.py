"""The levels of quantiles, and their dimension."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from .._model.options import result_dtype
from .._xarray.problem import BlockFunction, Problem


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

    def run(self, problem: Problem, function: BlockFunction, name: str, whole: bool = False) -> Any:
        """Run a function whose result has the levels along its first axis."""
        if problem.array.dtype.kind == "c":
            raise TypeError("complex numbers have no quantiles; take abs(), .real or .imag first")
        if problem.fit.circular:
            raise ValueError(
                f"{problem.array.name!r} holds angles, which have no order and so no quantiles; "
                "pass circular=False to treat them as plain numbers"
            )
        if self.coordinate.name in problem.array.dims:
            raise ValueError("the result needs the dimension 'quantile'; rename the data's")
        dtype = result_dtype(problem.values.dtype)
        data = problem.run(
            function, name=name, dtype=dtype, leading=(len(self.values),), whole=whole
        )
        return data if self.coordinate.ndim else data[0]
