"""The normal equations of many windows at once, one window to a lane."""

import numpy as np

from ..._model.options import NARROW
from ..simd import LANES, bits, compiled, element, load, splat, store, vectors, where

# A pivot this small, against the terms that cancelled in it, costs about 1e-11 of accuracy.
_SMALLEST_PIVOT = 1e-5
# How much of the rounding in proxy points reaches a moment, against the moment's own.
_PROXY_NOISE = 0.1


class Equations:
    """Space for the normal equations of up to `count` vectors of windows.

    Fill the attributes, then call `solve`.

    index : (size, size), which of the `moments` is entry (j, k) of the Gram matrix M.
    moments : (moments, count, LANES).
    right : (size, count, LANES), the right-hand sides, which become the coefficients.
    noise : (count, LANES), the weight that was summed through proxy points, whose rounding is
        relative to it; 0 without them.
    limit : (count, LANES), the largest acceptable (M^-1)_00. That is positive, so no method meets
        a limit of 0: such a window is left missing.
    doubtful : (count,), a bit for each lane that needs the QR fallback however well it solves.
    resolution : (size,), for a derivative: that of the offset by which each term exceeds its
        parent, in reaches. A pivot far below its parent's may rest on nearly tied samples, which
        is for the QR fallback to judge.
    """

    def __init__(self, index: np.ndarray, count: int, parents: np.ndarray | None = None) -> None:
        self.parents = np.zeros(0, np.int64) if parents is None else parents
        self.resolution = np.zeros(len(index))
        size, moments = len(index), int(index.max()) + 1
        self.index = np.ascontiguousarray(index, np.int64)
        # An odd length keeps the rows of the stack from competing for the same cache sets.
        stack = vectors((moments + size + 2) * (count | 1)).reshape(-1, count | 1, LANES)
        self.moments, self.right = stack[:moments], stack[moments:-2]
        self.noise, self.limit = stack[-2], stack[-1]
        self.doubtful = np.zeros(count, np.uint8)
        self._failed = np.empty(count * LANES, np.int64)
        self._work = vectors(size * (size + 4))

    @classmethod
    def for_polynomial(cls, degree: int, count: int, deriv: int) -> "Equations":
        powers = np.arange(degree + 1)
        return cls(powers[:, None] + powers, count, powers - 1 if deriv else None)

    def solve(self, count: int) -> np.ndarray:
        """Solve the first `count` vectors; return the flat lanes that need the QR fallback.

        The coefficients are NaN where a pivot is too small or the limit is passed.
        """
        size = (0,) * len(self.index)  # A tuple's length is a constant, so the loops unroll.
        arrays = (
            self.parents,
            self.resolution,
            self.moments,
            self.right,
            self.noise,
            self.limit,
            self.doubtful,
        )
        return self._failed[: _solve(size, self.index, *arrays, count, self._work, self._failed)]


@compiled
def _solve(
    terms: tuple[int, ...],
    index: np.ndarray,
    parents: np.ndarray,
    resolution: np.ndarray,
    moments: np.ndarray,
    right: np.ndarray,
    noise: np.ndarray,
    limit: np.ndarray,
    doubtful: np.ndarray,
    count: int,
    work: np.ndarray,
    failed: np.ndarray,
) -> int:
    """Solve by LDL^T, and return the number of failures. See `Equations` for its arrays.

    terms : any tuple with an entry for each unknown.
    work : (size * (size + 4), LANES): L, then a row of L D, 1 / D, the size of the terms that
        cancelled in each pivot, and L^-1 e_0.
    failed : (count * LANES,), receives the flat lanes that failed, ascending.
    """
    size, stride = len(terms), right.shape[1]
    scaled, inverse = size * size, size * (size + 1)
    growth, unit = size * (size + 2), size * (size + 3)
    failures = 0
    for v in range(count):
        allowed = load(limit, v)
        floor = load(noise, v) * _PROXY_NOISE + 1e-280
        leverage = splat(work, 0.0)
        for j in range(size):
            pivot = load(moments, element(index, j * size + j) * stride + v)
            cancelled = pivot + floor
            value = load(right, j * stride + v)
            first = splat(work, 1.0 if j == 0 else 0.0)
            for k in range(j):
                entry = load(moments, element(index, j * size + k) * stride + v)
                for m in range(k):
                    entry -= load(work, scaled + m) * load(work, k * size + m)
                factor = entry * load(work, inverse + k)
                store(work, scaled + k, entry)
                store(work, j * size + k, factor)
                pivot -= factor * entry
                cancelled += factor * factor * load(work, growth + k)
                value -= factor * load(right, k * stride + v)
                first -= factor * load(work, unit + k)
            reciprocal = where(pivot > cancelled * _SMALLEST_PIVOT, 1.0 / pivot, np.nan)
            if j and len(parents):
                shrinkage = pivot * load(work, inverse + load(parents, j))
                reciprocal = where(
                    shrinkage > (NARROW * load(resolution, j)) ** 2, reciprocal, np.nan
                )
            leverage += first * first * reciprocal
            store(work, inverse + j, reciprocal)
            store(work, growth + j, cancelled)
            store(work, unit + j, first)
            store(right, j * stride + v, value)
        solved = leverage <= allowed
        for j in range(size - 1, -1, -1):
            value = load(right, j * stride + v) * load(work, inverse + j)
            for k in range(j + 1, size):
                value -= load(work, k * size + j) * load(right, k * stride + v)
            store(right, j * stride + v, where(solved, value, np.nan))
        unsolved = bits(allowed > 0.0) & (~bits(solved) | int(load(doubtful, v)))
        if unsolved:
            for lane in range(LANES):
                if unsolved >> lane & 1:
                    failed[failures] = v * LANES + lane
                    failures += 1
    return failures
