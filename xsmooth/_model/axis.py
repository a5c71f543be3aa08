"""Where the samples and targets lie along one axis, and which samples a target may need."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from .geometry import Geometry
from .options import Fit

#: The memory that the periodic images of one series may take, and what each was measured to need
#: with its panels and proxies.
MOST_IMAGE_BYTES, BYTES_PER_IMAGE = 2 << 30, 640


@dataclass(frozen=True, kw_only=True)
class AxisGeometry(Geometry):
    """The lengths of a fit, in the units of the positions."""

    series_fields: ClassVar[tuple[str, ...]] = ("bandwidth",)

    #: One number, or an array that broadcasts against the result, smoothed axis last.
    bandwidth: float | np.ndarray = 0.0
    max_gap: float = np.inf
    #: The length of one unit of position, in the units that derivatives are given per.
    unit: float = 1.0
    #: -1 or +1 for a window that lies only below or above its target.
    side: int = 0
    #: Valid samples that a window needs: one number, or one for each of the sorted targets.
    needed: float | np.ndarray = 1.0
    #: Other targets than the samples themselves.
    at: np.ndarray | None = None
    #: For a part of an axis, how far the whole extends.
    extent: float = 0.0
    #: The length of the result along the axis.
    size: int

    @property
    def ndim(self) -> int:
        return 1

    @property
    def target_shape(self) -> tuple[int, ...]:
        return (self.size,)

    @property
    def estimates_every_sample(self) -> bool:
        return self.at is None and bool(np.all(self.needed == 1))

    def at_samples(self, shape: tuple[int, ...]) -> Self:
        return replace(self, at=None, needed=1.0, max_gap=np.inf, size=shape[-1])

    def sample_masks(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        if not np.ndim(self.bandwidth):
            return []
        return [np.asarray(~np.isnan(self.bandwidth).all(axis=-1, keepdims=True))]

    @property
    def widest(self) -> float:
        """The largest bandwidth."""
        given = self.bandwidth
        return float(np.nanmax(given, initial=0) if isinstance(given, np.ndarray) else given)

    def scaled(self, share: float) -> Self:
        return replace(self, bandwidth=share * self.widest)

    def reach(self, fit: Fit) -> float:
        return self.widest * fit.window.kernel.support

    @abstractmethod
    def repeats_samples(self, fit: Fit) -> bool:
        """Whether a window may hold two periodic images of one sample."""


@dataclass(frozen=True, kw_only=True)
class PerSeriesAxis(AxisGeometry):
    """Positions that differ per series, in the data's order, smoothed axis last."""

    series_fields: ClassVar[tuple[str, ...]] = ("bandwidth", "positions", "tolerance")

    positions: np.ndarray
    period: float
    #: Per series, the distance within which positions are equal.
    tolerance: np.ndarray

    def sample_masks(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        return [*super().sample_masks(shape), np.isfinite(self.positions)]

    def repeats_samples(self, fit: Fit) -> bool:
        return bool(self.period)


@dataclass(frozen=True, kw_only=True)
class SharedAxis(AxisGeometry):
    """Positions that all series share: finite, ascending, periodic images included."""

    #: `positions` and `rows`. On an even axis they are ranges, and become arrays only on demand.
    position_list: np.ndarray | range
    row_list: np.ndarray | range
    #: The positions that are the samples themselves and not their images.
    originals: slice
    #: The places in the result of the targets, which ascend; None for the samples' own rows.
    output_list: np.ndarray | range | None = None
    tolerance: float
    #: How many times over `positions` holds the samples, where the radius counts them.
    copies: int = 1
    #: Positions are consecutive whole numbers.
    even: bool = False
    #: `rows` runs through the whole axis in order, wrapping round for images.
    ordered: bool = False
    #: On a periodic axis, the positions before they were wrapped.
    unwrapped: PerSeriesAxis | None = None

    @cached_property
    def positions(self) -> np.ndarray:
        return as_array(self.position_list, float)

    @cached_property
    def rows(self) -> np.ndarray:
        """Where along the data's axis each position's sample is."""
        return as_array(self.row_list, np.int64)

    @property
    def target_list(self) -> np.ndarray | range:
        return self.position_list[self.originals] if self.at is None else self.at

    @property
    def targets(self) -> np.ndarray:
        return self.positions[self.originals] if self.at is None else self.at

    @property
    def outputs(self) -> np.ndarray:
        """Where along the result's axis each target goes."""
        given = self.output_list
        return self.rows[self.originals] if given is None else as_array(given, np.int64)

    def search(self, values: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        """`numpy.searchsorted` in the positions."""
        if not isinstance(whole := self.position_list, range):
            return np.searchsorted(whole, values, side)
        above = np.ceil(values) if side == "left" else np.floor(values) + 1
        return np.minimum(np.maximum(above - whole.start, 0), len(whole)).astype(np.int64)

    def at_samples(self, shape: tuple[int, ...]) -> Self:
        return replace(super().at_samples(shape), output_list=None)

    def sample_masks(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        masks = super().sample_masks(shape)
        if len(self.row_list[self.originals]) < shape[-1]:
            masks.append(np.bincount(self.rows, minlength=shape[-1]) > 0)
        return masks

    def repeats_samples(self, fit: Fit) -> bool:
        if self.copies == 1:
            return False
        period = self.positions[self.originals.stop] - self.positions[self.originals.start]
        return fit.window.adaptive or 2 * (self.reach(fit) + self.tolerance) >= period

    def forwards(self) -> "SharedAxis":
        """The same line, with positions that rise as the coordinate does."""
        if self.unit > 0 or not (count := len(self.position_list)):
            return self
        own = self.positions[self.originals]
        ends = own[0] + own[-1]
        return replace(
            self,
            position_list=ends - self.positions[::-1],
            row_list=self.rows[::-1].copy(),
            originals=slice(count - self.originals.stop, count - self.originals.start),
            at=None if self.at is None else ends - self.at[::-1],
            output_list=None if self.output_list is None else self.outputs[::-1].copy(),
            needed=self.needed[::-1].copy() if isinstance(self.needed, np.ndarray) else self.needed,
            unit=-self.unit,
            side=-self.side,
            ordered=False,
        )

    def sources(self, fit: Fit, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The range of positions needed by the targets between each two cuts, for a local fit."""
        count = len(self.position_list)
        first, last = take(self.target_list, cuts[:-1]), take(self.target_list, cuts[1:] - 1)
        if fit.window.span:
            own = self.originals.start + np.array([cuts[:-1], cuts[1:] - 1])
            if self.at is not None:
                own = span_anchor(
                    self.positions, np.array([first, last]), self.tolerance, self.side
                )
            (start, _), (_, stop) = span_range(own, fit.window.span, self.side, 0, count)
        else:
            reach = self.reach(fit)
            below, above = (reach * (self.side != away) + self.tolerance for away in (1, -1))
            start, stop = self.search(first - below, "left"), self.search(last + above, "right")
        if self.max_gap < np.inf:
            # One sample past the longest gap shows that a gap which runs off the part is longer.
            gap = self.max_gap + self.tolerance
            start = np.minimum(start, self.search(first - gap, "left") - 1)
            stop = np.maximum(stop, self.search(last + gap, "right") + 1)
        start = start.clip(0, count - 1)
        return start, stop.clip(start + 1, count)

    def part(self, targets: slice, sources: slice) -> "SharedAxis":
        """The line of some targets, for data cut to their sources and a result in sorted order."""
        size = targets.stop - targets.start
        first = self.originals.start + targets.start - sources.start
        bandwidth = self.bandwidth
        if isinstance(bandwidth, np.ndarray) and bandwidth.shape[-1] > 1:
            bandwidth = bandwidth[..., self.outputs[targets]]
        rows = range(sources.stop - sources.start)
        return replace(
            self,
            position_list=self.position_list[sources],
            row_list=rows,
            originals=slice(first, first + size) if self.at is None else slice(0, len(rows)),
            at=None if self.at is None else self.at[targets],
            output_list=range(size),
            bandwidth=bandwidth,
            needed=self.needed[targets] if isinstance(self.needed, np.ndarray) else self.needed,
            extent=max(self.extent, float(self.position_list[-1] - self.position_list[0])),
            size=size,
            unwrapped=None,
        )


def as_array(numbers: np.ndarray | range, dtype: type) -> np.ndarray:
    """An array as it is, or a range of consecutive numbers written out."""
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, dtype=dtype)
    return numbers


def take(numbers: np.ndarray | range, indices: np.ndarray) -> np.ndarray:
    """Some items of an array, or of a range of consecutive numbers."""
    return numbers.start + indices if isinstance(numbers, range) else numbers[indices]


def nearest(positions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.searchsorted((positions[1:] + positions[:-1]) / 2, targets)


def span_anchor(
    positions: np.ndarray, targets: np.ndarray, tolerance: float, side: int
) -> np.ndarray:
    """The index of the position nearest each target, on the `side` where its window lies."""
    if side < 0:
        return np.searchsorted(positions, targets + tolerance, "right") - 1
    if side > 0:
        return np.searchsorted(positions, targets - tolerance, "left")
    return nearest(positions, targets)


def span_range(
    anchor: np.ndarray, span: int, side: int, low: np.ndarray | int, high: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop of windows of `span` positions, between `low` and `high`.

    At an end, a centred window slides inward and a one-sided one is cut short.
    """
    if side:
        start = anchor - (span - 1) * (side < 0)
    else:
        start = np.maximum(np.minimum(anchor - span // 2, high - span), low)
    return np.maximum(start, low), np.minimum(start + span, high)


def rounding(largest: np.ndarray | float, dtype: np.dtype | type = np.float64) -> np.ndarray:
    """The distance within which positions up to `largest`, stored as `dtype`, are equal."""
    return 4 * np.spacing(np.asarray(largest, dtype)).astype(float)


def merge_ties(positions: np.ndarray, tolerance: float | np.ndarray) -> np.ndarray:
    """Make ascending positions (last axis) that differ only by rounding exactly equal."""
    steps = np.diff(positions)
    tied = steps <= tolerance
    if not steps[tied].any():
        return positions
    leaders = np.zeros(positions.shape, np.int64)
    leaders[..., 1:] = np.where(tied, 0, np.arange(1, positions.shape[-1]))
    merged = np.take_along_axis(positions, np.maximum.accumulate(leaders, axis=-1), -1)
    # A long chain of small steps is a fine grid, not one position.
    return np.where(positions - merged <= tolerance, merged, positions)


def count_cycles(reach: float, period: float, samples: int, fit: Fit) -> int:
    """How many images of a periodic axis the windows can reach on each side."""
    if fit.window.adaptive:
        reach = max(reach, fit.window.kernel.support * period / (1 if fit.window.trailing else 2))
    cycles = int(max(reach / period, fit.window.span / max(samples, 1))) + 1
    size = (2 * cycles + 1) * samples * BYTES_PER_IMAGE
    # Any window may need a few images, however long the series.
    if cycles > 3 and size > MOST_IMAGE_BYTES:
        raise ValueError(
            f"the window spans {2 * reach / period:.3g} periods, and so many periodic images of "
            f"the samples would take {size / 2**30:.3g} GiB, where {MOST_IMAGE_BYTES >> 30} is "
            "the most; use a smaller bandwidth"
        )
    return cycles
