"""Draw the pictures of theory.md, inference.md and filters.md into docs/images."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from scipy.signal import lfilter

import xsmooth  # noqa: F401  (registers .smooth)

rng = np.random.default_rng(3)
x = xr.DataArray(np.sort(rng.uniform(0, 1, 100)), dims="x")
x = x.assign_coords(x=x)
truth = np.sin(4 * x)
data = truth + rng.normal(0, 0.3, 100)
grid = np.linspace(*x.values[[0, -1]], 600)


def panels(count: int, **options) -> list[plt.Axes]:
    return plt.subplots(1, count, figsize=(10, 3.2), layout="constrained", **options)[1]


def background(ax: plt.Axes, title: str) -> None:
    ax.plot(x, data, ".", color="0.7", markersize=4)
    ax.plot(x, truth, "k--", linewidth=1, label="truth")
    ax.set(title=title, xlabel="x")


def save(name: str) -> None:
    plt.savefig(Path(__file__).parent / "images" / f"{name}.png", dpi=90)
    plt.close()


left, right = panels(2, sharey=True)
background(left, "Mean of the 20 nearest samples")
left.plot(grid, data.smooth.knn("x", 20, at=grid), label="estimate")
background(right, "Epanechnikov average")
right.plot(grid, data.smooth.nadaraya_watson("x", 0.13, at=grid))
left.legend()
save("theory_jagged")

left, right = panels(2)
background(left, "Too narrow and too wide")
for bandwidth in (0.03, 0.6):
    left.plot(x, data.smooth.local_poly("x", bandwidth), label=f"bandwidth {bandwidth}")
left.legend()
bandwidths, squared_bias, variance = np.geomspace(0.04, 0.8, 30), [], []
for bandwidth in bandwidths:
    squared_bias.append(((truth.smooth.local_poly("x", bandwidth) - truth) ** 2).mean())
    rows = data.smooth.equivalent_kernel("x", bandwidth, at=x)
    variance.append(0.3**2 * (rows**2).sum("x").mean())
right.semilogx(bandwidths, variance, label="variance")
right.semilogx(bandwidths, squared_bias, label="squared bias")
right.semilogx(bandwidths, np.add(squared_bias, variance), "k", label="mean squared error")
right.set(title="What the error is made of", xlabel="bandwidth", ylim=(0, 0.03))
right.set_xticks([0.05, 0.1, 0.2, 0.4, 0.8], ["0.05", "0.1", "0.2", "0.4", "0.8"])
right.minorticks_off()
right.legend()
save("theory_tradeoff")

for name, degrees, bandwidth, target in [
    ("boundary", (0, 1), 0.2, 0.0),
    ("peak", (1, 2), 0.35, 0.4),
]:
    left, right = panels(2)
    left.plot(x, truth, "k--", linewidth=1, label="truth")
    right.axhline(0, color="0.6", linewidth=0.8)
    at = [float(x.sel(x=target, method="nearest"))]
    for degree in degrees:
        label = f"degree {degree}"
        left.plot(x, truth.smooth.local_poly("x", bandwidth, degree=degree), label=label)
        row = truth.smooth.equivalent_kernel("x", bandwidth, degree=degree, at=at)[0]
        right.plot(x, row, ".-", markersize=4, label=label)
    left.set(title="Fits of the curve without noise", xlabel="x")
    right.set(title=f"Weights of the estimate at x = {target:g}", xlabel="x")
    left.legend()
    right.legend()
    save(f"theory_{name}")

time = xr.date_range("1950", "2024-12", freq="MS")
noise = lfilter([0.2], [1, -0.7], np.random.default_rng(0).normal(size=time.size))
years = np.arange(time.size) / 12
values = (years / 70) ** 3 + 0.25 * np.sin(years / 5) + noise
anomaly = xr.DataArray(values, {"time": time}, name="anomaly", attrs={"units": "K"})
left, middle, right = panels(3)
anomaly.smooth.plot.fit("time", "auto", ax=left)
anomaly.smooth.plot.selection("time", ax=middle)
anomaly.smooth.plot.kernel("time", "10 years", at=["1950-01", "1990-01"], ax=right)
save("inference_plots")

periods = xr.DataArray(np.geomspace(3, 200, 400), dims="period")
months = xr.DataArray(np.arange(-600, 601) / 12, dims="year")
waves = np.cos(2 * np.pi * months / periods).assign_coords(year=months).smooth
curves = {
    "A bandwidth is not a cutoff": {
        "lowpass, 10 years": waves.lowpass("year", 10),
        "local_poly, 10 years": waves.local_poly("year", 10),
        "running_mean, 10 years": waves.running_mean("year", 120),
    },
    "The gain is one half at each cutoff": {
        "lowpass, 40 years": waves.lowpass("year", 40),
        "highpass, 6 years": waves.highpass("year", 6),
        "bandpass, 8 to 25 years": waves.bandpass("year", 8, 25),
    },
}
for ax, (title, results) in zip(panels(2, sharey=True), curves.items(), strict=True):
    for level in (0, 0.5, 1):
        ax.axhline(level, color="0.8", linewidth=0.8)
    for label, result in results.items():
        ax.semilogx(periods, result.sel(year=0), label=label)
    ax.set(title=title, xlabel="period (years)", ylabel="gain", ylim=(-0.3, 1.5))
    ax.set_xticks(ticks := [3, 6, 10, 20, 40, 100, 200], map(str, ticks))
    ax.minorticks_off()
    ax.legend(frameon=False, ncols=2, fontsize="small", loc="upper left")
save("filter_gains")
