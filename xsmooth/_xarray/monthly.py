"""Whether dates stand for months, seasons or years, which count as equally long."""

from typing import Any

import numpy as np

from .._model.sampling import FIRST_STAMPS
from .durations import DAY

#: Dates at least this far apart may stand for months.
SPARSE_STEP = 20 * DAY


def is_sparse(seconds: np.ndarray) -> bool:
    """A quick test that spares most axes the calendar arithmetic."""
    gaps = np.abs(np.diff(seconds[..., :64]))
    short = np.count_nonzero((gaps > 0) & (gaps < SPARSE_STEP), axis=-1)
    return seconds.shape[-1] > 1 and bool(np.any(short <= gaps.shape[-1] // 2))


def is_monthly(seconds: np.ndarray, months: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Whether each series' dates (last axis, kept) stand for months, seasons or years."""
    order = np.argsort(seconds)
    gaps, steps = (np.diff(np.take_along_axis(part, order, -1)) for part in (seconds, months))
    each: dict[str, Any] = {"axis": -1, "keepdims": True, "where": gaps > 0}
    count = np.sum(gaps > 0, **each)
    usual = np.sum(steps == np.min(steps, initial=np.inf, **each), **each)
    spread = _spread(fractions)
    in_step = ((count > 3) & (usual == count)) | ((count > 10) & (usual > 0.75 * count))
    # Composites every 30 or 32 days drift through the calendar; they are not monthly.
    on_grid = ~np.any(gaps % np.min(gaps, initial=np.inf, **each), **each)
    alike = np.where(on_grid, spread < np.where(count < 3, 0.02, 1e-9), (spread < 0.12) | in_step)
    return (count > 0) & np.all(steps > 0, **each) & alike


def count_months_so_far(
    seconds: np.ndarray, months: np.ndarray, fractions: np.ndarray, month: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each series' first dates are monthly, and every date's position in months.

    A later step that breaks their pattern counts by its true length, and moves no earlier date.
    """
    order = np.argsort(seconds)
    seconds, months, fractions = (
        np.take_along_axis(one, order, -1) for one in (seconds, months, fractions)
    )
    first = [one[..., :FIRST_STAMPS] for one in (seconds, months, fractions)]
    spread = _spread(first[2])
    steps, lengths = np.diff(months), np.diff(seconds) / month
    # Months differ by a tenth, and stamps that stand for them by about as much again.
    is_whole = (steps > 0) & (np.abs(lengths - steps) < spread + 0.25)
    counted = np.concatenate([months[..., :1], np.where(is_whole, steps, lengths)], -1).cumsum(-1)
    return is_monthly(*first), np.take_along_axis(counted, np.argsort(order), -1)


def _spread(fractions: np.ndarray) -> np.ndarray:
    """How far each series' dates differ in their place within the month."""
    return np.fmax.reduce(fractions, -1, keepdims=True) - np.fmin.reduce(fractions, -1)[..., None]
