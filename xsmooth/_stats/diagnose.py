"""Packed forms of the named outputs, for the callers that still expect them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._model.inference_options import Search, record
from .equivalent_kernels import dense_rows  # noqa: F401


class PackedScores(np.ndarray):
    """Scores and then counts along the last axis; it unpacks into the two."""

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((np.asarray(self)[..., :-1], np.asarray(self)[..., -1]))


def judge(values: Any, weights: Any, geometry: Any, fit: Any, band: Any, threads: int) -> Any:
    from .diagnostics import diagnose

    series, shape = values.shape[: -geometry.ndim], values.shape[-geometry.ndim :]
    sizes = int(np.prod(geometry.target_shape)), int(np.prod(shape))
    out = np.zeros((*series, *[1] * geometry.ndim), record(fit, values.dtype, *sizes))
    for name, found in diagnose(values, weights, geometry, fit, band, threads).items():
        out[name] = found.reshape(out[name].shape)
    return out


def score(criterion: str, values: Any, weights: Any, geometry: Any, fit: Any, threads: int) -> Any:
    from .selection import score_candidates

    found = score_candidates(
        values, weights, geometry, fit, Search((1.0,), criterion, False), threads
    )
    return np.asarray(found).reshape(*values.shape[: -geometry.ndim], *[1] * (geometry.ndim - 1), 2)
