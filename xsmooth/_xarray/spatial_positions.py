"""From the values of several coordinates to a geometry, in objects that can travel to a task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.cell_areas import cell_areas
from .._model.rotation import Pole
from .._model.space import METRES_PER_DEGREE, Coordinate, SpatialGeometry
from .positions import AxisPositions

# A track may circle the globe many times, but one fill value would blur all other positions.
_MOST_LONGITUDE = 1e6


@dataclass(frozen=True)
class CoordinateReader:
    """How to read one coordinate."""

    reader: Callable[[Any], AxisPositions]
    #: The bandwidth as the coordinate's encoding takes it; on the sphere, in degrees of arc.
    bandwidth: Any
    order: int
    #: The shape that the targets of `at` take among the space's axes.
    at_shape: tuple[int, ...]
    #: On the sphere: the degrees in one unit of the coordinate, and which of the two it is.
    degrees: float = 0.0
    is_latitude: bool = False

    def __call__(self, values: Any, shape: tuple[int, ...]) -> Coordinate:
        if self.degrees and values.dtype.kind != "f":
            # An encoding would count integers from the first of them.
            values = values.astype(float)
        encoded = self.reader(values)
        axis, factor = encoded.axis, self.degrees or 1.0
        at = None if axis.at is None else axis.at.reshape(self.at_shape) * factor
        coordinate = Coordinate(
            values=axis.positions.reshape(shape) * factor,
            at=at,
            scale=encoded.encoding.length(self.bandwidth, "bandwidth"),
            period=360.0 * (not self.is_latitude) if self.degrees else axis.period,
            tolerance=float(axis.tolerance.max(initial=0)) * factor,
            order=self.order,
            unit=METRES_PER_DEGREE if self.degrees else axis.unit,
        )
        for name, given in ((encoded.encoding.name, coordinate.values), ("at", at)):
            if self.degrees and given is not None:
                self._check_angles(name, given[np.isfinite(given)])
        return coordinate

    def _check_angles(self, name: Any, angles: np.ndarray) -> None:
        if self.is_latitude and (beyond := np.abs(angles) > 90 * (1 + 1e-6)).any():
            raise ValueError(
                f"{name} has the latitude {angles[beyond][0]:g}, which is beyond a pole; "
                "give degrees from -90 to 90, and NaN for unknown positions"
            )
        if (beyond := np.abs(angles) > _MOST_LONGITUDE).any():
            raise ValueError(
                f"{name} has the longitude {angles[beyond][0]:g}, which looks like a fill value; "
                "give NaN for unknown positions"
            )


@dataclass(frozen=True)
class GeometryTemplate:
    """A space whose coordinates are None until `readings` have read them."""

    readings: tuple[CoordinateReader, ...]
    known: tuple[Coordinate | None, ...]
    #: Has all but the coordinates.
    outline: SpatialGeometry
    #: If the other coordinates have been read already: all of each but its values.
    blanks: tuple[Coordinate, ...] = ()
    #: The pole of a rotated grid, if the fit needs the Earth's east and north.
    pole: Pole | None = None
    #: The number of samples along each axis, before any were cut off for a block.
    sizes: tuple[int, ...] = ()

    def space(self, positions: Sequence[np.ndarray], measured: bool) -> SpatialGeometry:
        """The space, given the other coordinates. `measured` cells need no areas from edges."""
        pairs = list(zip(self.readings, self.known, strict=True))
        unknown = (reading for reading, known in pairs if known is None)
        if self.blanks:
            read = (replace(one, values=v) for one, v in zip(self.blanks, positions, strict=True))
        else:
            read = (
                reading(values, values.shape).settled()
                for reading, values in zip(unknown, _as_lines(positions), strict=True)
            )
        space = replace(self.outline, coordinates=tuple(known or next(read) for _, known in pairs))
        if space.sphere and not measured:
            return replace(space, area=cell_areas(*space.coordinates[:2]))
        return space

    def having_read(self, space: SpatialGeometry) -> "GeometryTemplate":
        """The template that takes parts of the values of `space`, and rounds them as the whole."""
        sole = {space.sole_coordinate(axis) for axis in range(len(space.own))}
        if space.sphere and not {0, 1} <= sole:
            sole -= {0, 1}
        pairs = enumerate(zip(space.coordinates, self.known, strict=True))
        known = tuple(one if index in sole else given for index, (one, given) in pairs)
        blanks = tuple(
            replace(one, values=np.empty(0), step=0.0)
            for one, line in zip(space.coordinates, known, strict=True)
            if line is None
        )
        return replace(self, known=known, blanks=blanks)


def _as_lines(positions: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A mesh of coordinates as the lines that it was made from."""
    arrays = list(positions)
    for index, array in enumerate(arrays):
        for axis in range(array.ndim):
            others = (other for place, other in enumerate(arrays) if place != index)
            if any(other.shape[axis] > 1 for other in others):
                first = arrays[index].take([0], axis)
                arrays[index] = first if (arrays[index] == first).all() else arrays[index]
    return arrays
