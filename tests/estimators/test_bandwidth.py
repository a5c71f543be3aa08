"""`select_bandwidth` and `bandwidth="auto"`."""

import dask.array as dsa
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import optimize

from dense import ar1_noise
from reference import least_squares_row, reference

pytestmark = pytest.mark.filterwarnings("ignore:the chosen bandwidth")


@pytest.fixture
def sines(rng):
    days = xr.date_range("2001", periods=200)
    values = 2 * np.sin(np.arange(200) / 12) + ar1_noise(rng, 0.4, (6, 200))
    values[rng.random(values.shape) < 0.2] = np.nan
    return xr.DataArray(values, {"s": list("abcdef"), "time": days})


def left_out_error(x, y, w, bandwidth, degree):
    errors = []
    for i in range(len(x)):
        near = (np.abs(x - x[i]) < bandwidth) & (np.arange(len(x)) != i)
        offsets = x[near] - x[i]
        kernel = w[near] * (1 - (offsets / bandwidth) ** 2)
        row = least_squares_row(offsets, kernel, min(degree, len(set(offsets)) - 1))
        errors.append(y[i] - row @ y[near])
    return np.average(np.square(errors), weights=w)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("count", [1, 5])
def test_white_scores_match_brute_force(rng, degree, count):
    x = np.arange(70) + rng.uniform(-0.2, 0.2, 70)
    y, w = np.sin(x / 6) + rng.normal(size=(count, 70)), rng.uniform(0.5, 2, (count, 70))
    y[:, 30] = np.nan
    data, candidates = xr.DataArray(y, {"x": x}, ("s", "x")), [2.5, 7, 40]
    options = {"candidates": candidates, "degree": degree, "noise": "white", "per_series": True}
    ok = np.isfinite(y[0])
    x, y, first = x[ok], y[0, ok], w[0, ok]
    expected = {"loo": [], "gcv": [], "aicc": []}
    for h in candidates:
        exact = reference(x, y, h, degree=degree, weights=first)
        variance, dof = np.mean(first * (y - exact.values) ** 2), np.trace(exact.rows)
        expected["loo"].append(left_out_error(x, y, first, h, degree))
        expected["gcv"].append(variance / (1 - dof / 69) ** 2)
        expected["aicc"].append(np.log(variance) + 1 + 2 * (dof + 1) / (69 - dof - 2))
    for name, scores in expected.items():
        found = data.smooth.select_bandwidth(
            "x", criterion=name, weights=data.copy(data=w), **options
        )
        np.testing.assert_allclose(found.score[0], scores, rtol=1e-8, err_msg=name)
        assert found.bandwidth[0] == candidates[np.argmin(scores)]


@pytest.mark.parametrize("even", [True, False])
def test_ar1_score_matches_its_formula(rng, even):
    x = np.flatnonzero(rng.random(200) < 0.75)
    x = x + (0.0 if even else rng.uniform(-0.4, 0.4, len(x)))
    y = np.sin(x / 20) + ar1_noise(rng, 0.6, len(x))
    exact = reference(x, y, 20)
    r = y - exact.values

    def profile(log_tau):
        a = np.exp(-np.diff(x) / np.exp(log_tau))
        s = r[0] ** 2 + np.sum((r[1:] - a * r[:-1]) ** 2 / (1 - a**2))
        cost = 1.5 * np.exp(log_tau) / np.median(np.diff(x))
        return np.log(s / len(x)) + (np.log(1 - a**2).sum() + cost) / len(x)

    least = optimize.minimize_scalar(profile, bounds=(-2, 5)).fun
    expected = np.exp(least) / (1 - 1.8 * np.trace(exact.rows) / len(x)) ** 2
    found = xr.DataArray(y, {"x": x}).smooth.select_bandwidth("x", candidates=[20])
    np.testing.assert_allclose(found.score, [expected], rtol=1e-5 if even else 2e-3)


@pytest.mark.parametrize("per_series", [False, True])
def test_local_poly_takes_the_choice(sines, stored, per_series):
    data = stored(sines, 70)
    choice = data.smooth.select_bandwidth("time", per_series=per_series)
    assert choice.bandwidth.dims == ("s",) * per_series
    assert choice.score.dims == (*choice.bandwidth.dims, "candidate")
    xr.testing.assert_identical(choice.at_limit.compute(), xr.zeros_like(choice.at_limit).compute())
    first = choice.bandwidth.values.flat[0]
    smoothed = data.smooth.local_poly("time", choice.bandwidth)
    xr.testing.assert_allclose(smoothed[0], sines[0].smooth.local_poly("time", first))


