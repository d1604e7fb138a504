"""Optimisers that keep runs apart: each has its own moments, step count and gradient clipping."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from rlbench.training.stack import Stack

Mask = Tensor | None
"""The runs that take a step, or None for all."""


class SGD:
    """Plain gradient descent, and the base of the others."""

    def __init__(
        self,
        stack: Stack,
        modules: Iterable[nn.Module],
        learning_rate: float,
        epsilon: float = 1e-8,
        max_gradient_norm: float | None = None,
    ) -> None:
        weights = dict.fromkeys(weight for module in modules for weight in module.parameters())
        self._weights = tuple(weight for weight in weights if weight.requires_grad)
        if not all(any(weight is kept for kept in stack.state) for weight in self._weights):
            raise ValueError("Wrap an ordinary torch module in PerRun(stack, lambda: module).")
        self._sizes = tuple(weight[0].numel() for weight in self._weights)
        self._stack, self._epsilon, self._max_gradient_norm = stack, epsilon, max_gradient_norm
        self.learning_rate = stack.zeros(1).fill_(learning_rate)
        """Change it in place, with `fill_`."""
        self._start(stack, sum(self._sizes))

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("lr", "eps", "epsilon", "betas", "max_gradient_norm"):  # It would do nothing.
            raise AttributeError(
                f"An optimiser has no {name}. Only learning_rate can change, with .fill_(rate)."
            )
        super().__setattr__(name, value)

    def step(self, loss: Tensor, active: Tensor | None = None) -> None:
        """Descends `loss`, which is (runs,). A run that is not `active` is left untouched."""
        if loss.numel() != self._stack.runs:
            raise ValueError(
                f"A loss needs one number for each run, not the shape {tuple(loss.shape)}. "
                'Use reduction="none", and then .mean(dim=1).'
            )
        loss = loss.reshape(self._stack.runs)
        gradients = torch.autograd.grad(
            loss.sum(), self._weights, retain_graph=True, materialize_grads=True
        )
        with torch.no_grad():
            self._stack.broken += 0 * loss
            gradient = torch.cat([part.reshape(len(loss), -1) for part in gradients], dim=1)
            mask = None if active is None else active.unsqueeze(1)
            scales = self._scales(mask)  # First, so that clipping and the change share one loop.
            if self._max_gradient_norm is not None:
                norm = gradient.square().sum(1, keepdim=True).sqrt()
                gradient = gradient * (self._max_gradient_norm / (norm + 1e-6)).clamp(max=1)
            change = self._change(gradient, mask, *scales)
            change = change if mask is None else torch.where(mask, change, 0)
            for weight, part in zip(self._weights, change.split(list(self._sizes), 1), strict=True):
                weight.data.sub_(part.view(weight.shape))

    def _start(self, stack: Stack, size: int) -> None:
        """Makes the state for `size` weights a run."""

    def _scales(self, mask: Mask) -> tuple[Tensor, Tensor | float]:
        """This step's size, and the floor under what the gradient is divided by."""
        return self.learning_rate, self._epsilon

    def _change(self, gradient: Tensor, mask: Mask, rate: Tensor, floor: Tensor | float) -> Tensor:
        return rate * gradient


def _set(state: Tensor, value: Tensor, mask: Mask) -> None:
    state.copy_(value if mask is None else torch.where(mask, value, state))


class Adam(SGD):
    """Kingma and Ba (2015), with decay rates of 0.9 and 0.999."""

    def _start(self, stack: Stack, size: int) -> None:
        self._means, self._squares = stack.zeros(size), stack.zeros(size)
        # What each average would be for a constant 1, which undoes its bias towards zero.
        self._mean_weight, self._square_weight = (
            stack.zeros(1, dtype=torch.float64) for _ in range(2)
        )

    def _scales(self, mask: Mask) -> tuple[Tensor, Tensor | float]:
        _set(self._mean_weight, 0.9 * self._mean_weight + 0.1, mask)
        _set(self._square_weight, 0.999 * self._square_weight + 0.001, mask)
        root = self._square_weight.sqrt()
        rate = self.learning_rate * root / self._mean_weight
        return rate.float(), (self._epsilon * root).float()

    def _change(self, gradient: Tensor, mask: Mask, rate: Tensor, floor: Tensor | float) -> Tensor:
        _set(self._means, self._means.lerp(gradient, 0.1), mask)
        _set(self._squares, self._squares.lerp(gradient.square(), 0.001), mask)
        return rate * self._means / (self._squares.sqrt() + floor)


class RMSprop(SGD):
    """Tieleman and Hinton (2012), with a decay rate of 0.99, as in `torch.optim.RMSprop`."""

    def _start(self, stack: Stack, size: int) -> None:
        self._squares = stack.zeros(size)

    def _change(self, gradient: Tensor, mask: Mask, rate: Tensor, floor: Tensor | float) -> Tensor:
        _set(self._squares, self._squares.lerp(gradient.square(), 0.01), mask)
        return rate * gradient / (self._squares.sqrt() + floor)
