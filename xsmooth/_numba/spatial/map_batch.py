"""The series that are fitted together, and where their samples and results lie in memory."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .lattice import ABSENT

#: What to make of a row of L: its product with the data, that of its square, its own sample's
#: entry, or the row itself.
ESTIMATE, SQUARES, LEVERAGE, ROWS = range(4)


@dataclass(frozen=True)
class MapBatch:
    """Series of samples, one to a row, and the rows that their results go in."""

    #: (series, samples), contiguous.
    values: np.ndarray
    #: Rows of float64 weights, none above 1, and which of them each series has.
    weights: np.ndarray | None
    weight_rows: np.ndarray
    #: A sample of weight zero is still valid.
    robust: bool
    #: (series, targets), or (series, targets * samples) for `ROWS`.
    out: np.ndarray
    measure: int = ESTIMATE
    #: In the last robust pass, like `values`: each sample's weight, less twice that if it is kept.
    #: A window's sum of these is positive if it was mostly rejected.
    votes: np.ndarray | None = None
    #: What earlier robust passes found of neighbours, by the first of the series that share them.
    found: dict[int, list[np.ndarray]] | None = None

    @property
    def result_length(self) -> int:
        """The numbers in each target's result."""
        return self.values.shape[1] if self.measure == ROWS else 1

    def snaps(self, degree: int) -> bool:
        """Whether rounding could take results out of their windows' range; see `panels`."""
        return self.measure == ESTIMATE and self.out.dtype == np.float64 and not degree


class Places(NamedTuple):
    """Element (row, column) of a panel is `flat[base + rows[row] + columns[column]]`."""

    #: 1-D, all series.
    flat: np.ndarray
    #: (series,), (rows,) and (columns,): flat offsets. Columns that do not exist are `ABSENT`.
    bases: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(
        cls,
        array: np.ndarray,
        series: np.ndarray,
        alike: bool,
        rows: np.ndarray,
        columns: np.ndarray | None,
        width: int,
    ) -> "Places":
        """Without columns of their own, series that are not alike lie side by side."""
        bases, padded = series * array.shape[1], np.full(width, ABSENT)
        if columns is None:
            columns, bases = (np.zeros(1, int), bases) if alike else (bases, np.zeros(1, int))
        padded[: len(columns)] = columns
        return cls(array.reshape(-1), bases, rows, padded)

    def offsets(self, places: np.ndarray) -> np.ndarray:
        """The offsets from a base of some flat places of the panel."""
        row, column = np.divmod(places, len(self.columns))
        return self.rows[row] + self.columns[column]