@pytest.mark.parametrize(
    "options",
    [{}, {"deriv": 1}, {"iterations": 2}, {"at": ["2001-03-04"]},
     {"kernel": "gaussian", "degree": 0}, {"period": "75D"}, {"use_coordinate": False}],
)  # fmt: skip
def test_auto_is_the_default_choice(sines, stored, options):
    at_samples = {name: value for name, value in options.items() if name != "at"}
    chosen = sines.smooth.select_bandwidth("time", **at_samples).bandwidth
    result = stored(sines, 120).smooth.local_poly("time", "auto", **options)
    xr.testing.assert_allclose(result, sines.smooth.local_poly("time", chosen, **options))


def test_auto_chooses_for_each_variable(sines, rng):
    ds = xr.Dataset({"wavy": sines, "flat": sines.copy(data=rng.normal(size=sines.shape))})
    result = ds.smooth.local_poly("time", "auto")
    for name in ds:
        xr.testing.assert_allclose(result[name], ds[name].smooth.local_poly("time", "auto"))


def test_lazy_search_reads_each_chunk_once(sines, computes):
    reads = []

    def read(block):
        reads.append(block.shape)
        return block

    lazy = sines.chunk(s=2, time=50)
    lazy.data = dsa.map_blocks(read, lazy.data, meta=lazy.data._meta)
    choice, smoothed = lazy.smooth.select_bandwidth("time"), lazy.smooth.local_poly("time", "auto")
    assert computes.count == 0 and smoothed.chunks == lazy.chunks
    xr.testing.assert_allclose(choice.compute(), sines.smooth.select_bandwidth("time"))
    assert len(reads) == lazy.data.npartitions


def test_auto_on_a_cluster(sines, client):
    result = sines.chunk(s=2, time=30).smooth.local_poly("time", "auto")
    xr.testing.assert_allclose(result, sines.smooth.local_poly("time", "auto"))


def test_positions_per_series_and_any_order(sines, rng):
    expected = sines.smooth.select_bandwidth("time")
    shuffled = sines.isel(time=rng.permutation(200))
    xr.testing.assert_allclose(shuffled.smooth.select_bandwidth("time"), expected)
    positions = shuffled.time.broadcast_like(shuffled)
    xr.testing.assert_allclose(
        shuffled.smooth.select_bandwidth("time", use_coordinate=positions), expected
    )


@pytest.mark.parametrize("per_series", [False, True])
@pytest.mark.parametrize("dates", [False, True])
def test_auto_on_lazy_positions(sines, computes, per_series, dates):
    when = sines.time if dates else sines.time.dt.dayofyear**1.2
    data = sines.assign_coords(when=when.broadcast_like(sines) if per_series else when)
    result = data.chunk(s=4, time=70).smooth.local_poly("time", "auto", use_coordinate="when")
    assert computes.count == 0
    expected = data.smooth.local_poly("time", "auto", use_coordinate="when")
    xr.testing.assert_allclose(result, expected)


def test_candidates_rest_on_a_bounded_number_of_positions(sines, monkeypatch):
    positions = sines.copy(data=np.outer([1, 5, 5, 5, 5, 5], np.arange(200.0)))

    def candidates(series):
        choice = sines[series].smooth.select_bandwidth("time", use_coordinate=positions[series])
        return choice.candidate.values.tolist()

    of_the_first, of_all = candidates(0), candidates(np.s_[:])
    monkeypatch.setattr("xsmooth._estimators.candidates._MOST_POSITIONS", 200)
    assert candidates(np.s_[:]) == of_the_first != of_all


def test_the_choice_is_the_same_in_nanoseconds(sines):
    fast = sines.assign_coords(time=np.arange(200).astype("m8[ns]") * 100)
    steps = fast.smooth.select_bandwidth("time").bandwidth / np.timedelta64(100, "ns")
    assert steps == sines.smooth.select_bandwidth("time").bandwidth / np.timedelta64(1, "D")


def test_no_series_at_all(sines, stored):
    nothing = stored(sines[:0], 70)
    with pytest.warns(UserWarning, match="too short"):
        assert nothing.smooth.local_poly("time", "auto").values.shape == (0, 200)
        assert nothing.smooth.select_bandwidth("time").at_limit.values


def test_the_whole_choice_is_no_bandwidth(sines):
    with pytest.raises(TypeError, match=r"pass its \.bandwidth"):
        sines.smooth.local_poly("time", sines.smooth.select_bandwidth("time"))


