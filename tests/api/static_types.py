"""What a type checker sees. mypy reads this file; nothing runs it.

An ignore comment marks a call that must be refused: mypy reports the comment if it is not.
"""

from typing import assert_type

from matplotlib.axes import Axes
from xarray import DataArray, Dataset, DataTree

import xsmooth
import xsmooth.plot
from xsmooth import SmoothAccessor


def functions(da: DataArray, ds: Dataset, tree: DataTree) -> None:
    assert_type(xsmooth.lowess(da, "x"), DataArray)
    assert_type(xsmooth.lowess(ds, "x"), Dataset)
    assert_type(xsmooth.lowess(tree, "x"), DataTree)
    assert_type(xsmooth.fit(da, "x", 3, noise="white"), Dataset)
    assert_type(xsmooth.fit(ds, "x", 3), DataTree)
    assert_type(xsmooth.fit(obj=tree, dim="x", bandwidth=3), DataTree)
    assert_type(xsmooth.select_bandwidth(da, "x"), Dataset)
    assert_type(xsmooth.local_regression(ds, "x", 3, harmonics=2), DataTree)
    assert_type(xsmooth.kde(ds, "x"), Dataset)
    assert_type(xsmooth.kde(ds, "x", variables=["u", "v"]), DataArray)
    assert_type(xsmooth.plot.fit(da, "x", 3), Axes)


def explicit_accessor(da: DataArray, ds: Dataset, tree: DataTree) -> None:
    assert_type(SmoothAccessor(da).lowess("x", frac=0.3), DataArray)
    assert_type(SmoothAccessor(ds).lowess("x"), Dataset)
    assert_type(SmoothAccessor(tree).lowess("x"), DataTree)
    assert_type(SmoothAccessor(da).fit("x", 3), Dataset)
    assert_type(SmoothAccessor(ds).fit("x", 3), DataTree)
    assert_type(SmoothAccessor(tree).fit("x", 3), DataTree)
    assert_type(SmoothAccessor(ds).kde("x"), Dataset)
    assert_type(SmoothAccessor(ds).kde("x", variables=["u", "v"]), DataArray)
    assert_type(SmoothAccessor(da).plot.fit("x", 3), Axes)


def accessor_through_the_plugin(da: DataArray, ds: Dataset, tree: DataTree) -> None:
    assert_type(da.smooth.lowess("x"), DataArray)
    assert_type(ds.smooth.lowess("x"), Dataset)
    assert_type(tree.smooth.lowess("x"), DataTree)
    assert_type(da.smooth.fit("x", 3), Dataset)
    assert_type(ds.smooth.fit("x", 3), DataTree)
    assert_type(da.smooth.anomalies().smooth.gaussian(["lat", "lon"], "200km"), DataArray)
    assert_type(ds.smooth.curl(["lat", "lon"], "200km"), DataArray)
    assert_type(xsmooth.divergence(tree, ["lat", "lon"], "200km"), DataTree)
    assert_type(da.smooth.plot.selection("x"), Axes)


def mistakes(da: DataArray) -> None:
    xsmooth.gaussian(da, "x", sigma=2)  # type: ignore[call-arg]
    xsmooth.fit(da, "x", 3, noise="red")  # type: ignore[call-overload]
    da.smooth.gaussian("x", sigma=2)  # type: ignore[call-arg]
    da.smooth.fit("x", 3, degree="linear")  # type: ignore[arg-type]
    da.smooth.savgol("x", 5)  # type: ignore[call-arg]
    da.smooth.plot.fit("x", 3, colour="red")  # type: ignore[call-arg]
    da.smooth.loess("x")  # type: ignore[attr-defined]
