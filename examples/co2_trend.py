"""The trend and growth rate of CO2 at Mauna Loa, from weekly samples with gaps."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import xarray as xr
from statsmodels.datasets import co2

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the picture")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

weekly = xr.DataArray(co2.load().data["co2"].rename_axis("time"), attrs={"units": "ppm"})
seasons = weekly.smooth.local_poly("time", "3 months", degree=2, fill_gaps=True)
# Unlike local_poly, fit takes the seasonal cycle out first, so it cannot leak in at the ends.
trend = weekly.smooth.fit("time", "3 years", fill_gaps=True).estimate
growth = weekly.smooth.fit("time", "3 years", deriv=1, datetime_unit="year", fill_gaps=True)

figure, (top, bottom) = plt.subplots(
    2, figsize=(9, 6), sharex=True, height_ratios=[2, 1], layout="constrained"
)
top.plot(weekly.time, weekly, ".", color="0.6", markersize=2, label="weekly samples")
top.plot(seasons.time, seasons, linewidth=0.7, label="quadratic, 3 months each way")
top.plot(trend.time, trend, color="C3", linewidth=2, label="trend, 3 years each way")
top.set(title="CO₂ at Mauna Loa", ylabel="CO₂ (ppm)")
top.legend(frameon=False)
bottom.fill_between(growth.time, growth.lower, growth.upper, color="C3", alpha=0.25, linewidth=0)
bottom.plot(growth.time, growth.estimate, color="C3")
bottom.set(xlabel="Year", ylabel="Growth (ppm per year)", ylim=(0, None))
figure.savefig(output / "co2_trend.png", dpi=100)
print(f"Picture: {output / 'co2_trend.png'}")
