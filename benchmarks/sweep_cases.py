"""The cases of the sweep: each method of the tests' table on several inputs, and some further."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sweep_inputs as inputs
import sweep_peers as peers
import xarray as xr
from scipy import stats

import xsmooth

from cubes import epanechnikov

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from methods import METHODS, Method

Call = Callable[[Any], Any]


class Case(NamedTuple):
    data: Callable[[float], xr.DataArray]
    #: Gives the call and its peers for that data, so that neither is timed while it is set up.
    prepare: Callable[[xr.DataArray], tuple[Call, peers.Peers]]
    #: Whether the peers give our answer away from the ends, so that the two can be compared.
    agrees: bool = False
    #: Whether the call also takes a Dataset of such arrays.
    by_variable: bool = True


#: Half-widths of the windows, in steps, for each kind of input.
STEPS = {"narrow": 6, "wide": 130, "gaps": 23, "one series": 40, "maps": 5}
#: Away from the ends these are convolutions, which is how their peers compute them.
LINEAR = {"local_poly", "nadaraya_watson", "gaussian", "knn", "savgol", "running_mean"}
LINEAR |= {"lowpass", "highpass", "bandpass", "convolve"}
#: A share of the usual data for the methods that are slow, or whose peers are.
SHARES = dict.fromkeys(["quantile", "outliers", "despike", "fit", "select_bandwidth"], 1 / 6)
SHARES |= {"lowess": 1 / 16, "decompose": 1 / 16, "equivalent_kernel": 1 / 6}
DENSITY_GRID = np.linspace(-90, 90, 128)
RADIUS = 31
MAP = ["y", "x"]


def taps_of(method: Method, steps: int, **options: Any) -> np.ndarray:
    """The response to an impulse."""
    impulse = 0 * inputs.noise(1, 16 * steps + 1, 1, "f8")
    impulse[8 * steps] = 1
    response = np.nan_to_num(method(impulse, "time", steps, **options).values[:, 0])
    reach = np.abs(np.flatnonzero(np.abs(response) > 1e-12) - 8 * steps).max()
    return response[8 * steps - reach : 8 * steps + reach + 1]


def peers_along_time(method: Method, steps: int, gaps: bool, **options: Any) -> peers.Peers:
    name = method.name
    if gaps and name in ("local_poly", "local_regression"):
        return {"5 FFTs": partial(peers.linear_fit_by_ffts, steps)}
    if name in LINEAR:
        return peers.convolutions(taps_of(method, steps, **options), gaps)
    if name == "kde":
        return {"KDEpy": partial(peers.by_kdepy, DENSITY_GRID)}
    if name not in ("local_regression", "fit", "select_bandwidth"):
        return peers.along_time(steps).get(name, {})
    taps = taps_of(METHODS[0], steps)
    smoothers = peers.convolutions(taps, gaps)
    if name == "local_regression":
        return smoothers
    return {key: peers.judged(run, taps, name == "fit") for key, run in smoothers.items()}


def method_case(method: Method, kind: str) -> Case:
    name, steps, options = method.name, STEPS[kind], {}
    if name == "convolve":  # Symmetric, since some peers correlate; and rough, like a user's own.
        taps = np.random.default_rng(0).random(2 * steps - 1) / steps
        options = {"taps": taps + taps[::-1]}
    elif name == "kde":
        options = {"at": DENSITY_GRID}
    shape = {"steps": 7305, "series": 600} if method.needs_dates else {}
    make = {
        "gaps": partial(inputs.scattered_gaps, **shape),
        "one series": partial(inputs.noise, steps=2_000_000, series=1),
        "maps": inputs.maps,
    }.get(kind, partial(inputs.noise, **shape))

    def prepare(data: xr.DataArray) -> tuple[Call, peers.Peers]:
        if kind == "maps":
            return method.prepare(data, MAP, steps), peers.on_maps(steps).get(name, {})
        others = peers_along_time(method, steps, kind == "gaps", **options)
        return method.prepare(data, "time", steps, **options), others

    agrees = name in LINEAR and kind != "gaps"
    return Case(lambda scale: make(scale * SHARES.get(name, 1)), prepare, agrees)


def vector_case(name: str) -> Case:
    def call(data: xr.DataArray) -> xr.DataArray:
        degrees = {"lat": data.y.values / 4 - 25, "lon": data.x.values / 4}
        pair = xr.Dataset({"u": data, "v": data}).rename(y="lat", x="lon").assign_coords(degrees)
        reach = f"{STEPS['maps'] * 27.8}km"  # A quarter of a degree is 27.8 km.
        return getattr(xsmooth, name)(pair, ["lat", "lon"], reach, vector=("u", "v"))

    return Case(inputs.maps, lambda _: (call, peers.on_maps(STEPS["maps"])[name]), False, False)


def pvalues(scale: float) -> xr.DataArray:
    data = inputs.maps(scale / 4)
    return data.copy(data=stats.norm.cdf(data / 9))


def by_scipy_fdr(data: xr.DataArray) -> np.ndarray:
    return stats.false_discovery_control(data.values.ravel()).reshape(data.shape)


def local_poly(data: Callable[[float], xr.DataArray], steps: int = RADIUS, **fit: Any) -> Case:
    def prepare(data: xr.DataArray) -> tuple[Call, peers.Peers]:
        others = peers_along_time(METHODS[0], steps, bool(data.isnull().any()), **fit)
        return METHODS[0].prepare(data, "time", steps, **fit), others

    return Case(data, prepare, agrees=True)


def without_peer(data: Callable[[float], xr.DataArray], call: Callable[..., Any], **options: Any):
    return Case(data, lambda _: (partial(call, dim="time", **options), {}))


#: By method and kind of input.
METHOD_CASES = {
    (method.name, kind): method_case(method, kind)
    for method in METHODS
    for kind in STEPS
    if (kind != "maps" or method.several_dims)
    and (kind != "wide" or method.name not in ("trend", "kde"))  # These have no window.
}
METHOD_CASES |= {(name, "maps"): vector_case(name) for name in ("curl", "divergence")}
METHOD_CASES["fdr", "maps"] = Case(
    pvalues, lambda _: (xsmooth.fdr, {"SciPy": by_scipy_fdr}), True, False
)

few = partial(inputs.noise, series=256)
CASES = {", ".join(key): case for key, case in METHOD_CASES.items()} | {
    "one short series": local_poly(partial(inputs.noise, steps=2000, series=1)),
    "a million short series": local_poly(partial(inputs.noise, steps=24, series=1_000_000), 4),
    "float64": local_poly(partial(inputs.noise, dtype="f8")),
    "int16": local_poly(partial(inputs.noise, dtype="i2")),
    "middle axis": local_poly(inputs.middle_axis),
    "Fortran order": local_poly(inputs.fortran),
    "cftime": local_poly(inputs.model_calendar),
    "gaps in long runs": local_poly(inputs.outages),
    "degree 3": local_poly(inputs.noise, degree=3),
    "degree 8": local_poly(inputs.noise, degree=8),
    "own kernel": local_poly(inputs.noise, kernel=lambda u: epanechnikov(u) ** 2),
    "harmonics": without_peer(
        inputs.noise, xsmooth.local_regression, bandwidth="1 year", harmonics=1
    ),
    "fit, any noise": without_peer(few, xsmooth.fit, bandwidth="31D"),
    "three candidates": without_peer(
        few, xsmooth.select_bandwidth, candidates=["9D", "30D", "90D"]
    ),
}
