"""Running moments and outliers on ten years of daily fields, and a median on maps."""

from functools import partial

import bottleneck
import numbagg
import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import xsmooth  # noqa: F401

from cubes import make_cube, time_last
from harness import at_least, at_most, check, main, per_sample, race, row


def _moments(what: str, first: xr.DataArray) -> tuple[dict, float]:
    """The times of a uniform moment over 91 steps, and ours over the fastest peer's."""
    second = first.copy(data=first.values + np.flip(first.values))
    axis, options = first.get_axis_num("time"), {"kernel": "uniform"}
    if what == "std":
        times = race(
            ours=lambda: first.smooth.std("time", "45D", ddof=1, **options),
            numbagg=lambda: numbagg.move_std(first.values, window=91, axis=axis),
            bottleneck=lambda: bottleneck.move_std(first.values, 91, axis=axis, ddof=1),
        )
    else:
        times = race(
            ours=lambda: first.smooth.corr("time", "45D", other=second, **options),
            numbagg=lambda: numbagg.move_corr(first.values, second.values, window=91, axis=axis),
        )
    ours, peer = (np.moveaxis(np.asarray(times[k].result), axis, 0) for k in ("ours", "numbagg"))
    check(ours[45:-45], peer[90:], 1e-3)
    seconds = {name: one.seconds / first.size for name, one in times.items()}
    return seconds, seconds["ours"] / min(list(seconds.values())[1:])


@row
def moments(scale: float) -> None:
    cube = make_cube(scale)
    for what in ("std", "corr"):
        seconds, _ = _moments(what, cube)
        ratio = seconds["numbagg"] / seconds["ours"]
        at_least(f"{what}, against numbagg", ratio, 2, per_sample(**seconds))
        seconds, ratio = _moments(what, time_last(cube))
        at_most(f"{what}, time last, over the fastest peer", ratio, 2, per_sample(**seconds))


@row
def default_kernel(scale: float) -> None:
    """Against peers that have no kernel, so the results are checked on one series."""
    first = make_cube(scale)
    second = first.copy(data=first.values + np.flip(first.values))
    for half in (5, 129):
        reach, count = f"{half + 1}D", 2 * half + 1
        kernel = 1 - (np.arange(-half, half + 1) / (half + 1)) ** 2
        x, y = (one.values[:count, 0, 0] for one in (first, second))
        exact = np.cov(x, y, aweights=kernel, ddof=0)
        cases = {
            "std": ({}, numbagg.move_std, exact[0, 0] ** 0.5),
            "corr": (
                {"other": second},
                numbagg.move_corr,
                exact[0, 1] / exact.diagonal().prod() ** 0.5,
            ),
            "quantile": (
                {"q": 0.5},
                bottleneck.move_median,
                np.quantile(x, 0.5, weights=kernel, method="inverted_cdf"),
            ),
        }
        for name, (options, peer, expected) in cases.items():
            arrays = [one.values for one in (first, second)[: 1 + (name == "corr")]]
            times = race(
                ours=partial(getattr(first.smooth, name), "time", reach, **options),
                peer=partial(peer, *arrays, window=count, axis=0),
            )
            check(times["ours"].result[half, 0, 0], expected, 1e-5)
            ours, theirs = (one.seconds / first.size for one in times.values())
            detail = per_sample(ours=ours, peer=theirs)
            at_least(f"{name}, {count} steps, against {peer.__name__}", theirs / ours, 1, detail)


@row
def outliers(scale: float) -> None:
    cube = make_cube(scale)
    few = cube.values[:, :1]

    def hampel() -> np.ndarray:
        windows = sliding_window_view(few, 31, axis=0)
        median = np.median(windows, axis=-1)
        deviation = np.median(np.abs(windows - median[..., None]), axis=-1)
        return np.abs(few[15:-15] - median) > 3.5 * 1.4826 * deviation

    times = race(ours=lambda: cube.smooth.outliers("time", "15D"), peer=hampel, repeats=2)
    check(times["ours"].result[15:-15, :1].astype(float), times["peer"].result.astype(float), 0)
    ours, peer = times["ours"].seconds / cube.size, times["peer"].seconds / few.size
    at_least("31 steps, against sliding medians", peer / ours, 10, per_sample(ours=ours, peer=peer))


@row
def median_on_maps(scale: float) -> None:
    disc = np.hypot(*np.ogrid[-6:7, -6:7]) <= 6.2
    for count in (1, max(round(16 * scale), 2)):
        values = np.random.default_rng(0).normal(size=(count, 360, 720)).astype(np.float32)
        maps = xr.DataArray(values, dims=["time", "y", "x"])
        times = race(
            ours=lambda maps=maps: maps.smooth.quantile(["y", "x"], 6.2, q=0.5, kernel="uniform"),
            peer=lambda values=values: ndimage.median_filter(values[0], footprint=disc),
            repeats=2,
        )
        check(times["ours"].result[0, 6:-6, 6:-6], times["peer"].result[6:-6, 6:-6], 0)
        ours, peer = times["ours"].seconds / maps.size, times["peer"].seconds / values[0].size
        what = f"{disc.sum()} cells, {count} maps, against median_filter"
        at_least(what, peer / ours, 5, per_sample(ours=ours, peer=peer))


if __name__ == "__main__":
    main()
