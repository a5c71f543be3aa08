"""Ocean temperature over true distances, a coast, a cloudy scene filled in, and vorticity."""

import argparse
from pathlib import Path

import iris_sample_data
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.colors import PowerNorm

import xsmooth  # noqa: F401  (registers .smooth)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", type=Path, default=Path("output"), help="folder for the pictures")
output = parser.parse_args().output.resolve()
output.mkdir(parents=True, exist_ok=True)

# An ocean model's curvilinear grid. Its land is missing, and the mask keeps windows off it.
orca = xr.load_dataset(Path(iris_sample_data.path, "orca2_votemper.nc"), decode_times=False)
sst = orca["votemper"].squeeze()
sea = sst.notnull()
large_scale = sst.smooth.gaussian(sst.dims, "400km", mask=sea)
northward = sst.smooth.local_poly(sst.dims, "700km", deriv={"north": 1}, mask=sea) * 1e6

figure, axes = plt.subplots(2, 2, figsize=(10, 6), sharex=True, sharey=True, layout="constrained")
panels = {
    "Surface temperature (°C)": (sst, "viridis", -2, 30),
    "Gaussian mean, σ = 400 km (°C)": (large_scale, "viridis", -2, 30),
    "What the mean leaves out (°C)": (sst - large_scale, "RdBu_r", -2, 2),
    "Northward gradient (°C per 1000 km)": (northward, "RdBu_r", -12, 12),
}
for ax, (title, (field, colours, low, high)) in zip(axes.flat, panels.items(), strict=True):
    figure.colorbar(ax.pcolormesh(field, cmap=colours, vmin=low, vmax=high), ax=ax)
    ax.set(title=title, facecolor="0.75", xlabel="Grid column", ylabel="Grid row")
    ax.label_outer()
figure.savefig(output / "ocean_temperature.png", dpi=100)

# A dye in the Pacific, off Panama, on the same grid.
near = sst[55:105, 88:116]
dye = xr.ones_like(near).where((abs(near.nav_lon + 82) < 5) & (abs(near.nav_lat - 5) < 3), 0)
dye = dye.where(near.notnull())
panels = {
    "Dye": dye,
    "Gaussian mean, σ = 400 km": dye.smooth.gaussian(dye.dims, "400km"),
    "The same with mask=sea": dye.smooth.gaussian(dye.dims, "400km", mask=dye.notnull()),
}
figure, axes = plt.subplots(1, 3, figsize=(10, 3), sharey=True, layout="constrained")
for ax, (title, field) in zip(axes, panels.items(), strict=True):
    mesh = ax.pcolormesh(near.nav_lon, near.nav_lat, field, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    ax.set(title=title, facecolor="0.6", xlabel="Longitude (°E)", ylabel="Latitude (°N)")
    ax.set(xlim=(-100, -62), ylim=(-5, 24))
    ax.label_outer()
figure.colorbar(mesh, label="Concentration")
figure.savefig(output / "coast.png", dpi=100)

# A drifting front, seen each day through noise and different clouds.
rng = np.random.default_rng(0)
coords = {
    "time": xr.date_range("2024-05-01", periods=9),
    "lat": np.linspace(35, 38, 76),
    "lon": np.linspace(-6, -1, 126),
}
scene = xr.DataArray(rng.normal(size=(9, 76, 126)), coords)
day = (scene.time - scene.time[0]) / np.timedelta64(1, "D")
truth = 18 + 2 * np.tanh(3 * (36.5 - scene.lat + 0.5 * np.sin(2 * scene.lon - 0.1 * day)))
clouds = scene.smooth.gaussian(["lat", "lon"], "15km")
seen = 0.3 * scene.copy(data=rng.normal(size=scene.shape)) + truth
seen = seen.where(clouds < clouds.quantile(0.55))

bandwidth = {("lat", "lon"): "35km", "time": "3D"}
filled = seen.smooth.local_poly(["time", "lat", "lon"], bandwidth, fill_gaps=True)
error = (filled - truth).where(seen.isnull())
share = float(error.count() / seen.isnull().sum())
print(f"Filled {share:.0%} of the cloudy cells, to within {float(error.std()):.2f} °C")

figure, axes = plt.subplots(1, 3, figsize=(10, 2.9), sharey=True, layout="constrained")
for ax, title, field in zip(axes, ("Seen", "Filled", "Truth"), (seen, filled, truth), strict=True):
    shown = field.sel(time="2024-05-05").transpose("lat", "lon")
    mesh = ax.pcolormesh(shown.lon, shown.lat, shown, vmin=15.5, vmax=20.5)
    ax.set(title=title, facecolor="0.85", xlabel="Longitude (°E)", ylabel="Latitude (°N)")
    ax.label_outer()
figure.colorbar(mesh, label="Temperature (°C)")
figure.savefig(output / "cloudy_scene.png", dpi=100)

# A jet with six waves and a low that sits on the pole, in winds with errors of 3 m/s.
wind = xr.Dataset(coords={"lat": np.arange(20.0, 90.1), "lon": np.arange(0.0, 360)})
lat, lon = xr.broadcast(np.radians(wind.lat), np.radians(wind.lon))
phase = (lat - np.radians(48) - 0.07 * np.sin(6 * lon)) / 0.12
jet = 35 / np.cosh(phase) ** 2
u = jet + 200 * np.cos(lat) * np.exp(-((np.cos(lat) / 0.2) ** 2)) + 10 * np.sin(lat) * np.cos(lon)
v = jet * 0.42 * np.cos(6 * lon) / np.cos(lat).clip(0.3) - 10 * np.sin(lon)
for name, way, component in (("u", "eastward", u), ("v", "northward", v)):
    attrs = {"standard_name": f"{way}_wind", "units": "m s-1"}
    wind[name] = component.dims, rng.normal(component, 3), attrs

vorticity = wind.smooth.curl(["lat", "lon"], "500km")
circulation = wind.v.differentiate("lon") - (wind.u * np.cos(lat)).differentiate("lat")
differences = np.degrees(circulation) / (6.371e6 * np.cos(lat))

figure, axes = plt.subplots(
    1, 2, figsize=(9, 4.2), subplot_kw={"polar": True}, layout="constrained"
)
fields = {"Finite differences": differences, "curl, within 500 km": vorticity}
for ax, (title, field) in zip(axes, fields.items(), strict=True):
    mesh = ax.pcolormesh(lon[0], 90 - wind.lat, field * 1e5, cmap="RdBu_r", vmin=-8, vmax=8)
    ax.set(title=title, xticks=[], ylim=(-0.5, 70))
    ax.set_yticks([30, 60], ["60°N", "30°N"])
figure.colorbar(mesh, label="Relative vorticity (10⁻⁵ s⁻¹)", extend="both")
figure.savefig(output / "vorticity.png", dpi=100)
print(f"Pictures: {output / 'ocean_temperature.png'}, {output / 'cloudy_scene.png'}")
print(f"and {output / 'coast.png'}, {output / 'vorticity.png'}")
