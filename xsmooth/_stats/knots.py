"""The variance of estimates under correlated noise, at a cost that the window's width does not set.

It is exact at a few targets in each window, the knots. Between them, its ratio to the variance
under white noise changes slowly, and is interpolated.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._model.axis import AxisGeometry
from .._model.options import Fit
from .._numba.axis.ragged import Ragged, lay_out_series
from .._numba.axis.rows import Forms, Rows, running_decay
from .._numba.axis.windows import Windows
from .._numba.regression.collinear import from_samples
from .._numba.slow_noise import correlated_products
from .samples import Samples

# Knots in the width of a window, which is measured to four standard deviations of a Gaussian.
_KNOTS = 16
# Entries of the design matrices that are held at a time, which bounds the memory.
_ENTRIES = 1 << 18


def estimate_variances(
    samples: Samples[AxisGeometry],
    fit: Fit,
    wanted: np.ndarray,
    ranks: np.ndarray,
    scale: np.ndarray,
    decay: np.ndarray | None,
    white: np.ndarray | None = None,
    rows: "Rows | TermRows | None" = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each `wanted` estimate's variance, and each knot's correlation with the next.

    ranks : (series * samples,), each valid sample's place in `scale` and `decay`; see `Rows.forms`.
    white : the variances under white noise. Without them, every target is a knot.
    rows : those of every knot, if they are at hand.
    """
    axis, found = samples.geometry, np.full((2, wanted.size), np.nan)
    ragged = lay_out_series(samples.values, samples.weights, replace(axis, max_gap=np.inf), fit)
    targets = np.flatnonzero(wanted.take(ragged.outputs))
    if len(targets):
        outputs = ragged.outputs[targets]
        linked = np.diff(outputs // axis.size, append=-1) == 0
        progress, knots = np.arange(len(targets)), np.arange(len(targets))
        if white is not None:
            progress, knots = _place_knots(ragged.windows, targets, linked, fit)
        if samples.terms:
            rows = TermRows(samples, ragged, targets[knots], ranks)
        rows = rows or Rows(ragged, targets[knots], ranks[ragged.sources])
        square, cross, _ = rows.forms(scale, decay)
        cross = np.where(linked[knots], cross / np.sqrt(square * np.roll(square, -1)), np.nan)
        found[1, outputs[knots]] = cross
        if white is not None and len(knots) < len(targets):
            plain = white.take(outputs)
            found[0, outputs] = plain * np.interp(progress, progress[knots], square / plain[knots])
        found[0, outputs[knots]] = square
    return found[0].reshape(wanted.shape), found[1].reshape(wanted.shape)


def _place_knots(
    windows: Windows, targets: np.ndarray, linked: np.ndarray, fit: Fit
) -> tuple[np.ndarray, np.ndarray]:
    """How far the window has moved by each target, in spacings of knots; and which are knots."""
    start, stop = windows.start[targets], windows.stop[targets]
    turnover = (np.abs(np.diff(start)) + np.abs(np.diff(stop))) / np.maximum(stop - start, 1)[1:]
    shift = np.abs(np.diff(windows.target[targets])) * windows.inverse[targets[1:]]
    # Whole numbers add up exactly, so a series' knots do not depend on those before it.
    spacing = 1 << 20
    density = _KNOTS / 2 * np.sqrt(fit.window.kernel.support) * spacing
    moves = (np.fmax(turnover, shift) * density).clip(1, spacing).astype(np.int64)
    moves[~linked[:-1]] = spacing
    progress = np.r_[0, moves.cumsum()]
    firsts = np.flatnonzero(np.r_[True, ~linked[:-1]])
    within = progress - np.repeat(progress[firsts], np.diff(firsts, append=len(progress)))
    is_knot = np.diff(within // spacing, prepend=-1) != 0
    is_knot[firsts] = True
    is_knot |= np.r_[moves == spacing, True]
    return progress, np.flatnonzero(is_knot)


class TermRows:
    """`Rows` of a fit with further terms: those of its polynomial, or of the `whole` fit."""

    def __init__(
        self,
        samples: Samples[AxisGeometry],
        ragged: Ragged,
        targets: np.ndarray,
        ranks: np.ndarray,
        whole: bool = False,
    ) -> None:
        self._ragged, self._targets, self._output = ragged, targets, 0 if whole else 1
        self._ranks = ranks[ragged.sources]
        places = (
            np.divmod(flat, samples.values.shape[1]) for flat in (ragged.sources, ragged.outputs)
        )
        self._terms, self._own_terms = (
            np.stack([term[place] for term in samples.terms], axis=-1) for place in places
        )

    def _batches(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Batches that overlap by one target: their place, their samples' ranks, their rows."""
        ragged, size = self._ragged, self._terms.shape[1] + self._ragged.fit.degree + 1
        length = max(ragged.windows.widest(), size)
        step = max(_ENTRIES // (length * size), 1)
        for first in range(0, len(self._targets), step):
            place = slice(first, first + step + 1)
            targets = self._targets[place]
            windows = ragged.windows.pick(targets)
            rows, inside, listed = windows.padded_rows(length, len(self._ranks))
            weights = listed * (1.0 if ragged.weights is None else ragged.weights[rows])
            terms, own = self._terms[rows] * listed[..., None], self._own_terms[targets]
            means = terms.sum(axis=1) / listed.sum(axis=1, keepdims=True)
            own = np.where(np.isfinite(own), own, means)
            sampled = windows.own_stop > windows.own_start
            shares = from_samples(
                ragged.positions[rows], weights, inside, terms, own, windows,
                np.where(sampled, np.finfo(float).max, ragged.rules.noise_limit),
                ragged.fit, ragged.rules,
            )  # fmt: skip
            yield place, self._ranks[rows], shares[:, self._output]

    def forms(
        self, scale: np.ndarray, decay: np.ndarray | None = None, own: np.ndarray | None = None
    ) -> Forms:
        """As `Rows.forms`, but always of L. `own` has a rank for each target."""
        out, clock = np.full((3, len(self._targets)), np.nan), running_decay(decay, len(scale))
        for place, ranks, shares in self._batches():
            if own is not None:
                out[2, place] = (shares * (ranks == own[place, None])).sum(axis=1)
            order = np.argsort(ranks, kind="stable")
            ranks, shares = (np.take_along_axis(one, order, 1) for one in (ranks, shares))
            out[:2, place] = correlated_products(shares * scale[ranks], ranks, clock)
        return Forms(*out)
