"""From the longitudes and latitudes of a grid with a rotated pole to the Earth's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .space import SpatialGeometry, unit_vectors


class Pole(NamedTuple):
    """The parameters of CF's `rotated_latitude_longitude`, in degrees."""

    #: Where on the Earth the grid's north pole is.
    longitude: float
    latitude: float
    #: The grid's longitude of the Earth's north pole.
    grid_longitude: float = 0.0

    def unrotate(self, longitude: np.ndarray, latitude: np.ndarray) -> list[np.ndarray]:
        """The true longitudes and latitudes of the grid's, broadcast against each other."""
        x, y, z = unit_vectors(longitude - self.grid_longitude, latitude)
        sin, cos = np.sin(np.radians(self.latitude)), np.cos(np.radians(self.latitude))
        x, z = x * sin - z * cos, x * cos + z * sin
        true_longitude = (np.degrees(np.arctan2(y, x)) + self.longitude) % 360 - 180
        return [true_longitude, np.degrees(np.arctan2(z, np.hypot(x, y)))]


def unrotated(space: SpatialGeometry, pole: Pole) -> SpatialGeometry:
    """The same points, at the same distances, with the Earth's east and north."""
    longitude, latitude, *rest = space.coordinates
    values = pole.unrotate(longitude.values, latitude.values)
    at: list[np.ndarray] | list[None] = [None, None]
    if longitude.at is not None or latitude.at is not None:
        at = pole.unrotate(space.targets(longitude), space.targets(latitude))
    tolerance = max(longitude.tolerance, latitude.tolerance, 1e-12)
    pair = (
        replace(one, values=values[i], at=at[i], period=period, step=0.0, tolerance=tolerance)
        for i, (one, period) in enumerate([(longitude, 360.0), (latitude, 0.0)])
    )
    return replace(space, coordinates=(*pair, *rest))
