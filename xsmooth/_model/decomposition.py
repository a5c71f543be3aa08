"""What a seasonal decomposition is asked for, in steps of an even grid."""

from dataclasses import dataclass

import numpy as np

COMPONENTS = ("trend", "seasonal", "residual")


@dataclass(frozen=True)
class Decomposition:
    #: For each sample, its step of the grid, from 0; -1 if it has no position.
    steps: np.ndarray
    period: int
    #: The odd windows: in cycles for the seasonal part, and in steps for the trend.
    seasonal: int
    trend: int
    iterations: int

    @property
    def length(self) -> int:
        return int(self.steps.max()) + 1
