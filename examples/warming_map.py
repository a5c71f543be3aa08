"""Where North America warmed from 1960 to 2020 in a model, and where that is significant."""

import argparse
from pathlib import Path

import iris_sample_data
import matplotlib.pyplot as plt
import xarray as xr

import xsmooth

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the picture")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

with xr.open_dataset(Path(iris_sample_data.path, "A1B_north_america.nc")) as ds:
    tas = ds.air_temperature.reset_coords(drop=True).load()

trend = tas.sel(time=slice("1960", "2020")).smooth.trend("time", datetime_unit="decade")
# Among 1813 cells some would pass by chance, so limit the share of false discoveries.
significant = xsmooth.fdr(trend.pvalue) < 0.1

figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 4), width_ratios=[4, 3], layout="constrained"
)
trend.slope.plot(ax=left, cmap="RdBu_r", center=0, cbar_kwargs={"label": "K per decade"})
dots = significant.stack(cell=["latitude", "longitude"])
left.plot(dots.longitude[dots], dots.latitude[dots], "k.", markersize=1.5)
left.set_title("Trend, 1960 to 2020 (dots: false discovery rate 10%)")

chicago = tas.sel(latitude=42, longitude=272, method="nearest")
left.plot(chicago.longitude, chicago.latitude, "o", color="gold", markeredgecolor="k")
chicago.smooth.plot.fit("time", "25 years", deriv=1, datetime_unit="decade", ax=right)
right.set(title="The rate near Chicago, with its 95% band", ylabel="K per decade")

figure.savefig(output / "warming_map.png", dpi=100)
print(f"Significant in {float(significant.mean()):.0%} of the cells")
print(f"Picture: {output / 'warming_map.png'}")
