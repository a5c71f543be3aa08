"""The growth rate of CO2 at Mauna Loa and the size of its seasonal cycle, from one regression."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from statsmodels.datasets import co2

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the picture")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

weekly = xr.DataArray(co2.load().data["co2"].rename_axis("time"), attrs={"units": "ppm"})
options = {"deriv": 1, "datetime_unit": "year", "fill_gaps": True}
fit = weekly.smooth.local_regression("time", "2 years", harmonics=2, **options)
line_alone = weekly.smooth.local_poly("time", "2 years", **options)
amplitude = np.hypot(*fit.coefficients.sel(term=["sin1", "cos1"]).values)

figure, (top, bottom) = plt.subplots(
    2, figsize=(9, 6), sharex=True, height_ratios=[2, 1], layout="constrained"
)
top.plot(fit.time, line_alone, color="0.65", linewidth=1, label="a local line alone")
top.plot(fit.time, fit.trend, color="C3", linewidth=2, label="with two annual harmonics")
top.set(title="CO₂ at Mauna Loa, 2 years each way", ylabel="Growth (ppm per year)")
top.legend(frameon=False, loc="upper left")
bottom.plot(fit.time, amplitude)
bottom.set(xlabel="Year", ylabel="Annual amplitude (ppm)")
figure.savefig(output / "co2_growth.png", dpi=100)
print(f"Growth at the end: {fit.trend[-1].item():.2f} ppm per year")
print(f"Picture: {output / 'co2_growth.png'}")
