"""Chooses how to multiply two matrices, by their shapes and by how they lie in memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlbench.kernels.packing import Matrix, by_rows
from rlbench.kernels.program import Program
from rlbench.kernels.sparse import NARROWEST, set_product
from rlbench.kernels.steps import Callback
from rlbench.kernels.tiles import LANES, tiled_product

LARGEST_TILED_PRODUCT = 2**21
"""Multiplications. Above this, copying the factors into blocks repays itself."""
_SWAPPED = (0, 2, 1)


def multiply(program: Program, result: Tensor, given: dict[str, Any]) -> bool:
    """Adds the steps of `mm`, `bmm`, `addmm` or `baddbmm`, unless it scales or works in place."""
    *added, first, second = (value for value in given.values() if isinstance(value, Tensor))
    if {given.get("alpha", 1), given.get("beta", 1)} != {1} or any(result is one for one in added):
        return False
    out, left, right = (
        program.view(one if one.dim() == 3 else one[None]) for one in (result, first, second)
    )
    (batch, height, width), depth = out.shape, left.shape[2]
    if height * width * depth > LARGEST_TILED_PRODUCT and min(height, width, depth) >= NARROWEST:
        set_product(program, Matrix(out), Matrix(left), Matrix(right), added[0] if added else None)
    elif right.strides[2] != 1 and width * depth > 4096 * height:  # Not worth transposing.
        program.steps.append(Callback(_blas_product, (left, right, out)))
        if added:
            program.assign(result, "{0} + {1}", result, added[0])
    elif width < min(height, LANES) and left.strides[1] == 1 and not added:
        # A last layer's gradient is too narrow for vectors, but its transpose is not.
        turned = program.scratch((batch, width, height), out.dtype)
        zeros = program.view(torch.zeros(height)).broadcast(turned.shape)
        program.steps.append(
            tiled_product(turned, right.along(_SWAPPED), left.along(_SWAPPED), zeros)
        )
        program.assign(out, "{0}", turned.along(_SWAPPED))
    elif width == 1 and left.strides[2] == 1:
        program.assign(result, "{0}", added[0] if added else 0)
        total = out.broadcast(left.shape)
        program.assign(total, "{0} + {1} * {2}", total, left, right.along(_SWAPPED), reduces=True)
    else:
        start = program.view(added[0] if added else torch.zeros(width)).broadcast(out.shape)
        right, start = by_rows(program, right), by_rows(program, start)
        program.steps.append(tiled_product(out, left, right, start))
    return True


def sum_rows(program: Program, out: Tensor, rows: Tensor) -> bool:
    """Adds a bias's gradient as a product with ones, which keeps the sums in registers."""
    if rows.dim() != 3 or {out.dtype, rows.dtype} != {torch.float32} or rows.stride(2) != 1:
        return False
    (batch, depth, width), total = rows.shape, program.view(out)
    if min(depth, width) < NARROWEST or total.strides[2] != 1:
        return False
    ones = program.view(torch.ones(1)).broadcast((batch, 1, depth))
    zeros = program.view(torch.zeros(width)).broadcast(total.shape)
    program.steps.append(tiled_product(total, ones, program.view(rows), zeros))
    return True


def _blas_product(*tensors: Tensor) -> Callable[[], Any]:
    # NumPy's BLAS is up to twice as fast as torch's on AMD processors.
    return partial(np.matmul, *(tensor.numpy() for tensor in tensors))
