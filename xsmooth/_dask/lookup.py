"""Compare a long axis with short tables, keeping the long one's chunks."""

from collections.abc import Sequence
from typing import Any

import dask.array as dsa
import numpy as np

from .._model.options import ROUNDING
from .rechunking import is_lazy, leading_chunks


def subtract_rows(
    values: Any, tables: Sequence[Any], rows: np.ndarray, axis: int, turn: float
) -> Any:
    """`values` less the first table's `rows` along the axis, over the second's if there is one.

    The tables may have further leading axes, and length 1 along others. A row of NaN gives NaN.
    With a `turn`, differences are those of angles.
    """
    from_end = axis - values.ndim
    if not is_lazy(values, *tables):
        return _subtract(values, rows, from_end, turn, *tables)
    axes, extra = list(range(values.ndim)), tables[0].ndim - values.ndim
    chunks = leading_chunks([values, tables[0][(0,) * extra]])
    leading = list(range(-extra, 0))
    table_axes = [*leading, *axes[:axis], values.ndim, *axes[axis + 1 :]]
    sizes = tables[0].shape[extra:]
    cuts = [-1 if i == axis or sizes[i] == 1 else chunks[i] for i in axes]
    tables = [dsa.asarray(table).rechunk((*(-1,) * extra, *cuts)) for table in tables]
    return dsa.blockwise(
        _subtract, leading + axes, dsa.asarray(values).rechunk(chunks), axes,
        dsa.from_array(rows, (chunks[axis],)), [axis], from_end, None, turn, None,
        *(item for table in tables for item in (table, table_axes)),
        token="anomalies", concatenate=True, align_arrays=False, meta=tables[0]._meta,
    )  # fmt: skip


@np.errstate(invalid="ignore", divide="ignore")
def _subtract(
    values: np.ndarray,
    rows: np.ndarray,
    axis: int,
    turn: float,
    table: np.ndarray,
    spread: np.ndarray | None = None,
) -> np.ndarray:
    index = np.nan_to_num(rows).astype(int)
    out = table.take(index, axis)
    np.moveaxis(out, axis, 0)[np.isnan(rows)] = np.nan
    if out.shape[-values.ndim :] == values.shape:
        np.subtract(values, out, out=out)
    else:
        out = np.subtract(values, out, dtype=out.dtype)
    if turn:
        out -= turn * np.round(out / turn)
    if spread is None:
        return out
    if (spread == 0).any():  # There the usual value is no departure, and any other has no measure.
        is_usual = np.abs(out) <= ROUNDING * (turn or np.abs(table).take(index, axis))
        np.copyto(out, np.where(is_usual, 0, np.nan), where=(spread == 0).take(index, axis))
    out /= np.where(spread == 0, 1, spread).take(index, axis)
    return out
