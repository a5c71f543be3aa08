"""Fill cloud gaps in a synthetic vegetation index, and leave a long outage open."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the picture")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

rng = np.random.default_rng(0)
time = xr.date_range("2020", "2023", freq="5D")
truth = 0.2 + 0.6 * np.exp(-(((time.day_of_year.to_numpy() - 195) / 65) ** 2))
cloudy = xr.DataArray(rng.random(time.size) < 0.4, {"time": time})
ndvi = xr.where(
    cloudy, truth * rng.uniform(0, 0.6, time.size), truth + rng.normal(0, 0.02, time.size)
)
ndvi.loc["2021-08-15":"2021-12-15"] = np.nan

filled = ndvi.smooth.local_poly(
    "time", "50D", degree=2, kernel="tricube", weights=~cloudy, fill_gaps=True, max_gap="60D"
)

figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
axes.plot(time, ndvi.where(~cloudy), "o", color="C2", markersize=3, label="clear")
axes.plot(time, ndvi.where(cloudy), "x", color="0.65", markersize=4, label="cloudy (weight 0)")
axes.plot(time, truth, ":", color="0.3", linewidth=1, label="truth")
axes.plot(time, filled, color="C3", label="filled")
axes.set(title="Gaps of up to 60 days are filled", ylabel="NDVI")
figure.legend(loc="outside lower center", ncols=4, frameon=False)
figure.savefig(output / "fill_gaps.png", dpi=100)
print(f"Picture: {output / 'fill_gaps.png'}")
