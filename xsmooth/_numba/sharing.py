"""Find the series that have the same weights, gaps or windows, and so can share work."""

import math
from collections.abc import Hashable, Iterable

import numpy as np


def indices_by_key(keys: Iterable[Hashable]) -> list[np.ndarray]:
    indices: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        indices.setdefault(key, []).append(index)
    return [np.array(some) for some in indices.values()]


def unbroadcast(array: np.ndarray) -> np.ndarray:
    """Length 1 for each axis that only repeats, so that its series are seen to be alike."""
    return array[..., *(slice(None if stride else 1) for stride in array.strides)]


def as_rows(
    array: np.ndarray, series: tuple[int, ...], inner: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """An array that broadcasts against (series, inner) as rows, and the row of each series."""
    own = ((1,) * (len(series) + len(inner) - array.ndim) + array.shape)[: len(series)]
    rows = np.ascontiguousarray(np.broadcast_to(array, (*own, *inner))).reshape(math.prod(own), -1)
    return rows, np.broadcast_to(np.arange(len(rows)).reshape(own), series).flatten()


def number_kinds(keys: Iterable[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """The index of the first of each different key, and for each key which of those it equals."""
    seen: dict[Hashable, int] = {}
    firsts = [seen.setdefault(key, index) for index, key in enumerate(keys)]
    return np.unique(np.array(firsts, np.int64), return_inverse=True)
