"""The `.smooth` accessor: each method is the function of the same name."""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Protocol, TypeVar, cast, overload

import xarray as xr

from . import plot
from ._api import (
    climatologies,
    components,
    densities,
    filters,
    inference,
    presets,
    quantiles,
    regression,
    smoothers,
    spread,
    trends,
    vectors,
)
from ._api.types import (
    AnyData,
    Arguments,
    ArrayPerDataset,
    Data,
    DatasetPerVariable,
    Dim,
    KernelLike,
    Weights,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Result = TypeVar("_Result", covariant=True)


# Type checkers read a method's result off these descriptors. At run time it is a plain function.
class _KeepsKind(Protocol[Arguments]):
    def __get__(
        self, accessor: "SmoothAccessor[Data]", owner: Any
    ) -> Callable[Arguments, Data]: ...


class _GivesDatasetPerVariable(Protocol[Arguments]):
    @overload
    def __get__(
        self, accessor: "SmoothAccessor[xr.DataArray]", owner: Any
    ) -> Callable[Arguments, xr.Dataset]: ...
    @overload
    def __get__(
        self, accessor: "SmoothAccessor[xr.Dataset] | SmoothAccessor[xr.DataTree]", owner: Any
    ) -> Callable[Arguments, xr.DataTree]: ...


class _GivesArrayPerDataset(Protocol[Arguments]):
    @overload
    def __get__(
        self, accessor: "SmoothAccessor[xr.Dataset]", owner: Any
    ) -> Callable[Arguments, xr.DataArray]: ...
    @overload
    def __get__(
        self, accessor: "SmoothAccessor[xr.DataTree]", owner: Any
    ) -> Callable[Arguments, xr.DataTree]: ...


class _Kde(Protocol[_Result]):
    """`kde` without `obj`. Its result depends on a keyword, which a ParamSpec cannot carry."""

    @overload
    def __call__(
        self, dim: Dim, bandwidth: Any = "scott", *, variables: None = None, at: Any = None,
        kernel: KernelLike = "gaussian", weights: Weights | None = None, bounds: Any = None,
        circular: Any = None, keep_attrs: bool | None = None,
    ) -> _Result: ...  # fmt: skip
    @overload
    def __call__(
        self, dim: Dim, bandwidth: Any = "scott", *, variables: Sequence[Hashable], at: Any = None,
        kernel: KernelLike = "gaussian", weights: Weights | None = None, bounds: Any = None,
        circular: Any = None, keep_attrs: bool | None = None,
    ) -> xr.DataArray: ...  # fmt: skip


class _EstimatesDensity(Protocol):
    def __get__(self, accessor: "SmoothAccessor[Data]", owner: Any) -> _Kde[Data]: ...


@overload
def _method(function: DatasetPerVariable[Arguments]) -> _GivesDatasetPerVariable[Arguments]: ...
@overload
def _method(function: ArrayPerDataset[Arguments]) -> _GivesArrayPerDataset[Arguments]: ...
@overload
def _method(
    function: Callable[Concatenate[xr.DataArray, Arguments], xr.DataArray],
) -> _KeepsKind[Arguments]: ...
@overload
def _method(
    function: Callable[Concatenate[xr.DataArray, Arguments], "Axes"],
) -> Callable[Concatenate[Any, Arguments], "Axes"]: ...
def _method(function: Any) -> Any:
    """A method with the function's signature and docs, that passes it the accessor's data."""

    @functools.wraps(function)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return function(self._obj, *args, **kwargs)

    # Without this, `help` on the whole accessor would list `obj` as a parameter of each method.
    signature = inspect.signature(function)
    obj, *rest = signature.parameters.values()
    first = obj.replace(name="self", annotation=obj.empty)
    call.__signature__ = signature.replace(parameters=[first, *rest])  # type: ignore[attr-defined]
    return call


class PlotAccessor:
    """Plots of one series, as in ``da.smooth.plot.fit("time", "10 years")``."""

    def __init__(self, obj: AnyData) -> None:
        self._obj = obj

    fit = _method(plot.fit)
    selection = _method(plot.selection)
    kernel = _method(plot.kernel)


@xr.register_dataarray_accessor("smooth")
@xr.register_dataset_accessor("smooth")
@xr.register_datatree_accessor("smooth")
class SmoothAccessor(Generic[Data]):
    """Kernel smoothing and local regression, as in ``da.smooth.local_poly("time", "15D")``."""

    def __init__(self, obj: Data) -> None:
        self._obj: Data = obj
        self.plot: PlotAccessor = PlotAccessor(obj)

    local_poly = _method(smoothers.local_poly)
    nadaraya_watson = _method(presets.nadaraya_watson)
    gaussian = _method(presets.gaussian)
    knn = _method(presets.knn)
    lowess = _method(presets.lowess)
    savgol = _method(presets.savgol)
    running_mean = _method(presets.running_mean)
    lowpass = _method(filters.lowpass)
    highpass = _method(filters.highpass)
    bandpass = _method(filters.bandpass)
    convolve = _method(filters.convolve)
    curl = _method(vectors.curl)
    divergence = _method(vectors.divergence)
    local_regression = _method(regression.local_regression)
    kde: _EstimatesDensity = cast(Any, _method(densities.kde))
    quantile = _method(quantiles.quantile)
    std = _method(spread.std)
    var = _method(spread.var)
    cov = _method(spread.cov)
    corr = _method(spread.corr)
    outliers = _method(spread.outliers)
    despike = _method(spread.despike)
    climatology = _method(climatologies.climatology)
    anomalies = _method(climatologies.anomalies)
    detrend = _method(components.detrend)
    decompose = _method(components.decompose)
    select_bandwidth = _method(inference.select_bandwidth)
    fit = _method(inference.fit)
    trend = _method(trends.trend)
    equivalent_kernel = _method(inference.equivalent_kernel)
