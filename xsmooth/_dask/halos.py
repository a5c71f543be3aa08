"""Which parts of which chunks each output chunk needs. NumPy only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._model.axis import SharedAxis
from .._model.options import Fit
from .._model.plan import Part

#: A chunk's number, and a start and stop within it.
Run = tuple[int, int, int]


@dataclass(frozen=True)
class Halos:
    """The output chunks along one axis, and the range of the source that each needs.

    Ranges are unwrapped: on a periodic axis they may pass either end, any number of times.
    """

    chunks: tuple[int, ...]
    starts: Sequence[int]
    stops: Sequence[int]
    #: What the block function needs to know of each output chunk, such as its positions.
    parts: Sequence[Part]

    @property
    def longest(self) -> int:
        """The length of the longest source range or output chunk."""
        return max(int(np.subtract(self.stops, self.starts).max()), *self.chunks)

    def runs(self, source_chunks: tuple[int, ...]) -> list[list[Run]]:
        """Each range, cut at the boundaries of the source's chunks."""
        edges = np.cumsum((0, *source_chunks))
        length = int(edges[-1])
        firsts = np.searchsorted(edges, np.mod(self.starts, length), "right") - 1
        plan = []
        for start, stop, chunk in zip(self.starts, self.stops, firsts.tolist(), strict=True):
            runs, offset, left = [], int(start % length - edges[chunk]), int(stop - start)
            while left > 0:
                taken = min(source_chunks[chunk] - offset, left)
                if taken:
                    runs.append((chunk, offset, offset + taken))
                chunk, offset, left = (chunk + 1) % len(source_chunks), 0, left - taken
            plan.append(runs)
        return plan


def merge_chunks(chunks: Sequence[int], shortest: int) -> tuple[int, ...]:
    """Join neighbouring chunks until each is at least `shortest` long, as far as they last."""
    merged: list[int] = []
    for size in chunks:
        if merged and merged[-1] < shortest:
            merged[-1] += size
        elif size:
            merged.append(size)
    if len(merged) > 1 and merged[-1] < shortest / 2:
        merged[-2:] = [merged[-2] + merged[-1]]
    return tuple(merged)


def split_chunks(
    chunks: Sequence[tuple[int, ...]], axes: Sequence[int], most: int
) -> dict[int, tuple[int, ...]]:
    """Split the chunks of `axes`, the first axis first, until a block has at most `most` cells."""
    result = {}
    for place, axis in enumerate(axes):
        inside = int(np.prod([max(chunks[later]) for later in axes[place + 1 :]]))
        longest = max(most // max(inside, 1), 1)
        sizes: list[int] = []
        for size in chunks[axis]:
            parts = max(-(-size // longest), 1)
            sizes += [size // parts + (part < size % parts) for part in range(parts)]
        result[axis] = tuple(sizes)
        most //= max(*sizes, 1)
    return result


def plan_halos(line: SharedAxis, fit: Fit, wanted: tuple[int, ...], cheap: int = 0) -> Halos:
    """The sources and the part of the line for chunks of targets, merged where they are short.

    Merged chunks of up to `cheap` steps are small enough to be made longer than they must be.
    """
    cuts = np.cumsum((0, *filter(None, wanted)))
    starts, stops = line.sources(fit, cuts)
    # Chunks much shorter than their halos would each redo the same work.
    halo = int(np.median(stops - starts - np.diff(cuts))) if line.at is None else 0
    roomy = max(halo, min(3 * halo, cheap))
    merged = merge_chunks(wanted, roomy if 2 * max(wanted) < halo else halo // 4)
    cuts = np.cumsum((0, *merged))
    starts, stops = line.sources(fit, cuts)
    parts = [
        Part(line.part(slice(*targets), slice(*sources)), sources[0] - line.originals.start)
        for targets, sources in zip(
            zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True),
            zip(starts.tolist(), stops.tolist(), strict=True),
            strict=True,
        )
    ]
    return Halos(merged, starts - line.originals.start, stops - line.originals.start, parts)


def target_chunks(line: SharedAxis, chunks: tuple[int, ...]) -> tuple[int, ...]:
    """Group the targets by the source chunk that they lie in, in chunks not much longer."""
    edges = np.cumsum([size for size in chunks if size])[:-1]
    cuts = np.searchsorted(line.targets, line.positions[line.originals][edges])
    longest = max(4 * max(chunks), 256)
    sizes: list[int] = []
    for size in np.diff(cuts, prepend=0, append=line.size).tolist():
        sizes += [longest] * (size // longest) + [size % longest]
    return tuple(filter(None, sizes))
