"""What kernels are written with: raw pointers, branch-free choices and vectorisable functions.

A kernel is a numba function of one argument, a pointer to 64-bit integers that hold its addresses
and sizes. It returns 0, or a key of `FAULTS`.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import float32, int32, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Pointer = Any

BAD_INDEX, EPISODES_FULL = 1, 2
FAULTS = {
    BAD_INDEX: IndexError("An index or action is out of range."),
    EPISODES_FULL: RuntimeError("An iteration took more steps than stack.iterations() was told."),
}


def jit(function: Function) -> Function:
    return cast(Function, numba.njit(error_model="numpy", no_cpython_wrapper=True)(function))


def inline(function: Function) -> Function:
    """Like `jit`, but constant arguments stay constants inside."""
    return cast(Function, numba.njit(inline="always")(function))


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """A numba intrinsic: given its arguments' types, it returns a signature and an IR builder."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(function))


@instruction
def pointer(_: Any, address: Any, element: Any) -> Any:
    result = types.CPointer(element.instance_type)

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(result))

    return result(types.int64, element), build


@instruction
def select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(*values)

    return chosen(types.boolean, chosen, chosen), build


@instruction
def reinterpret(_: Any, value: Any, target: Any) -> Any:
    """The same bits as another type of the same size."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target.instance_type))

    return target.instance_type(value, target), build


@instruction
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return fused(builder, *values)

    return float32(float32, float32, float32), build


def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """IR for `a * b + c` on float32 scalars or vectors, in one instruction where there is one."""
    name = f"llvm.fmuladd.{f'v{a.type.count}' if isinstance(a.type, ir.VectorType) else ''}f32"
    signature = ir.FunctionType(a.type, [a.type] * 3)
    function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return builder.call(function, [a, b, c])


def place(builder: Any, kind: Any, address: Any, stride: Any, count: Any = 1) -> Any:
    """IR for a pointer to the `kind` at `address + stride * count`."""
    count = stride.type(count) if isinstance(count, int) else count
    return builder.inttoptr(builder.add(address, builder.mul(stride, count)), kind.as_pointer())


def splat(builder: Any, scalar: Any, vector: Any) -> Any:
    """IR for a vector of this type with `scalar` in every lane."""
    single = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), vector.count)(None))


@instruction
def call(_: Any, kernel: Any, arguments: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        signature = ir.FunctionType(ir.IntType(64), [ir.IntType(64)])
        return builder.call(builder.inttoptr(values[0], signature.as_pointer()), [values[1]])

    return types.int64(types.int64, types.int64), build


@inline
def sequence(arguments: Pointer) -> int:
    """The kernel that runs others: a count, then the addresses of each one and its arguments."""
    for index in range(arguments[0]):
        fault: int = call(arguments[1 + 2 * index], arguments[2 + 2 * index])
        if fault:
            return fault
    return 0


@jit
def tanh(x: float) -> Any:
    """A rational minimax fit on [-8, 8], within 5e-7 of tanh. Unlike libm's, it vectorises."""
    x = select(x > float32(8), float32(8), x)  # Apart, each is one instruction.
    x = select(x < float32(-8), float32(-8), x)
    square = x * x
    above = multiply_add(square, 1.14751412e-05, 0.0029558103)
    above = multiply_add(square, multiply_add(square, above, 0.129303572), 1.0)
    below = multiply_add(square, multiply_add(square, 2.47324133e-07, 0.000239315291), 0.023835796)
    below = multiply_add(square, multiply_add(square, below, 0.462636114), 1.0)
    return x * above / below


@jit
def exp(x: float) -> Any:
    """`2**n * exp(rest)`, with a Taylor series for the rest. Within two units in the last place."""
    x = select(x > float32(89), float32(89), select(x < float32(-104), float32(-104), x))
    shifted = multiply_add(x, 1 / math.log(2), 1.5 * 2**23)  # Leaves n in the low bits.
    whole = shifted - float32(1.5 * 2**23)
    rest = multiply_add(whole, 2.12194440e-4, multiply_add(whole, -0.693359375, x))
    series = multiply_add(rest, multiply_add(rest, 1 / 5040, 1 / 720), 1 / 120)
    series = multiply_add(rest, multiply_add(rest, multiply_add(rest, series, 1 / 24), 1 / 6), 0.5)
    series = multiply_add(rest, multiply_add(rest, series, 1.0), 1.0)
    power = int32(reinterpret(shifted, int32) - 0x4B400000)
    half = int32(power >> 1)  # In two factors, since 2**n alone could leave float32's range.
    series *= reinterpret(int32((half + 127) << 23), float32)
    return series * reinterpret(int32((power - half + 127) << 23), float32)


@jit
def log(x: float) -> Any:
    """`n * log(2) + log(rest)`, with the series of atanh. Within two units in the last place."""
    tiny = x < float32(2.0**-126)
    bits = reinterpret(select(tiny, x * float32(2**23), x), int32)
    power = int32(int32(bits - 0x3F3504F3) >> 23)  # Leaves a rest between √½ and √2.
    rest = reinterpret(int32(bits - (power << 23)), float32)
    ratio = (rest - float32(1)) / (rest + float32(1))
    square = ratio * ratio
    series = multiply_add(
        square, multiply_add(square, multiply_add(square, 2 / 9, 2 / 7), 2 / 5), 2 / 3
    )
    whole = float32(power) - select(tiny, float32(23), float32(0))
    result = multiply_add(whole, math.log(2), multiply_add(ratio * square, series, ratio + ratio))
    edge = select(x == 0, float32(-math.inf), select(x > 0, x, float32(math.nan)))
    return select((x > 0) & (x < float32(math.inf)), result, edge)
