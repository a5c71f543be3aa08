"""Robust LOWESS on a synthetic sensor record with uneven times, spikes and a dropout."""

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
hours = np.sort(rng.uniform(0, 72, 1500))
truth = 14 + 2 * np.sin(2 * np.pi * hours / 24) + 0.6 * np.sin(2 * np.pi * hours / 12.42)
readings = truth + rng.normal(0, 0.2, hours.size)
spikes = rng.random(hours.size) < 0.04
readings[spikes] += rng.uniform(3, 15, spikes.sum())
readings[(hours > 40) & (hours < 44)] = np.nan
time = np.datetime64("2024-06-01") + (3600e3 * hours).astype("timedelta64[ms]")
sensor = xr.DataArray(readings, {"time": time})

plain = sensor.smooth.lowess("time", neighbors=60, iterations=0)
robust = sensor.smooth.lowess("time", neighbors=60)

figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
axes.plot(hours, sensor, ".", color="0.65", markersize=3, label="readings")
for name, fit, color in (("plain", plain, "C0"), ("robust", robust, "C3")):
    error = float(np.sqrt(((fit - truth) ** 2).mean()))
    axes.plot(hours, fit, color=color, label=f"{name} (RMS error {error:.2f} °C)")
axes.set(
    title="LOWESS with 60 neighbours", xlabel="Hours since the start", ylabel="Temperature (°C)"
)
figure.legend(loc="outside lower center", ncols=3, frameon=False)
figure.savefig(output / "spiky_sensor.png", dpi=100)
print(f"Picture: {output / 'spiky_sensor.png'}")
