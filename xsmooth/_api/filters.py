"""Filters by period, and convolution with given taps."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal

from numpy.typing import ArrayLike

from .._estimators import filters
from .types import Circular, Coordinate, Data, Length

Ends = Literal["missing", "reflect"]


def lowpass(
    obj: Data,
    dim: Hashable,
    cutoff: Length,
    *,
    window: int | Length | None = None,
    max_gap: Length | None = None,
    ends: Ends = "missing",
    period: Length | bool | None = None,
    circular: Circular | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Keep the periods longer than `cutoff`, with a Lanczos filter.

    The taps are SciPy's ``firwin(window="lanczos")``, and add up to 1. Lazy data stays lazy.

    Parameters
    ----------
    obj : DataArray, Dataset or DataTree
        The data. Variables without `dim`, text, CF bounds and flags pass through untouched.
    dim : hashable
        The dimension to filter along. Its steps must be even, but they may be calendar months, and
        stamps may jitter, repeat or be absent.
    cutoff : number or duration
        The period at which the gain is one half, such as ``"10 years"`` or ``"40h"``; at least two
        steps.
    window : int or duration, optional
        The full width, in steps (an odd number) or as a duration. By default it reaches `cutoff`
        each way. A wider one cuts more sharply, and loses more at the ends.
    max_gap : number or duration, optional
        Gaps whose valid ends are at most this far apart are bridged by straight lines for the sum,
        and stay missing in the result. A longer gap is an end. By default, a quarter of `cutoff`.
        Under a cutoff of over a year, a gap of over a season is bridged from year to year.
    ends : {"missing", "reflect"}, default "missing"
        What to give within half a window of an end. "reflect" continues the straight line through
        the last half window, and mirrors the departures from it. Under a cutoff of over a year, the
        seasonal cycle goes on with the line.
    period : number, duration or False, optional
        The axis repeats with this period, and so has no ends. Longitudes have a whole turn
        unless it is False.
    circular, use_coordinate, keep_attrs
        As in `local_poly`.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, complex for complex, float64 for all else.

    See Also
    --------
    highpass : The rest of the data.
    bandpass : The periods between two cutoffs.
    local_poly : A gentler smoother, for any spacing and up to the ends.

    References
    ----------
    Duchon, C. E. (1979). Lanczos filtering in one and two dimensions. *Journal of Applied
    Meteorology* 18, 1016-1022.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> slow, fast = (np.cos(2 * np.pi * np.arange(201) / days) for days in (100, 5))
    >>> da = xr.DataArray(3 * slow + fast, coords={"time": xr.date_range("2001", periods=201)})
    >>> round(da.smooth.lowpass("time", "20D")[100].item(), 1)
    3.0
    """
    return filters.lanczos(obj, "lowpass", {"cutoff": cutoff}, locals())


def highpass(
    obj: Data,
    dim: Hashable,
    cutoff: Length,
    *,
    window: int | Length | None = None,
    max_gap: Length | None = None,
    ends: Ends = "missing",
    period: Length | bool | None = None,
    circular: Literal[False] | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Keep the periods shorter than `cutoff`: the data less its `lowpass`.

    Parameters
    ----------
    obj, dim, cutoff, window, max_gap, ends, period, use_coordinate, keep_attrs
        As in `lowpass`.
    circular : False, optional
        The result is no angle, so angles are refused unless this is False.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, complex for complex, float64 for all else.

    See Also
    --------
    lowpass : The rest of the data.
    anomalies : The data less its annual cycle.

    References
    ----------
    Duchon, C. E. (1979). Lanczos filtering in one and two dimensions. *Journal of Applied
    Meteorology* 18, 1016-1022.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> slow, fast = (np.cos(2 * np.pi * np.arange(201) / days) for days in (100, 5))
    >>> da = xr.DataArray(3 * slow + fast, coords={"time": xr.date_range("2001", periods=201)})
    >>> round(da.smooth.highpass("time", "20D")[100].item(), 1)
    1.0
    """
    return filters.lanczos(obj, "highpass", {"cutoff": cutoff}, locals())


def bandpass(
    obj: Data,
    dim: Hashable,
    shortest: Length,
    longest: Length,
    *,
    window: int | Length | None = None,
    max_gap: Length | None = None,
    ends: Ends = "missing",
    period: Length | bool | None = None,
    circular: Literal[False] | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Keep the periods from `shortest` to `longest`: the difference of two Lanczos low-passes.

    Parameters
    ----------
    obj, dim, ends, period, use_coordinate, keep_attrs
        As in `lowpass`.
    shortest, longest : number or duration
        The periods at which the gain is one half.
    window : int or duration, optional
        The full width, in steps (an odd number) or as a duration. By default it reaches `longest`
        each way, and further if a narrow band needs that for a gain near 1.
    max_gap : number or duration, optional
        The longest gap that is bridged, as in `lowpass`. By default, a quarter of `shortest`.
    circular : False, optional
        The result is no angle, so angles are refused unless this is False.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, complex for complex, float64 for all else.

    See Also
    --------
    lowpass, highpass : Filters with one cutoff.
    convolve : A filter with your own taps.

    References
    ----------
    Duchon, C. E. (1979). Lanczos filtering in one and two dimensions. *Journal of Applied
    Meteorology* 18, 1016-1022.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xsmooth
    >>> slow, fast = (np.cos(2 * np.pi * np.arange(201) / days) for days in (100, 5))
    >>> da = xr.DataArray(3 * slow + fast, coords={"time": xr.date_range("2001", periods=201)})
    >>> round(da.smooth.bandpass("time", "3D", "10D", window=61)[100].item(), 1)
    1.0
    """
    return filters.lanczos(obj, "bandpass", {"shortest": shortest, "longest": longest}, locals())


def convolve(
    obj: Data,
    dim: Hashable,
    taps: ArrayLike,
    *,
    max_gap: Length | None = None,
    ends: Ends = "missing",
    period: Length | bool | None = None,
    circular: Circular | None = None,
    use_coordinate: Coordinate = True,
    keep_attrs: bool | None = None,
) -> Data:
    """Convolve with your own taps, as ``numpy.convolve(mode="same")`` does away from the ends.

    Parameters
    ----------
    obj, dim, ends, period, use_coordinate, keep_attrs
        As in `lowpass`.
    taps : array-like
        An odd number of weights, of any sign. They are not rescaled. The first one weighs the
        sample at the highest coordinate, in whatever order the data is stored.
    max_gap : number or duration, optional
        The longest gap that is bridged, as in `lowpass`. By default, 3 steps.
    circular : number or False, optional
        As in `local_poly`, for taps that add up to 1. With others, angles are refused.

    Returns
    -------
    DataArray, Dataset or DataTree
        float32 for float32 data, complex for complex, float64 for all else.

    See Also
    --------
    lowpass, highpass, bandpass : Filters that are set by their periods.
    running_mean : Equal taps, on any spacing.

    References
    ----------
    Oppenheim, A. V. and Schafer, R. W. (2010). *Discrete-Time Signal Processing*, 3rd edition.
    Pearson.

    Examples
    --------
    >>> import xarray as xr, xsmooth
    >>> da = xr.DataArray([0, 1, 4, 9, 16], dims="x")
    >>> da.smooth.convolve("x", [0.5, 0, -0.5]).values.tolist()
    [nan, 2.0, 4.0, 6.0, nan]
    """
    return filters.convolve(obj, taps, locals())
