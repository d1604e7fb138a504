"""Small matrix products. BLAS repacks its inputs on each call, which these cannot repay."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from rlbench.kernels.lanes import evaluate
from rlbench.kernels.native import calling
from rlbench.kernels.primitives import Pointer, fused, inline, instruction, place, splat
from rlbench.kernels.steps import Launch, Product, View

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
ACCUMULATORS = 12
"""Vector registers that hold sums. AVX2 has 16, and the rest hold the factors."""


def tiled_product(out: View, left: View, right: View, start: View) -> Product:
    """`out = start + left @ right`, all (batch, rows, columns).

    The columns of all but `left` must be adjacent in memory. Each element is summed in order, so
    its bits do not depend on the batch or on the tile that it falls in.
    """
    return Product(out, (left, right, start), _launches)


def _launches(product: Product) -> list[Launch]:
    height, width = product.out.shape[1:]
    rows = min(height, 6 if width >= 2 * LANES else 8)
    # Tiles of 4 rows can make up an even height exactly, where overlapping would waste 2 to 4.
    rest = {2: 8, 4: 4}.get(height % 6, 0) if rows == 6 < height else 0
    parts = ((0, height - rest, rows), (height - rest, rest, 4))
    return [_rows_of(product, *part) for part in parts if part[1]]


def _rows_of(product: Product, top: int, height: int, rows: int) -> Launch:
    out, beside, left, right, start = (one for one in product.arguments if isinstance(one, View))
    out, beside, left, start = (
        view._replace(offset=view.offset + top * view.strides[1])
        for view in (out, beside, left, start)
    )
    batch, _, width = out.shape
    columns = width if width < LANES else LANES
    while 2 * columns <= width and rows * 2 * columns <= ACCUMULATORS * LANES:
        columns *= 2
    arguments: list[View | int] = [batch, height, width, left.shape[2], 4 * left.strides[2]]
    for view in (out, left, right, start):
        arguments += [view, 4 * view.strides[0], 4 * view.strides[1]]
    return Launch(calling(tiles, rows, columns, product.epilogue), [*arguments, beside])


@inline
def tiles(arguments: Pointer, rows: int, columns: int, epilogue: str) -> int:
    """Covers the result with tiles. The last ones overlap their neighbours instead of shrinking."""
    height, width, depth, left_step = arguments[1], arguments[2], arguments[3], arguments[4]
    strides = (arguments[7], arguments[10], arguments[13], arguments[16], left_step)
    gap = arguments[17] - arguments[5]
    for batch in range(arguments[0]):
        for column in range(0, width, columns):
            across = 4 * min(column, width - columns)
            for row in range(0, height, rows):
                down = min(row, height - rows)
                out = arguments[5] + batch * arguments[6] + down * strides[0] + across
                left = arguments[8] + batch * arguments[9] + down * strides[1]
                right = arguments[11] + batch * arguments[12] + across
                start = arguments[14] + batch * arguments[15] + down * strides[3] + across
                corners = (out, left, right, start, out + gap, True)
                tile(rows, columns, depth, corners, strides, epilogue)
    return 0


@instruction
def tile(
    _: Any, rows: Any, columns: Any, depth: Any, corners: Any, strides: Any, epilogue: Any
) -> Any:
    """One block of the product, summed in vector registers, which numba's loops cannot ask for.

    `corners` has the addresses of out, left, right, start and beside, then `complete`.
    """
    vector = ir.VectorType(ir.FloatType(), columns.literal_value)

    def build(_: Any, builder: Any, __: Any, values: Any) -> None:
        _, left, right, start, *_ = cgutils.unpack_tuple(builder, values[3])
        out_row, left_row, right_row, start_row, left_step = cgutils.unpack_tuple(
            builder, values[4]
        )

        starts = (place(builder, vector, start, start_row, i) for i in range(rows.literal_value))
        sums = [cgutils.alloca_once_value(builder, builder.load(one, align=4)) for one in starts]
        with cgutils.for_range(builder, values[2]) as loop:
            factors = builder.load(place(builder, vector, right, right_row, loop.index), align=4)
            column = builder.add(left, builder.mul(left_step, loop.index))
            for row, total in enumerate(sums):
                scalar = builder.load(place(builder, vector.element, column, left_row, row))
                spread = splat(builder, scalar, vector)
                builder.store(fused(builder, spread, factors, builder.load(total)), total)
        store_rows(builder, sums, values[3], out_row, epilogue.literal_value)

    return types.none(rows, columns, types.int64, corners, strides, epilogue), build


def store_rows(builder: Any, sums: list[Any], corners: Any, step: Any, epilogue: str) -> None:
    """IR that stores the sums: through the epilogue, if they are complete."""
    out, *_, beside, complete = cgutils.unpack_tuple(builder, corners)
    with builder.if_else(complete) as branches:
        for branch, expression in zip(branches, (epilogue, "{0}"), strict=True):
            with branch:
                for row, total in enumerate(map(builder.load, sums)):
                    inputs = [total]
                    if "{1}" in expression:
                        other = place(builder, total.type, beside, step, row)
                        inputs.append(builder.load(other, align=4))
                    result = evaluate(builder, expression, *inputs)
                    builder.store(result, place(builder, total.type, out, step, row), align=4)
