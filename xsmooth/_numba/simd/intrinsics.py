"""The vector type and its operations in LLVM. `interpreted` has the same ones in NumPy."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .storage import LANES, VECTOR_BYTES

_INDICES = ir.VectorType(cgutils.int32_t, LANES)


class VectorType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _row_type(array: Any) -> Any:
    if array.ndim == 1:
        return array.dtype
    return VectorType(array.dtype, 8 * VECTOR_BYTES // array.dtype.bitwidth)


def _common(*operands: Any) -> Any:
    vector = next((kind for kind in operands if isinstance(kind, VectorType)), None)
    return operands[0] if vector is None else vector


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Cast a value, repeating a scalar in every lane."""
    if not isinstance(target, VectorType):
        return context.cast(builder, value, source, target)
    wanted = context.get_value_type(target)
    if not isinstance(source, VectorType):
        scalar = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(wanted(ir.Undefined), scalar, cgutils.int32_t(0))
        return builder.shuffle_vector(
            first, first, ir.VectorType(cgutils.int32_t, target.count)(None)
        )
    if source == target:
        return value
    if isinstance(source.dtype, types.Integer):
        return builder.sitofp(value, wanted)
    if isinstance(target.dtype, types.Integer):
        return builder.fptosi(value, wanted)
    widen = source.dtype.bitwidth < target.dtype.bitwidth
    return (builder.fpext if widen else builder.fptrunc)(value, wanted)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, kind: Any) -> Any:
    data = context.data_model_manager[array_type].get(builder, array, "data")
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(kind).as_pointer())


def _reader(array: Any, stored: Any, result: Any, step: int) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = builder.mul(args[1], args[1].type(step))
        pointer = _address(context, builder, array, args[0], index, stored)
        value = builder.load(pointer, align=1, typ=context.get_value_type(stored))
        return _convert(context, builder, value, stored, result)

    return generate


def _writer(array: Any, given: Any, stored: Any, step: int) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index = builder.mul(args[1], args[1].type(step))
        pointer = _address(context, builder, array, args[0], index, stored)
        builder.store(_convert(context, builder, args[2], given, stored), pointer, align=1)

    return generate


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row]`, unchecked: a vector from a 2-D array of vectors, a scalar from a 1-D array."""
    kind = _row_type(array)
    return kind(array, types.intp), _reader(array, kind, kind, getattr(kind, "count", 1))


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """`array[row] = value`, unchecked."""
    kind = _row_type(array)
    generate = _writer(array, value, kind, getattr(kind, "count", 1))
    return types.none(array, types.intp, value), generate


@intrinsic
def element(_: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]` of a contiguous array, unchecked."""
    return array.dtype(array, types.intp), _reader(array, array.dtype, array.dtype, 1)


@intrinsic
def load_run(_: Any, array: Any, index: Any, like: Any) -> Any:
    """The elements of a contiguous array from flat `index` on, as a vector like `like`."""
    stored = VectorType(array.dtype, like.count)
    return like(array, types.intp, like), _reader(array, stored, like, 1)


@intrinsic
def load_lanes(_: Any, array: Any, index: Any) -> Any:
    """`load_run` as a vector of float64."""
    stored, result = VectorType(array.dtype, LANES), VectorType(types.float64, LANES)
    return result(array, types.intp), _reader(array, stored, result, 1)


@intrinsic
def store_run(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a scalar or a vector's lanes into a contiguous array from flat `index` on."""
    is_vector = isinstance(value, VectorType)
    stored = VectorType(array.dtype, value.count) if is_vector else array.dtype
    return types.none(array, types.intp, value), _writer(array, value, stored, 1)


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """`value` in every lane of one row of `array`."""
    kind = _row_type(array)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _convert(context, builder, args[1], value, kind)

    return kind(array, value), generate


@intrinsic
def lanes_of(_: Any, array: Any) -> Any:
    """The lanes in one row of an array of vectors, as a constant."""
    count = _row_type(array).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `condition` holds, else `other`."""
    kind = _common(chosen, other)
    if isinstance(condition, VectorType) and not isinstance(kind, VectorType):
        kind = VectorType(types.float64, condition.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _convert(context, builder, args[1], chosen, kind)
        return builder.select(args[0], first, _convert(context, builder, args[2], other, kind))

    return kind(condition, chosen, other), generate


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), generate


def _reduce(builder: Any, operation: str, vector: Any, args: Any, flags: tuple[str, ...]) -> Any:
    name = f"llvm.vector.reduce.{operation}.v{vector.count}f{vector.dtype.bitwidth}"
    prototype = ir.FunctionType(args[-1].type.element, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, prototype, name)
    return builder.call(function, args, fastmath=flags)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane of a vector that holds no NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, "fmax", vector, args, ("nnan", "nsz"))

    return vector.dtype(vector), generate


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    """The sum of a vector's lanes, in any order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, "fadd", vector, [args[0].type.element(-0.0), *args], ("reassoc",))

    return vector.dtype(vector), generate


