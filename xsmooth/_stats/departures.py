"""Compare samples with tables of what is normal for them."""

import numpy as np

from .._model.estimator import Piece
from .._model.options import ROUNDING
from .._model.turns import whole_turns


def departures_from_tables(axis: int, turn: float, piece: Piece) -> dict[str, np.ndarray]:
    """The values less the first table's rows, over the second's if there is one.

    The tables may have further leading axes, and length 1 along others. With a `turn`, differences
    are those of angles. The result lies in memory with its rows along `axis`, counted from the end.
    """
    assert piece.rows is not None
    values, *tables = (np.moveaxis(one, -1, axis) for one in (piece.values, *piece.extras))
    return {"departure": np.moveaxis(_subtract(values, piece.rows, axis, turn, *tables), axis, -1)}


@np.errstate(invalid="ignore", divide="ignore")
def _subtract(
    values: np.ndarray,
    rows: np.ndarray,
    axis: int,
    turn: float,
    table: np.ndarray,
    spread: np.ndarray | None = None,
) -> np.ndarray:
    index = np.maximum(rows, 0)
    out = table.take(index, axis)
    np.moveaxis(out, axis, 0)[rows < 0] = np.nan
    if out.shape[-values.ndim :] == values.shape:
        np.subtract(values, out, out=out)
    else:
        out = np.subtract(values, out, dtype=out.dtype)
    if turn:
        out -= whole_turns(out, turn)
    if spread is None:
        return out
    if (spread == 0).any():  # There the usual value is no departure, and any other has no measure.
        is_usual = np.abs(out) <= ROUNDING * (turn or np.abs(table).take(index, axis))
        np.copyto(out, np.where(is_usual, 0, np.nan), where=(spread == 0).take(index, axis))
    out /= np.where(spread == 0, 1, spread).take(index, axis)
    return out
