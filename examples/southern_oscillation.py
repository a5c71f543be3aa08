"""The Southern Oscillation at Darwin since 1866, split into El Niño's band and the decades."""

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

index = xr.load_dataset(Path(iris_sample_data.path, "SOI_Darwin.nc")).SOI_Darwin
band = index.smooth.bandpass("time", "2 years", "7 years")
decades = index.smooth.lowpass("time", "10 years")
to_the_ends = index.smooth.lowpass("time", "10 years", ends="reflect")

figure, (top, bottom) = plt.subplots(2, figsize=(9, 6), sharex=True, layout="constrained")
top.plot(index.time, index, color="0.8", linewidth=0.6, label="monthly")
top.plot(band.time, band, color="C0", label="periods of 2 to 7 years")
top.set(title="The Southern Oscillation Index at Darwin", ylabel="Index")
bottom.axhline(0, color="0.8", linewidth=0.6)
bottom.plot(decades.time, decades, color="C3", linewidth=2, label="periods over 10 years")
bottom.plot(decades.time, to_the_ends, ":", color="C3", label='with ends="reflect"')
bottom.set(xlabel="Year", ylabel="Index")
for ax in top, bottom:
    ax.margins(y=0.15)
    ax.legend(frameon=False, loc="upper left", ncols=2)
figure.savefig(output / "southern_oscillation.png", dpi=100)
print(f"Variance in the band: {band.var() / index.var():.0%}")
print(f"Picture: {output / 'southern_oscillation.png'}")
