"""The weight that each sample has in the estimates at some targets."""

import numpy as np
import xarray as xr

from .._dask.arrays import is_lazy
from .._model.estimator import Block, Estimator, Output
from .._xarray.apply import Data, collect_arrays
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import result_attrs
from .bandwidth import settle_bandwidth
from .checks import check_real_array, refuse_taken_names

#: Weights in the equivalent kernels of one series, or of all that are in memory: 2 GiB.
MOST_WEIGHTS = 1 << 28


def sample_weights(obj: Data, options: Options) -> Data:
    if options.at is None:
        raise ValueError("at=None names no targets; give coordinate values, as in at=da[dim][:3]")
    return collect_arrays(obj, options, _sample_weights)


def _sample_weights(problem: Problem) -> xr.DataArray:
    check_real_array(problem.array, "equivalent_kernel")
    problem = settle_bandwidth(problem)
    refuse_taken_names(problem, "equivalent_kernel", ["target"])
    array, domain, targets = problem.array, problem.domain, problem.targets
    size = targets * (problem.samples if is_lazy(problem.values) else array.size)
    if size > MOST_WEIGHTS:
        raise ValueError(
            f"the kernels at {targets:,} targets would hold {size:,} weights, more than "
            f"{MOST_WEIGHTS:,}; give at fewer targets, or select fewer series"
        )
    outputs = {"rows": Output(np.dtype(float), "sample", {"target": targets})}
    rows = problem.run(Estimator("kernel", _rows_block, outputs, "series"))["rows"]
    unit = xr.DataArray(1.0, attrs={"units": "1"})
    attrs = {"long_name": "weight"} | (result_attrs(unit, domain.per) if domain.per else {})
    result = xr.DataArray(rows, array.coords, name="equivalent_kernel", attrs=attrs)
    places = domain.flat_targets(array).items()
    return result.assign_coords({name: ("target", values) for name, values in places})


def _rows_block(block: Block) -> dict[str, np.ndarray]:
    from .._stats.equivalent_kernels import dense_rows  # Numba loads on first use.

    return {"rows": dense_rows(*block.arguments)}