def test_short_sines_each_get_a_candidate(rng):
    data = xr.DataArray(np.sin(np.arange(25) / 3) + rng.normal(size=(200, 25)), dims=("s", "x"))
    choice = data.smooth.select_bandwidth("x", per_series=True)
    assert (choice.bandwidth > 0).all() and choice.bandwidth.isin(choice.candidate).all()


@pytest.mark.filterwarnings("error")
def test_empty_constant_and_sparse_series_do_not_decide(sines, stored):
    odd = sines.copy()
    odd[0], odd[1], odd[2, 4:] = np.nan, 271.35, np.nan
    odd = stored(odd, 100)
    expected = sines[3:].smooth.select_bandwidth("time").bandwidth
    assert odd.smooth.select_bandwidth("time").bandwidth == expected
    choice = odd.smooth.select_bandwidth("time", per_series=True).compute()
    assert choice.bandwidth.isnull().values.tolist() == [True] + [False] * 5
    assert choice.at_limit.values.tolist() == [False, True, True, False, False, False]
    assert (odd.smooth.fit("time", choice.bandwidth.where(~choice.at_limit)).sigma[3:] > 0).all()


@pytest.mark.parametrize(
    ("candidates", "words"),
    [(["3D", "4D"], "largest.*noise='white'"), (["1D", "40D", "60D"], "smallest")],
)
def test_a_choice_at_an_end_is_told(sines, candidates, words):
    with pytest.warns(UserWarning, match=words):
        assert sines.smooth.select_bandwidth("time", candidates=candidates).at_limit


@pytest.mark.filterwarnings("ignore:each window")
@pytest.mark.parametrize("length", [0, 1, 7])
def test_a_short_series_is_told(rng, length):
    with pytest.warns(UserWarning, match="too short"):
        result = xr.DataArray(rng.normal(size=length), dims="x").smooth.local_poly("x", "auto")
    assert result.notnull().sum() == length


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"candidates": []}, ValueError, "empty"),
        ({"candidates": "5D"}, TypeError, "list"),
        ({"candidates": [5, 10]}, TypeError, "duration"),
        ({"candidates": ["-5D"]}, ValueError, "positive"),
        ({"candidates": ["1e30 years"]}, ValueError, "shorter"),
        ({"criterion": "loo"}, ValueError, "noise='white'"),
        ({"criterion": "bic"}, ValueError, "gcv"),
        ({"per_series": "yes"}, TypeError, "per_series"),
        ({"bandwidth": "5D"}, TypeError, "bandwidth"),
    ],
)
def test_bad_arguments(sines, options, error, words):
    with pytest.raises(error, match=words):
        sines.smooth.select_bandwidth("time", **options)


def test_gistemp_gets_decades(data_folder):
    table = pd.read_csv(data_folder / "tables/gistemp_graph.csv", skiprows=1)
    data = xr.DataArray(table.iloc[:, 1].values, {"year": table.iloc[:, 0].values})
    assert 10 <= data.smooth.select_bandwidth("year").bandwidth <= 35


def test_mauna_loa_keeps_its_seasons():
    co2 = pytest.importorskip("statsmodels.datasets.co2").load_pandas().data.co2
    data = xr.DataArray(co2.values, {"time": co2.index.values})
    trend = data.smooth.local_poly("time", "3 years")

    def amplitude(series):
        return np.ptp((series - trend).groupby("time.month").mean().values)

    assert amplitude(data.smooth.local_poly("time", "auto")) > 0.9 * amplitude(data)


def test_fit_chooses_under_its_own_noise(rng):
    data = xr.DataArray(ar1_noise(rng, 0.8, 400), dims="x")
    white, ar1 = (
        data.smooth.select_bandwidth("x", noise=one).bandwidth for one in ("white", "ar1")
    )
    assert white < ar1 / 10
    found = data.smooth.fit("x", "auto", noise="white").estimate
    xr.testing.assert_allclose(found, data.smooth.local_poly("x", white))


@pytest.mark.parametrize(
    ("freq", "calendar", "cycle"),
    [("MS", "standard", 12), ("MS", "360_day", 12), ("2h", "noleap", 12),
     ("16D", "standard", 365.2425 / 16)],
)  # fmt: skip
def test_a_cycle_of_few_samples_is_kept(rng, stored, freq, calendar, cycle):
    time = xr.date_range("1990", periods=360, freq=freq, calendar=calendar)
    wave = xr.DataArray(np.sin(2 * np.pi * np.arange(360) / cycle), {"time": time})
    data = wave + xr.DataArray(ar1_noise(rng, 0.5, (360, 4)) / 2, dims=("time", "s"))
    data[:, 0] = np.nan
    found = stored(data.where(rng.random(data.shape) > 0.2), 100).smooth.local_poly("time", "auto")
    assert (found * wave).mean() / (wave**2).mean() > 0.85


