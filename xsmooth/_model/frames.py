"""The two directions that the components of a vector on the sphere refer to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .estimator import Block
from .options import result_dtype
from .space import SpatialGeometry, east_and_north, unit_vectors

#: Where second components point: to the geometry's north pole (None), to a longitude and latitude
#: in its coordinates, or along an array of bearings, in radians clockwise from its north.
North = tuple[float, float] | np.ndarray | None


@dataclass(frozen=True)
class Frame:
    """Two unit vectors at each point, each as three Cartesian arrays that broadcast."""

    east: Sequence[np.ndarray]
    north: Sequence[np.ndarray]

    @classmethod
    def at(cls, longitude: np.ndarray, latitude: np.ndarray, towards: North) -> "Frame":
        """On a pole, the directions are those just beside it at the point's own longitude."""
        east, north = east_and_north(longitude, latitude)
        if towards is None:
            return cls(east, north)
        if isinstance(towards, tuple):
            pole = unit_vectors(*map(np.asarray, towards))
            towards = np.arctan2(dot(pole, east), dot(pole, north))
        cos, sin = np.cos(towards), np.sin(towards)
        return cls(
            [cos * e - sin * n for e, n in zip(east, north, strict=True)],
            [sin * e + cos * n for e, n in zip(east, north, strict=True)],
        )

    @classmethod
    def of_samples(cls, space: SpatialGeometry, towards: North) -> "Frame":
        return cls.at(space.coordinates[0].values, space.coordinates[1].values, towards)

    @classmethod
    def of_targets(cls, space: SpatialGeometry, towards: North) -> "Frame":
        longitude, latitude = map(space.targets, space.coordinates[:2])
        if isinstance(towards, np.ndarray):
            cuts = zip(space.own, towards.shape[-space.ndim :], strict=True)
            index: Any = ..., *(cut if cut and n != 1 else slice(None) for cut, n in cuts)
            towards = towards[index]
        return cls.at(longitude, latitude, towards)

    @np.errstate(invalid="ignore")
    def to_cartesian(self, u: np.ndarray, v: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Of shape (3, *u.shape). None of the three is finite unless both components are."""
        out = np.empty((3, *u.shape), dtype)
        for part, east, north in zip(out, self.east, self.north, strict=True):
            np.multiply(u, east.astype(dtype), out=part)
            part += v * north.astype(dtype)
        return out

    def components(self, cartesian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return dot(cartesian, self.east), dot(cartesian, self.north)


def vector_dtype(u: np.dtype, v: np.dtype) -> np.dtype:
    """That of the results for components of these two."""
    return np.promote_types(result_dtype(u), result_dtype(v))


def dot(vectors: np.ndarray | Sequence[np.ndarray], direction: Sequence[np.ndarray]) -> np.ndarray:
    """The scalar product, in the precision of `vectors`."""
    x, y, z = (a * b.astype(a.dtype, copy=False) for a, b in zip(vectors, direction, strict=True))
    return x + y + z


def vector_arguments(north: North, block: Block) -> tuple[Any, ...]:
    """What the functions of vectors take first. The extras are `v` and any bearings."""
    v, *bearings = block.extras
    return block.values, v, bearings[0] if bearings else north, *block.arguments[1:]
