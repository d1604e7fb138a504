"""A recording made ready to replay: pruned, fused, given memory and linked to its kernels."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

import torch

from rlbench.kernels import loops, native
from rlbench.kernels.epilogues import absorb
from rlbench.kernels.graphs import Graph
from rlbench.kernels.primitives import FAULTS, sequence
from rlbench.kernels.steps import (
    Buffer,
    Callback,
    Launch,
    Loop,
    Product,
    Step,
    View,
    touched,
    written,
)

SEQUENCE: str = native.calling(sequence)


class Tape:
    """Call it to replay. Kernels in a row run without returning to Python."""

    def __init__(self, steps: Sequence[Step], results: Iterable[View] = ()) -> None:
        for result in results:
            if result.buffer.memory is None:
                result.buffer.memory = _allocate(result.buffer)
        self._steps = _lowered(loops.fuse(absorb(_without_dead_steps(steps))))
        _lend_memory(self._steps)
        sources = (step.source for step in self._steps if isinstance(step, Launch))
        kernels = native.load([SEQUENCE, *sources])
        self._sequence = kernels[SEQUENCE].call
        self._blocks: list[Any] = []  # Kernels hold only the addresses of their arguments.
        self.parts: list[list[int] | Callable[[], Any]] = []
        """In order: addresses for the `sequence` kernel, and Python calls."""
        graph: Graph | None = None
        for step in self._steps:
            if isinstance(step, Launch):
                block = _block(a.address() if isinstance(a, View) else a for a in step.arguments)
                self._blocks.append(block)
                self._append([kernels[step.source].address, ctypes.addressof(block)])
            else:
                bound = step.bind(*(view.tensor() for view in step.arguments))
                self._blocks.append(bound)
                if step.device:
                    if not (graph and graph.device == step.device and self.parts[-1] is graph):
                        self.parts.append(graph := Graph(step.device))
                    graph.operations.append(bound)
                else:
                    for part in bound.parts if isinstance(bound, Tape) else [bound]:
                        self._append(part)
        self._calls = [self._native(p) if isinstance(p, list) else p for p in self.parts]

    def __call__(self) -> None:
        for call in self._calls:
            call()

    def _append(self, part: list[int] | Callable[[], Any]) -> None:
        if isinstance(part, list) and self.parts and isinstance(self.parts[-1], list):
            self.parts[-1] += part
        else:
            self.parts.append(list(part) if isinstance(part, list) else part)

    def _native(self, addresses: list[int]) -> Callable[[], None]:
        block, run = _block([len(addresses) // 2, *addresses]), self._sequence

        def call() -> None:
            if fault := run(block):
                raise copy(FAULTS[fault])

        return call


def run_kernel(source: str, arguments: list[int]) -> None:
    if fault := native.load([source])[source].call(_block(arguments)):
        raise copy(FAULTS[fault])


def _block(values: Iterable[int]) -> Any:
    listed = list(values)
    block: Any = (ctypes.c_int64 * len(listed))()
    block[:] = listed
    return block


def _allocate(buffer: Buffer) -> torch.UntypedStorage:
    return torch.zeros(buffer.size, dtype=torch.uint8, device=buffer.device).untyped_storage()


def _without_dead_steps(steps: Sequence[Step]) -> list[Step]:
    read: set[Buffer] = set()
    kept = []
    for step in reversed(steps):
        wanted = (one.memory is not None or one in read for one in written(step))
        if not isinstance(step, Loop | Product) or any(wanted):
            read.update(touched(step))
            kept.append(step)
    return kept[::-1]


def _lowered(steps: Sequence[Step]) -> list[Launch | Callback]:
    read: set[Buffer] = set()
    lowered: list[Launch | Callback] = []
    for step in reversed(steps):
        if isinstance(step, Loop):
            step = loops.lower(step, read | {*written(step)} if step.reduces else read)
        read.update(touched(step))
        lowered += step.launches(step)[::-1] if isinstance(step, Product) else [step]
    return lowered[::-1]


def _lend_memory(steps: Sequence[Step]) -> None:
    """Temporaries reuse the memory that was freed last, which is likeliest to be in the cache."""
    last_use = {one: step for step in steps for one in touched(step) if one.memory is None}
    free: defaultdict[tuple[int, torch.device], list[Any]] = defaultdict(list)
    for step in steps:
        temporaries = [one for one in dict.fromkeys(touched(step)) if one in last_use]
        for buffer in temporaries:
            if buffer.memory is None:
                spare = free[buffer.size, buffer.device]
                buffer.memory = spare.pop() if spare else _allocate(buffer)
        for buffer in temporaries:
            if last_use[buffer] is step:
                free[buffer.size, buffer.device].append(buffer.memory)
