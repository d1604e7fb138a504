"""One file for each run that holds all that it takes to go on as if nothing had happened."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from rlbench.schedule.history import History
from rlbench.store.folder import atomically
from rlbench.training.stack import Stack
from rlbench.training.tensor_files import write_tensors


@dataclass(frozen=True)
class Header:
    step: int
    seconds: float
    """The run's wall time so far."""
    evaluation: list[int | None]
    """`eval_every` and `eval_episodes`, which are not part of a run's identity."""
    uncompiled: list[str]
    arithmetic: list[Any]
    """What decides the last bits: the kernel path and the packages."""
    inexact: bool
    metrics: dict[str, float]
    """Those that were yielded since the last logged row."""


def write_checkpoint(path: Path, stack: Stack, run: int, history: History, header: Header) -> None:
    """Raises `OSError` if it cannot, and leaves the previous checkpoint as it was."""
    tensors = {f"state|{name}": part for name, part in stack.save(run).items()}
    for table, columns in history.tables().items():
        tensors |= {f"{table}|{name}": torch.from_numpy(values) for name, values in columns.items()}
    # safetensors refuses views of one storage, but sees none through NumPy. Nothing is copied.
    tensors = {name: torch.from_numpy(part.contiguous().numpy()) for name, part in tensors.items()}
    with atomically(path) as partial:
        write_tensors(partial, tensors, {"header": json.dumps(asdict(header))})
        with partial.open("rb") as file:
            os.fsync(file.fileno())  # Or a power cut could leave the new name on no data.


def read_header(path: Path) -> Header | None:
    """A damaged file counts as none: the run starts again."""
    try:
        with safe_open(path, "pt") as file:
            return Header(**json.loads(file.metadata()["header"]))
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError):
        return None


def restore(path: Path, stack: Stack, run: int) -> History:
    """Loads a run's state into the stack, and returns its tables."""
    parts: dict[str, dict[str, Any]] = {}
    with safe_open(path, "pt") as file:
        for key in file.keys():  # noqa: SIM118 - it is no mapping
            table, _, name = key.partition("|")
            parts.setdefault(table, {})[name] = file.get_tensor(key)
    stack.load(run, parts.pop("state"))
    return History({t: {n: v.numpy() for n, v in columns.items()} for t, columns in parts.items()})
