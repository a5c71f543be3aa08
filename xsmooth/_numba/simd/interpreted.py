"""The operations of `intrinsics`, which describes each, in NumPy and with every index checked."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .storage import LANES, VECTOR_BYTES


def _lanewise(operation: Callable[..., Any], reflected: bool = False) -> Callable[..., "Vector"]:
    def method(self: "Vector", other: Any) -> "Vector":
        operands = self.lanes, _cast(other, self.lanes.dtype)
        return Vector(operation(*(operands[::-1] if reflected else operands)))

    return method


class Vector:
    """Unlike an array, a value: `a += b` makes a new one, and `b` is cast to the type of `a`."""

    __array_ufunc__ = None  # NumPy's scalars then leave the arithmetic to this class.

    def __init__(self, lanes: np.ndarray) -> None:
        self.lanes = lanes

    def __repr__(self) -> str:
        return f"Vector({self.lanes!r})"

    def __abs__(self) -> "Vector":
        return Vector(abs(self.lanes))

    __add__ = __radd__ = _lanewise(operator.add)
    __mul__ = __rmul__ = _lanewise(operator.mul)
    __and__ = __rand__ = _lanewise(operator.and_)
    __or__ = __ror__ = _lanewise(operator.or_)
    __sub__, __rsub__ = _lanewise(operator.sub), _lanewise(operator.sub, reflected=True)
    __truediv__ = _lanewise(operator.truediv)
    __rtruediv__ = _lanewise(operator.truediv, reflected=True)
    __lt__, __le__ = _lanewise(operator.lt), _lanewise(operator.le)
    __gt__, __ge__ = _lanewise(operator.gt), _lanewise(operator.ge)
    __eq__: Any = _lanewise(operator.eq)


def _cast(value: Any, dtype: Any) -> np.ndarray:
    return np.asarray(value.lanes if isinstance(value, Vector) else value).astype(dtype)


def _run(array: np.ndarray, index: int, count: int) -> np.ndarray:
    """A view of `count` elements from flat `index` on."""
    if not array.flags.c_contiguous:
        raise ValueError(f"an array of shape {array.shape} and strides {array.strides} has gaps")
    index = operator.index(index)
    if not 0 <= index <= array.size - count:
        raise IndexError(f"elements {index}:{index + count} are outside an array of {array.size}")
    return array.reshape(-1)[index : index + count]


def lanes_of(array: np.ndarray) -> int:
    return VECTOR_BYTES // array.itemsize


def element(array: np.ndarray, index: int) -> Any:
    value = _run(array, index, 1)[0]
    # Numba does arithmetic on booleans and integers in 64 bits.
    return np.int64(value) if array.dtype.kind in "biu" else value


def load(array: np.ndarray, row: int) -> Any:
    if array.ndim == 1:
        return element(array, row)
    return Vector(_run(array, row * lanes_of(array), lanes_of(array)).copy())


def store(array: np.ndarray, row: int, value: Any) -> None:
    count = 1 if array.ndim == 1 else lanes_of(array)
    _run(array, row * count, count)[:] = _cast(value, array.dtype)


def load_run(array: np.ndarray, index: int, like: Vector) -> Vector:
    return Vector(_run(array, index, len(like.lanes)).astype(like.lanes.dtype))


def load_lanes(array: np.ndarray, index: int) -> Vector:
    return Vector(_run(array, index, LANES).astype(np.float64))


def load_eight(array: np.ndarray, index: int) -> Vector:
    return Vector(_run(array, index, LANES).copy())


def store_run(array: np.ndarray, index: int, value: Any) -> None:
    lanes = _cast(value, array.dtype)
    _run(array, index, lanes.size)[:] = lanes


def splat(array: np.ndarray, value: Any) -> Any:
    if array.ndim == 1:
        return array.dtype.type(value)
    return Vector(np.full(lanes_of(array), _cast(value, array.dtype)))


def where(condition: Any, chosen: Any, other: Any) -> Any:
    like = next((value.lanes for value in (chosen, other) if isinstance(value, Vector)), None)
    if like is None and not isinstance(condition, Vector):
        return _cast(chosen if condition else other, np.asarray(chosen).dtype)[()]
    like = np.empty(len(condition.lanes)) if like is None else like
    first, second = (np.full_like(like, _cast(value, like.dtype)) for value in (chosen, other))
    return Vector(np.where(_cast(condition, bool), first, second))


def bits(mask: Vector) -> int:
    return sum(1 << lane for lane, holds in enumerate(mask.lanes) if holds)


def largest(vector: Vector) -> Any:
    return vector.lanes.max()


def lane_sum(vector: Vector) -> Any:
    return vector.lanes.sum()


def transpose(rows: Sequence[Vector]) -> tuple[Vector, ...]:
    return tuple(map(Vector, np.stack([row.lanes for row in rows], axis=1)))


def lanes_after(vector: Vector, following: Vector) -> Vector:
    return Vector(np.append(vector.lanes[1:], following.lanes[0]))


def lanes_before(preceding: Vector, vector: Vector) -> Vector:
    return Vector(np.append(preceding.lanes[-1], vector.lanes[:-1]))


def keep_rolled() -> None:
    """A hint to LLVM, which means nothing to Python."""


keep_small = keep_rolled


def popcount(word: int) -> int:
    return (int(word) % 2**64).bit_count()


def highest_bit(word: int) -> int:
    return (int(word) % 2**64).bit_length() - 1


def sqrt(vector: Vector) -> Vector:
    return Vector(np.sqrt(vector.lanes))
