"""Filters on an even grid, and their taps. Lengths are in steps."""

import math
from dataclasses import dataclass

import numpy as np

#: The gain in a band of width w (in frequency) gets to 1 if the window reaches this over w each
#: way (Duchon 1979).
_REACH_TIMES_BAND = 1.3


@dataclass(frozen=True)
class Filter:
    """A convolution with `taps`, plus `identity` times the data.

    The identity is kept apart since a spike among smooth taps would hide that they are smooth.
    """

    #: An odd number, in the order of `numpy.convolve`.
    taps: np.ndarray
    identity: float
    #: Gaps whose valid ends are at most this far apart are bridged; longer ones are ends.
    longest_gap: int
    #: Whether targets within `half` of an end get a value.
    reflect: bool
    #: The length of a year, if the seasons are to go on through long gaps and past ends; else 0.
    year: float = 0.0

    @property
    def half(self) -> int:
        return len(self.taps) // 2

    @property
    def years(self) -> int:
        """How many years a bridge from year to year may reach each way."""
        return int(self.longest_gap / self.year) + 2 if self.year else 0

    @property
    def end_span(self) -> int:
        """The samples beside an end whose fit goes on past it. Seasons take two years to tell."""
        return max(self.half + 1, math.ceil(2 * self.year))

    @property
    def halo(self) -> int:
        """How far from a target samples can matter: a gap on the window's edge has a far end."""
        reach = self.end_span - 1 if self.reflect else self.half
        return reach + max(self.longest_gap, math.ceil(self.years * self.year))


def lanczos_taps(cutoff: float, half: int) -> np.ndarray:
    """The low-pass filter whose gain is one half at the period `cutoff`."""
    lags = np.arange(-half, half + 1)
    taps = np.sinc(2 * lags / cutoff) * np.sinc(lags / half)
    return np.asarray(taps / taps.sum())


def lanczos_reach(periods: list[float]) -> int:
    """The default half-width for one cutoff, or for the shortest and longest period of a band."""
    reach = periods[-1]
    if len(periods) > 1:
        reach = max(reach, _REACH_TIMES_BAND / (1 / periods[0] - 1 / periods[1]))
    return math.floor(reach + 0.5)
