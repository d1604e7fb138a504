"""Torch operations as loops. One that is not here stays a call to torch, which is only slower."""

import math
from typing import Any

import torch
from torch import Tensor

from rlbench.kernels.products import multiply, sum_rows
from rlbench.kernels.program import Program
from rlbench.kernels.steps import Access, Loop

_LARGER = "select(({0} > {1}) | ({0} != {0}), {0}, {1})"  # NaN wins, as in torch.
_SMALLER = _LARGER.replace(">", "<")
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ELEMENTWISE = {
    # operation: (its arguments, the expression)
    "_to_copy": ("self", "{0}"),
    "abs": ("self", "abs({0})"),
    "add": ("self other alpha", "{0} + {2} * {1}"),
    "addcdiv": ("self tensor1 tensor2 value", "{0} + {3} * {1} / {2}"),
    "addcmul": ("self tensor1 tensor2 value", "{0} + {3} * {1} * {2}"),
    "bitwise_and": ("self other", "{0} & {1}"),
    "bitwise_or": ("self other", "{0} | {1}"),
    "clamp_max": ("self max", _SMALLER),
    "clamp_min": ("self min", _LARGER),
    "clone": ("self", "{0}"),
    "copy": ("src", "{0}"),
    "div": ("self other", "{0} / {1}"),
    "fill": ("value", "{0}"),
    "full": ("fill_value", "{0}"),
    "full_like": ("fill_value", "{0}"),
    "lerp": ("self end weight", "{0} + {2} * ({1} - {0})"),
    "lift_fresh_copy": ("self", "{0}"),
    "logical_and": ("self other", "({own[0]} != 0) & ({own[1]} != 0)"),
    "logical_not": ("self", "{own[0]} == 0"),
    "logical_or": ("self other", "({own[0]} != 0) | ({own[1]} != 0)"),
    "masked_fill": ("self mask value", "select({own[1]} != 0, {2}, {0})"),
    "maximum": ("self other", _LARGER),
    "minimum": ("self other", _SMALLER),
    "mul": ("self other", "{0} * {1}"),
    "neg": ("self", "-{0}"),
    "new_full": ("fill_value", "{0}"),
    "reciprocal": ("self", "float32(1) / {0}"),
    "relu": ("self", "select(~({0} <= float32(0)), {0}, 0)"),
    "remainder": ("self other", "{0} % {1}"),
    "rsub": ("self other alpha", "{1} - {2} * {0}"),
    "scalar_tensor": ("s", "{0}"),
    "sgn": ("self", "int64({0} > 0) - int64({0} < 0)"),
    "sigmoid": ("self", "float32(1) / (float32(1) + math.exp(-{0}))"),
    "sub": ("self other alpha", "{0} - {2} * {1}"),
    "tanh_backward": ("grad_output output", "{0} * (float32(1) - {1} * {1})"),
    "threshold_backward": ("grad_output self threshold", "select(~({1} <= {2}), {0}, 0)"),
    "where": ("condition self other", "select({own[0]} != 0, {1}, {2})"),
    **{
        name: ("self", f"math.{name}({{0}})")
        for name in ("cos", "exp", "log", "log1p", "sin", "sqrt")
    },
    **dict.fromkeys(("zero", "zeros", "zeros_like", "new_zeros"), ("", "0")),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), ("", "1")),
}
_VECTORISED = {
    **{name: f"{name}({{0}})" for name in ("exp", "log", "tanh")},
    "sigmoid": "float32(1) / (float32(1) + exp(-{0}))",
}
"""In float32, in place of the C library's functions, which take one number at a time."""

Arguments = dict[str, Any]


