"""The keywords of a call, checked as far as they can be without the data."""

import inspect
import math
import numbers
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from .._model.kernels import find_kernel
from .._model.options import Fit, Window
from .arguments import as_list, flag, is_flag, one_of, plain_length, whole_number
from .durations import find_unit
from .variables import check_pairs, check_variables

HIGHEST_DEGREE = 10
MOST_ITERATIONS = 1000


@dataclass(frozen=True)
class Options:
    """A `Fit`, and the arguments that mean something only beside a coordinate or a variable."""

    dim: Any
    fit: Fit
    bandwidth: Any
    #: None is a day along dates, and the coordinate's own unit along numbers.
    datetime_unit: str | None
    #: These two may be dicts by variable: see `Problem.for_variable`.
    weights: Any
    circular: Any
    period: Any
    at: Any
    max_gap: Any
    #: None asks for complete windows, which only a running mean can.
    min_periods: int | None
    use_coordinate: Any
    keep_attrs: bool
    #: For a running mean: `bandwidth` is the window's full width and, if a bare number, in steps.
    full_width: bool = False
    #: A length that a lazy `bandwidth` is known not to pass.
    widest: Any = None
    #: The order of the derivative by coordinate, if `deriv` was a dict.
    orders: Mapping[Hashable, int] | None = None
    #: The range that estimates are clipped to, or a dict of them by variable.
    bounds: Any = None
    #: The pairs of names to fit as vectors; None leaves that to their standard names.
    vectors: Any = None
    #: True on the domain of a fit across several dimensions.
    mask: xr.DataArray | None = None
    #: Whether the call asked for `bandwidth="auto"`, even once the choice has taken its place.
    was_auto: bool = False
    #: For a fit with a first and a last sample: longitudes run on across the seam of their labels.
    unwrap: bool = False
    #: The user chose no window: the one that `fit` has is the whole series.
    windowless: bool = False

    @property
    def dims(self) -> list[Hashable]:
        return as_list(self.dim)

    @property
    def is_auto(self) -> bool:
        return isinstance(self.bandwidth, str) and self.bandwidth == "auto"

    def with_changes(self, **changes: Any) -> "Options":
        """`dataclasses.replace`, but with no copy if nothing changes."""
        is_same = all(getattr(self, name) is value for name, value in changes.items())
        return self if is_same else replace(self, **changes)


def parse_options(arguments: Mapping[str, Any], **fixed: Any) -> Options:
    """The options among a public function's `arguments`, which may hold others of its own.

    A function that has no keyword for a window takes the whole series as one.

    fixed : the keywords that the method sets itself.
    """
    keywords = {name: value for name, value in arguments.items() if name in _KEYWORDS} | fixed
    if keywords.keys().isdisjoint(("bandwidth", "neighbors", "span")):
        keywords["windowless"] = True
    options = _parse(**keywords)
    by_variable = {name: arguments.get(name) for name in ("weights", "circular", "bounds")}
    check_variables(arguments.get("obj"), options.dims, by_variable)
    if options.vectors is not None:
        check_pairs(arguments["obj"], options.vectors, "vectors")
    return replace(options, was_auto=True) if options.is_auto else options


