"""A short vector of floats for numba, held in registers, with the arithmetic of a float.

The compiler vectorises long loops by itself, but not the short ones of attention.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .hardware import cpu_flags

LANES = 32 if "avx512f" in cpu_flags() else 16
"""Two registers' worth. Each lane is computed alone, so results do not depend on it."""

_FLOATS, _INTEGERS = (ir.VectorType(each, LANES) for each in (ir.FloatType(), ir.IntType(32)))


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _row_pointer(context: Any, builder: Any, kind: Any, matrix: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, matrix).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [row])


@intrinsic
def _load(_: Any, matrix: Any, row: Any) -> Any:
    """A row of a contiguous float32 matrix that has `LANES` columns."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_row_pointer(context, builder, matrix, *given), align=4)

    return _LANES(matrix, types.intp), emit


@intrinsic
def _store(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        builder.store(given[2], _row_pointer(context, builder, matrix, *given[:2]), align=4)

    return types.none(matrix, types.intp, _LANES), emit


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    first = builder.insert_element(_FLOATS(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _operation(compute: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two operands. One that is a number is used in every lane."""

    def operation(_: Any, left: Any, right: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
            return compute(builder, *(_spread(builder, value) for value in given))

        return _LANES(
            *(_LANES if each == _LANES else types.float32 for each in (left, right))
        ), emit

    return intrinsic(operation)


def _as_operator(symbol: Any, instruction: str) -> None:
    operation = _operation(
        lambda builder, *both: getattr(builder, instruction)(*both, flags=["contract"])
    )

    @overload(symbol)
    def _(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply if _LANES in (left, right) else None


def _scaled(builder: Any, value: Any, rounded: Any) -> Any:
    exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS(23))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)


load: Any = _load
store: Any = _store
larger = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
times_two_to = _operation(_scaled)
"""The first operand times 2 to the whole number in the low bits of the second."""
_as_operator(operator.add, "fadd")
_as_operator(operator.sub, "fsub")
_as_operator(operator.mul, "fmul")
_as_operator(operator.truediv, "fdiv")
