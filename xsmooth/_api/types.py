"""The types that public signatures share."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
import xarray as xr

#: For a result of the same kind as the data.
Data = TypeVar("Data", xr.DataArray, xr.Dataset, xr.DataTree)
AnyData = xr.DataArray | xr.Dataset | xr.DataTree
#: All of a function's parameters after the data.
Arguments = ParamSpec("Arguments")

Length = float | str | timedelta | np.timedelta64
Bandwidth = Length | xr.DataArray | Mapping[Any, Length]
#: Each end is a number, a pint quantity or None.
Bounds = tuple[Any, Any] | Mapping[Any, tuple[Any, Any] | None]
Weights = xr.DataArray | dict[Any, xr.DataArray]
Circular = float | bool | Mapping[Any, float | bool]
KernelLike = str | Callable[[np.ndarray], np.ndarray]
Quantiles = float | Sequence[float] | np.ndarray
Terms = xr.Dataset | xr.DataArray | Mapping[Any, xr.DataArray]
Align = Literal["center", "trailing"]
Criterion = Literal["gcv", "aicc", "loo"]
Interval = Literal["pointwise", "simultaneous"]
Noise = Literal["auto", "ar1", "white"]
Harmonics = int | Literal["auto"]
Coordinate = bool | Hashable | xr.DataArray

# For functions that also work across several dimensions.
Dim = Hashable | Sequence[Hashable]
Neighbors = int | Literal["enclosing"]
Deriv = int | Mapping[Any, int]
Periods = Length | bool | Mapping[Any, Length | bool]
Coordinates = Coordinate | Sequence[Hashable]
Vectors = Sequence[tuple[Hashable, Hashable]] | Literal[False]


class DatasetPerVariable(Protocol[Arguments]):
    """A function that gives a Dataset for one variable, and so a DataTree for several."""

    @overload
    def __call__(
        self, obj: xr.DataArray, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> xr.Dataset: ...
    @overload
    def __call__(
        self, obj: xr.Dataset | xr.DataTree, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> xr.DataTree: ...


def dataset_per_variable(
    function: Callable[Concatenate[AnyData, Arguments], xr.Dataset | xr.DataTree],
) -> DatasetPerVariable[Arguments]:
    """Declare those two overloads without repeating the signature. The function is unchanged."""
    return cast(DatasetPerVariable[Arguments], function)


class ArrayPerDataset(Protocol[Arguments]):
    """A function that makes one array of a Dataset's variables, or of each node's."""

    @overload
    def __call__(
        self, obj: xr.Dataset, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> xr.DataArray: ...
    @overload
    def __call__(
        self, obj: xr.DataTree, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> xr.DataTree: ...


def array_per_dataset(
    function: Callable[
        Concatenate[xr.Dataset | xr.DataTree, Arguments], xr.DataArray | xr.DataTree
    ],
) -> ArrayPerDataset[Arguments]:
    """Like `dataset_per_variable`, for those two overloads."""
    return cast(ArrayPerDataset[Arguments], function)
