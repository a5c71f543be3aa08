"""Hot days: above the 90th percentile for the time of year, in a simulated warming climate."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from scipy.signal import lfilter

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the picture")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

time = xr.date_range("1961-01-01", "2020-12-31")
years = np.arange(len(time)) / 365.2425
winter = np.cos(2 * np.pi * (years - 0.05))
weather = lfilter([0.7], [1, -0.7], np.random.default_rng(0).standard_normal(len(time)))
warming = 0.07 * np.maximum(years - 28, 0)
tasmax = xr.DataArray(15 - 11 * winter + (3.5 + winter) * weather + warming, {"time": time})

base = slice("1961", "1990")
normal = tasmax.smooth.climatology(base=base)
cold, hot = tasmax.smooth.climatology(q=[0.1, 0.9], base=base)
is_hot = tasmax.smooth.anomalies(q=0.9, base=base) > 0
share = 100 * is_hot.groupby("time.year").mean()

figure, (top, bottom) = plt.subplots(
    2, figsize=(9, 6.5), height_ratios=[3, 2], layout="constrained"
)
last, marked = tasmax.sel(time="2020"), is_hot.sel(time="2020")
day = last.time.dt.dayofyear
top.fill_between(hot.dayofyear, cold, hot, color="0.87", label="10th to 90th percentile")
top.plot(normal.dayofyear, normal, color="0.3", label="mean of 1961 to 1990")
top.plot(day, last, linewidth=0.7, label="2020")
top.plot(day[marked], last[marked], ".", color="C3", label="hot days")
top.set(title="A simulated station", xlabel="Day of the year", ylabel="Daily maximum (°C)")
top.legend(frameon=False, loc="lower center")
bottom.bar(share.year, share, color=np.where(share.year <= 1990, "0.6", "C3"))
bottom.axhline(10, color="0.3", linewidth=1)
bottom.set(xlabel="Year (base period in grey)", ylabel="Hot days (%)")
figure.savefig(output / "hot_days.png", dpi=100)
print(f"Hot days in the base period: {is_hot.sel(time=base).mean().item():.1%}")
print(f"Picture: {output / 'hot_days.png'}")
