"""Maps and scattered points, beside gcm-filters, SciPy and others: float32, one core."""

import sys
from functools import partial
from pathlib import Path

import cv2
import gcm_filters
import numpy as np
import xarray as xr
from fastbarnes import interpolation, interpolationS2
from scipy import fft, ndimage, signal
from scipy.spatial import KDTree

import xsmooth

from harness import at_least, at_most, check, main, per_sample, race, row

sys.path.append(str(Path(__file__).parents[1] / "tests" / "references"))
from brute_force import RADIUS, azimuthal_offsets, band_areas, brute_force  # noqa: E402

SIGMA = 4  # In cells.
CELL = RADIUS * np.radians(0.5)
LON = np.arange(0.25, 360, 0.5)
# Nearer the poles, narrow cells would force many more steps on gcm-filters.
LAT = np.arange(-69.75, 70, 0.5)


def maps(count, shape=(360, 720)):
    values = 15 + np.random.default_rng(0).standard_normal((max(round(count), 1), *shape), "f4")
    return xr.DataArray(values, dims=["time", "y", "x"])


def ocean(count):
    """Maps with 30% land, in continents."""
    data = maps(count, (len(LAT), len(LON)))
    relief = ndimage.gaussian_filter(data.values[0], 12, mode="wrap")
    return data.where(relief < np.quantile(relief, 0.7))


def gcm_filter(lon, lat, wet):
    """gcm-filters' Gaussian of the same sigma, given the grid's metrics."""
    lon, lat = np.radians(np.broadcast_arrays(lon, lat))
    points = RADIUS * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    dy = np.linalg.norm(np.gradient(points, axis=1), axis=0)
    dx = np.linalg.norm(points - np.roll(points, 1, axis=2), axis=0)
    metrics = {"wet_mask": wet, "dxw": dx, "dyw": dy, "dxs": dx, "dys": dy, "area": dx * dy}
    metrics |= {"kappa_w": np.ones_like(dx), "kappa_s": np.ones_like(dx)}
    return gcm_filters.Filter(
        filter_scale=SIGMA * CELL * np.sqrt(12),
        dx_min=min(dx.min(), dy.min()),
        grid_type=gcm_filters.GridType.IRREGULAR_WITH_LAND,
        grid_vars={k: xr.DataArray(v.astype("f4"), dims=["y", "x"]) for k, v in metrics.items()},
    )


def race_gcm_filters(data, lon, lat, areas, target, repeats):
    wet = data.values[0] == data.values[0]
    wet[[0, -1]] = False  # Its grids wrap from north to south unless land closes them.
    peer = gcm_filter(lon, lat, wet)
    # It takes the same time for each map, and is quickest given one at a time.
    times = race(
        ours=lambda: xsmooth.gaussian(data, ["y", "x"], f"{SIGMA * CELL} m"),
        peer=lambda: peer.apply(data[0], ["y", "x"]),
        repeats=repeats,
    )
    result, some = times["ours"].result.values, np.s_[::9973]
    exact = brute_force(
        [lon, lat], data.values[-1], SIGMA * CELL, sphere=True, kernel="gaussian",
        degree=0, weights=areas, only=some,
    )  # fmt: skip
    check(result[-1].ravel()[some], exact.values, 1e-5)
    open_sea = ndimage.minimum_filter(wet, (33, 99), mode="wrap")
    check(result[0][open_sea], times["peer"].result.values[open_sea], 0.05)
    ours, theirs = times["ours"].seconds / data.size, times["peer"].seconds / data[0].size
    detail = f"{per_sample(ours=ours, peer=theirs)}, {peer.n_steps} steps"
    at_least(f"gcm-filters, {len(data)} maps", theirs / ours, target, detail)


@row
def sphere_with_land(scale):
    data = ocean(20 * scale).assign_coords(lat=("y", LAT), lon=("x", LON))
    race_gcm_filters(data, LON, LAT[:, None], band_areas(LAT)[:, None], 10, repeats=3)


