"""Products that skip zeros, and the convolutions that are made of them."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from rlbench.kernels.compiled import Compiled
from rlbench.kernels.packing import Matrix
from rlbench.kernels.program import Program
from rlbench.kernels.sparse import add_product
from rlbench.kernels.tape import Tape
from rlbench.kernels.tiles import tiled_product
from tests.kernels.test_against_torch import numbers, same

LAYOUTS = [
    lambda x: x,
    lambda x: x.mT.contiguous().mT,
    lambda x: x.repeat_interleave(2, dim=-1)[..., ::2],
]


def product(start, left, right):
    out, program = start.clone(), Program()
    add_product(program, *(Matrix(program.view(one)) for one in (out, left, right)))
    Tape(program.steps)()
    return out


@settings(max_examples=60)
@given(
    height=st.integers(1, 300),
    depth=st.integers(1, 140),
    width=st.integers(32, 200),
    density=st.sampled_from([0, 0.1, 0.5, 1]),
    layouts=st.tuples(*[st.sampled_from(LAYOUTS)] * 2),
)
def test_any_shape_layout_and_density_gives_the_product(height, depth, width, density, layouts):
    kept = numbers(2, height, depth, seed=3).erf().abs() < density
    left, right = numbers(2, height, depth) * kept, numbers(2, depth, width, seed=1)
    start = numbers(2, height, width, seed=2)
    ours = product(start, layouts[0](left), layouts[1](right))
    assert_close(ours, start + left @ right, atol=1e-4, rtol=1e-4)


def test_skipping_zeros_changes_no_bit():
    left, right, start = numbers(1, 64, 150).relu(), numbers(1, 150, 64), numbers(1, 64, 64)
    dense, program = torch.zeros(1, 64, 64), Program()
    Tape([tiled_product(*map(program.view, (dense, left, right, start)))])()
    assert torch.equal(product(start, left, right), dense)


def test_a_nan_is_not_skipped():
    left = torch.zeros(1, 2, 70)
    left[0, 1, 69] = torch.nan
    out = product(torch.zeros(1, 2, 32), left, torch.ones(1, 70, 32))
    assert out[0, 0].eq(0).all()
    assert out[0, 1].isnan().all()


@pytest.mark.parametrize(
    ("channels", "filters", "size", "options"),
    [
        (32, 64, (4, 4), {"stride": 2}),
        (32, 40, (2, 3), {"stride": (3, 1)}),
        (4, 32, (8, 8), {"stride": 4}),
        (5, 32, (3, 3), {}),
        (32, 32, (1, 1), {}),
        (32, 32, (3, 3), {"padding": 1}),
        (32, 32, (3, 3), {"dilation": 2}),
        (32, 8, (3, 3), {}),
    ],
)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_convolution_and_its_gradients(channels, filters, size, options, layout):
    image = numbers(3, channels, 13, 17).relu().contiguous(memory_format=layout)
    weight = numbers(filters, channels, *size).contiguous(memory_format=torch.channels_last)
    parts = [part.requires_grad_() for part in (image, weight, numbers(filters))]

    def function(scale):
        out = torch.conv2d(*parts, **options)
        loss = (out * scale).square().mean()
        of_weights = torch.autograd.grad(loss, parts[1:], retain_graph=True)
        return out, of_weights, torch.autograd.grad(loss, parts)

    same(function, numbers(3, 1, 1, 1), tolerance=1e-3)


def test_a_convolution_without_a_bias_is_cleared_at_each_replay():
    weight = numbers(32, 32, 3, 3).contiguous(memory_format=torch.channels_last)
    compiled, image = Compiled(lambda x: torch.conv2d(x, weight)), numbers(1, 32, 5, 5)
    compiled(image)
    assert_close(compiled(image), torch.conv2d(image, weight), atol=1e-3, rtol=1e-3)
