"""Where the samples and targets lie in several dimensions. NumPy only."""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .arrange import is_even
from .geometry import Geometry
from .kernels import GAUSSIAN
from .options import Fit

EARTH_RADIUS = 6_371_000.0
METRES_PER_DEGREE = EARTH_RADIUS * np.pi / 180
#: The most memory that one window, or the periodic images of the samples, may take.
MOST_BYTES = 1 << 31


@dataclass(frozen=True)
class Coordinate:
    """One variable of the polynomial. Arrays have every smoothed axis, of length 1 if constant."""

    values: np.ndarray
    at: np.ndarray | None = None
    #: The length that counts as 1 in a distance; on the sphere, in degrees of arc.
    scale: float = 1.0
    period: float = 0.0
    #: Distances that differ by no more than this are equal.
    tolerance: float = 0.0
    #: The spacing of `values`, if they are exactly even.
    step: float = 0.0
    #: The derivative's order, and the length of one unit of `values` in the units that it is per.
    order: int = 0
    unit: float = 1.0
    #: From the least value to the greatest, before any were cut off for a block.
    extent: float = 0.0

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, size in enumerate(self.values.shape) if size != 1)

    @property
    def is_ring(self) -> bool:
        """Whether even steps go exactly once round the period."""
        return abs(self.values.size * abs(self.step) - self.period) < 1e-14 * self.period

    def settled(self) -> "Coordinate":
        """Exactly even, if it is even to within its tolerance."""
        line = self.values.reshape(-1)
        step = _even_step(line, self.period, self.tolerance) if len(self.axes) == 1 else 0.0
        finite = line[np.isfinite(line)]
        extent = float(np.ptp(finite)) if len(finite) else 0.0
        if not step:
            values = np.where(np.isinf(self.values), np.nan, self.values)
            return replace(self, values=values, extent=extent)
        if abs(len(line) * abs(step) - self.period) <= self.tolerance:
            step = math.copysign(self.period / len(line), step)
        values = (line[0] + step * np.arange(len(line))).reshape(self.values.shape)
        return replace(
            self,
            values=values,
            step=step,
            extent=extent,
            tolerance=min(self.tolerance, abs(step) / 4),
        )


def _even_step(line: np.ndarray, period: float, tolerance: float) -> float:
    """The spacing of positions, if they are even to within `tolerance`; else 0."""
    if len(line) < 2 or not np.isfinite(line).all():
        return 0.0
    if period:
        line = line - period * np.r_[0, np.rint(np.diff(line) / period).cumsum()]
    return float(line[-1] - line[0]) / (len(line) - 1) if is_even(line, tolerance) else 0.0


class Coast(NamedTuple):
    """What keeps the windows of a grid from crossing land, for one mask."""

    #: (cells,) bool: those inside the mask, and those of them that share an edge with one outside.
    sea: np.ndarray
    shore: np.ndarray
    #: Within the sea, cell `i` shares edges with `neighbors[starts[i] : starts[i + 1]]`.
    starts: np.ndarray
    neighbors: np.ndarray
    #: (targets,): the cell that each lies in.
    homes: np.ndarray


