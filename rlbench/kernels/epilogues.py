"""Lets a product apply the activation that follows it, or its gradient, before it stores."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch

from rlbench.kernels.lanes import understands
from rlbench.kernels.steps import Buffer, Loop, Product, Step, touched, written


def absorb(steps: Sequence[Step]) -> list[Step]:
    """The steps, with each loop that alone reads a product's result moved into that product."""
    users: defaultdict[Buffer, list[int]] = defaultdict(list)
    for index, step in enumerate(steps):
        for buffer in dict.fromkeys(touched(step)):
            users[buffer].append(index)
    kept = dict(enumerate(steps))
    for index, product in enumerate(steps):
        if not isinstance(product, Product) or len(using := users[product.out.buffer]) != 2:
            continue
        loop = kept.get(using[1])
        if using[0] != index or not isinstance(loop, Loop) or not _follows(product, loop):
            continue
        target, expression, inputs = loop.assignments[0]
        views = [access.view for access in inputs]
        beside = next((one for one in views if one.buffer is not product.out.buffer), None)
        between = steps[index + 1 : using[1]]
        if users[target.view.buffer][0] == using[1] and not (
            beside and any(beside.buffer in written(step) for step in between)
        ):
            del kept[using[1]]
            kept[index] = replace(
                product,
                out=product.out._replace(buffer=target.view.buffer),
                epilogue=expression.format(*("{1}" if one == beside else "{0}" for one in views)),
                beside=beside and product.out._replace(buffer=beside.buffer),
            )
    return list(kept.values())


def _follows(product: Product, loop: Loop) -> bool:
    """Whether the loop makes a whole temporary from the result and at most one more like it."""
    target, expression, inputs = loop.assignments[0]  # Until fusion, only reductions have more.
    size = 4 * math.prod(product.out.shape)
    return (
        understands(expression)
        and not loop.reduces
        and len({*inputs}) <= 2
        and 4 * math.prod(loop.shape) == size
        and target.view.buffer not in (product.out.buffer, *(one.view.buffer for one in inputs))
        and all(
            not indices
            and (view.buffer.memory, view.buffer.size, view.dtype) == (None, size, torch.float32)
            and (view.offset, view.strides) == (0, target.view.strides)
            for view, indices, *_ in (target, *inputs)
        )
    )
