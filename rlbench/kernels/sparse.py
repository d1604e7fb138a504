"""Large products, block by block, skipping the zeros that ReLU leaves.

Half or more of a ReLU layer's outputs are zero, and so are the gradients that pass back through it.
Each element is still summed in order, so skipping changes no finite result.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import float32, int64, types
from numba.core import cgutils
from torch import Tensor

from rlbench.kernels.native import calling
from rlbench.kernels.packing import Matrix, adjacent, pack
from rlbench.kernels.primitives import (
    Pointer,
    fused,
    inline,
    instruction,
    place,
    pointer,
    select,
    splat,
)
from rlbench.kernels.program import Program
from rlbench.kernels.steps import Launch, Product, View
from rlbench.kernels.tiles import LANES, store_rows, tile

NARROWEST = 32
ROWS, DEPTH = 256, 512 // LANES
"""Of a block. At 8 vectors wide, the right factor's fills 16 KB of the first-level cache."""
TILE_ROWS, TILE_COLUMNS = 6, 2 * LANES
OUT, LEFT, RIGHT, START = 0, 6, 11, 16
"""Where the matrices begin in the kernel's arguments."""
SIZES = START + 2


def add_product(program: Program, out: Matrix, left: Matrix, right: Matrix) -> None:
    """`out += left @ right`. The rows of `out` may overlap.

    It needs `NARROWEST` columns or more, adjacent in memory all along or in runs of that many.
    """
    product = _product(program, out, left, right, (0, 0))
    program.steps += product.launches(product)


def set_product(
    program: Program, out: Matrix, left: Matrix, right: Matrix, start: Tensor | None = None
) -> None:
    """`out = start + left @ right`, for rows that do not overlap."""
    columns = out.view.shape[-1]
    first = program.view(torch.zeros(columns) if start is None else start).broadcast(out.view.shape)
    if columns % _width(out) == 0 and first.strides[1:] == (0,) * out.row_axes + (1,):
        program.steps.append(_product(program, out, left, right, (first, 4 * first.strides[0])))
    else:
        program.assign(out.view, "{0}", first)
        add_product(program, out, left, right)


def _width(out: Matrix) -> int:
    columns = out.offsets()[1]
    width, whole = 8 * LANES, adjacent(columns, len(columns))
    while width > len(columns) or not (
        whole or (len(columns) % width == 0 and adjacent(columns, width))
    ):
        width //= 2
    return width


def _product(
    program: Program, out: Matrix, left: Matrix, right: Matrix, start: tuple[View | int, int]
) -> Product:
    (rows, columns), inner, width = out.offsets(), left.offsets()[1], _width(out)
    steps = np.unique(np.diff(rows)).tolist()
    step = steps[0] if len(steps) == 1 and steps[0] > columns[-1] else 0
    in_place = len(inner) % DEPTH == 0 and adjacent(inner, DEPTH)
    scratch = program.scratch([(ROWS + width) * DEPTH + 4 * ROWS], torch.float32)
    matrices = [argument for one in (out, left, right) for argument in one.arguments(program)]
    sizes = (out.view.shape[0], len(rows), len(columns), len(inner), step, int(in_place), scratch)
    return Product(
        out.view,
        [*matrices[1:], *start, *sizes],
        lambda product: [Launch(calling(blocks, width, product.epilogue), product.arguments)],
    )