@dataclass(frozen=True)
class SpatialGeometry(Geometry):
    """The samples and targets of a fit in several dimensions."""

    series_fields: ClassVar[tuple[str, ...]] = ("radius", "area", "mask")

    coordinates: tuple[Coordinate, ...]
    #: For each axis, the samples that are its targets; None where `at` gives them.
    own: tuple[slice | None, ...]
    #: The first two coordinates are longitude and latitude, in degrees.
    sphere: bool = False
    #: Valid samples that a window needs.
    needed: float = 1.0
    #: The bandwidth, in scales: a number, or an array that broadcasts against the result.
    radius: float | np.ndarray = 1.0
    #: What each sample counts for beside its weight; it broadcasts against the data.
    area: np.ndarray | None = None
    #: True on the sea; it broadcasts against the data. The area is 0 elsewhere.
    mask: np.ndarray | None = None
    #: The samples are cells that share edges, and no scattered points.
    is_grid: bool = False
    #: For each axis: the index at which a block goes on from the data's other end, or 0.
    wraps: tuple[int, ...] = ()
    #: Takes the mask's place in the geometry whose windows are listed one by one.
    coast: Coast | None = None

    @property
    def ndim(self) -> int:
        return len(self.own)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(coordinate.values.shape for coordinate in self.coordinates))

    @property
    def target_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(self.targets(one).shape for one in self.coordinates))

    @property
    def estimates_every_sample(self) -> bool:
        return self.needed == 1 and all(cut == slice(None) for cut in self.own)

    @property
    def tolerance(self) -> float:
        """The scaled distance within which positions are equal."""
        least = 1e-13 / self.coordinates[0].scale if self.sphere else 0.0
        return math.hypot(least, *(one.tolerance / one.scale for one in self.coordinates))

    @property
    def is_one_parallel(self) -> bool:
        """On the sphere, whether all samples and targets have the same latitude."""
        latitude = self.coordinates[1]
        first = latitude.values.flat[0]
        return not (
            latitude.extent
            or (latitude.values != first).any()
            or (self.targets(latitude) != first).any()
        )

    def targets(self, coordinate: Coordinate) -> np.ndarray:
        if coordinate.at is not None:
            return coordinate.at
        cuts = zip(self.own, coordinate.values.shape, strict=True)
        return coordinate.values[tuple(cut if cut and n != 1 else slice(None) for cut, n in cuts)]

    def sample_table(self) -> np.ndarray:
        """One row of coordinates for each sample."""
        return _table([one.values for one in self.coordinates])

    def target_table(self) -> np.ndarray:
        return _table([self.targets(one) for one in self.coordinates])

    def own_samples(self) -> np.ndarray | None:
        """The flat index of each target among the samples, if the targets are samples."""
        if None in self.own:
            return None
        return np.arange(math.prod(self.shape)).reshape(self.shape)[self.own].reshape(-1)

    def sample_masks(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        masks = [np.isfinite(one.values) for one in self.coordinates]
        return masks if self.area is None else [*masks, self.area > 0]

    def scaled(self, share: float) -> Self:
        return replace(self, radius=share * float(np.nanmax(self.radius, initial=0)))

    def at_samples(self, shape: tuple[int, ...] = ()) -> Self:
        coordinates = tuple(replace(one, at=None) for one in self.coordinates)
        return replace(self, coordinates=coordinates, own=(slice(None),) * len(self.own), needed=1)

    def with_coordinate(self, index: int, coordinate: Coordinate) -> "SpatialGeometry":
        coordinates = (*self.coordinates[:index], coordinate, *self.coordinates[index + 1 :])
        return replace(self, coordinates=coordinates)

    def sole_coordinate(self, axis: int) -> int | None:
        """The coordinate that alone varies along an axis, if it varies along no other."""
        found = [index for index, one in enumerate(self.coordinates) if axis in one.axes]
        return found[0] if len(found) == 1 and self.coordinates[found[0]].axes == (axis,) else None

    def extent(self, index: int, reach: float) -> float:
        """How far along one coordinate a window of a scaled `reach` can extend."""
        extent = (reach + self.tolerance) * self.coordinates[index].scale * (1 + 1e-12)
        if not self.sphere or index:
            return extent
        latitude = float(np.nanmax(np.abs(self.targets(self.coordinates[1])), initial=0))
        if latitude + extent >= 90:
            return 180.0
        ratio = math.sin(math.radians(extent)) / math.cos(math.radians(latitude))
        return math.degrees(math.asin(min(ratio, 1.0))) * (1 + 1e-9)

    def embed(self, table: np.ndarray) -> np.ndarray:
        """Rows of coordinates, with a unit vector in place of longitude and latitude."""
        if not self.sphere:
            return table
        return np.column_stack([*unit_vectors(table[:, 0], table[:, 1]), table[:, 2:]])

    def seamless_columns(self, indices: Iterable[int]) -> list[np.ndarray]:
        """Some coordinates in scaled distances, bent so that no seam shows; they broadcast.

        A periodic one gives the two columns of a circle, and the longitude the sphere's three.
        """
        columns = []
        for index in indices:
            one = self.coordinates[index]
            if self.sphere and index == 0:
                vectors = unit_vectors(one.values, self.coordinates[1].values)
                columns += [vector * self.stretch()[0] for vector in vectors]
            elif radius := one.period / (2 * np.pi):
                angles = one.values / radius
                columns += [turn(angles) * radius / one.scale for turn in (np.cos, np.sin)]
            elif not (self.sphere and index == 1):
                columns.append(one.values / one.scale)
        return columns

    def seamless_table(self) -> np.ndarray:
        """A row of all the `seamless_columns` for each sample."""
        return _table(self.seamless_columns(range(len(self.coordinates))))

    def stretch(self) -> np.ndarray:
        """The factors that turn differences of embedded points into scaled distances."""
        factors = [1 / one.scale for one in self.coordinates]
        return np.array([math.degrees(factors[0])] * 3 + factors[2:] if self.sphere else factors)


def _table(arrays: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*arrays), axis=-1).reshape(-1, len(arrays))


