"""The times of year that annual harmonics could only extrapolate to."""

import numpy as np

_PENTADS = 73


def in_unseen_season(
    valid: np.ndarray, phases: np.ndarray, targets: np.ndarray, pairs: int
) -> np.ndarray:
    """Whether a target lies in a stretch of the year that has no valid sample in any year, and
    that is over half the period of the shortest of `pairs` harmonics.

    The samples' `phases` and the `targets` are radians, with the axes of `valid` or length 1.
    """
    seen = np.zeros((*valid.shape[:-1], _PENTADS + 1), bool)  # The last is for invalid samples.
    np.put_along_axis(seen, np.where(valid, _pentads(phases), _PENTADS), True, axis=-1)
    years, places = np.tile(seen[..., :-1], 3), np.arange(3 * _PENTADS)
    last = np.maximum.accumulate(np.where(years, places, 0), axis=-1)
    following = np.minimum.accumulate(np.where(years, places, places[-1])[..., ::-1], axis=-1)
    empty = following[..., ::-1] - last - 1
    return np.take_along_axis(2 * pairs * empty > _PENTADS, _PENTADS + _pentads(targets), axis=-1)


def _pentads(phases: np.ndarray) -> np.ndarray:
    return np.floor(np.nan_to_num(phases) / (2 * np.pi) * _PENTADS).astype(np.int16) % _PENTADS
