"""What a recording is made of: views of memory, and the steps that read and write them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor


class NotRecordableError(Exception):
    """The function does something that a replay could not repeat."""


@dataclass(eq=False)
class Buffer:
    """A tensor's storage. A temporary has no `memory` until the tape lends it some."""

    size: int
    device: torch.device
    memory: torch.UntypedStorage | None = None


class View(NamedTuple):
    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, tensor: Tensor, buffer: Buffer) -> "View":
        offset = int(tensor.storage_offset())
        return cls(buffer, tensor.dtype, offset, tuple(tensor.shape), tensor.stride())

    def broadcast(self, shape: Sequence[int]) -> "View":
        own = [
            0 if size == 1 else step for size, step in zip(self.shape, self.strides, strict=True)
        ]
        return self._replace(shape=tuple(shape), strides=(0,) * (len(shape) - len(own)) + (*own,))

    def along(self, axes: Sequence[int]) -> "View":
        """The same memory with only these axes, in this order."""
        shape, strides = (tuple(part[axis] for axis in axes) for part in (self.shape, self.strides))
        return self._replace(shape=shape, strides=strides)

    def address(self) -> int:
        assert self.buffer.memory is not None
        return int(self.buffer.memory.data_ptr()) + self.offset * self.dtype.itemsize

    def tensor(self) -> Tensor:
        assert self.buffer.memory is not None
        blank = torch.empty(0, dtype=self.dtype, device=self.buffer.device)
        return blank.set_(self.buffer.memory, self.offset, self.shape, self.strides)


class Access(NamedTuple):
    """The element of `view` that a loop is at, moved by `stride` for each unit of `indices`."""

    view: View
    indices: View | None = None
    stride: int = 0
    limit: int = 0
    """The index must be below this."""


class Assignment(NamedTuple):
    target: Access
    expression: str
    """Python, with `{0}`, `{1}`, ... for the inputs."""
    inputs: tuple[Access, ...]


@dataclass
class Loop:
    """Assignments made at every position of `shape`. All their views have that shape."""

    shape: tuple[int, ...]
    assignments: list[Assignment]
    reduces: bool = False
    """Whether several positions share a target, so that no other loop may join this one."""

    def reads(self) -> list[Access]:
        inputs = [access for assignment in self.assignments for access in assignment.inputs]
        indices = [access.indices for access in (*inputs, *self.writes()) if access.indices]
        return inputs + [Access(index) for index in indices]

    def writes(self) -> list[Access]:
        return [assignment.target for assignment in self.assignments]


@dataclass
class Launch:
    """A kernel's call. A view among its arguments is passed as its address."""

    source: str
    arguments: Sequence[View | int]


@dataclass
class Product:
    """A matrix product that overwrites `out`, and can pass each sum through an expression first."""

    out: View
    inputs: Sequence[View | int]
    launches: Callable[["Product"], list[Launch]]
    epilogue: str = "{0}"
    """What to store, with `{0}` for the sum and `{1}` for the same element of `beside`."""
    beside: View | None = None

    @property
    def arguments(self) -> list[View | int]:
        return [self.out, self.beside or self.out, *self.inputs]


@dataclass
class Callback:
    """Work left to Python. `bind` takes the views as tensors and returns what to call."""

    bind: Callable[..., Callable[[], Any]]
    arguments: Sequence[View]
    device: torch.device | None = None
    """Set for a torch operation that involves this device alone."""


Step = Loop | Product | Launch | Callback


def touched(step: Step) -> list[Buffer]:
    if isinstance(step, Loop):
        return [access.view.buffer for access in (*step.reads(), *step.writes())]
    return [argument.buffer for argument in step.arguments if isinstance(argument, View)]


def written(step: Step) -> list[Buffer]:
    """Those that it may change."""
    if isinstance(step, Loop):
        return [access.view.buffer for access in step.writes()]
    return [step.out.buffer] if isinstance(step, Product) else touched(step)
