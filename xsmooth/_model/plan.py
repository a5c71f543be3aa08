"""How the blocks of an array get their geometry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .axis import SharedAxis
from .geometry import Geometry


class Part(NamedTuple):
    """What a block is told of one of the geometry's axes."""

    #: The block's piece of an axis that was cut; else the plan's `whole`.
    axis: Any
    #: The index of the block's first sample along the axis; negative where it wraps round.
    start: int = 0


@dataclass(frozen=True)
class Plan:
    #: Makes a block's geometry from its pieces of `arrays`, and a part for each axis.
    build: Callable[[Sequence[np.ndarray | None], Sequence[Part]], Geometry]
    #: Bandwidths, positions and areas that are cut as the values are.
    arrays: Sequence[Any]
    #: For each of the geometry's axes: a line to plan halos on, or None if it must stay whole.
    lines: Sequence[SharedAxis | None]
    #: What stands for an axis that is not cut.
    whole: Any = None
    #: Series worth bringing into one block, where finding the windows costs more than using them.
    together: int = 1
    #: Axes of the series along which the positions differ, if one geometry cannot hold that.
    separate: tuple[int, ...] = ()
