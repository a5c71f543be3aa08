"""Subtract a short table from a long axis, keeping the long one's chunks."""

from typing import Any

import dask.array as dsa
import numpy as np

from .rechunking import is_lazy, leading_chunks


def subtract_rows(values: Any, table: Any, rows: np.ndarray, axis: int, turn: float) -> Any:
    """`values` less the table's `rows` along the axis; NaN where a row is NaN.

    The table may have further leading axes. With a `turn`, differences are those of angles.
    """
    from_end = axis - values.ndim
    if not is_lazy(values, table):
        return _subtract(values, table, rows, from_end, turn)
    axes, extra = list(range(values.ndim)), table.ndim - values.ndim
    chunks = leading_chunks([values, table[(0,) * extra]])
    leading = list(range(-extra, 0))
    table_axes = [*leading, *axes[:axis], values.ndim, *axes[axis + 1 :]]
    table = dsa.asarray(table).rechunk((*(-1,) * extra, *chunks[:axis], -1, *chunks[axis + 1 :]))
    return dsa.blockwise(
        _subtract, leading + axes, dsa.asarray(values).rechunk(chunks), axes, table, table_axes,
        dsa.from_array(rows, (chunks[axis],)), [axis], from_end, None, turn, None,
        token="anomalies", concatenate=True, align_arrays=False, meta=table._meta,
    )  # fmt: skip


def _subtract(
    values: np.ndarray, table: np.ndarray, rows: np.ndarray, axis: int, turn: float
) -> np.ndarray:
    out = table.take(np.nan_to_num(rows).astype(int), axis)
    np.moveaxis(out, axis, 0)[np.isnan(rows)] = np.nan
    np.subtract(values, out, out=out)
    if turn:
        with np.errstate(invalid="ignore"):
            out -= turn * np.round(out / turn)
    return out
