"""A replayed function gives what plain torch gives, gradients included."""

import os

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from rlbench.kernels.compiled import Compiled


def same(function, *inputs, tolerance=1e-5):
    """Recorded on zeros, so that nothing of the real inputs can be in the tape."""
    compiled = Compiled(function)
    compiled(*map(torch.zeros_like, inputs))
    assert_close(
        compiled(*inputs), function(*inputs), atol=tolerance, rtol=tolerance, equal_nan=True
    )


def numbers(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


DIFFERENTIABLE = {
    "arithmetic": lambda x, y: (2 - x) * y / (y.square() + 3) - x.abs().sqrt() + (-x).exp(),
    "activations": lambda x, y: x.tanh() + y.relu() + x.sigmoid() + functional.softplus(9 * y),
    "choices": lambda x, y: (
        torch.minimum(x, y) + torch.maximum(x, y).clamp(-0.5, 1) + x.where(y > 0, 0)
    ),
    "softmax": lambda x, y: x.log_softmax(-1) * y.softmax(1),
    "moments": lambda x, y: (x - x.mean(1, keepdim=True)) / y.std(1, keepdim=True) + x.var(),
    "extremes": lambda x, y: x.amax(-1) - y.amin(-1),
    "gather": lambda x, y: x.gather(-1, y.argmax(-1, keepdim=True)),
    "pieces": lambda x, y: torch.stack([torch.cat([x[:, 1:], y[:, :1]], 1)[0], x.flip(1)[1]]),
    "without a kernel": lambda x, y: functional.layer_norm(x.erf(), (3,)) * y.cumsum(1),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_outputs_and_gradients(name):
    weights = [numbers(2, 17, 3, seed=seed).requires_grad_() for seed in (1, 2)]

    def function(shift):
        out = DIFFERENTIABLE[name](weights[0] + shift, weights[1])
        return out, torch.autograd.grad(out.square().sum(), weights, materialize_grads=True)

    same(function, numbers(2, 17, 3), tolerance=1e-4)


def test_types_are_promoted_as_in_torch():
    def function(x, count, flag):
        count = count + flag
        return (
            x * flag + count / 2,
            count % 3 - 7,
            (x.double() + count).float(),
            ~flag | (count >= x),
            flag.sum(),
            (x * 100).abs().byte() / 255,
        )

    same(function, numbers(11).clamp(-2, 2), torch.arange(-5, 6), numbers(11, seed=1) > 0)


def test_nan_and_infinity_pass_through_as_in_torch():
    x = torch.tensor([[float("nan"), 1, 2], [0, float("inf"), -float("inf")], [3, 3, float("nan")]])
    same(
        lambda x: (
            x.relu(),
            x.tanh(),
            x.clamp(0, 1),
            x.amax(1),
            x.argmax(1),
            torch.minimum(x, x.T),
        ),
        x,
    )


def test_tanh_is_within_float32_rounding_and_never_past_one():
    x = torch.cat([torch.linspace(-12, 12, 2_000_001), torch.logspace(-20, 0, 1001)])
    ours, exact = Compiled(torch.tanh)(x), x.double().tanh()
    assert ((ours - exact).abs() <= 5e-7 * exact.abs()).all()
    assert ours.abs().max() <= 1


@pytest.mark.parametrize("function", [torch.exp, torch.log])
def test_exp_and_log_are_within_two_units_in_the_last_place_for_any_bits(function):
    bits = torch.arange(-(2**31), 2**31, 4099).int().view(torch.float32)
    x = torch.cat([bits, torch.tensor([0, -0.0, 1, torch.inf, -torch.inf])])
    ours, exact = Compiled(function)(x), function(x.double()).float()
    assert_close(ours, exact, rtol=2 * 2**-23, atol=2**-149, equal_nan=True)


@pytest.mark.parametrize(
    ("height", "depth", "width"),
    [
        (1, 17, 64),
        (4, 3, 3),
        (13, 64, 1),
        (128, 64, 84),
        (7, 1, 12),
        (2, 100, 100),
        (200, 200, 200),
    ],
)
def test_a_layer_and_its_gradients(height, depth, width):
    parts = [
        numbers(2, *shape).requires_grad_()
        for shape in [(1, width), (height, depth), (depth, width)]
    ]

    def function(scale):
        out = torch.baddbmm(*parts)
        return out, torch.autograd.grad((out * scale).sum(), parts)

    same(function, numbers(2, height, width, seed=1), tolerance=1e-3)


@pytest.mark.parametrize("shape", [(2, 32, 32), (1, 100, 77), (3, 33, 256)])
def test_a_sum_of_many_rows(shape):
    same(lambda x: (x.sum(1), x.sum(1, keepdim=True).tanh(), x.mT.sum(1)), numbers(*shape))


def test_an_index_out_of_range_raises():
    compiled = Compiled(lambda x, index: x.gather(0, index))
    compiled(numbers(3), torch.tensor([2]))
    for bad in (3, -1):
        with pytest.raises(IndexError):
            compiled(numbers(3), torch.tensor([bad]))


def test_an_index_that_moves_is_used_before_it_does():
    stored, row = torch.zeros(4), torch.zeros(1, dtype=torch.int64)

    def append(value):
        stored.scatter_(0, row, value)
        row.add_(1)

    compiled = Compiled(append)
    for value in (5.0, 6.0, 7.0):
        compiled(torch.tensor([value]))
    assert stored.tolist() == [5, 6, 7, 0]


VIEWS = [lambda x: x, lambda x: x.T, lambda x: x[:1].expand(9, 9), lambda x: x[:, 2:3].expand(9, 9)]
STEPS = [
    lambda a, b: a * b,
    lambda a, b: a.clone().add_(b).tanh_(),
    lambda a, b: a.add_(b.clone()) if a.is_contiguous() else a - b,
    lambda a, b: (a[1:].copy_(b[:-1].clone()), a)[1] if a.is_contiguous() else b.clone(),
    lambda a, b: a.sum(0) / 9 + b,
    lambda a, b: (a @ b).tanh(),
    lambda a, b: a.clone().scatter_add_(1, b.argmax(1, keepdim=True), b[:, :1]),
]
picks = st.tuples(st.integers(0, 9), st.sampled_from(VIEWS))


@settings(max_examples=int(os.environ.get("RLBENCH_FUZZ", "12")))
@given(st.lists(st.tuples(st.sampled_from(STEPS), picks, picks), min_size=3, max_size=8))
def test_fusion_and_reused_memory_keep_any_program_right(program):
    def runner(state):
        def function():
            values = list(state)
            for step, *chosen in program:
                values.append(step(*(view(values[index % len(values)]) for index, view in chosen)))
            return values[-1].clone(), values[len(values) // 2].clone()

        return function

    ours, torchs = ([numbers(9, 9, seed=seed) / 2 for seed in (1, 2)] for _ in range(2))
    compiled, plain = Compiled(runner(ours)), runner(torchs)
    for _ in range(2):
        assert_close((compiled(), ours), (plain(), torchs), atol=1e-3, rtol=1e-3)
