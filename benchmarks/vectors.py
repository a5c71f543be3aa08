"""Vectors on the sphere, beside the same fits of each component: half-degree float32, one core."""

import numpy as np
import xarray as xr

import xsmooth

from harness import at_most, check, main, per_sample, race, row

MAP, SPEED, RADIUS = ["lat", "lon"], 10.0, 6_371_000.0


def rotation(scale):
    """Solid-body rotation about an axis through the equator, and its curl."""
    ds = xr.Dataset(coords={"lat": np.arange(-89.75, 90, 0.5), "lon": np.arange(0, 360, 0.5)})
    lat, lon = np.radians(ds.lat), np.radians(ds.lon)
    u, v = xr.broadcast(-SPEED * np.sin(lat) * np.cos(lon), SPEED * np.sin(lon))
    ds = ds.assign(u=u, v=v).expand_dims(time=max(round(16 * scale), 1))
    return ds.astype("f4", order="C"), 2 * SPEED / RADIUS * np.cos(lat) * np.cos(lon)


@row
def components(scale):
    ds = rotation(scale)[0]
    times = race(
        vector=lambda: xsmooth.gaussian(ds, MAP, "100km", vectors=[("u", "v")]),
        apart=lambda: xsmooth.gaussian(ds, MAP, "100km"),
    )
    check(times["vector"].result.to_dataarray(), ds.to_dataarray(), 1e-3 * SPEED)
    report("Gaussian, over two scalars' time", times, ds.u.size)


@row
def curl(scale):
    ds, expected = rotation(scale)
    times = race(
        vector=lambda: xsmooth.curl(ds, MAP, "250km", vector=("u", "v")),
        apart=lambda: [
            xsmooth.local_poly(ds, MAP, "250km", deriv={way: 1}) for way in ("east", "north")
        ],
    )
    check(times["vector"].result[0], expected, 1e-3 * SPEED / RADIUS)
    report("curl, over the four plain slopes' time", times, ds.u.size)


def report(what, times, size):
    detail = per_sample(**{name: one.seconds / size for name, one in times.items()})
    at_most(what, times["vector"].seconds / times["apart"].seconds, 2, detail)


if __name__ == "__main__":
    main()
