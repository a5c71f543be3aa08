"""How the distribution of yearly temperature shifts between two periods of a climate model run."""

import argparse
from pathlib import Path

import iris_sample_data
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the picture")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

run = xr.load_dataset(Path(iris_sample_data.path, "A1B_north_america.nc"))
plains = run.air_temperature.sel(latitude=slice(35, 50), longitude=slice(255, 270))
periods = {"1961 to 1990": slice("1961", "1990"), "2070 to 2099": slice("2070", "2099")}
departures = plains - plains.sel(time=periods["1961 to 1990"]).mean("time")
area = np.cos(np.deg2rad(plains.latitude))

figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
for (name, years), color in zip(periods.items(), ("C0", "C3"), strict=True):
    # Neighbouring cells are not independent, so Scott's rule would be too narrow.
    density = departures.sel(time=years).smooth.kde(
        ["time", "latitude", "longitude"], 0.3, weights=area, at=np.linspace(-4, 11, 301)
    )
    axes.fill_between(density.value, density, color=color, alpha=0.25, linewidth=0)
    axes.plot(density.value, density, color=color, label=name)
axes.set(
    title="Yearly mean temperature over the Great Plains, scenario A1B",
    xlabel="Departure from each cell's mean of 1961 to 1990 (K)",
    ylabel="Density (per K)",
    ylim=(0, None),
)
axes.legend(frameon=False)
figure.savefig(output / "shifting_distribution.png", dpi=100)
print(f"Picture: {output / 'shifting_distribution.png'}")
