"""Where North America was warming around 1985 in a climate model, and where that is significant."""

import argparse
from pathlib import Path

import iris_sample_data
import matplotlib.pyplot as plt
import xarray as xr

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the picture")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

with xr.open_dataset(Path(iris_sample_data.path, "A1B_north_america.nc")) as ds:
    tas = ds.air_temperature.reset_coords(drop=True).load()

slope = {"deriv": 1, "datetime_unit": "decade"}
trend = tas.smooth.fit("time", "25 years", at="1985-06-01", **slope)
significant = trend.pvalue < 0.05

figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 4), width_ratios=[4, 3], layout="constrained"
)
trend.estimate.plot(ax=left, cmap="RdBu_r", center=0, cbar_kwargs={"label": "K per decade"})
dots = significant.stack(cell=["latitude", "longitude"])
left.plot(dots.longitude[dots], dots.latitude[dots], "k.", markersize=1.5)
left.set_title("Warming around 1985 (dots: p < 0.05)")

chicago = tas.sel(latitude=42, longitude=272, method="nearest")
left.plot(chicago.longitude, chicago.latitude, "o", color="gold", markeredgecolor="k")
chicago.smooth.plot.fit("time", "25 years", ax=right, **slope)
right.set(title="Near Chicago, with its 95% band", ylabel="K per decade")

figure.savefig(output / "warming_map.png", dpi=100)
print(f"Significant in {float(significant.mean()):.0%} of the cells")
print(f"Picture: {output / 'warming_map.png'}")
