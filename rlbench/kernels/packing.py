"""Copies parts of a matrix, however it lies in memory, into rows that vectors can read."""

from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir
from numba import float32, int64, types

from rlbench.kernels.native import calling
from rlbench.kernels.primitives import Pointer, inline, instruction, jit, place, pointer
from rlbench.kernels.program import Program
from rlbench.kernels.steps import Launch, View

SQUARE = 8
SCATTERED, BY_ROWS, BY_COLUMNS = range(3)
_HALVES = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
_SINGLES = ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
_WEAVES = (_HALVES, _SINGLES, _SINGLES)
"""Three shuffles that transpose 8 by 8. Only the first crosses a vector's middle, which is slow."""


class Matrix(NamedTuple):
    """A batch of matrices, whose rows are the next `row_axes` axes and whose columns the rest."""

    view: View
    row_axes: int = 1

    def transposed(self) -> "Matrix":
        axes, split = range(len(self.view.shape)), 1 + self.row_axes
        return Matrix(self.view.along([0, *axes[split:], *axes[1:split]]), len(axes) - split)

    def offsets(self) -> list[Any]:
        """In bytes, of each row and of each column."""
        tables = [np.zeros(1, np.int64)] * 2
        for axis in range(1, len(self.view.shape)):
            steps = 4 * self.view.strides[axis] * np.arange(self.view.shape[axis])
            side = int(axis > self.row_axes)
            tables[side] = np.add.outer(tables[side], steps).ravel()
        return tables

    def arguments(self, program: Program) -> list[View | int]:
        """The five numbers by which a kernel knows it."""
        rows, columns = self.offsets()
        order = BY_COLUMNS if adjacent(rows, SQUARE) else SCATTERED
        tables = (program.view(torch.from_numpy(table)) for table in (rows, columns))
        order = BY_ROWS if adjacent(columns, SQUARE) else order
        return [self.view, 4 * self.view.strides[0], *tables, order]


def adjacent(offsets: Any, run: int) -> bool:
    """Whether the elements follow each other in memory, within every run of this length."""
    return bool(((np.diff(offsets) == 4) | (np.arange(1, len(offsets)) % run == 0)).all())


def by_rows(program: Program, matrix: View) -> View:
    """The (batch, rows, columns) matrix, or a copy of it, with each row's elements adjacent."""
    if matrix.strides[2] == 1 or matrix.shape[2] == 1:
        return matrix
    copy = program.scratch(matrix.shape, matrix.dtype)
    arguments = [copy, *matrix.shape, *Matrix(matrix).arguments(program)]
    program.steps.append(Launch(calling(pack_whole), arguments))
    return copy


@inline
def pack_whole(arguments: Pointer) -> int:
    """Arguments: the copy, its shape, the matrix."""
    height, width = arguments[2], arguments[3]
    for batch in range(arguments[1]):
        block = (arguments[0] + 4 * batch * height * width, 4 * width)
        pack(block, arguments, 4, (batch, 0, 0), height, width)
    return 0


@jit
def pack(block: Any, arguments: Pointer, matrix: int, corner: Any, height: int, width: int) -> None:
    """Copies from the matrix at this index of the arguments, starting at (batch, row, column).

    `block` is the address to copy to, and the bytes from each of its rows to the next.
    """
    (target, step), order = block, arguments[matrix + 4]
    source = arguments[matrix] + corner[0] * arguments[matrix + 1]
    rows = pointer(arguments[matrix + 2] + 8 * corner[1], int64)
    columns = pointer(arguments[matrix + 3] + 8 * corner[2], int64)
    high, wide = (height - height % SQUARE, width - width % SQUARE) if order else (0, 0)
    if order == BY_ROWS:
        for row in range(0, high, SQUARE):
            for column in range(0, wide, SQUARE):
                square = target + row * step + 4 * column
                copy_square(False, square, step, source + columns[column], rows, row)
    else:
        for column in range(0, wide, SQUARE):
            for row in range(0, high, SQUARE):
                square = target + row * step + 4 * column
                copy_square(True, square, step, source + rows[row], columns, column)
    for row in range(height):
        for column in range(wide if row < high else 0, width):
            element = pointer(source + rows[row] + columns[column], float32)[0]
            pointer(target + row * step, float32)[column] = element


@instruction
def copy_square(
    _: Any, turned: Any, target: Any, step: Any, source: Any, table: Any, first: Any
) -> Any:
    """Copies the vectors at `source + table[first + i]` to rows, or if `turned` to columns."""
    kind, mask = ir.VectorType(ir.FloatType(), SQUARE), ir.VectorType(ir.IntType(32), SQUARE)

    def build(_: Any, builder: Any, __: Any, values: Any) -> None:
        _, target, step, source, table, first = values
        entries = (builder.gep(table, [builder.add(first, first.type(i))]) for i in range(SQUARE))
        starts = (place(builder, kind, source, builder.load(entry)) for entry in entries)
        vectors = [builder.load(start, align=4) for start in starts]
        for weaves in _WEAVES if turned.literal_value else ():
            pairs = zip(vectors[: SQUARE // 2], vectors[SQUARE // 2 :], strict=True)
            vectors = [builder.shuffle_vector(*two, mask(one)) for two in pairs for one in weaves]
        for row, vector in enumerate(vectors):
            builder.store(vector, place(builder, kind, target, step, row), align=4)

    return types.none(turned, int64, int64, int64, table, int64), build
