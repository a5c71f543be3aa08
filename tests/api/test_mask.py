"""`mask=`: each target against the plain fit of the cells that a flood fill joins to it."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import xsmooth

from brute_force import azimuthal_offsets, band_areas, brute_force
from reference import SUPPORTS, Exact, assert_within_bound

YX, GLOBE = ["y", "x"], ["lat", "lon"]


def relief(rng, shape, sea=0.68):
    heights = ndimage.gaussian_filter(rng.normal(size=shape), 0.9, mode="wrap")
    return heights < np.quantile(heights, sea)


def plane(rng, shape=(13, 17), gaps=0.15):
    coords = {"y": np.arange(shape[0]) * 1.1, "x": np.arange(shape[1]) * 1.0}
    data = xr.DataArray(np.where(rng.random(shape) < gaps, np.nan, rng.normal(size=shape)), coords)
    return data, data.copy(data=relief(rng, shape))


def globe(rng, shape=(15, 30)):
    data, sea = plane(rng, shape)
    coords = {"lat": np.linspace(77, -77, shape[0]), "lon": np.arange(shape[1]) * 360 / shape[1]}
    return tuple(xr.DataArray(one.values, coords) for one in (data, sea))


def bend(array):
    """The same grid, as an ocean model would write it."""
    lat, lon = xr.broadcast(array.lat, array.lon)
    coords = {"lat": lat + np.sin(np.radians(3 * lon)), "lon": lon + lat / 20}
    plain = array.drop_vars(GLOBE).rename(lat="j", lon="i")
    return plain.assign_coords({name: (("j", "i"), one.values) for name, one in coords.items()})


def flood(allowed, start, ring=False):
    joined, front = np.zeros(allowed.shape, bool), [start]
    while front:
        j, i = front.pop()
        i = i % allowed.shape[1] if ring else i
        if 0 <= j < len(allowed) and 0 <= i < allowed.shape[1] and allowed[j, i] > joined[j, i]:
            joined[j, i] = True
            front += [(j - 1, i), (j + 1, i), (j, i - 1), (j, i + 1)]
    return joined


def window_of(x, y, target, reach, kernel="epanechnikov", sphere=False, period=0):
    offsets = np.stack([x - target[0], y - target[1]])
    if period:
        offsets[0] = (offsets[0] + period / 2) % period - period / 2
    if sphere:
        offsets = azimuthal_offsets(x.ravel(), y.ravel(), *target).T.reshape(offsets.shape)
    is_box = kernel == "gaussian" and not sphere
    return np.linalg.norm(offsets, np.inf if is_box else 2, 0) < reach * SUPPORTS.get(kernel, 1)


def flooded_fit(x, y, values, sea, bandwidth, ring=False, **options):
    (x, y), found = np.broadcast_arrays(x, y), np.full((2, sea.size), np.nan)
    shape = {name: options[name] for name in ("kernel", "sphere") if name in options}
    shape["period"] = options.get("period", [0])[0]
    for cell in np.flatnonzero(sea):
        home = np.unravel_index(cell, sea.shape)
        joined = flood(sea & window_of(x, y, (x[home], y[home]), bandwidth, **shape), home, ring)
        kept = np.where(joined, values, np.nan)
        exact = brute_force([x, y], kept, bandwidth, only=[cell], **options)
        found[:, cell] = exact.values[0], exact.scale[0]
    return Exact(*found, None, None)


@pytest.mark.parametrize(
    ("bandwidth", "options"),
    [
        (3.7, {}),
        (3.7, {"fill_gaps": True, "min_periods": 4}),
        (1.02, {"kernel": "gaussian", "degree": 0, "fill_gaps": True}),
        (4.2, {"degree": 2, "kernel": "uniform"}),
        (4.2, {"degree": 0, "kernel": lambda u: 1.0 * (abs(u - 0.5) > 0.2)}),
    ],
)
def test_plane_against_flood_fill(rng, bandwidth, options):
    data, sea = plane(rng)
    exact = flooded_fit(
        data.x.values, data.y.values[:, None], data, sea.values, bandwidth, **options
    )
    found = data.smooth.local_poly(YX, bandwidth, mask=sea, **options)
    assert_within_bound(found.values.ravel(), exact)
    assert abs(found - data.where(sea).smooth.local_poly(YX, bandwidth, **options)).max() > 0.01


def test_a_periodic_axis_in_any_order(rng):
    data, sea = plane(rng)
    x, y = data.x.values, data.y.values[:, None]
    exact = flooded_fit(x, y, data, sea.values, 3.7, ring=True, period=[17, 0])
    for order in (np.arange(17), rng.permutation(17)):
        found = data[:, order].smooth.local_poly(YX, 3.7, period={"x": 17}, mask=sea[:, order])
        assert_within_bound(found.sortby("x").values.ravel(), exact)


@pytest.mark.parametrize("is_bent", [False, True])
def test_sphere_against_flood_fill(rng, is_bent):
    data, sea = (bend(one) if is_bent else one for one in globe(rng))
    lat, lon = (one.values for one in xr.broadcast(data.lat, data.lon))
    areas = band_areas(np.linspace(77, -77, 15))[:, None] + 0 * lon
    data = data.assign_coords(area=(data.dims, areas)).assign_attrs(cell_measures="area: area")
    options = {"degree": 0, "fill_gaps": True}
    exact = flooded_fit(
        lon, lat, data, sea.values, 3.9e6, True, sphere=True, weights=areas, **options
    )
    found = data.smooth.local_poly(data.dims, "3900km", mask=sea, **options)
    assert_within_bound(found.values.ravel(), exact)


def two_seas(rng, size=24):
    """Constant seas whose cells touch at the corners, with land that holds nonsense."""
    j, i = np.indices((size, size))
    coords = {"lat": np.arange(size) / 2, "lon": np.arange(size) / 2}
    truth = xr.DataArray(np.select([i > j, i < j], [10.0, -3.0], np.nan), coords)
    return truth.where(rng.random(truth.shape) > 0.2).where(i != j, 1e30), truth


@pytest.mark.parametrize("is_bent", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda data, **k: data.smooth.gaussian(bandwidth="120km", **k),
        lambda data, **k: data.smooth.gaussian(bandwidth="2000km", **k),
        lambda data, **k: data.smooth.local_poly(bandwidth="300km", iterations=1, **k),
        lambda data, **k: data.smooth.local_poly(neighbors=5, **k),
        lambda data, **k: data.smooth.local_poly(neighbors="enclosing", kernel="uniform", **k),
        lambda data, **k: data.smooth.lowess(frac=0.1, **k),
        lambda data, **k: data.smooth.quantile(bandwidth="300km", q=0.1, **k),
        lambda data, **k: data.smooth.fit(bandwidth="300km", noise="white", **k).estimate,
    ],
)
def test_two_seas_stay_constant(rng, call, is_bent):
    data, truth = (bend(one) if is_bent else one for one in two_seas(rng))
    found = call(data, dim=data.dims, mask=truth.notnull(), fill_gaps=True)
    assert found.where(truth.isnull()).count() == 0
    assert found.count() > data.where(truth.notnull()).count() + 50
    assert abs(found - truth).max() < 1e-9


def test_moments_and_kernels_keep_to_their_sea(rng):
    data, truth = two_seas(rng)
    sea = truth.notnull()
    assert (data.smooth.std(GLOBE, "300km", mask=sea, ddof=1).fillna(0) == 0).all()
    noisy = data + rng.normal(size=data.shape)
    upper = sea & (truth > 0)
    for call in (xsmooth.var, lambda *a, **k: xsmooth.corr(*a, other=noisy**2, **k)):
        both, alone = (
            call(noisy, GLOBE, "300km", mask=sea),
            call(noisy.where(upper), GLOBE, "300km"),
        )
        xr.testing.assert_allclose(both.where(upper), alone)
    at = {"lat": [5.1, 5.9], "lon": 5.9}
    rows = noisy.smooth.equivalent_kernel(GLOBE, "300km", at=at, mask=sea)
    alone = noisy.where(upper).smooth.equivalent_kernel(GLOBE, "300km", at=at)
    xr.testing.assert_allclose(rows[0], alone[0])
    assert rows[1].isnull().all()


def test_currents_keep_to_their_sea(rng):
    data, truth = two_seas(rng)
    flow, upper = xr.Dataset({"u": data + data.lat, "v": data * data.lon}), truth > 0
    for call, names in (
        (xsmooth.local_poly, {"vectors": [("u", "v")]}),
        (xsmooth.curl, {"vector": ("u", "v")}),
    ):
        both = call(flow, GLOBE, "300km", mask=truth.notnull(), **names)
        alone = call(flow.where(upper), GLOBE, "300km", **names)
        xr.testing.assert_allclose(both.where(upper), alone, atol=1e-14)


def test_inference_is_that_of_each_sea_alone(rng):
    data, truth = two_seas(rng)
    noisy, sea, upper = data + rng.normal(size=data.shape), truth.notnull(), truth > 0
    options = {"dim": GLOBE, "bandwidth": "300km", "noise": "white"}
    both, alone = noisy.smooth.fit(mask=sea, **options), noisy.where(upper).smooth.fit(**options)
    xr.testing.assert_allclose((both.stderr / both.sigma).where(upper), alone.stderr / alone.sigma)
    assert 0.9 < both.sigma < 1.1
    options = {"dim": GLOBE, "candidates": ["100km", "600km"], "noise": "white"}
    with pytest.warns(UserWarning, match="is the smallest"):
        noisy.where(sea).smooth.select_bandwidth(**options)
    with pytest.warns(UserWarning, match="is the largest"):
        noisy.smooth.select_bandwidth(mask=sea, **options)


def test_neighbors_are_counted_among_the_joined_cells(rng):
    data, sea = plane(rng)
    data = data.assign_coords(x=data.x + rng.random(17) / 3, y=data.y + rng.random(13) / 3)
    found = data.smooth.nadaraya_watson(
        YX, neighbors=9, kernel="uniform", mask=sea.copy().assign_coords(data.coords)
    )
    for home in zip(*np.nonzero(sea.values & data.notnull().values), strict=True):
        distances = np.hypot(data.y - data.y[home[0]], data.x - data.x[home[1]]).values
        for radius in np.sort(distances, axis=None):
            values = data.values[flood(sea.values & (distances <= radius), home)]
            if np.isfinite(values).sum() >= 9:
                break
        assert found[home] == pytest.approx(np.nanmean(values))


def test_cut_windows_are_found_all_along_a_row(rng):
    """With a bandwidth for each target, every window is flooded by itself."""
    data, _ = globe(rng, (30, 140))
    sea = data.copy(data=ndimage.gaussian_filter(rng.normal(size=data.shape), 2) < 0.08)
    for columns in (140, 135, 70):
        some, mask = data[:, :columns], sea[:, :columns]
        each = xr.full_like(some, 300).assign_attrs(units="km")
        found = some.smooth.gaussian(GLOBE, "300km", mask=mask)
        xr.testing.assert_allclose(found, some.smooth.gaussian(GLOBE, each, mask=mask))


def test_at_lies_in_the_nearest_cell(rng):
    data, sea = plane(rng)
    at = {"y": rng.uniform(0, 13, 9), "x": rng.uniform(0, 16, 9)}
    found = data.smooth.nadaraya_watson(YX, 3.7, at=at, mask=sea, extrapolate=True)
    x, y = np.meshgrid(data.x, data.y)
    for j, i in np.ndindex(found.shape):
        target = at["x"][i], at["y"][j]
        home = round(target[1] / 1.1), round(target[0])
        kept = np.where(flood(sea.values & window_of(x, y, target, 3.7), home), data, np.nan)
        expected = np.nan
        if np.isfinite(kept).any():
            expected = brute_force([x, y], kept, 3.7, degree=0, at=target, extrapolate=True).values[
                0
            ]
        np.testing.assert_allclose(found[j, i], expected, atol=1e-12)


@pytest.mark.parametrize("options", [{"bandwidth": 2.5}, {"neighbors": 6, "fill_gaps": True}])
def test_away_from_land_nothing_changes(rng, options):
    data, _ = plane(rng, (20, 30))
    x, y = xr.broadcast(data.x, data.y)
    skewed = data.assign_coords(u=x + 1.9 * y, v=y / 4)  # Its windows touch only at corners.
    for one, names in ((data, True), (skewed, ["u", "v"])):
        call = {"dim": YX, "use_coordinate": names, **options}
        found = one.smooth.local_poly(mask=data.x > 0, **call)
        xr.testing.assert_allclose(found[:, 25:], one[:, 1:].smooth.local_poly(**call)[:, 24:])


def test_a_mask_by_level_and_a_fit_through_time(rng):
    data, truth = two_seas(rng)
    levels = xr.concat([truth.notnull(), truth > 0, truth.notnull()], "level")
    cube = (data + xr.DataArray(rng.normal(size=(2, 3, 24, 24)), dims=["t", "level", *GLOBE])).T
    for call in (xsmooth.local_poly, lambda *a, **k: xsmooth.quantile(*a, q=0.3, **k)):
        found = call(cube, GLOBE, "200km", mask=levels)
        for level in range(3):
            one = call(cube.isel(level=level), GLOBE, "200km", mask=levels[level])
            xr.testing.assert_allclose(found.isel(level=level), one)
    movie = cube.isel(t=0).assign_coords(level=[0.0, 1, 2])
    call = {"dim": ["level", *GLOBE], "bandwidth": {tuple(GLOBE): "70km", "level": 1}}
    for mask in (levels, levels[0]):
        found = movie.smooth.gaussian(mask=mask, **call)
        alone = movie.where(mask & (truth > 0)).smooth.gaussian(**call)
        xr.testing.assert_allclose(found.where(truth > 0), alone)


def test_repeated_columns_and_a_fold_are_crossed(rng):
    data, sea = (bend(one) for one in globe(rng))
    call = {"dim": data.dims, "bandwidth": "3900km", "degree": 0}
    data = data.assign_coords(area=xr.ones_like(data.lat)).assign_attrs(cell_measures="area: area")
    columns = np.r_[-1:31] % 30
    inner = xr.DataArray(np.isin(np.arange(32), [0, 31], invert=True), dims="i")
    found = data[:, columns].smooth.local_poly(mask=sea[:, columns] & inner, **call)
    interior = {"i": slice(1, -1)}
    weights = xr.DataArray(np.where(np.isin(np.arange(30), [0, 29]), 0.5, 1), dims="i")
    expected = data.smooth.local_poly(mask=sea, weights=weights, **call)
    xr.testing.assert_allclose(found.isel(interior), expected)

    data, sea = plane(rng, (12, 10))
    x, y = np.meshgrid(data.x, data.y)

    def folded(array):  # The upper half lies beside the lower, upside down.
        return np.hstack([array[:6], np.asarray(array)[:5:-1, ::-1]])

    coords = {"u": (YX, folded(x)), "v": (YX, folded(y))}
    found = xr.DataArray(folded(data), coords, YX).smooth.local_poly(
        YX, 3.7, use_coordinate=["u", "v"], mask=xr.DataArray(folded(sea), dims=YX)
    )
    np.testing.assert_allclose(found, folded(data.smooth.local_poly(YX, 3.7, mask=sea)), atol=1e-9)


def test_on_scattered_points_it_only_excludes(rng):
    y, x, values, draw = rng.random((4, 200))
    data = xr.DataArray(values, {"y": ("point", y), "x": ("point", x)}, "point")
    keep, call = data.copy(data=draw > 0.3), {"bandwidth": 0.3, "use_coordinate": YX}
    for more in ({"fill_gaps": True}, {"at": {"y": [0.4, 0.5], "x": [0.3]}}):
        expected = data.where(keep).smooth.local_poly("point", **call, **more)
        found = data.smooth.local_poly("point", mask=keep, **call, **more)
        xr.testing.assert_allclose(found, expected if "at" in more else expected.where(keep))


@settings(max_examples=12)
@given(
    chunks=st.tuples(st.integers(3, 15), st.integers(5, 60)),
    is_bent=st.booleans(),
    columns=st.sampled_from([60, 57, 20]),
    lazy=st.sampled_from(["data", "mask", "both"]),
)
def test_any_chunking(chunks, is_bent, columns, lazy):
    arrays = (one[8:22, :columns] for one in globe(np.random.default_rng(1), (30, 60)))
    data, sea = (bend(one) if is_bent else one for one in arrays)
    call = {"dim": data.dims, "bandwidth": "2900km", "fill_gaps": True}
    expected = data.smooth.local_poly(mask=sea, **call)
    data = data if lazy == "mask" else data.chunk(dict(zip(data.dims, chunks, strict=True)))
    found = data.smooth.local_poly(mask=sea if lazy == "data" else sea.chunk(7), **call)
    assert found.chunks
    xr.testing.assert_allclose(found.compute(), expected, rtol=1e-8)


def test_bad_masks(rng):
    data, sea = plane(rng)
    for mask, error, message in [
        (sea.values, TypeError, "mask must be a DataArray"),
        (sea * 1, TypeError, "mask must be boolean, not int.*mask == 1"),
        (sea[1:], ValueError, "mask is not aligned"),
        (sea.assign_coords(x=sea.x + 0.5), ValueError, "mask is not aligned"),
        (sea.expand_dims(level=2), ValueError, r"mask has the dimensions \['level'\]"),
    ]:
        with pytest.raises(error, match=message):
            data.chunk(5).smooth.gaussian(YX, 2, mask=mask)
    bent, its_sea = (bend(one) for one in globe(rng))
    with pytest.raises(ValueError, match="mask is not aligned.*differ"):
        bent.smooth.gaussian(bent.dims, "900km", mask=its_sea[::-1])
    with pytest.raises(ValueError, match=r"several dimensions.*where\(mask\)"):
        data.smooth.gaussian("x", 2, mask=sea)
    assert data.smooth.gaussian(YX, 2, mask=sea & False, fill_gaps=True).isnull().all()
