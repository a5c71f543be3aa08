"""Separate the warming trend from year-to-year noise in a climate model's temperatures."""

import argparse
from pathlib import Path

import iris_sample_data
import matplotlib.pyplot as plt
import xarray as xr

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the results")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

# Annual means from 1860 to 2099, in a 360-day calendar.
raw = xr.load_dataset(Path(iris_sample_data.path, "A1B_north_america.nc"))
smooth = raw.smooth.local_poly("time", "20 years")
smooth.to_netcdf(output / "smooth_cube.nc")

baseline = raw.air_temperature.sel(time=slice("1860", "1899")).mean("time")
before, after = (data.air_temperature - baseline for data in (raw, smooth))
place, year, label = {"latitude": 45, "longitude": 262.5}, "2005", "Warming since 1860–1899 (K)"

figure, axes = plt.subplot_mosaic(
    [["before", "after", "series"]],
    figsize=(12, 3.3),
    width_ratios=[1, 1, 1.4],
    layout="constrained",
)
for name, data in (("before", before), ("after", after)):
    field = data.sel(time=year).squeeze("time")
    mesh = axes[name].pcolormesh(
        360 - field.longitude, field.latitude, field, cmap="RdBu_r", vmin=-3, vmax=3
    )
    axes[name].plot(360 - place["longitude"], place["latitude"], "k+")
    axes[name].set(title=f"{year}, {name} smoothing in time", xlabel="Longitude (°W)")
    axes[name].invert_xaxis()
axes["before"].set_ylabel("Latitude (°N)")
figure.colorbar(mesh, ax=axes["after"], extend="both")

years = raw.time.dt.year
axes["series"].plot(years, before.sel(place), color="0.65", linewidth=0.8, label="before")
axes["series"].plot(years, after.sel(place), color="C3", linewidth=2, label="after")
axes["series"].set(title="At the cross", xlabel="Year", ylabel=label)
axes["series"].legend(frameon=False)
figure.savefig(output / "smooth_cube.png", dpi=100)

print(f"Smoothed cube:    {output / 'smooth_cube.nc'}")
print(f"Before and after: {output / 'smooth_cube.png'}")
