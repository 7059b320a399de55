"""SIMD vectors of eight float64 values, which LLVM compiles to the processor's instructions.

Lattices have tens of states, too few for the compiler's automatic vectorising to pay. Each
operation here has a NumPy body, which defines its meaning and runs when Numba is disabled, and an
LLVM implementation that kernels use. Operators and functions of two arguments accept any mix of
vectors and floats.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.jit import Function, helper, kernel

WIDTH = 8
Vector = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6
_ROUNDER = 1.5 * 2.0**52  # Adding this leaves the nearest integer in a float's low bits.


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_vector = _VectorType()
register_model(_VectorType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _DOUBLES))


# glibc returns large freed blocks to the system, so that each new work array costs page faults.
# Freeing one large block raises its threshold for doing so, and later work arrays are then reused.
np.empty(30 << 20, np.uint8)


def padded(size: int) -> int:
    """The least multiple of the vector width that holds `size` items."""
    return -(-size // WIDTH) * WIDTH


def aligned(*shape: int, value: float | None = None) -> Floats:
    """A new array that starts on a cache line, so that no vector in it straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + WIDTH) if value is None else np.full(size + WIDTH, value)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(spare.data)) // 8 % WIDTH
    return spare[skip : skip + size].reshape(shape)


def _compiled(emit: Callable[..., Any], result: Any = _vector) -> Callable[[Function], Function]:
    """Register a function's LLVM implementation, whose instructions `emit` writes.

    `emit` is called with the IR builder and the operands. `result` is the Numba return type.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        value = emit(builder, *(_operand(context, builder, *pair) for pair in pairs))
        return context.get_dummy_value() if result is types.none else value

    def attach(function: Function) -> Function:
        is_operator = function.__module__ == "_operator"

        class Typing(AbstractTemplate):
            key = staticmethod(function)

            def generic(self, argument_types: Any, _: Any) -> Any:
                return (
                    None
                    if is_operator and _vector not in argument_types
                    else result(*argument_types)
                )

        infer_global(function, types.Function(Typing))
        mixes = [(_vector, _vector), (_vector, types.Float), (types.Float, _vector)]
        for argument_types in mixes if is_operator else [(types.VarArg(types.Any),)]:
            lower_builtin(function, *argument_types)(lower)
        return function

    return attach


def _operand(context: Any, builder: Any, value: Any, type_: Any) -> Any:
    """Convert an argument for LLVM: an array to its data pointer, and a float to a vector."""
    if isinstance(type_, types.Array):
        return context.make_array(type_)(context, builder, value).data
    if isinstance(type_, types.Float):
        first = builder.insert_element(_DOUBLES(ir.Undefined), value, ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * WIDTH)
    return value


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), lanes)
    return builder.shuffle_vector(vector, vector, order)


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _DOUBLES.as_pointer())


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Return an `emit` function that reduces a vector to one float with `combine`."""

    def emit(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            other = _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)])
            vector = combine(builder, vector, other)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return emit


def _emit_exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, where 13 Taylor terms reach float64 precision."""

    def constant(value: float) -> Any:
        return _DOUBLES([value] * WIDTH)

    def fused(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    bounded = _smaller(builder, constant(709.0), x)
    shifted = fused(bounded, constant(_LOG2_E), constant(_ROUNDER))
    n = builder.fsub(shifted, constant(_ROUNDER))
    r = fused(n, constant(-_LN2_LOW), fused(n, constant(-_LN2_HIGH), bounded))
    series = constant(1 / math.factorial(12))
    for power in range(11, -1, -1):
        series = fused(series, r, constant(1 / math.factorial(power)))
    exponent = builder.add(builder.bitcast(shifted, _INTEGERS), _INTEGERS([1023] * WIDTH))
    two_to_n = builder.bitcast(builder.shl(exponent, _INTEGERS([52] * WIDTH)), _DOUBLES)
    vanishes = builder.fcmp_ordered("<", x, constant(-708.0))
    return builder.select(vanishes, constant(0.0), builder.fmul(series, two_to_n))


def _emit_log(builder: Any, x: Any) -> Any:
    type_ = ir.FunctionType(_DOUBLES, [_DOUBLES])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, type_, "llvm.log.v8f64"), [x]
    )


def _emit_prefetch(builder: Any, data: Any, at: Any) -> None:
    address, word = builder.bitcast(builder.gep(data, [at]), cgutils.voidptr_t), ir.IntType(32)
    type_ = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])  # Data, to read and to keep.


_compiled(lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))(operator.add)
_compiled(lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))(operator.sub)
_compiled(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))(operator.mul)


@_compiled(lambda builder, data, at: builder.load(_address(builder, data, at), align=8))
def load(array: Floats, at: int) -> Vector:
    """Eight items of a contiguous one-dimensional array."""
    return array[at : at + WIDTH].reshape(WIDTH).copy()


@_compiled(
    lambda builder, data, at, x: builder.store(x, _address(builder, data, at), align=8), types.none
)
def store(array: Floats, at: int, x: Vector) -> None:
    array[at : at + WIDTH].reshape(WIDTH)[:] = x


@_compiled(_emit_prefetch, types.none)
def prefetch(array: Any, at: Any) -> None:
    """Start bringing an item into the cache. `at` may lie outside the array."""


@_compiled(lambda builder, x: x)
def splat(x: float) -> Vector:
    """Return a vector of eight copies of `x`."""
    return np.full(WIDTH, x)


@_compiled(_larger)
def maximum(a: Vector, b: Vector) -> Vector:
    return np.maximum(a, b)


@_compiled(_smaller)
def minimum(a: Vector, b: Vector) -> Vector:
    return np.minimum(a, b)


@_compiled(lambda builder, x, old, new: builder.select(builder.fcmp_ordered("==", x, old), new, x))
def replace(x: Vector, old: Vector, new: Vector) -> Vector:
    return np.where(x == old, new, x)


@_compiled(_fold(_larger), types.float64)
def largest(x: Vector) -> float:
    return x.max()


@_compiled(_fold(_smaller), types.float64)
def smallest(x: Vector) -> float:
    return x.min()


@_compiled(_fold(ir.IRBuilder.fadd), types.float64)
def total(x: Vector) -> float:
    return x.sum()


@_compiled(_emit_exp)
def exp(x: Vector) -> Vector:
    return np.exp(x)


@_compiled(_emit_log)
def log(x: Vector) -> Vector:
    return np.log(x)


@helper
def add_to(array: Floats, at: int, x: Vector) -> None:
    store(array, at, load(array, at) + x)


@helper
def fill(array: Floats, value: float) -> None:
    for at in range(0, len(array), WIDTH):
        store(array, at, splat(value))


@helper
def extent(scores: Floats, start: int, stop: int) -> tuple[float, float]:
    """The least and the greatest of `scores[start:stop]` that are not -inf; zeros if all are."""
    low, high = splat(np.inf), splat(-np.inf)
    for at in range(start, stop, WIDTH):
        x = load(scores, at)
        low, high = minimum(low, replace(x, -np.inf, np.inf)), maximum(high, x)
    top = largest(high)
    return (0.0, 0.0) if top == -np.inf else (smallest(low), top)


@kernel
def add_rows(target: Floats, to: Ints, source: Floats, rows: Ints) -> None:
    """target[to[i]] += source[rows[i]], for each i in turn."""
    for i in range(len(rows)):
        later = min(i + 6, len(rows) - 1)
        for at in range(0, source.shape[1], WIDTH):
            prefetch(source[rows[later]], at)
            prefetch(target[to[later]], at)
            add_to(target[to[i]], at, load(source[rows[i]], at))
