"""The `.smooth` accessor: each method is the function of the same name."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import xarray as xr

from . import plot
from ._api import climatologies, densities, inference, presets, quantiles, regression, smoothers

Arguments = ParamSpec("Arguments")


def method(
    function: Callable[Concatenate[Any, Arguments], Any],
) -> Callable[Concatenate[Any, Arguments], Any]:
    """A method with the function's signature and docs, that passes it the accessor's data."""

    @functools.wraps(function)
    def call(self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        return function(self._obj, *args, **kwargs)

    return call


class PlotAccessor:
    """Plots of one series, as in ``da.smooth.plot.fit("time", "10 years")``."""

    def __init__(self, obj: xr.DataArray | xr.Dataset | xr.DataTree) -> None:
        self._obj = obj

    fit = method(plot.fit)
    selection = method(plot.selection)
    kernel = method(plot.kernel)


@xr.register_dataarray_accessor("smooth")
@xr.register_dataset_accessor("smooth")
@xr.register_datatree_accessor("smooth")
class SmoothAccessor:
    """Kernel smoothing and local regression, as in ``da.smooth.local_poly("time", "15D")``."""

    def __init__(self, obj: xr.DataArray | xr.Dataset | xr.DataTree) -> None:
        self._obj = obj
        self.plot = PlotAccessor(obj)

    local_poly = method(smoothers.local_poly)
    nadaraya_watson = method(presets.nadaraya_watson)
    gaussian = method(presets.gaussian)
    knn = method(presets.knn)
    lowess = method(presets.lowess)
    savgol = method(presets.savgol)
    running_mean = method(presets.running_mean)
    local_regression = method(regression.local_regression)
    kde = method(densities.kde)
    quantile = method(quantiles.quantile)
    climatology = method(climatologies.climatology)
    anomalies = method(climatologies.anomalies)
    select_bandwidth = method(inference.select_bandwidth)
    fit = method(inference.fit)
    equivalent_kernel = method(inference.equivalent_kernel)
