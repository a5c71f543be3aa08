"""The `Smoother` along one axis."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..._model.axis import AxisGeometry
from ..batching import as_floats
from ..smoother import Smoother
from ..views import View
from .blocks import estimate_block, series_for_inference
from .dispatch import Path, choose_paths
from .influence import Influence, find_influence, find_leverage
from .ragged import lay_out_series
from .rows import form_rows


@dataclass
class AxisSmoother(Smoother[AxisGeometry]):
    """The plan is a list of paths. It is kept if the fit has robust passes to come."""

    _influence: Influence | None = field(default=None, init=False)

    map_batches = staticmethod(estimate_block)
    inference_batch_size = staticmethod(series_for_inference)

    def apply(self, robustness: np.ndarray | None, out: np.ndarray, last: bool = True) -> None:
        weights = None
        if robustness is not None:
            weights = View.of(robustness if self.weights is None else robustness * self.weights)
        target = View.of(out, writeable=True)
        for path in self._kept_paths if self.fit.iterations else self._paths():
            path(weights, target)
            if last and robustness is not None:
                path.take_medians(robustness.reshape(-1, robustness.shape[-1]), target)

    def _paths(self) -> Iterable[Path]:
        weights = None if self.weights is None else as_floats(self.weights)
        return choose_paths(as_floats(self.values), weights, self.geometry, self.fit)

    @cached_property
    def _kept_paths(self) -> list[Path]:
        return list(self._paths())

    def leverage(self) -> np.ndarray:
        if self._influence is not None:
            return self._influence.leverage
        return find_leverage(self.values, self.weights, self.geometry, self.fit)

    def variance(self) -> np.ndarray:
        return self._find_influence().variance

    def squares(self) -> np.ndarray:
        return self._find_influence().squares

    def _find_influence(self) -> Influence:
        """One pass gives all three."""
        if self._influence is None:
            self._influence = find_influence(self.values, self.weights, self.geometry, self.fit)
        return self._influence

    def rows(self, robustness: np.ndarray | None) -> np.ndarray:
        ragged = lay_out_series(self.values, self.weights, self.geometry, self.fit)
        shape = len(self.values), self.geometry.size, self.values.shape[-1]
        return form_rows(ragged, robustness, shape)
