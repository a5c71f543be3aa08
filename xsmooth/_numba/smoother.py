"""The interface between the statistics, which are written once, and the sums of each geometry."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeAlias

import numpy as np

from .._model.options import Fit
from .batching import AnyGeometry

#: Called as `(values, weights, geometry, fit, threads, out)`, it puts a batch's estimates in `out`.
Estimate: TypeAlias = Callable[
    [np.ndarray, np.ndarray | None, AnyGeometry, Fit, int, np.ndarray], None
]


@dataclass
class Smoother(ABC, Generic[AnyGeometry]):
    """The linear fit `L @ values` of a batch of real series, planned for their gaps and weights.

    Robust passes and angles are its callers' business. The methods that describe L want float64
    values of shape (series, *samples), NaN where invalid, and weights of that shape. They return
    arrays of shape (series, targets), with the targets flattened.
    """

    values: np.ndarray
    weights: np.ndarray | None
    geometry: AnyGeometry
    fit: Fit
    threads: int = 1

    @classmethod
    @abstractmethod
    def map_batches(
        cls,
        estimate: Estimate[AnyGeometry],
        values: np.ndarray,
        weights: np.ndarray | None,
        geometry: AnyGeometry,
        fit: Fit,
        threads: int,
    ) -> np.ndarray:
        """A block's estimates, from `estimate` on the batches that suit these sums."""

    @classmethod
    @abstractmethod
    def inference_batch_size(cls, values: np.ndarray, geometry: AnyGeometry) -> int:
        """How many series to take at once for work that holds many float64 copies of them."""

    @abstractmethod
    def apply(self, robustness: np.ndarray | None, out: np.ndarray, last: bool = True) -> None:
        """Put the estimates in `out`. A robustness weight of 0 leaves its sample in the window.

        In the `last` pass, a window whose weight lies mostly in such samples gives its median.
        """

    @abstractmethod
    def leverage(self) -> np.ndarray:
        """The diagonal of L, where the targets are the samples."""

    @abstractmethod
    def variance(self) -> np.ndarray:
        """The sum of L^2 / weights along each row: the variance under white noise of unit sigma."""

    @abstractmethod
    def squares(self) -> np.ndarray:
        """The sum of L^2 along each row."""

    @abstractmethod
    def rows(self, robustness: np.ndarray | None) -> np.ndarray:
        """L itself, of shape (series, targets, samples)."""
