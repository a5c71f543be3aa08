"""Plots of one series: its fit, the choice of its bandwidth, and its equivalent kernels."""

import textwrap
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ._api import inference
from ._api.types import (
    Bandwidth,
    Bounds,
    Circular,
    Coordinate,
    Coordinates,
    Criterion,
    Deriv,
    Dim,
    Harmonics,
    Interval,
    KernelLike,
    Length,
    Neighbors,
    Noise,
    Periods,
    Terms,
    Weights,
)
from ._estimators.checks import check_real_array
from ._xarray.angles import circular_period
from ._xarray.arguments import for_dim
from ._xarray.cf import bare, units_of
from ._xarray.coordinate_choice import find_coordinate
from ._xarray.coordinate_values import CoordinateValues
from ._xarray.durations import in_unit, readable_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More kernels than this repeat their colours, so a legend could not tell them apart.
_LEGEND_ENTRIES = 10


def fit(
    obj: xr.DataArray,
    dim: Hashable,
    bandwidth: Bandwidth | None = None,
    *,
    ax: "Axes | None" = None,
    color: Any = None,
    label: str | None = None,
    level: float = 0.95,
    interval: Interval = "pointwise",
    noise: Noise = "auto",
    harmonics: Harmonics = "auto",
    terms: Terms | None = None,
    neighbors: int | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    deriv: int = 0,
    datetime_unit: str | None = None,
    weights: Weights | None = None,
    iterations: int = 0,
    period: Length | bool | None = None,
    circular: Circular | None = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    bounds: Bounds | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> "Axes":
    """Draw one series with its fitted curve and band; with `deriv`, the derivative and zero.

    Parameters
    ----------
    obj, dim, bandwidth
        As in `xsmooth.fit`. The data must be one series.
    ax : matplotlib Axes, optional
        Where to draw; by default the current axes.
    color, label : optional
        The curve's colour, and its entry in a legend.
    harmonics, terms
        As in `xsmooth.fit`.
    level, interval, noise, neighbors, degree, kernel, deriv, datetime_unit, weights, iterations
        As in `xsmooth.fit`.
    period, circular, at, fill_gaps, max_gap, extrapolate, min_periods
        As in `xsmooth.fit`.
    bounds, use_coordinate, keep_attrs
        As in `xsmooth.fit`.

    Returns
    -------
    matplotlib Axes

    See Also
    --------
    xsmooth.fit : The numbers that are drawn.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=200)
    >>> da = xr.DataArray(noise, dims="x", name="anomaly", attrs={"units": "K"})
    >>> da.smooth.plot.fit("x", 30).get_ylabel()
    'anomaly [K]'
    """
    arguments = _except(locals(), "obj", "ax", "color", "label")
    series, coordinate = _one_series(obj, dim, "fit", use_coordinate, bandwidth)
    if deriv:  # Without its attributes, a derivative would be labelled as the data.
        arguments["keep_attrs"] = True
    result = inference.fit(series, **arguments).compute()
    result = result.squeeze([other for other in series.dims if other not in coordinate.dims])
    if not result.estimate.ndim:
        raise ValueError(f"at={at!r} is one point; a curve needs a list of targets")
    targets = coordinate if at is None else result[result.estimate.dims[0]]
    ax, (positions, x) = _prepare(ax, series, coordinate, targets)
    order = np.argsort(x, kind="stable")
    x = x[order]
    estimate, lower, upper = (_numbers(result[k])[order] for k in ("estimate", "lower", "upper"))
    if deriv:
        ax.axhline(0, color="0.6", linewidth=0.8)
    else:
        if turn := circular_period(
            series, circular.get(series.name) if isinstance(circular, Mapping) else circular
        ):
            wraps = np.flatnonzero(np.abs(np.diff(estimate)) > turn / 2) + 1
            x = np.insert(x, wraps, x[wraps])
            estimate, lower, upper = (np.insert(y, wraps, np.nan) for y in (estimate, lower, upper))
        ax.plot(positions, _numbers(series).reshape(-1), ".", color="0.6", markersize=3, zorder=1)
    (curve,) = ax.plot(x, estimate, color=color, label=label, zorder=3)
    ax.fill_between(x, lower, upper, color=curve.get_color(), alpha=0.3, linewidth=0, zorder=2)
    ax.set_ylabel(_label(result.estimate.rename(obj.name)), parse_math=False)
    return ax


def selection(
    obj: xr.DataArray,
    dim: Dim,
    *,
    ax: "Axes | None" = None,
    candidates: Iterable[Length] | None = None,
    criterion: Criterion = "gcv",
    noise: Noise = "auto",
    neighbors: Neighbors | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    deriv: Deriv = 0,
    weights: Weights | None = None,
    iterations: int = 0,
    period: Periods | None = None,
    circular: Circular | None = None,
    min_periods: int = 1,
    use_coordinate: Coordinates = True,
) -> "Axes":
    """Draw the score of each candidate bandwidth, and mark the choice.

    Parameters
    ----------
    obj, dim
        As in `xsmooth.select_bandwidth`. The scores of several series are pooled.
    ax : matplotlib Axes, optional
        Where to draw; by default the current axes.
    candidates, criterion, noise, neighbors, degree, kernel, deriv, weights
        As in `xsmooth.select_bandwidth`.
    iterations, period, circular, min_periods, use_coordinate
        As in `xsmooth.select_bandwidth`.

    Returns
    -------
    matplotlib Axes

    See Also
    --------
    xsmooth.select_bandwidth : The numbers that are drawn.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=200)
    >>> da = xr.DataArray(3 * np.sin(np.arange(200) / 15) + noise, dims="x")
    >>> da.smooth.plot.selection("x").get_ylabel()
    'GCV score'
    """
    arguments = _except(locals(), "obj", "ax")
    import matplotlib.pyplot as plt

    check_real_array(obj, "plot.selection")
    choice = inference.select_bandwidth(obj, **arguments).compute()
    lengths, chosen, label = (
        choice.candidate.values,
        choice.bandwidth.values,
        _label(choice.candidate),
    )
    if lengths.dtype.kind not in "fm":
        raise ValueError("plot.selection needs candidates that are single lengths, not dicts")
    if lengths.dtype.kind == "m":
        unit = readable_unit(chosen)
        lengths, chosen, label = (
            in_unit(lengths, unit),
            in_unit(chosen, unit),
            f"bandwidth [{unit}]",
        )
    ax = plt.gca() if ax is None else ax
    (curve,) = ax.plot(lengths, choice.score.where(np.isfinite(choice.score)), ".-")
    note = f"chosen: {chosen:.3g}" + " (at a limit)" * bool(choice.at_limit)
    ax.axvline(float(chosen), color=curve.get_color(), linestyle=":", label=note)
    ax.set_xscale("log")
    ax.set_xlabel(label, parse_math=False)
    ax.set_ylabel(_label(choice.score))
    ax.legend()
    return ax


def kernel(
    obj: xr.DataArray,
    dim: Hashable,
    bandwidth: Bandwidth | None = None,
    *,
    at: Any,
    ax: "Axes | None" = None,
    neighbors: int | None = None,
    degree: int = 1,
    kernel: KernelLike = "epanechnikov",
    deriv: int = 0,
    datetime_unit: str | None = None,
    weights: Weights | None = None,
    iterations: int = 0,
    period: Length | bool | None = None,
    circular: Circular | None = None,
    max_gap: Length | None = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    use_coordinate: Coordinate = True,
) -> "Axes":
    """Draw the weights that the samples of one series have at some targets.

    Parameters
    ----------
    obj, dim, bandwidth, at
        As in `xsmooth.equivalent_kernel`. The data must be one series.
    ax : matplotlib Axes, optional
        Where to draw; by default the current axes.
    neighbors, degree, kernel, deriv, datetime_unit, weights, iterations, period
        As in `xsmooth.equivalent_kernel`.
    circular, max_gap, extrapolate, min_periods, use_coordinate
        As in `xsmooth.equivalent_kernel`.

    Returns
    -------
    matplotlib Axes

    See Also
    --------
    xsmooth.equivalent_kernel : The numbers that are drawn.

    Examples
    --------
    >>> da = xr.DataArray(np.zeros(100), dims="x")
    >>> da.smooth.plot.kernel("x", 20, at=[0, 50]).get_ylabel()
    'weight'
    """
    arguments = _except(locals(), "obj", "ax")
    series, coordinate = _one_series(obj, dim, "kernel", use_coordinate, bandwidth)
    rows = inference.equivalent_kernel(series, **arguments).compute()
    ax, (x,) = _prepare(ax, series, coordinate)
    order = np.argsort(x, kind="stable")
    ax.axhline(0, color="0.6", linewidth=0.8)
    for target, row in zip(rows.target.to_index(), rows.values, strict=True):
        ax.plot(x[order], row.reshape(-1)[order], ".-", markersize=3, label=f"at {_brief(target)}")
    ax.set_ylabel(_label(rows), parse_math=False)
    if 0 < len(rows) <= _LEGEND_ENTRIES:
        ax.legend()
    return ax


def _except(arguments: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in names}


def _one_series(
    obj: Any, dim: Any, name: str, use_coordinate: Coordinate, bandwidth: Any
) -> tuple[xr.DataArray, xr.DataArray]:
    """The data in memory, and its positions."""
    check_real_array(obj, f"plot.{name}")
    dim = dim[0] if isinstance(dim, list | tuple) and len(dim) == 1 else dim
    if dim not in obj.dims or obj.size > obj.sizes[dim]:
        raise ValueError(
            f"plot.{name} draws one series along dim={dim!r}, but the data has the sizes "
            f"{dict(obj.sizes)}; select one first, with .sel or .isel"
        )
    coordinate = find_coordinate(obj, dim, use_coordinate, for_dim(bandwidth, dim, "bandwidth"))
    coordinate = coordinate.squeeze([other for other in coordinate.dims if other != dim])
    return obj.compute(), coordinate.compute()


def _prepare(
    ax: "Axes | None", series: xr.DataArray, *coordinates: xr.DataArray
) -> tuple["Axes", list[np.ndarray]]:
    """Labelled axes, and each of the `coordinates` as matplotlib can draw it."""
    import matplotlib.dates
    import matplotlib.pyplot as plt

    ax, label = plt.gca() if ax is None else ax, _label(coordinates[0])
    arrays = [_numbers(coordinate) for coordinate in coordinates]
    if arrays[0].dtype == object:
        import nc_time_axis  # noqa: F401  (it teaches matplotlib the calendars)
    elif arrays[0].dtype.kind == "M":
        dates = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(dates)
        ax.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(dates))
    elif arrays[0].dtype.kind == "m":
        unit = readable_unit(np.nanmax(np.abs(arrays[0])))
        arrays, label = [in_unit(array, unit) for array in arrays], f"{label} [{unit}]"
    ax.set_xlabel(label, parse_math=False)
    scalars = (
        f"{name} = {_brief(value.values[()])}"
        for name, value in series.coords.items()
        if not value.ndim
    )
    ax.set_title(textwrap.shorten(", ".join(scalars), 60) or ax.get_title(), parse_math=False)
    return ax, arrays


def _numbers(array: xr.DataArray) -> np.ndarray:
    """The values as the fit reads them; dates in a time zone as its clocks show them."""
    if getattr(array.dtype, "tz", None):
        return array.variable.to_index().tz_localize(None).to_numpy()
    values = bare(array).values
    return CoordinateValues.of(values, str(array.name)).values if values.dtype == object else values


def _brief(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:g}"
    value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value
    return str(value).removesuffix(" 00:00:00")


def _label(array: xr.DataArray) -> str:
    """Name and units, as xarray writes them, but never as mathtext."""
    name = next(
        (array.attrs[key] for key in ("long_name", "standard_name") if key in array.attrs),
        "" if array.name is None else array.name,
    )
    units = units_of(array)
    text = f"{name} [{units}]".strip() if units not in (None, "", "1") else str(name)
    return textwrap.fill(text, 36, break_long_words=False)