def is_known(table: np.ndarray) -> np.ndarray:
    """Whether each row of coordinates is finite. NumPy is slow to reduce such short rows."""
    return functools.reduce(np.logical_and, np.isfinite(table).T)


def unit_vectors(longitude: np.ndarray, latitude: np.ndarray) -> list[np.ndarray]:
    longitude, latitude = np.radians(longitude), np.radians(latitude)
    ring = np.cos(latitude)
    return np.broadcast_arrays(ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude))  # type: ignore[return-value]


def east_and_north(longitude: np.ndarray, latitude: np.ndarray) -> list[list[np.ndarray]]:
    """The unit vectors in those two directions at each point."""
    return [unit_vectors(longitude + 90, np.zeros(())), unit_vectors(longitude, latitude + 90)]


def compass(table: np.ndarray) -> np.ndarray:
    """`east_and_north` for rows of coordinates: six columns."""
    east, north = east_and_north(table[:, 0], table[:, 1])
    return np.column_stack([*east, *north])


def monomials(dimensions: int, degree: int) -> np.ndarray:
    """The exponents of each term up to a total degree, lowest degree first."""
    terms = [
        np.bincount(np.array(factors, int), minlength=dimensions)
        for total in range(degree + 1)
        for factors in itertools.combinations_with_replacement(range(dimensions), total)
    ]
    return np.array(terms, np.int64)


def refuse_large_windows(coordinates: list[Coordinate], fit: Fit) -> None:
    """Refuse at once what the spacing of some 1-D coordinates shows to be too large."""
    reach, widths = fit.window.kernel.support / math.sqrt(max(len(coordinates), 1)), [1.0]
    for one in coordinates:
        size = np.count_nonzero(np.isfinite(one.values))
        span = one.period or (np.nanmax(one.values) - np.nanmin(one.values) if size else 0)
        share = reach * one.scale / span if span else 1.0
        widths.append(max(size * (share if one.period else min(share, 1)), 1))
    count = max(widths) if fit.window.kernel.code == GAUSSIAN else math.prod(widths)
    moments = math.comb(len(coordinates) + 2 * fit.degree, len(coordinates))
    refuse_if_large(64 * count * (moments + 1), f"a window of over {count:.3g} samples")


def refuse_if_large(size: float, what: str) -> None:
    if size > MOST_BYTES:
        raise ValueError(
            f"{what} would take {size / 2**30:.3g} GiB, and the limit is {MOST_BYTES >> 30} GiB; "
            "use a smaller bandwidth, fewer neighbors or a lower degree, or coarsen the data first"
        )