@inline
def blocks(arguments: Pointer, width: int, epilogue: str) -> int:
    """Arguments: the three matrices (`out` with `beside` second), the start, then the sizes.

    `step` is that between the result's rows, or zero if they overlap or are unevenly apart.
    With `in_place`, a block's rows of the left factor can be read where they lie.
    """
    height, columns, depth = arguments[SIZES + 1], arguments[SIZES + 2], arguments[SIZES + 3]
    step, in_place, left = arguments[SIZES + 4], arguments[SIZES + 5], arguments[SIZES + 6]
    right, gap = left + 4 * ROWS * DEPTH, arguments[OUT + 1] - arguments[OUT]
    masks = pointer(right + 4 * DEPTH * width, int64)
    places = pointer(right + 4 * DEPTH * width + 8 * ROWS, int64)
    out_rows, out_columns = pointer(arguments[OUT + 3], int64), pointer(arguments[OUT + 4], int64)
    left_rows = pointer(arguments[LEFT + 2], int64)
    for batch in range(arguments[SIZES]):
        for top in range(0, height, ROWS):
            for first in range(0, depth, DEPTH):
                rows, deep = min(ROWS, height - top), min(DEPTH, depth - first)
                if not in_place:
                    pack((left, 4 * DEPTH), arguments, LEFT, (batch, top, first), rows, deep)
                source = arguments[LEFT] + batch * arguments[LEFT + 1]
                source += pointer(arguments[LEFT + 3], int64)[first]
                nonzero = 0
                for row in range(rows):
                    places[row] = select(
                        in_place != 0, source + left_rows[top + row], left + 4 * DEPTH * row
                    )
                    masks[row], count = nonzeros(places[row], deep)
                    nonzero += count
                # Costs in half cycles. A lone row must wait for each sum before adding to it.
                skipping = (nonzero + 3 * rows) * max(8, width // LANES + 1)
                dense = step and skipping > rows * deep * (width // LANES)
                tiled = rows - rows % TILE_ROWS if dense else 0
                if in_place and tiled:
                    pack((left, 4 * DEPTH), arguments, LEFT, (batch, top, first), rows, deep)
                begins, ends = first == 0 and arguments[START] != 0, first + deep == depth
                for column in range(0, columns, width):
                    shared = max(0, column + width - columns)
                    if shared:  # The last block overlaps its neighbour, and adds zeros there.
                        for index in range(deep * width):
                            pointer(right, float32)[index] = 0
                    block, corner = (right + 4 * shared, 4 * width), (batch, first, column)
                    pack(block, arguments, RIGHT, corner, deep, width - shared)
                    out = arguments[OUT] + batch * arguments[OUT + 2] + out_columns[column - shared]
                    bias = arguments[START] + batch * arguments[START + 1] + 4 * column
                    strides = (step, 4 * DEPTH, 4 * width, 0 if begins else step, 4)
                    for row in range(0, tiled, TILE_ROWS):
                        for part in range(0, 4 * width, 4 * TILE_COLUMNS):
                            sums, factors = out + out_rows[top + row] + part, left + 4 * DEPTH * row
                            start = select(begins, bias + part, sums)
                            corners = (sums, factors, right + part, start, sums + gap, ends)
                            tile(TILE_ROWS, TILE_COLUMNS, deep, corners, strides, epilogue)
                    for row in range(tiled, rows):
                        sums = out + out_rows[top + row]
                        start = select(begins, bias, sums)
                        corners = (sums, places[row], right, start, sums + gap, ends)
                        add_row(width, corners, masks[row], epilogue)
    return 0


@instruction
def nonzeros(_: Any, row: Any, length: Any) -> Any:
    """A bit for each element of a block's row that is not zero, and how many those are."""
    kind, word = ir.VectorType(ir.FloatType(), DEPTH), ir.IntType(64)
    result = types.UniTuple(int64, 2)

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        elements = builder.load(builder.inttoptr(values[0], kind.as_pointer()), align=4)
        bits = builder.fcmp_unordered("!=", elements, kind(None))
        within = builder.lshr(word(-1), builder.sub(word(64), values[1]))
        mask = builder.and_(builder.zext(builder.bitcast(bits, ir.IntType(DEPTH)), word), within)
        return context.make_tuple(builder, result, [mask, builder.ctpop(mask)])

    return result(int64, int64), build


@instruction
def add_row(_: Any, width: Any, corners: Any, mask: Any, epilogue: Any) -> Any:
    """A tile of one row, which adds `left[k] * right[k]` only for each bit `k` of the mask."""
    kind = ir.VectorType(ir.FloatType(), width.literal_value)

    def build(_: Any, builder: Any, __: Any, values: Any) -> None:
        _, left, right, start, *_ = cgutils.unpack_tuple(builder, values[1])
        mask = values[2]
        start = builder.inttoptr(start, kind.as_pointer())
        total = cgutils.alloca_once_value(builder, builder.load(start, align=4))
        remaining = cgutils.alloca_once_value(builder, mask)
        body, end = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(cgutils.is_true(builder, mask), body, end)
        builder.position_at_end(body)
        bits = builder.load(remaining)
        index = builder.cttz(bits, cgutils.true_bit)
        scalar = splat(builder, builder.load(place(builder, kind.element, left, index, 4)), kind)
        factors = builder.load(place(builder, kind, right, index, 4 * kind.count), align=4)
        builder.store(fused(builder, scalar, factors, builder.load(total)), total)
        bits = builder.and_(bits, builder.sub(bits, bits.type(1)))
        builder.store(bits, remaining)
        builder.cbranch(cgutils.is_true(builder, bits), body, end)
        builder.position_at_end(end)
        store_rows(builder, [total], values[1], mask.type(0), epilogue.literal_value)

    return types.none(width, corners, int64, epilogue), build
