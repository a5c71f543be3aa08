"""Sharp features, near ties, extreme numbers and users' kernels."""

import signal
import threading

import numpy as np
import pytest
import xarray as xr

from xsmooth._numba.batching import run_jobs, stop_if_interrupted


@pytest.mark.parametrize("copies", [1, 5])
def test_robust_passes_keep_a_thermocline(stored, rng, copies):
    p = xr.DataArray(np.arange(500.0), dims="p")
    truth = 12 + 6 * (1 - np.tanh((p - 30) / 5)) + 4 * np.exp(-p / 300)
    casts = truth + xr.DataArray(rng.normal(0, 0.005, (copies, 500)), dims=["cast", "p"])
    found = stored(casts, 250).smooth.lowess("p", neighbors=21)
    assert abs(found - truth).max() < 0.2
    rows = casts.smooth.equivalent_kernel(
        "p", neighbors=21, kernel="tricube", iterations=3, at=[28]
    )
    np.testing.assert_allclose((rows * casts).sum("p").squeeze(), found.isel(p=28))


def test_robust_passes_keep_a_front(stored, rng):
    truth = xr.DataArray(np.tile(6 * np.tanh((np.arange(120) - 30) / 4), (12, 1)), dims=["y", "x"])
    noisy = truth + rng.normal(0, 0.005, truth.shape)
    found = stored(noisy, 60).smooth.local_poly(["y", "x"], 5, iterations=3)
    assert abs(found - truth).max() < 0.2
    rows = noisy.smooth.equivalent_kernel(["y", "x"], 5, iterations=3, at={"y": [6], "x": [28]})
    np.testing.assert_allclose((rows * noisy).sum(), found[6, 28])


@pytest.mark.parametrize("delay", [14, 600, 3600])
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("dims", ["time", ["time", "x"]])
def test_repeated_scenes_give_the_slopes_of_tied_ones(stored, rng, delay, degree, dims):
    days = xr.date_range("2020", periods=73, freq="5D").repeat(2)
    time = days + np.tile([0, delay], 73).astype("timedelta64[s]")
    values = (
        0.5 + 0.3 * np.sin(days.day_of_year.values / 58)[:, None] + rng.normal(0, 0.003, (146, 40))
    )
    values[(rng.random((73, 40)) < 0.6).repeat(2, axis=0)] = np.nan
    scenes = stored(xr.DataArray(values, {"time": time, "x": np.arange(40.0)}), 50)
    window = ("20D", 1) if dims == "time" else ({"time": "20D", "x": 0.5}, {"time": 1})
    slopes = scenes.smooth.local_poly(dims, window[0], deriv=window[1], degree=degree).compute()
    assert abs(slopes).max() < 0.05
    assert slopes.count() > 0.9 * scenes.count()


def test_a_window_far_longer_than_the_axis_still_gives_slopes(series):
    np.testing.assert_allclose(series(np.arange(9.0)).smooth.local_poly("x", 1e6, deriv=1), 1)


@pytest.mark.parametrize(
    "kernel",
    [
        lambda u: np.where(u <= 0, np.exp(3 * u), 0),
        lambda u: 1.0 * (u <= 0),
        lambda u: np.where(u < 0, np.exp(3 * u), np.exp(-9 * u)),
    ],
)
def test_a_kernel_of_signed_offsets_is_refused(series, kernel):
    with pytest.raises(ValueError, match="distances"):
        series(np.arange(9.0)).smooth.local_poly("x", 3, kernel=kernel)


def test_kernels_made_in_a_loop_keep_their_own_variables(series, rng):
    data, results = series(rng.normal(size=12), size=6), []
    for power in 1, 2:
        results += [data.smooth.nadaraya_watson("x", 4, kernel=lambda u: 1 - u**power)]  # noqa: B023
    for found, name in zip(xr.concat(results, "k"), ["triangular", "epanechnikov"], strict=True):
        np.testing.assert_allclose(found, data.smooth.nadaraya_watson("x", 4, kernel=name))


def test_the_antipode_is_an_ordinary_distance(stored, rng):
    lat, lon = np.degrees(np.arcsin(rng.uniform(-1, 1, 300))), rng.uniform(0, 360, 300)
    lat[:20], lon[:20] = -lat[20:40], lon[20:40] + 180
    coords = {"lat": ("station", lat), "lon": ("station", lon)}
    data = xr.DataArray(rng.normal(size=300), coords, "station")
    found = stored(data, 150).smooth.knn("station", 300, use_coordinate=["lat", "lon"])
    np.testing.assert_allclose(found, float(data.mean()))


@pytest.mark.parametrize("spike", [1e20, -9.97e36])
def test_a_huge_spike_does_not_widen_a_robust_band(stored, rng, spike):
    noise = xr.DataArray(rng.normal(size=(30, 30)), dims=["y", "x"])
    noise[12, 17] = spike
    fit = stored(noise, 15).smooth.fit(["y", "x"], 4, iterations=6, noise="white")
    assert 0.1 < fit.stderr.compute().median() < 0.25


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_reaches_the_threads(request):
    # A process that a shell starts in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    stopped, both = [], threading.Barrier(2)

    def work(job):
        both.wait()
        try:
            for tick in range(500):
                if job == 0 and tick == 2:
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                threading.Event().wait(0.01)
                stop_if_interrupted()
        except KeyboardInterrupt:
            stopped.append(job)

    with pytest.raises(KeyboardInterrupt):
        run_jobs(work, [0, 1], 2)
    assert sorted(stopped) == [0, 1]


@pytest.mark.parametrize("dims", [["x"], ["y", "x"]])
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_weights_far_apart_still_reproduce_a_plane(stored, dims, degree):
    y, x = (xr.DataArray(np.arange(14.0), dims=dim) for dim in "yx")
    plane, heavy = 1000 + 3 * y - 2 * x, (y == x) | (x + y == 4)
    found = stored(plane, 7).smooth.local_poly(dims, 5, degree=degree, weights=1 + 1e200 * heavy)
    np.testing.assert_allclose(found, plane, 1e-9)


@pytest.mark.parametrize("size", [1e200, 1e-200])
@pytest.mark.parametrize("bandwidth", [9, "auto"])
def test_noise_that_cannot_be_squared_is_refused(series, rng, size, bandwidth):
    with pytest.raises(ValueError, match="too large or too small"):
        series(size * rng.normal(size=60), size=30).smooth.fit("x", bandwidth).compute()


def test_a_wavering_track_gives_no_slope_across_itself(stored, rng):
    along = np.arange(60.0)
    across = rng.normal(0, 0.02, 60)
    coords = {"x": ("n", along + across), "y": ("n", along - across)}
    track = stored(xr.DataArray(rng.normal(size=60), coords, "n"), 30)
    options = {"use_coordinate": ["x", "y"], "deriv": {"y": 1}}
    slopes = track.smooth.local_poly("n", 4, **options).compute()
    assert not (abs(slopes) > 10).any()
    plane = track.assign_coords(x=track.x + np.arange(60) % 2)
    plane = plane.copy(data=2 * plane.x.values + 3 * plane.y.values)
    np.testing.assert_allclose(plane.smooth.local_poly("n", 4, **options)[2:-2], 3)
