"""The relative areas of grid cells on the sphere, whose edges lie midway between the points."""

import numpy as np

from .space import Coordinate, unit_vectors


def cell_areas(longitude: Coordinate, latitude: Coordinate) -> np.ndarray | None:
    """Areas in the coordinates' shape, or None if the points form no grid."""
    axes = sorted({*longitude.axes, *latitude.axes})
    if len(longitude.axes) <= 1 and len(latitude.axes) <= 1 and longitude.axes != latitude.axes:
        return _latitude_band_areas(latitude.values) * _longitude_widths(longitude)
    if len(axes) < 2:
        return None
    points = np.stack(unit_vectors(longitude.values, latitude.values), axis=-1)
    sides = [_cell_sides(points, axis) for axis in axes[-2:]]
    areas = np.linalg.norm(np.cross(sides[0], sides[1]), axis=-1)
    known = areas[areas > 0]
    typical = np.median(known) if known.size else 1.0
    # A point whose cell is unknown or has collapsed must still count.
    areas = np.where(np.isnan(areas), typical, np.maximum(areas, 1e-6 * typical))
    return count_once(areas, longitude.values, latitude.values)


def count_once(areas: np.ndarray, longitudes: np.ndarray, latitudes: np.ndarray) -> np.ndarray:
    """Share a cell's area among its copies, as at an ocean grid's seam and northern fold."""
    places = np.where(areas > 0, _wrap_longitudes(longitudes) + 1j * latitudes, np.nan)
    _, where, copies = np.unique(places, return_inverse=True, return_counts=True, equal_nan=False)
    return areas / copies[where].reshape(places.shape)


def _wrap_longitudes(longitudes: np.ndarray) -> np.ndarray:
    """Degrees from 0 up to 360, rounded so that copies of a meridian are equal."""
    return np.round(longitudes % 360, 9) % 360


def _latitude_band_areas(latitudes: np.ndarray) -> np.ndarray:
    """The relative area of each latitude's band. Repeated latitudes share theirs."""
    distinct, where, copies = np.unique(latitudes, return_inverse=True, return_counts=True)
    known = distinct[np.isfinite(distinct)]
    sizes = np.ones(len(distinct))
    if len(known) > 1:
        steps = np.diff(known)
        # A Gaussian grid ends three quarters of a step short of the pole, and its cells reach it.
        south = -90 if known[0] - 0.9 * steps[0] < -90 else known[0] - steps[0] / 2
        north = 90 if known[-1] + 0.9 * steps[-1] > 90 else known[-1] + steps[-1] / 2
        edges = np.radians(np.r_[south, known[1:] - steps / 2, north])
        sizes[: len(known)] = np.cos((edges[1:] + edges[:-1]) / 2) * np.sin(np.diff(edges) / 2)
    return (sizes / copies)[where].reshape(latitudes.shape)


def _longitude_widths(longitude: Coordinate) -> np.ndarray:
    """The relative width of each longitude's cells. Repeated longitudes share theirs."""
    values = longitude.values
    if values.size < 2 or 0 < values.size * abs(longitude.step) <= 360 + 1e-9:
        return np.ones((1,) * values.ndim)
    distinct, where, copies = np.unique(
        _wrap_longitudes(values), return_inverse=True, return_counts=True
    )
    known = distinct[np.isfinite(distinct)]
    after = np.diff(known, append=known[:1] + 360)
    before = np.roll(after, 1)
    if len(known) > 1 and after.max() > 1.5 * np.sort(after)[-2]:  # The grid is regional.
        last, first = after.argmax(), before.argmax()
        after[last], before[first] = before[last], after[first]
    sizes = np.ones(len(distinct))
    sizes[: len(known)] = before + after
    return (sizes / copies)[where].reshape(values.shape)


def _cell_sides(points: np.ndarray, axis: int) -> np.ndarray:
    """Each cell's side along a grid `axis`, in the shape (..., 3) of the unit vectors `points`.

    It is the mean of the steps to either side, or the shorter where the grid jumps or ends.
    """
    steps = np.diff(np.moveaxis(points, axis, 0), axis=0, prepend=np.nan, append=np.nan)
    lengths = np.nan_to_num(np.linalg.norm(steps, axis=-1, keepdims=True), nan=np.inf)
    lengths[lengths == 0] = np.inf
    sides = np.where(lengths[1:] > 4 * lengths[:-1], steps[:-1], (steps[1:] + steps[:-1]) / 2)
    return np.moveaxis(np.where(lengths[:-1] > 4 * lengths[1:], steps[1:], sides), 0, axis)
