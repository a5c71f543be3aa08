"""Vectors on the sphere: their three Cartesian components are fitted, and projected back.

Unlike the eastward and northward components, those are smooth across the poles, and their slopes
hold the metric terms. Arrays are those of a `Block`, with `u` and `v` of one shape.
"""

from dataclasses import replace

import numpy as np

from .._model.frames import Frame, North, dot, vector_dtype
from .._model.options import Fit
from .._model.space import SpatialGeometry
from .robustness import robustness_weights
from .smoothing import blank_invalid, smoother_for


class VectorSmoother:
    """A field of vectors, with the weights of its last robust pass: one for each vector."""

    def __init__(
        self,
        u: np.ndarray,
        v: np.ndarray,
        north: North,
        weights: np.ndarray | None,
        space: SpatialGeometry,
        fit: Fit,
        threads: int,
    ) -> None:
        self.north, self.space, self.fit, self.threads = north, space, fit, threads
        self.weights = None if weights is None else weights[None]
        self.dtype = vector_dtype(u.dtype, v.dtype)
        self.frame = Frame.of_samples(space, north)
        precision = np.dtype(float) if fit.iterations else self.dtype
        self.cartesian = self.frame.to_cartesian(u, v, precision)
        self.robustness: np.ndarray | None = None
        if fit.iterations and u.size:
            self.cartesian = blank_invalid(self.cartesian, self.weights, space)
            self.robustness = self._robust_passes()

    def components(self) -> tuple[np.ndarray, np.ndarray]:
        """The estimate at each target, or the derivative that the geometry asks for."""
        found = self._apply(self.space, self.fit, self.robustness, self.dtype)
        return Frame.of_targets(self.space, self.north).components(found)

    def curl(self) -> np.ndarray:
        frame = Frame.of_targets(self.space, None)
        return dot(self._slope(0), frame.north) - dot(self._slope(1), frame.east)

    def divergence(self) -> np.ndarray:
        frame = Frame.of_targets(self.space, None)
        return dot(self._slope(0), frame.east) + dot(self._slope(1), frame.north)

    def at_samples(self, robustness: np.ndarray | None, last: bool = True) -> np.ndarray:
        """The fit of each valid sample, as u + iv."""
        space, fit = self.space.at_samples(), self.fit.at_samples()
        return self._as_complex(self._apply(space, fit, robustness, np.dtype(float), last))

    def _slope(self, index: int) -> np.ndarray:
        """Of the Cartesian components: to the geometry's east (0) or north (1)."""
        space = self.space.with_coordinate(index, replace(self.space.coordinates[index], order=1))
        return self._apply(space, replace(self.fit, deriv=1), self.robustness, self.dtype)

    def _robust_passes(self) -> np.ndarray | None:
        def refit(robustness: np.ndarray | None) -> np.ndarray:
            return self.at_samples(robustness, last=False)

        values = self._as_complex(self.cartesian)
        return robustness_weights(values, refit, self.fit.iterations, self.space.ndim)

    def _as_complex(self, cartesian: np.ndarray) -> np.ndarray:
        u, v = self.frame.components(cartesian)
        return u + 1j * v

    def _apply(
        self,
        space: SpatialGeometry,
        fit: Fit,
        robustness: np.ndarray | None,
        dtype: np.dtype,
        last: bool = True,
    ) -> np.ndarray:
        values = self.cartesian
        out = np.empty((*values.shape[: -space.ndim], *space.target_shape), dtype)
        if not (values.size and out.size):
            return np.full_like(out, np.nan)
        if robustness is not None:
            robustness = np.stack([robustness] * 3)
        smoother = smoother_for(space)(values, self.weights, space, fit, self.threads)
        smoother.apply(robustness, out, last)
        return out
