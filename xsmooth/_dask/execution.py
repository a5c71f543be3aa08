"""Call an estimator on one block. An array in memory is the case of a single block."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from dask.tokenize import normalize_token

from .._model.estimator import Block, Estimator, Piece
from .._model.geometry import Geometry
from .._model.options import Fit
from .._model.plan import Part


@dataclass(frozen=True)
class BlockTask:
    """It holds no labelled array and no compiled function, so that it can travel to a worker."""

    estimator: Estimator
    fit: Fit
    #: Where the geometry's axes are among those of the arrays.
    axes: tuple[int, ...]
    #: The `build` and `separate` of a plan, and the number of its arrays.
    build: Callable[[Sequence[np.ndarray | None], Sequence[Part]], Geometry]
    separate: tuple[int, ...]
    planned: int
    threads: int = 1

    def __dask_tokenize__(self) -> Any:
        # As one object the rest is pickled, which is quicker than Dask's walk through its fields.
        one = self.estimator
        rest = SimpleNamespace(**vars(self) | {"estimator": (one.name, one.outputs)})
        return normalize_token(one.function), normalize_token(rest)

    def run(self, parts: Sequence[Part], *arrays: Any) -> dict[str, np.ndarray]:
        """The outputs, with their leading axes and then the arrays'; of length 1 if per series.

        arrays : the values, the weights, the plan's arrays and the extras.
        """
        ndim = arrays[0].ndim
        series = [axis for axis in range(ndim) if axis not in self.axes]
        order = [*series, *self.axes]
        blocks = [None if one is None else np.asarray(one).transpose(order) for one in arrays]
        found = self._estimate(parts, blocks, [series.index(axis) for axis in self.separate])
        results = {}
        for name, array in found.items():
            extra = array.ndim - ndim
            places = (extra + order.index(axis) for axis in range(ndim))
            results[name] = array.transpose(*range(extra), *places)
        return results

    def run_for(self, name: str, parts: Sequence[Part], *arrays: Any) -> np.ndarray:
        return self.run(parts, *arrays)[name]

    def _estimate(
        self, parts: Sequence[Part], blocks: list[Any], separate: list[int]
    ) -> Mapping[str, np.ndarray]:
        values, weights, *rest = blocks
        if separate:
            axis, *others = separate
            pieces = [
                self._estimate(parts, [_take(one, index, axis) for one in blocks], others)
                for index in range(values.shape[axis])
            ]
            return {
                name: np.concatenate([piece[name] for piece in pieces], axis - values.ndim)
                for name in self.estimator.outputs
            }
        geometry = self.build(rest[: self.planned], parts)
        block = Block(values, weights, geometry, self.fit, self.threads, rest[self.planned :])
        found, ones = self.estimator.function(block), (..., *[None] * len(self.axes))
        return {
            name: np.asarray(found[name])[ones] if output.per == "series" else found[name]
            for name, output in self.estimator.outputs.items()
        }


@dataclass(frozen=True)
class PieceTask:
    estimator: Estimator
    #: Where the smoothed axes are among those of the arrays.
    axes: tuple[int, ...]
    ndim: int
    threads: int = 1

    def run(self, rows: np.ndarray | None, *arrays: Any) -> Mapping[str, np.ndarray]:
        """The outputs, with the smoothed axes last. Extras may have leading axes."""
        own, last = [axis - self.ndim for axis in self.axes], range(-len(self.axes), 0)
        values, weights, *extras = (
            None if one is None else np.moveaxis(np.asarray(one), own, last) for one in arrays
        )
        assert values is not None
        return self.estimator.function(Piece(values, weights, self.threads, extras, rows))

    def pick(self, found: Mapping[str, np.ndarray], name: str) -> np.ndarray:
        """One output, with its leading axes and then the arrays'; of length 1 if per series."""
        array = np.asarray(found[name])
        if self.estimator.outputs[name].per == "series":
            array = array[(..., *[None] * len(self.axes))]
        return np.moveaxis(
            array, range(-len(self.axes), 0), [axis - self.ndim for axis in self.axes]
        )


def _take(block: np.ndarray | None, index: int, axis: int) -> np.ndarray | None:
    return block if block is None or block.shape[axis] == 1 else block.take([index], axis)
