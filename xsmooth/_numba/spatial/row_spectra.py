"""Sums over windows as products of the Fourier transforms of rows.

Between a row of targets and a row of samples the weights depend only on the shift, so that sum is a
convolution. A window then costs its height, and not its area.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from ..._model.kernels import Kernel
from ..linalg.strips import STRIP
from ..simd import LANES, compiled, element, inline, load, splat, store, store_run, vectors
from .pairs import is_inside, weigh
from .row_grid import BAND, RowGrid


class RowWindow(NamedTuple):
    """The window of a row of targets, as arrays of shape (rows of samples, shifts from 0 on)."""

    rows: slice
    weights: np.ndarray
    #: For each variable of the polynomial, in reaches.
    offsets: list[np.ndarray]

    @classmethod
    def of(cls, grid: RowGrid, row: int, kernel: Kernel, with_offsets: bool) -> "RowWindow":
        space, rows = grid.space, grid.rows_near(row)
        one, other = space.coordinates[grid.along], space.coordinates[1 - grid.along]
        shifts, offsets = np.arange(grid.margin(row) + 1) * one.step, []
        rise = grid.positions[rows, None] - grid.positions[row]
        if space.sphere:
            turn, rise = np.radians(shifts), np.radians(rise)
            ring = np.cos(np.radians(grid.positions[rows, None]))
            latitude, haversine = np.radians(grid.positions[row]), np.sin(turn / 2) ** 2
            half = np.sqrt(np.sin(rise / 2) ** 2 + ring * np.cos(latitude) * haversine).clip(max=1)
            distance = np.arcsin(half) * (2 / np.radians(one.scale * grid.reach))
            if with_offsets:
                ratio = distance / (2 * half * np.sqrt(1 - half * half) + 1e-300)
                north = np.sin(rise) + 2 * np.sin(latitude) * ring * haversine
                offsets = [ring * np.sin(turn) * ratio, north * ratio]
        else:
            offsets = [shifts / (one.scale * grid.reach), rise / (other.scale * grid.reach)]
            distance = np.hypot(*offsets)
            offsets = offsets[:: -1 if grid.along else 1] * with_offsets
        slack = space.tolerance / grid.reach
        inside = is_inside(kernel, distance, slack)
        weights = inside * weigh(kernel, distance, slack)
        return cls(rows, weights, [offset * inside for offset in offsets])

    def times(self, exponents: np.ndarray) -> np.ndarray:
        """The weights times a monomial."""
        factors = [self.offsets[axis] for axis, power in enumerate(exponents) for _ in range(power)]
        return math.prod(factors, start=self.weights)


class KernelSpectra:
    """The transforms of some weights, for a band of targets and the `rows` in its windows."""

    def __init__(self, grid: RowGrid, windows: list[RowWindow]) -> None:
        self.grid, self.windows, self.odd = grid, windows, False
        self.rows = slice(windows[0].rows.start, windows[-1].rows.stop)
        self.height = self.rows.stop - self.rows.start
        self.table = vectors(_wave_vectors(grid) * self.height * BAND)
        if len(windows) < BAND:
            self.table[:] = 0
        #: (BAND, rows): at least the sum of the kernel's weights.
        self.masses = np.zeros((BAND, self.height))
        for target, window in enumerate(windows):
            self.masses[target, self.rows_of(window)] = 2 * window.weights.sum(axis=1)

    def rows_of(self, window: RowWindow) -> slice:
        """A window's rows among the band's."""
        return slice(window.rows.start - self.rows.start, window.rows.stop - self.rows.start)

    def tabulate(self, exponents: np.ndarray | None) -> None:
        """Hold the kernel times a monomial; or with None, 1 throughout the window."""
        length, along = self.grid.length, self.grid.along
        is_ring = self.grid.space.coordinates[along].is_ring
        self.odd = exponents is not None and bool(exponents[along : along + 1].sum() % 2)
        for target, window in enumerate(self.windows):
            taps = window.weights > 0 if exponents is None else window.times(exponents)
            # One side, doubled, has the transform of both as its real or imaginary part.
            padded = np.zeros((len(taps), length))
            np.multiply(taps, 2, out=padded[:, : taps.shape[1]])
            padded[:, 0] /= 2
            if is_ring and length % 2 == 0:
                padded[:, length // 2] /= 2
            spectra, first = fft.rfft(padded).view(float), self.rows_of(window).start
            _pack_kernel(spectra, int(self.odd), target, first, self.height, self.table)


class FieldSpectra:
    """The transforms of the latest rows of some fields; rows must be asked for in rising order.

    `read` gives a slice of rows, as an array of shape (fields, rows, columns).
    """

    def __init__(
        self, grid: RowGrid, fields: int, height: int, read: Callable[[slice], np.ndarray]
    ) -> None:
        self.grid, self.read, self.height, self.stop = grid, read, height, 0
        self.table = vectors(_wave_vectors(grid) * fields * height * 2)
        self.peaks = np.empty((fields, len(grid.positions)))

    def _advance(self, rows: slice) -> None:
        for first in range(max(self.stop, rows.start), rows.stop, BAND):
            new = slice(first, min(first + BAND, rows.stop))
            fields = self.read(new)
            self.peaks[:, new] = np.maximum(fields.max(axis=2), -fields.min(axis=2))
            spectra = np.ascontiguousarray(fft.rfft(fields, self.grid.length))
            _pack_fields(spectra.view(float), first, self.height, self.table)
        self.stop = rows.stop

    def sum(self, kernel: KernelSpectra, columns: slice) -> np.ndarray:
        """The sums over the windows of the kernel's band, of shape (fields, targets, columns)."""
        self._advance(kernel.rows)
        waves = _wave_vectors(self.grid) * LANES
        spectra = np.empty((len(self.peaks), BAND, waves), complex)
        slots = np.arange(kernel.rows.start, kernel.rows.stop) % self.height
        _multiply_spectra(
            kernel.table,
            kernel.odd,
            self.table,
            slots,
            self.height,
            vectors(2),
            spectra.view(float),
        )
        wanted = spectra[:, : len(kernel.windows), : self.grid.length // 2 + 1]
        return fft.irfft(wanted, self.grid.length)[..., columns]

    def magnitudes(self, kernel: KernelSpectra) -> np.ndarray:
        """What the rounding of the last sums is relative to, of shape (fields, targets, 1)."""
        masses, peaks = kernel.masses[: len(kernel.windows)], self.peaks[:, kernel.rows]
        found = np.einsum("fr,tr->ft", peaks, masses)[..., None]
        return np.where(found < 1e280, found, np.inf)  # Beyond this, a transform may overflow.


def _wave_vectors(grid: RowGrid) -> int:
    return grid.length // 2 // LANES + 1


@inline
def _copy_part(spectra: np.ndarray, start: int, count: int, table: np.ndarray, to: int) -> None:
    """Fill vector `to` with every other number from flat `start` on: `count` at most, then 0."""
    if count >= LANES:
        for lane in range(LANES):
            store_run(table, to * LANES + lane, element(spectra, start + 2 * lane))
    else:
        store(table, to, 0.0)
        for lane in range(count):
            store_run(table, to * LANES + lane, element(spectra, start + 2 * lane))


@compiled
def _pack_kernel(
    spectra: np.ndarray, part: int, target: int, first: int, height: int, table: np.ndarray
) -> None:
    """Enter the real (0) or imaginary (1) `part` of a target's transforms, and 0 for other rows.

    spectra : (rows, 2 * waves), complex numbers for the band's rows from `first` on.
    table : (vectors of waves, BAND, height) as vectors.
    """
    width = spectra.shape[1]
    for v in range(len(table) // (BAND * height)):
        for row in range(height):
            count = width // 2 - v * LANES if 0 <= row - first < len(spectra) else 0
            start = (row - first) * width + 2 * v * LANES + part
            _copy_part(spectra, start, count, table, (v * BAND + target) * height + row)


@compiled
def _pack_fields(spectra: np.ndarray, first: int, height: int, table: np.ndarray) -> None:
    """Enter the transforms of the rows from `first` on, each at its index modulo `height`.

    spectra : (fields, rows, 2 * waves), complex numbers.
    table : (vectors of waves, fields, height, real and imaginary) as vectors.
    """
    fields, rows, width = spectra.shape
    for field in range(fields):
        for row in range(rows):
            slot = (first + row) % height
            for v in range(len(table) // (2 * fields * height)):
                start = (field * rows + row) * width + 2 * v * LANES
                to = 2 * ((v * fields + field) * height + slot)
                _copy_part(spectra, start, width // 2 - v * LANES, table, to)
                _copy_part(spectra, start + 1, width // 2 - v * LANES, table, to + 1)


@inline
def _store_complex(
    real: Any, imaginary: Any, odd: bool, spare: np.ndarray, out: np.ndarray, to: int
) -> None:
    """Interleave two vectors from flat `to` on. An odd kernel's transform has a factor of -i."""
    store(spare, 0, imaginary if odd else real)
    store(spare, 1, 0.0 - real if odd else imaginary)
    for lane in range(LANES):
        store_run(out, to + 2 * lane, element(spare, lane))
        store_run(out, to + 2 * lane + 1, element(spare, LANES + lane))


@compiled
def _multiply_spectra(
    kernel: np.ndarray,
    odd: bool,
    fields: np.ndarray,
    slots: np.ndarray,
    height: int,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each wave, field and target, sum the kernel times the field over the rows.

    kernel, fields : the tables of `_pack_kernel` and `_pack_fields`; the latter has this `height`.
    slots : (rows of the kernel,), where each is in `fields`.
    spare : (2, LANES), scratch.
    out : (fields, BAND, 2 * waves), receives complex numbers; the waves fill whole vectors.
    """
    rows, width = len(slots), out.shape[2]
    for v in range(width // (2 * LANES)):
        for field in range(len(out)):
            base = (v * len(out) + field) * height
            for target in range(0, BAND, STRIP):
                at = (v * BAND + target) * rows
                a = b = c = d = e = f = g = h = splat(kernel, 0.0)
                for row in range(rows):
                    slot = 2 * (base + load(slots, row))
                    real, imaginary = load(fields, slot), load(fields, slot + 1)
                    weight = load(kernel, at + row)
                    a, b = a + weight * real, b + weight * imaginary
                    weight = load(kernel, at + rows + row)
                    c, d = c + weight * real, d + weight * imaginary
                    weight = load(kernel, at + 2 * rows + row)
                    e, f = e + weight * real, f + weight * imaginary
                    weight = load(kernel, at + 3 * rows + row)
                    g, h = g + weight * real, h + weight * imaginary
                to = (field * BAND + target) * width + 2 * v * LANES
                _store_complex(a, b, odd, spare, out, to)
                _store_complex(c, d, odd, spare, out, to + width)
                _store_complex(e, f, odd, spare, out, to + 2 * width)
                _store_complex(g, h, odd, spare, out, to + 3 * width)