@pytest.mark.parametrize("cycle", [7, 12.42, 25])
@pytest.mark.parametrize("axis", ["even", "absent rows", "per series", "periodic"])
def test_a_cycle_of_any_period_is_kept(rng, stored, cycle, axis):
    x = np.arange(600.0)[rng.random(600) > 0.2 * (axis == "absent rows")]
    wave = xr.DataArray(np.sin(2 * np.pi * x / cycle), {"x": x})
    data = wave + xr.DataArray(ar1_noise(rng, 0.3, (len(x), 3)) / 1.5, dims=("x", "s"))
    data[:, 0] = np.nan
    options = {
        "per series": {"use_coordinate": data.x + xr.DataArray([0, 5, 9], dims="s")},
        "periodic": {"period": 600},
    }.get(axis, {})
    gappy = stored(data.where(rng.random(data.shape) > 0.1), 100)
    found = gappy.smooth.local_poly("x", "auto", **options)
    assert (found * wave).mean() / (wave**2).mean() > 0.75


@pytest.mark.parametrize("phi", [0, 0.7, 0.98])
@pytest.mark.parametrize("size", [40, 300])
def test_noise_has_no_cycle_of_any_period(rng, monkeypatch, phi, size):
    data = xr.DataArray(ar1_noise(rng, phi, (300, size)), dims=("s", "x"))
    searched = data.smooth.select_bandwidth("x", per_series=True).score.values
    monkeypatch.setattr("xsmooth._stats.selection.detect_cycles", lambda *_: [])
    plain = data.smooth.select_bandwidth("x", per_series=True).score.values
    assert (searched == plain).all(axis=1).mean() >= 0.99


def test_noise_is_not_taken_for_a_cycle(rng):
    time = xr.date_range("1990", periods=120, freq="MS")
    data = xr.DataArray(ar1_noise(rng, 0.7, (200, 120)), {"time": time}, ("s", "time"))
    dated, counted = (
        data.smooth.select_bandwidth("time", per_series=True, use_coordinate=flag).score.values
        for flag in (True, False)
    )
    assert np.isclose(dated, counted).all(axis=1).mean() > 0.98


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("upper", [np.arange(5, 230, 10), np.geomspace(2, 220, 40)])
def test_a_thermocline_is_kept(rng, noise, upper):
    depth = np.r_[upper, np.geomspace(240, 4500, 17)]
    truth = 3 + 10 * np.exp(-depth / 700) + 7 * (1 - np.tanh((depth - 90) / 30))
    data = xr.DataArray(truth + noise * rng.normal(size=len(depth)), {"depth": depth})
    assert abs(data.smooth.local_poly("depth", "auto") - truth).max() < 0.6


@pytest.mark.parametrize("width", [1, 8])
def test_a_spike_does_not_move_the_choice(rng, width):
    clean = xr.DataArray(np.sin(np.arange(2000) / 40) + 0.1 * rng.normal(size=2000), dims="x")
    spiked = clean.copy()
    spiked[700 : 700 + width] = -90
    first, second = (one.smooth.select_bandwidth("x").bandwidth for one in (clean, spiked))
    assert first == second


def test_real_choices(data_folder):
    cast = pd.read_csv(data_folder / "series/ctd_raw_cast.csv").set_index("timeS").t090C.to_xarray()
    assert cast.smooth.select_bandwidth("timeS").bandwidth < 0.3
    with xr.open_dataset(data_folder / "cubes/o3_noleap_monthly_plev.nc") as ds:
        ozone = ds.o3[:240].load()
    assert ozone.smooth.select_bandwidth("time").bandwidth < np.timedelta64(92, "D")


@pytest.mark.filterwarnings("ignore:phi is at its cap")
@pytest.mark.parametrize("phi", [0.2, 0.9])
def test_fit_on_raw_months_has_a_band_as_wide_as_the_weather(rng, phi):
    time = xr.date_range("1960", periods=600, freq="MS")
    cycle = xr.DataArray(15 * np.sin(np.pi * np.arange(600) / 6), {"time": time})
    found = (cycle + xr.DataArray(ar1_noise(rng, phi, (600, 20)), dims=("time", "s"))).smooth.fit(
        "time", "auto"
    )
    assert abs(found.estimate - cycle).mean() < 1.5
    assert 1 < (found.upper - found.estimate).median() < 3
