"""A product that takes over the next operation gives the bits that the two give apart."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rlbench.kernels import tape
from rlbench.kernels.compiled import Compiled
from rlbench.kernels.epilogues import absorb
from rlbench.kernels.record import recording
from rlbench.kernels.steps import Loop

aten = torch.ops.aten
ABSORBED = {
    "tanh": lambda product, other: product().tanh(),
    "relu": lambda product, other: product().relu(),
    "tanh's gradient": lambda product, other: aten.tanh_backward(product(), other),
    "relu's gradient": lambda product, other: aten.threshold_backward(product(), other, 0),
    "as the second operand": lambda product, other: other / product(),
    "twice": lambda product, other: (one := product()) * one,
    "two products": lambda product, other: product() - product(),
}
LEFT_ALONE = {
    "read again": lambda product, other: torch.cat([(one := product()).relu(), one]),
    "broadcast": lambda product, other: product() * other[:, :1],
    "turned": lambda product, other: product() * other.mT.contiguous().mT,
    "a part": lambda product, other: product()[:, 1:].relu(),
    "in place": lambda product, other: product().relu_(),
    "into the other": lambda product, other: other.mul_(product()),
    "changed meanwhile": lambda product, other: product() * other.add_(1),
    "a reduction": lambda product, other: product().argmax(-1),
    "another type": lambda product, other: product().double(),
}
SHAPES = [(14, 5, 19), (130, 130, 128), (131, 128, 130)]
"""For tiles that overlap, for blocks, and for blocks that overlap."""


def layer(follow, shape, density=0.5):
    height, depth, width = shape
    generator = torch.Generator().manual_seed(0)
    left, right, bias, other = (
        torch.randn(2, *size, generator=generator)
        for size in ((height, depth), (depth, width), (1, width), (height, width))
    )
    left *= torch.rand(left.shape, generator=generator) < density
    left[0, 0, 0], other[0, 1, :3] = torch.nan, torch.tensor([torch.nan, 0, torch.inf])
    return lambda: follow(lambda: torch.baddbmm(bias, left, right), other.clone()).sum(0)


@settings(max_examples=60)
@given(
    follow=st.sampled_from([*ABSORBED.values(), *LEFT_ALONE.values()]),
    shape=st.sampled_from(SHAPES),
    density=st.sampled_from([0.2, 1]),
)
def test_absorbing_changes_no_bit(follow, shape, density):
    function = layer(follow, shape, density)
    together = Compiled(function)()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tape, "absorb", list)
        apart = Compiled(function)()
    torch.testing.assert_close(together, apart, atol=0, rtol=0, equal_nan=True)


@pytest.mark.parametrize("name", ABSORBED | LEFT_ALONE)
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_which_operations_are_absorbed(name, shape):
    function = layer((ABSORBED | LEFT_ALONE)[name], shape)
    with recording(kernels=True) as program:
        function()
    before, after = (
        sum(isinstance(step, Loop) for step in steps)
        for steps in (program.steps, absorb(program.steps))
    )
    assert before - after == (name in ABSORBED)