@intrinsic
def load_eight(_: Any, array: Any, index: Any) -> Any:
    """Eight elements of a contiguous array from flat `index` on, in their own type."""
    kind = VectorType(array.dtype, LANES)
    return kind(array, types.intp), _reader(array, kind, kind, 1)


@intrinsic
def transpose(_: Any, rows: Any) -> Any:
    """The columns of a tuple of eight vectors of eight lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, args[0])
        for step in (1, 2, 4):  # Swap the corners of blocks of this size.
            for i in (i for i in range(LANES) if not i & step):
                upper = [k + LANES - step if k & step else k for k in range(LANES)]
                masks = (_INDICES([k + shift for k in upper]) for shift in (0, step))
                pair = parts[i], parts[i + step]
                parts[i], parts[i + step] = (builder.shuffle_vector(*pair, m) for m in masks)
        return context.make_tuple(builder, rows, parts)

    return rows(rows), generate


def _lanes_from(first: int) -> Callable[..., Any]:
    lanes = _INDICES(list(range(first, first + LANES)))
    return lambda context, builder, signature, args: builder.shuffle_vector(*args, lanes)


@intrinsic
def lanes_after(_: Any, vector: Any, following: Any) -> Any:
    """For each lane of a vector of eight, the next; the last gets the first of `following`."""
    return vector(vector, following), _lanes_from(1)


@intrinsic
def lanes_before(_: Any, preceding: Any, vector: Any) -> Any:
    """For each lane of a vector of eight, the one before; the first gets that of `preceding`."""
    return vector(preceding, vector), _lanes_from(LANES - 1)


@intrinsic
def keep_rolled(_: Any) -> Any:
    """Stops LLVM from unrolling the enclosing loop, which would push its sums out of registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.none(), generate


@intrinsic
def keep_small(_: Any) -> Any:
    """Has LLVM optimise the enclosing function for size, which spares short loops their unrolling.

    It then compiles sooner. A helper that calls this stays a function of its own, so neither it nor
    a helper that calls it can be `inline`.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")

    return types.none(), generate


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits in an integer."""
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def highest_bit(_: Any, word: Any) -> Any:
    """The place of the highest set bit in an int64 that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], cgutils.true_bit))

    return word(word), generate


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Teach Numba a binary operator on two vectors, or on a vector and a scalar."""

    @type_callable(function)
    def _type(_: Any) -> Callable[..., Any]:
        def result(left: Any, right: Any) -> Any:
            kind = _common(left, right)
            if not isinstance(kind, VectorType):
                return None
            return VectorType(types.boolean, kind.count) if compares else kind

        return result

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _common(*signature.args)
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, *pair, kind) for pair in pairs))

    for scalar in (types.Number, types.Boolean):
        lower_builtin(function, VectorType, scalar)(generate)
        lower_builtin(function, scalar, VectorType)(generate)
    lower_builtin(function, VectorType, VectorType)(generate)


def _define_operators() -> None:
    for name, code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for prefix in ("", "i"):
            _define(
                getattr(operator, prefix + name),
                lambda builder, a, b, code=code: getattr(builder, code)(a, b, flags=["contract"]),
            )
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        _define(
            getattr(operator, name),
            lambda builder, a, b, sign=sign: builder.fcmp_ordered(sign, a, b),
            compares=True,
        )
    _define(operator.and_, lambda builder, a, b: builder.and_(a, b))
    _define(operator.or_, lambda builder, a, b: builder.or_(a, b))


_define_operators()


@type_callable(abs)
def _type_abs(_: Any) -> Callable[..., Any]:
    return lambda value: value if isinstance(value, VectorType) else None


def _call_llvm(operation: str) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, vector = ir.FunctionType(args[0].type, [args[0].type]), signature.args[0]
        name = f"llvm.{operation}.v{vector.count}f{vector.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return generate


lower_builtin(abs, VectorType)(_call_llvm("fabs"))


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return vector(vector), _call_llvm("sqrt")
