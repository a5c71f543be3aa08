"""Smoothed records as their keepers publish them, each to its printed precision."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose


@pytest.fixture
def table(data_folder):
    return lambda name, **options: pd.read_csv(data_folder / "tables" / f"{name}.csv", **options)


@pytest.mark.parametrize("dated", [False, True])
def test_gistemp(table, series, dated):
    rows = table("gistemp_graph", skiprows=1)
    years = (pd.to_datetime(rows.Year.astype(str), format="%Y") if dated else rows.Year).values
    result = series(rows.No_Smoothing, years, 30).smooth.lowess("x", neighbors=10, iterations=3)
    assert_allclose(result, rows["Lowess(5)"], rtol=0, atol=0.0051)


def test_de_bilt(table, series):
    rows = table("knmi_debilt_climatrend")
    data = series(rows.temp_avg, rows.YYYY.values, 25)
    trend = data.smooth.lowess("x", neighbors=42, iterations=0)
    assert_allclose(trend, rows.knmi_R_script_loess, rtol=0, atol=1e-10)
    normal = data.smooth.running_mean("x", window=30, align="trailing")
    assert_allclose(normal, rows["30_yr_average"], rtol=0, atol=1e-10)


@pytest.mark.parametrize("window", [12, "1 year"])
def test_smoothed_sunspot_number(table, series, window):
    monthly, smoothed = (
        table(name, sep=";", header=None)[3].replace(-1, np.nan)
        for name in ("SN_m_tot_V2.0", "SN_ms_tot_V2.0")
    )
    months = xr.date_range("1749-01", periods=len(monthly), freq="MS")
    result = series(monthly, months, 500).smooth.running_mean("x", window=window)
    assert_allclose(result, smoothed, rtol=0, atol=0.0501)
