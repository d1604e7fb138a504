"""Computes a loop's expression on vectors that are already in registers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from rlbench.kernels.primitives import fused, tanh

_UNDERSTOOD = re.compile(r"(float32|select|tanh|<=|[-+*/~(), {}\d])*")


def understands(expression: str) -> bool:
    return bool(_UNDERSTOOD.fullmatch(expression))


def evaluate(builder: Any, expression: str, *vectors: Any) -> Any:
    """IR for the expression, with these float32 vectors for `{0}`, `{1}`, ..."""

    def lifted(build: Callable[..., Any]) -> Callable[..., _Lanes]:
        def apply(*operands: _Lanes | float) -> _Lanes:
            kind = vectors[0].type
            values = (one.ir if isinstance(one, _Lanes) else kind(float(one)) for one in operands)
            return _Lanes(build(builder, *values), lifted)

        return apply

    names: dict[str, Any] = {
        "float32": lifted(lambda _, value: value),
        "select": lifted(type(builder).select),
        "multiply_add": lifted(fused),
        "inputs": [_Lanes(vector, lifted) for vector in vectors],
    }
    names["tanh"] = FunctionType(tanh.__wrapped__.__code__, names)  # type: ignore[attr-defined]
    return eval(expression.format(*(f"inputs[{i}]" for i in range(len(vectors)))), names).ir


def _operator(instruction: str, *constants: str) -> Callable[..., "_Lanes"]:
    def build(builder: Any, *values: Any) -> Any:
        return getattr(builder, instruction)(*constants, *values)

    return lambda *operands: operands[0].lifted(build)(*operands)


@dataclass
class _Lanes:
    ir: Any
    lifted: Callable[..., Any]

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("fadd", "fsub", "fmul", "fdiv"))
    __lt__, __le__, __gt__ = (_operator("fcmp_ordered", sign) for sign in ("<", "<=", ">"))
    __neg__, __invert__ = _operator("fneg"), _operator("not_")
