"""One row for each public method, so that a test of all methods cannot miss one."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

import xsmooth

#: Half-widths of windows, in steps.
NARROW, WIDE = 4, 40


class Window(NamedTuple):
    """One window, in each of the ways that methods ask for it."""

    #: A bandwidth: days along "time", and plain numbers along all else.
    reach: Any
    #: The odd number of samples that it holds along one dimension.
    count: int
    #: A target in the middle of the data, as `at` takes it.
    middle: Any
    #: The shortest period that the data can hold, spelt like `reach`.
    shortest: Any
    #: A second variable along the last of the smoothed dimensions.
    index: Any


class Method(NamedTuple):
    name: str
    #: The keywords that give the method a window, and any others that it cannot do without.
    keywords: Callable[[Window], dict[str, Any]]
    #: Whether its window may span a list of dimensions.
    several_dims: bool = False
    #: Whether the dimension must hold dates.
    needs_dates: bool = False
    #: Whether a DataArray gives a DataArray with a value for each sample.
    keeps_shape: bool = True

    def __call__(self, obj: Any, dim: Any, steps: int = NARROW, **options: Any) -> Any:
        """Call the method on daily or unit-spaced data. `options` override the row's keywords."""
        return self.prepare(obj, dim, steps, **options)(obj)

    def prepare(self, obj: Any, dim: Any, steps: int, **options: Any) -> Callable[[Any], Any]:
        """The same call, for any data with the coordinates of `obj`."""
        dims = dim if isinstance(dim, list) else [dim]
        middle = {name: obj[name].values[[obj.sizes[name] // 2]] for name in dims}
        reach, shortest = (f"{one}D" if dim == "time" else one for one in (steps, 2))
        index = xr.DataArray(np.sin(np.arange(obj.sizes[dims[-1]])), dims=dims[-1])
        window = Window(reach, 2 * steps - 1, middle, shortest, index)
        return partial(getattr(xsmooth, self.name), dim=dim, **self.keywords(window) | options)


def bandwidth(**others: Any) -> Callable[[Window], dict[str, Any]]:
    return lambda window: {"bandwidth": window.reach, **others}


def paired(window: Window) -> dict[str, Any]:
    return {"bandwidth": window.reach, "other": window.index}


def counted(keyword: str, **others: Any) -> Callable[[Window], dict[str, Any]]:
    return lambda window: {keyword: window.count, **others}


METHODS = [
    Method("local_poly", bandwidth(), several_dims=True),
    Method("nadaraya_watson", bandwidth(), several_dims=True),
    Method("gaussian", bandwidth(), several_dims=True),
    Method("knn", counted("neighbors"), several_dims=True),
    Method("lowess", counted("neighbors"), several_dims=True),
    Method("savgol", counted("window_length", polyorder=2)),
    Method("running_mean", counted("window")),
    Method("lowpass", lambda window: {"cutoff": window.reach}),
    Method("highpass", lambda window: {"cutoff": window.reach}),
    Method(
        "bandpass",
        lambda window: {
            "shortest": window.shortest,
            "longest": window.reach,
            "window": window.count,
        },
    ),
    Method("convolve", lambda window: {"taps": range(window.count)}),
    Method("quantile", bandwidth(q=0.5), several_dims=True),
    Method("std", bandwidth(), several_dims=True),
    Method("var", bandwidth(ddof=1), several_dims=True),
    Method("cov", paired, several_dims=True),
    Method("corr", paired, several_dims=True),
    Method("outliers", bandwidth(threshold=1)),
    Method("despike", bandwidth(threshold=1)),
    Method("local_regression", bandwidth(), keeps_shape=False),
    Method("climatology", bandwidth(), needs_dates=True, keeps_shape=False),
    Method("detrend", bandwidth()),
    Method("decompose", lambda window: {"period": window.reach}, keeps_shape=False),
    Method("anomalies", bandwidth(), needs_dates=True),
    # Its window lies along the values, not along the dimension.
    Method("kde", lambda window: {"at": [-1.0, 0.0, 1.0]}, keeps_shape=False),
    Method("trend", lambda window: {}, keeps_shape=False),
    Method("fit", bandwidth(noise="white"), several_dims=True, keeps_shape=False),
    Method(
        "select_bandwidth",
        lambda window: {"candidates": [window.reach], "noise": "white"},
        several_dims=True,
        keeps_shape=False,
    ),
    Method(
        "equivalent_kernel",
        lambda window: {"bandwidth": window.reach, "at": window.middle},
        several_dims=True,
        keeps_shape=False,
    ),
]
