"""Fuses neighbouring loops, and writes each as a numba kernel."""

from collections.abc import Iterable, Set

import torch

from rlbench.kernels.native import kernel_source
from rlbench.kernels.steps import Access, Buffer, Launch, Loop, Step, View

TYPE_NAMES = {
    torch.float32: "float32",
    torch.float64: "float64",
    torch.int64: "int64",
    torch.uint8: "uint8",
    torch.bool: "uint8",
}
SHORTEST_VECTOR = 8
LONG_COLUMN = 32
MOST_ASSIGNMENTS = 24


def fuse(steps: Iterable[Step]) -> list[Step]:
    fused: list[Step] = []
    for step in steps:
        last = fused[-1] if fused else None
        if isinstance(step, Loop) and isinstance(last, Loop) and _may_join(last, step):
            fused[-1] = Loop(last.shape, last.assignments + step.assignments)
        else:
            fused.append(step)
    return fused


def _may_join(first: Loop, second: Loop) -> bool:
    """Whether each position of `second` depends only on the same position of `first`."""
    if first.reduces or second.reduces or first.shape != second.shape:
        return False
    if _is_scattered(first) != _is_scattered(second):
        return False
    indices = {
        access.indices.buffer for access in (*first.reads(), *first.writes()) if access.indices
    }
    if any(written.view.buffer in indices for written in second.writes()):
        return False  # A kernel stores last, by which time the index would have moved.
    return len(first.assignments) < MOST_ASSIGNMENTS and all(
        written == other and not written.indices
        for writer, user in ((first, second), (second, first))
        for written in writer.writes()
        for other in (*user.reads(), *user.writes())
        if written.view.buffer is other.view.buffer
    )


def _is_scattered(loop: Loop) -> bool:
    """Whether it must go down columns, where it and any loop that joins it get no vectors."""
    if len(loop.shape) < 2 or loop.shape[-1] >= SHORTEST_VECTOR or loop.shape[-2] < LONG_COLUMN:
        return False
    views = [access.view for access in (*loop.reads(), *loop.writes())]
    return any(view.strides[-2] != view.strides[-1] * loop.shape[-1] for view in views)


def lower(loop: Loop, needed: Set[Buffer]) -> Launch:
    """The kernel for `loop`. A temporary that is not `needed` later stays in a register."""
    names: dict[Access, str] = {}
    loaded: list[Access] = []

    def name(access: Access, *, reading: bool) -> str:
        if access.indices:
            name(Access(access.indices), reading=True)
        if access not in names:
            names[access] = f"value{len(names)}"
            if reading:
                loaded.append(access)
        return names[access]

    statements = []
    for target, expression, inputs in loop.assignments:
        known = len(loaded)
        value = expression.format(*(name(access, reading=True) for access in inputs))
        statements.append((f"{name(target, reading=False)} = {value}", loaded[known:]))
    written = dict.fromkeys(loop.writes())
    stored = [
        one for one in written if one.view.buffer.memory is not None or one.view.buffer in needed
    ]
    operands = list(dict.fromkeys(loaded + stored))
    sizes, strides, in_order = _nest(loop.shape, [access.view for access in operands])

    arguments: list[View | int] = []
    setup: list[str] = []

    def passed(value: View | int) -> str:
        # Read before the loops, or the compiler must assume that each store could change it.
        setup.append(f"argument{len(arguments)} = arguments[{len(arguments)}]")
        arguments.append(value)
        return f"argument{len(arguments) - 1}"

    before: list[str] = []
    after: list[str] = []
    loads: dict[Access, list[str]] = {}
    stores: list[str] = []
    for access, (*outer, inner) in zip(operands, strides, strict=True):
        view, value = access.view, names[access]
        moves = (f" + i{d} * {passed(step * view.dtype.itemsize)}" for d, step in enumerate(outer))
        before.append(
            f"at_{value} = pointer({passed(view)}{''.join(moves)}, {TYPE_NAMES[view.dtype]})"
        )
        place, check = {0: "0", 1: "i"}.get(inner) or f"i * {passed(inner)}", []
        if access.indices:
            index = names[Access(access.indices)]
            place += f" + {index} * {passed(access.stride)}"
            check = [f"if ({index} < 0) | ({index} >= {passed(access.limit)}): return BAD_INDEX"]
        fixed = place == "0"
        if access in loaded:
            load = [*check, f"{value} = at_{value}[{place}]"]
            before += load if fixed else []
            loads[access] = [] if fixed else load
        if access in stored:
            (after if fixed and access in loaded else stores).extend(
                [*check, f"at_{value}[{place}] = {value}"]
            )
    inside = [
        line
        for statement, first_read in statements
        for line in (*(load for access in first_read for load in loads[access]), statement)
    ]

    body = before + _repeat("i", passed(sizes[-1]), inside + stores) + after
    for depth in reversed(range(len(sizes) - 1)):
        body = _repeat(f"i{depth}", passed(sizes[depth]), body)
    # A run's sums must not depend on the size of its stack, which can change the order of loops.
    any_order = loop.reduces and in_order and sizes[-1] >= SHORTEST_VECTOR
    return Launch(kernel_source([*setup, *body, "return 0"], any_order=any_order), arguments)


def _repeat(counter: str, count: str, body: list[str]) -> list[str]:
    """A `while` loop, which numba compiles much sooner than a `range`."""
    inside = (f"    {line}" for line in (*body, f"{counter} += 1"))
    return [f"{counter} = 0", f"while {counter} < {count}:", *inside]


def _nest(shape: tuple[int, ...], views: list[View]) -> tuple[list[int], list[list[int]], bool]:
    """As few loops as cover `shape`, with a long one innermost.

    Returns their sizes, each view's strides, and whether the axes kept their order.
    """
    axes: list[tuple[int, list[int]]] = []
    for axis, size in enumerate(shape):
        steps = [view.strides[axis] for view in views]
        if axes and axes[-1][1] == [step * size for step in steps]:
            axes[-1] = (axes[-1][0] * size, steps)
        else:
            axes.append((size, steps))
    axes = axes or [(1, [1] * len(views))]
    longest = max(reversed(range(len(axes))), key=lambda axis: axes[axis][0])
    in_order = axes[-1][0] >= SHORTEST_VECTOR or longest == len(axes) - 1
    if not in_order:
        axes.append(axes.pop(longest))
    if len(axes) == 1:  # So that one run and a stack of them share a kernel.
        axes.insert(0, (1, [0] * len(views)))
    strides = [[steps[index] for _, steps in axes] for index in range(len(views))]
    return [size for size, _ in axes], strides, in_order