def add_operation(program: Program, name: str, out: Tensor, given: Arguments) -> bool:
    """Add the steps that compute `out`. Returns False, having added none, if there is no way to."""
    source: Any = given.get("self")
    if name in _VECTORISED and out.dtype == torch.float32:
        program.assign(out, _VECTORISED[name], source)
    elif name in _ELEMENTWISE and not given.get("rounding_mode"):
        keys, expression = _ELEMENTWISE[name]
        program.assign(out, expression, *(given[key] for key in keys.split()))
    elif name in _COMPARISONS:
        pair = (source, given["other"])
        program.assign(
            out, f"{{0}} {_COMPARISONS[name]} {{1}}", *pair, dtype=torch.result_type(*pair)
        )
    elif name == "bitwise_not":
        program.assign(out, "{0} == 0" if out.dtype == torch.bool else "~{0}", source)
    elif (
        name == "pow" and not isinstance(given["exponent"], Tensor) and given["exponent"] in (1, 2)
    ):
        program.assign(out, "{0}" if given["exponent"] == 1 else "{0} * {0}", source)
    elif name in ("sum", "amax", "amin", "argmax") and source.dim() and out.dtype != torch.bool:
        return _reduce(program, name, out, source, given.get("dim"))
    elif name in ("mm", "bmm", "addmm", "baddbmm") and out.dtype == torch.float32:
        return multiply(program, out, given)
    elif name == "gather" and source.dim() and given["index"].dtype == torch.int64:
        program.assign(out, "{0}", _indexed(program, source, given["dim"], given["index"]))
    elif name in ("scatter", "scatter_add") and "reduce" not in given and out.dim():
        return _scatter(program, name, out, given)
    elif name == "cat" and all(part.dim() == out.dim() for part in given["tensors"]):
        start = 0
        for part in given["tensors"]:
            program.assign(out.narrow(given["dim"], start, part.shape[given["dim"]]), "{0}", part)
            start += part.shape[given["dim"]]
    else:
        return name in ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
    return True


def _reduce(program: Program, name: str, out: Tensor, source: Tensor, dim: Any) -> bool:
    listed = [dim] if isinstance(dim, int) else dim or range(source.dim())
    axes = {axis % source.dim() for axis in listed}
    kept = [1 if axis in axes else size for axis, size in enumerate(source.shape)]
    if name != "sum" and (not source.is_floating_point() or (name == "argmax" and len(axes) > 1)):
        return False
    if name == "sum" and axes == {1} and sum_rows(program, out.view(kept), source):
        return True
    total = program.view(out.view(kept)).broadcast(source.shape)
    if name == "argmax":
        best = program.scratch(kept, source.dtype)
        program.assign(best, "{0}", -math.inf)
        program.assign(out, "0")
        best = best.broadcast(source.shape)
        sizes = [size if axis in axes else 1 for axis, size in enumerate(source.shape)]
        position = torch.arange(math.prod(sizes)).view(sizes)
        better = "select(({own[1]} > {own[0]}) | (({own[1]} != {own[1]}) & ({own[0]} == {own[0]}))"
        program.assign(total, better + ", {2}, {3})", best, source, position, total, reduces=True)
        program.assign(best, _LARGER, best, source, reduces=True)
        first, second = program.steps[-2], program.steps.pop()
        assert isinstance(first, Loop) and isinstance(second, Loop)
        first.assignments += second.assignments
    else:
        start, expression = {
            "sum": (0, "{0} + {1}"),
            "amax": (-math.inf, _LARGER),
            "amin": (math.inf, _SMALLER),
        }[name]
        program.assign(out, "{0}", start)
        program.assign(total, expression, total, source, reduces=True)
    return True


def _indexed(program: Program, source: Tensor, dim: int, index: Tensor) -> Access:
    view = program.view(source)
    strides = list(view.strides)
    strides[dim] = 0
    base = view._replace(shape=tuple(index.shape), strides=tuple(strides))
    return Access(base, program.view(index), view.strides[dim], view.shape[dim])


def _scatter(program: Program, name: str, out: Tensor, given: Arguments) -> bool:
    index, values = given["index"], given["src" if "src" in given else "value"]
    if index.dtype != torch.int64 or (isinstance(values, Tensor) and values.shape != index.shape):
        return False
    if out is not given["self"]:
        program.assign(out, "{0}", given["self"])
    place = _indexed(program, out, given["dim"], index)
    if name == "scatter":
        program.assign(place, "{0}", values)
    else:
        program.assign(place, "{0} + {1}", place, values)
    return True