@row
def curvilinear(scale):
    """The same mesh, bent, so that no two cells have the same window."""
    lon = LON + 3 * np.sin(np.radians(2 * LAT[:, None]))
    lat = LAT[:, None] + 2 * np.sin(np.radians(2 * LON)) * np.cos(np.radians(LAT[:, None]))
    areas = np.cos(np.radians(lat))
    coords = {"lon": lon, "lat": lat, "area": areas}
    data = ocean(100 * scale).assign_coords({k: (("y", "x"), v) for k, v in coords.items()})
    race_gcm_filters(data.assign_attrs(cell_measures="area: area"), lon, lat, areas, 3, repeats=2)


def rugged_sea():
    """70% sea. A fractal relief gives bays, islands and lakes of all sizes."""
    shape = len(LAT), len(LON)
    waves = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))
    noise = fft.rfft2(np.random.default_rng(1).standard_normal(shape))
    relief = fft.irfft2(noise * np.maximum(waves, 3 / len(LON)) ** -1.75, shape)
    sea = relief < np.quantile(relief, 0.7)
    sea[[0, -1]] = False
    return sea


def flooded_mean(values, sea, j, i):
    """The Gaussian mean of the cells that a flood fill joins to one target."""
    values, sea = (np.roll(one, len(LON) // 2 - i, axis=1) for one in (values, sea))
    lon, lat = np.meshgrid(LON, LAT)
    offsets = azimuthal_offsets(lon.ravel(), lat.ravel(), LON[len(LON) // 2], LAT[j])
    distance = np.hypot(*offsets.T).reshape(sea.shape) / (SIGMA * CELL)
    parts = ndimage.label(sea & (distance <= 4 + 1e-9))[0]
    weights = np.exp(-(distance**2) / 2) * band_areas(LAT)[:, None]
    return np.average(values, weights=weights * (parts == parts[j, len(LON) // 2]))


@row
def mask_with_rugged_coasts(scale):
    data = maps(30 * scale, (len(LAT), len(LON))).assign_coords(lat=("y", LAT), lon=("x", LON))
    sea = rugged_sea()
    peer, mask = gcm_filter(LON, LAT[:, None], sea), xr.DataArray(sea, dims=["y", "x"])
    first = data[0].where(mask)
    times = race(
        ours=lambda: xsmooth.gaussian(data, ["y", "x"], f"{SIGMA * CELL} m", mask=mask),
        peer=lambda: peer.apply(first, ["y", "x"]),
    )
    result, shore = times["ours"].result.values, np.argwhere(sea & ~ndimage.binary_erosion(sea))
    some = shore[:: len(shore) // 30]
    check(result[-1][*some.T], [flooded_mean(data.values[-1], sea, *one) for one in some], 1e-5)
    open_sea = ndimage.minimum_filter(sea, (33, 99), mode="wrap")
    check(result[0][open_sea], times["peer"].result.values[open_sea], 0.05)
    ours, theirs = times["ours"].seconds / data.size, times["peer"].seconds / first.size
    detail = f"{per_sample(ours=ours, peer=theirs)}, {peer.n_steps} steps"
    at_least(f"gcm-filters, {len(data)} maps", theirs / ours, 5, detail)


@row
def plane_gaussian(scale):
    data = maps(40 * scale)
    times = race(
        ours=lambda: xsmooth.gaussian(data, ["y", "x"], SIGMA),
        peer=lambda: ndimage.gaussian_filter(data.values, SIGMA, axes=(1, 2)),
    )
    inner = np.s_[:, 4 * SIGMA : -4 * SIGMA, 4 * SIGMA : -4 * SIGMA]
    check(times["ours"].result.values[inner], times["peer"].result[inner], 1e-5)
    report("ndimage.gaussian_filter", times, data.size, 3)

    def blur():
        out = np.empty_like(data.values)
        for values, result in zip(data.values, out, strict=True):
            cv2.GaussianBlur(values, (8 * SIGMA + 1,) * 2, SIGMA, result)
        return out

    times = race(ours=lambda: xsmooth.gaussian(data, ["y", "x"], SIGMA), peer=blur, repeats=5)
    check(times["ours"].result.values[inner], times["peer"].result[inner], 2e-5)
    report("OpenCV's GaussianBlur", times, data.size, 1)


def plane_by_fft(stack, radius, convolver):
    """Nine convolutions and Cramer's rule."""
    y, x = np.mgrid[radius : -radius - 1 : -1, radius : -radius - 1 : -1] / radius
    kernels = [(1 - y**2 - x**2).clip(0) * term for term in (1, y, x, y * y, y * x, x * x)]
    convolve, out = convolver(kernels, stack.shape[1:]), np.empty_like(stack)
    for values, result in zip(stack, out, strict=True):
        valid = np.isfinite(values)
        m, my, mx, myy, myx, mxx = convolve(valid.astype(float), 6)
        r, ry, rx = convolve(np.where(valid, values, 0).astype(float), 3)
        a, b, c = myy * mxx - myx * myx, mx * myx - my * mxx, my * myx - mx * myy
        result[:] = np.where(valid, (a * r + b * ry + c * rx) / (a * m + b * my + c * mx), np.nan)
    return out


def by_fftconvolve(kernels, shape):
    return lambda field, count: [signal.fftconvolve(field, k, "same") for k in kernels[:count]]


def by_shared_transforms(kernels, shape):
    """Each kernel is transformed once for all maps, and each field once for all kernels."""
    radius = len(kernels[0]) // 2
    padded = [fft.next_fast_len(size + radius, real=True) for size in shape]
    spectra = [fft.rfft2(kernel, padded) for kernel in kernels]
    inner = tuple(slice(radius, radius + size) for size in shape)

    def convolve(field, count):
        spectrum = fft.rfft2(field, padded)
        return [fft.irfft2(spectrum * one, padded)[inner] for one in spectra[:count]]

    return convolve


@row
def plane_linear_with_gaps(scale):
    data, radius = maps(10 * scale), 10  # The kernel's sigma is 4.1 cells.
    data = data.where(np.random.default_rng(1).random(data.shape) > 0.25)
    for peer, convolver in (
        ("fftconvolve", by_fftconvolve),
        ("FFTs, shared", by_shared_transforms),
    ):
        times = race(
            ours=lambda: xsmooth.local_poly(data, ["y", "x"], radius),
            peer=partial(plane_by_fft, data.values, radius, convolver),
        )
        check(times["ours"].result, times["peer"].result, 1e-5)
        report(f"SciPy {peer}", times, data.size, 2)


@row
def scattered_points(scale):
    y, x, values = np.random.default_rng(0).random((3, round(100_000 * scale)))
    data = xr.DataArray(values, {"y": ("point", y), "x": ("point", x)}, "point")
    points = np.column_stack([y, x])
    tree = KDTree(points)
    times = race(
        ours=lambda: xsmooth.local_poly(data, "point", neighbors=50, use_coordinate=["y", "x"]),
        peer=lambda: tree.query(points, 50),
    )
    exact = brute_force([y, x], values, neighbors=50, only=np.s_[:20])
    check(times["ours"].result[:20], exact.values, 1e-9)
    ours, peer = times["ours"].seconds / data.size, times["peer"].seconds / data.size
    at_most("time against the k-d tree query", ours / peer, 1.5, per_sample(ours=ours, peer=peer))


def quarter_degree(count):
    coords = {"lat": np.linspace(-90, 90, 721), "lon": np.arange(0, 360, 0.25)}
    return maps(count, (721, 1440)).rename(y="lat", x="lon").assign_coords(coords)


def check_quarter_degree(data, result, radius, **options):
    lat, some = data.lat.values, np.s_[::259_000]
    exact = brute_force(
        [data.lon.values, lat[:, None]], data.values[-1], radius, sphere=True,
        weights=band_areas(lat)[:, None], only=some, **options,
    )  # fmt: skip
    check(result.values[-1].ravel()[some], exact.values, 1e-5)


@row
def wide_gaussians(scale):
    """The peer filters by index, which is wrong on a sphere."""
    data = quarter_degree(16 * scale)
    relief = ndimage.gaussian_filter(data.values[0], 24, mode="wrap")
    sea = data.where(relief < np.quantile(relief, 0.7))
    for km in (200, 800):
        cells = km * 1000 / (CELL / 2)
        times = race(
            complete=partial(xsmooth.gaussian, data, ["lat", "lon"], f"{km} km"),
            land=partial(xsmooth.gaussian, sea, ["lat", "lon"], f"{km} km"),
            peer=partial(ndimage.gaussian_filter, data.values, cells, axes=(1, 2)),
            repeats=2,
        )
        for name, given, target in (("complete", data, 1), ("land", sea, 1.5)):
            check_quarter_degree(given, times[name].result, km * 1000, kernel="gaussian", degree=0)
            ours, peer = times[name].seconds / data.size, times["peer"].seconds / data.size
            what = f"{km} km, {name}: time against ndimage"
            at_most(what, ours / peer, target, per_sample(ours=ours, peer=peer))


@row
def wide_linear(scale):
    data = quarter_degree(16 * scale)
    times = race(
        wide=lambda: xsmooth.local_poly(data, ["lat", "lon"], "2000 km"),
        narrow=lambda: xsmooth.local_poly(data, ["lat", "lon"], "500 km"),
        repeats=2,
    )
    check_quarter_degree(data, times["wide"].result, 2e6)
    wide, narrow = (times[name].seconds / data.size for name in ("wide", "narrow"))
    at_most("2000 km against 500 km", wide / narrow, 5, per_sample(wide=wide, narrow=narrow))


def race_barnes(scale, sphere, targets):
    """Stations over Europe to 1/32 degree, under a sigma of 1 degree. The peer approximates."""
    names, step, corner = ["lon", "lat"] if sphere else ["x", "y"], 1 / 32, np.array([-26, 34.5])
    size, rng = (2400, max(round(1200 * scale), 64)), np.random.default_rng(0)
    points = corner + rng.random((round(3500 * size[1] / 1200), 2)) * size * step
    values = (np.sin(points / 5).sum(axis=1) + 0.1 * rng.normal(size=len(points))).astype("f4")
    coords = {name: ("station", points[:, k]) for k, name in enumerate(names)}
    at = {names[k]: corner[k] + step * np.arange(size[k]) for k in (1, 0)}
    sigma = 2 * CELL if sphere else 1.0
    grid = partial(
        xsmooth.gaussian, xr.DataArray(values, coords, "station"), "station",
        f"{sigma} m" if sphere else sigma, use_coordinate=names[::-1], at=at,
    )  # fmt: skip
    barnes = interpolation.barnes
    if sphere:
        barnes = partial(interpolationS2.barnes_S2, method="optimized_convolution_S2")
    times = race(
        extrapolate=partial(grid, extrapolate=True),
        hull=grid,
        peer=lambda: barnes(points, values.astype(float), 1.0, corner, step, size),
    )
    for name, target in zip(("extrapolate", "hull"), targets, strict=True):
        result, some = times[name].result.values, np.s_[::28_001]
        exact = brute_force(
            points.T, values, sigma, sphere=sphere, kernel="gaussian", degree=0, only=some,
            at=[at[names[0]], at[names[1]][:, None]], extrapolate=name == "extrapolate",
        )  # fmt: skip
        check(result.ravel()[some], exact.values, 1e-5)
        assert np.nanmedian(np.abs(result - times["peer"].result)) < 0.02
        pair = {"ours": times[name], "peer": times["peer"]}
        report(f"fast-barnes-py, {name}", pair, result.size, target)


@row
def gridding_on_the_plane(scale):
    race_barnes(scale, False, (2, 1))


@row
def gridding_on_the_sphere(scale):
    race_barnes(scale, True, (0.5, 0.5))


def report(peer, times, size, target):
    ours, theirs = times["ours"].seconds / size, times["peer"].seconds / size
    at_least(peer, theirs / ours, target, per_sample(ours=ours, peer=theirs))


if __name__ == "__main__":
    main()
