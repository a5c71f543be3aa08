"""Gather whole series into blocks, and give the results the input's chunks again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as dsa
import numpy as np

from .arrays import Chunks, is_lazy
from .halos import split_chunks
from .passes import read_again
from .rechunking import (
    cells_in_a_chunk,
    column_cells,
    join_short,
    rechunk,
    regroup,
    restore,
    small_block,
)
from .transpose import transpose

# Blocks grow, up to `array.chunk-size`, to keep their pieces on disk above this share of it.
_SMALLEST_PIECE = 1 / 2048
# A block's results may be this many times its size before it is made smaller.
_FREE_GROWTH = 3


@dataclass(frozen=True)
class WholeSeries:
    """How the chunks of some arrays become blocks that are whole along `axes`."""

    given: Chunks
    axes: tuple[int, ...]
    dtype: np.dtype
    #: The size of the results over that of the values.
    growth: float

    @property
    def column(self) -> int:
        """The cells in the chunks that one series runs through."""
        return column_cells(self.given, self.axes)

    @property
    def uses_disk(self) -> bool:
        is_cut = any(len(self.given[axis]) > 1 for axis in self.axes)
        # A single series has to be in memory anyway.
        is_wide = self.column > math.prod(sum(self.given[axis]) for axis in self.axes)
        is_large = self.column * max(self.growth, 1) > cells_in_a_chunk(self.dtype)
        return is_cut and is_wide and is_large

    @property
    def cells(self) -> int:
        """The size of the blocks that go to disk and come from it."""
        most = cells_in_a_chunk(self.dtype)
        balanced = math.sqrt(self.column * most * _SMALLEST_PIECE)
        return int(np.clip(balanced, small_block(self.dtype), most))

    def gather(self, arrays: Sequence[Any], purpose: str) -> list[Any]:
        lengths = {axis: sum(self.given[axis]) for axis in self.axes}
        if not self.uses_disk:
            return regroup(arrays, lengths, whole=True, growth=self.growth)
        others = [axis for axis in range(len(self.given)) if axis not in lengths]
        series = int(self.cells / max(self.growth / _FREE_GROWTH, 1) / math.prod(lengths.values()))
        split = split_chunks(self.given, others, series)
        gathered: list[Any] = []
        for array in arrays:
            if array is None:
                gathered.append(None)
                continue
            chunks = tuple(
                tuple(filter(None, split[axis])) if size == sum(split.get(axis, ())) else (size,)
                for axis, size in enumerate(array.shape)
            )
            if not is_lazy(array):
                array = dsa.from_array(array, chunks)
            elif self._is_worth_disk(array.chunks, chunks):
                array = read_again(array, purpose)
                array = transpose(rechunk(array, self._joined(array.chunks), True), chunks)
            gathered.append(rechunk(array, chunks, locally=True))
        return gathered

    def scatter(self, array: dsa.Array, chunks: Chunks) -> dsa.Array:
        """A result in the chunks that it is to have. It may have leading axes."""
        leading = len(chunks) - len(self.given)
        if all(len(chunks[leading + axis]) == 1 for axis in self.axes):
            return restore(array, chunks)
        if not self.uses_disk:
            return rechunk(array, chunks, locally=False)
        return rechunk(transpose(array, self._joined(chunks)), chunks, locally=True)

    def _is_worth_disk(self, own: Chunks, wanted: Chunks) -> bool:
        is_cut = any(len(own[axis]) > 1 for axis in self.axes)
        return is_cut and column_cells(own, self.axes) > math.prod(map(max, wanted))

    def _joined(self, chunks: Chunks) -> Chunks:
        """Short chunks joined along the series, for fewer and larger pieces."""
        filled = tuple(tuple(filter(None, sizes)) for sizes in chunks)
        leading = len(chunks) - len(self.given)
        return join_short(filled, {leading + axis: self.cells for axis in self.axes}, self.cells)