def _parse(
    dim: Any,
    bandwidth: Any = None,
    *,
    neighbors: Any = None,
    degree: int = 1,
    kernel: Any = "epanechnikov",
    deriv: Any = 0,
    datetime_unit: str | None = None,
    weights: Any = None,
    iterations: int = 0,
    period: Any = None,
    circular: Any = None,
    at: Any = None,
    fill_gaps: bool = False,
    max_gap: Any = None,
    extrapolate: bool = False,
    min_periods: int = 1,
    bounds: Any = None,
    vectors: Any = None,
    mask: Any = None,
    use_coordinate: Any = True,
    keep_attrs: bool | None = None,
    align: str = "center",
    fraction: float = 0.0,
    span: int = 0,
    unwrap: bool = False,
    windowless: bool = False,
) -> Options:
    """Check `local_poly`'s keywords. `fraction` and `span` are those of `lowess` and `savgol`."""
    fraction = 1.0 if windowless else fraction
    if bandwidth is None and neighbors is None and not (fraction or span):
        raise ValueError(
            "neither bandwidth nor neighbors was given; set the window with one of them, "
            "as in bandwidth='15D' or neighbors=30"
        )
    if isinstance(bandwidth, xr.Dataset | xr.DataTree):
        raise TypeError(
            f"bandwidth is a {type(bandwidth).__name__}; from the result of select_bandwidth, "
            "pass its .bandwidth"
        )
    degree = whole_number(degree, "degree", 0, HIGHEST_DEGREE)
    orders = None
    if isinstance(deriv, Mapping):
        orders = {key: whole_number(order, f"deriv[{key!r}]", 0) for key, order in deriv.items()}
    deriv = whole_number(deriv, "deriv", 0) if orders is None else sum(orders.values())
    enclosing = isinstance(neighbors, str) and neighbors == "enclosing"
    neighbors = 1 if enclosing else neighbors
    if deriv > degree:
        raise ValueError(f"deriv={deriv} is above degree={degree}; raise degree to {deriv} or more")
    if not (datetime_unit is None or (isinstance(datetime_unit, str) and find_unit(datetime_unit))):
        raise ValueError(
            f"datetime_unit={datetime_unit!r} is unknown; use one such as 's', 'min', 'h', 'D', "
            "'month', 'year' or 'decade'"
        )
    check_weights_type(weights, dim)
    check_circular(circular)
    _check_mask(mask)
    fill = flag(fill_gaps, "fill_gaps") or at is not None
    if max_gap is not None and not fill:
        raise ValueError(f"max_gap={max_gap!r} limits filling; add fill_gaps=True, or leave it out")
    guarded = not flag(extrapolate, "extrapolate")
    trailing = one_of(align, "align", ("center", "trailing")) == "trailing"
    fit = Fit(
        Window(
            find_kernel(kernel),
            neighbors=0
            if neighbors is None
            else min(whole_number(neighbors, "neighbors", 1), 1 << 60),
            fraction=fraction,
            span=span,
            enclosing=enclosing,
            trailing=trailing,
        ),
        degree,
        deriv,
        iterations=whole_number(iterations, "iterations", 0, MOST_ITERATIONS),
        fill=fill,
        enclose=guarded and not trailing,
        guard=guarded,
    )
    options = Options(
        dim=dim[0] if isinstance(dim, list | tuple) and len(dim) == 1 else dim,
        fit=fit,
        bandwidth=plain_length(bandwidth),
        datetime_unit=datetime_unit,
        weights=weights,
        period=plain_length(period),
        circular=circular,
        at=at,
        max_gap=plain_length(max_gap),
        min_periods=whole_number(min_periods, "min_periods", 0),
        use_coordinate=use_coordinate,
        keep_attrs=wants_attrs(keep_attrs),
        orders=orders,
        bounds=bounds,
        vectors=() if vectors is False else vectors,
        mask=mask,
        unwrap=unwrap,
        windowless=windowless,
    )
    if trailing:
        _refuse_looking_ahead(options)
    return options


def _refuse_looking_ahead(options: Options) -> None:
    """Refuse, beside a trailing window, whatever is settled from the whole series."""
    fit = options.fit
    ways_out = {
        "frac is a share of": fit.window.fraction and "give neighbors instead",
        "robust passes take their scale from": fit.iterations and "pass iterations=0",
        "bandwidth='auto' is chosen from": options.is_auto and "give the bandwidth",
    }
    if found := [f"{what} the whole series, so {way}" for what, way in ways_out.items() if way]:
        raise ValueError(f"align='trailing' must not look ahead, but {'; and '.join(found)}")


_KEYWORDS = frozenset(inspect.signature(_parse).parameters)


def check_weights_type(weights: Any, dim: Any) -> None:
    if isinstance(weights, dict):
        for one in weights.values():
            check_weights_type(one, dim)
    elif weights is not None and not isinstance(weights, xr.DataArray):
        raise TypeError(
            f"weights must be a DataArray, not {type(weights).__name__}; "
            f"name its dimensions, as in xr.DataArray(weights, dims={dim!r})"
        )


def _check_mask(mask: Any) -> None:
    if mask is None:
        return
    if not isinstance(mask, xr.DataArray):
        raise TypeError(
            f"mask must be a DataArray, not {type(mask).__name__}; give one that is True on the "
            "sea and has the data's dimensions, as in mask=depth > 0"
        )
    if mask.dtype != bool:
        raise TypeError(
            f"mask must be boolean, not {mask.dtype}; say which values are the sea, as in "
            "mask=(mask == 1) or mask=mask.notnull()"
        )


def check_circular(circular: Any) -> None:
    if isinstance(circular, Mapping):
        for one in circular.values():
            check_circular(one)
    elif not (circular is None or is_flag(circular) or _is_positive(circular)):
        raise ValueError(f"circular={circular!r} must be the angles' period, such as 360, or False")


def wants_attrs(keep_attrs: Any) -> bool:
    if keep_attrs is None:
        return xr.get_options()["keep_attrs"] is not False
    return flag(keep_attrs, "keep_attrs")


def _is_positive(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 < float(value) < math.inf
