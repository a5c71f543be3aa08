"""The axis of a filter: whether it is even enough, and lengths in its steps."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from .._model.axis import AxisGeometry
from .._model.even_grids import EvenGrid
from .._model.filters import Filter
from .._xarray.arguments import plain_length
from .._xarray.axis_domain import AxisDomain
from .._xarray.problem import Problem

# Where most steps are absent, a period must span this many samples: the lines between them then
# keep 98% of a wave.
_SPARSE_SAMPLES = 12
# A window may wrap round a periodic axis this many times.
_MOST_TURNS = 4
# The most steps that a series may have, absent ones included, for each of its samples.
_STEPS_PER_SAMPLE = 64


@dataclass(frozen=True)
class _EvenDomain(AxisDomain):
    """A domain whose even coordinate has been read already."""

    line: AxisGeometry

    @cached_property
    def geometry(self) -> AxisGeometry:
        return self.line


@dataclass(frozen=True)
class EvenAxis:
    """A variable's even axis, which measures a call's lengths in steps."""

    domain: AxisDomain
    grid: EvenGrid

    @classmethod
    def of(cls, problem: Problem, name: str) -> "EvenAxis":
        domain, dim = problem.domain, problem.options.dim
        if not (isinstance(domain, AxisDomain) and domain.is_shared):
            raise ValueError(
                f"{name} needs one coordinate along {dim!r}, in memory and the same for all "
                "series; move the data to an even grid with local_poly(at=...), or count steps "
                "with use_coordinate=False"
            )
        if step := domain.encoded.step:
            return cls(domain, EvenGrid.complete(step, domain.coordinate.size))
        axis = domain.encoded.axis
        if np.count_nonzero(np.isfinite(axis.positions)) < 2:
            raise ValueError(f"{name} needs an axis, but {dim!r} has fewer than two positions")
        if (grid := EvenGrid.find(axis.positions, axis.period)) is None:
            raise ValueError(
                f"{name} needs even steps along {dim!r}; move the data to an even grid with "
                "local_poly(at=...), or count steps with use_coordinate=False"
            )
        return cls(domain, grid)

    def steps(self, length: Any, argument: str) -> float:
        length = plain_length(length)
        if np.ndim(length):
            raise TypeError(f"{argument} must be one length, not an array")
        return float(self.domain.encoded.encoding.length(length, argument) / self.grid.step)

    def check_density(self, shortest: float) -> None:
        """Refuse to filter down to a period of `shortest` steps if most steps are absent."""
        if (stride := self.grid.usual_stride) > 2 and shortest < _SPARSE_SAMPLES * stride:
            raise ValueError(
                f"most steps along {self.domain.dim!r} are {stride:g} times as long as the "
                "shortest; move the data to an even grid first, with local_poly(at=...)"
            )

    def year_to_remove(self, shortest: float) -> float:
        """A year in steps, if the axis holds its cycle and every cutoff is longer; else 0."""
        if not self.domain.encoded.encoding.takes_durations:
            return 0.0
        year = self.steps("1 year", "a year")
        return year if 3 < year < shortest else 0.0

    def check_width(self, width: int, advice: str) -> None:
        if width > self.grid.length * (_MOST_TURNS if self.grid.is_periodic else 1):
            raise ValueError(
                f"the window of {width:.10g} steps is longer than the {self.grid.length} along "
                f"{self.domain.dim!r}; {advice}"
            )

    def check_gaps(self, design: Filter) -> None:
        """Refuse an axis whose absent rows would leave the whole result missing."""
        if not design.reflect and self.grid.longest_stretch(design.longest_gap) < len(design.taps):
            raise ValueError(
                f"every window of {len(design.taps)} steps along {self.domain.dim!r} meets an end, "
                f"or a gap longer than max_gap, which is {design.longest_gap} in steps; give a "
                "longer max_gap or ends='reflect', or smooth uneven samples with local_poly"
            )

    def counting_steps(self, design: Filter) -> AxisDomain:
        """The domain whose positions are whole steps, and whose windows are the filter's halos."""
        size, dim = self.domain.coordinate.size, self.domain.dim
        if self.domain.encoded.step:
            line = self.domain.encoded.geometry_for_length((design.halo + 1) * self.grid.step)
            own = {field.name: getattr(self.domain, field.name) for field in fields(AxisDomain)}
            return _EvenDomain(**own, line=line)
        steps, period = self.grid.numbered(size, design.longest_gap)
        if max(np.nanmax(steps), period) > _STEPS_PER_SAMPLE * size:
            raise ValueError(
                f"the gaps to bridge along {dim!r} are over {_STEPS_PER_SAMPLE} times as long as "
                "the data; give a shorter max_gap"
            )
        domain = self.domain.with_options(bandwidth=design.halo + 1, period=period or False)
        return replace(domain, coordinate=xr.DataArray(steps, dims=[dim]))
