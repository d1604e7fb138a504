"""Compiles kernels with numba, once for each machine.

The cache holds each kernel's machine code beside its source, named by its contents, so an entry is
never stale. numba's own cache would take a second longer to load than this does.
"""

import contextlib
import ctypes
import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba
from filelock import FileLock, Timeout
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target

from rlbench.kernels import lanes, primitives
from rlbench.locations import cache_folder

_HEADER = """\
import math
from numba import cfunc, float32, float64, int64, types, uint8
from rlbench.kernels.primitives import BAD_INDEX, exp, log, pointer, select, tanh
"""
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


class Kernel(NamedTuple):
    address: int
    call: Callable[[Any], int]


_loaded: dict[str, Kernel] = {}
_seconds_loading = 0.0


def clock() -> float:
    """Seconds that stand still while kernels are compiled, so that a first run times like any."""
    return time.monotonic() - _seconds_loading


def kernel_source(body: Iterable[str], *, imports: str = "", any_order: bool = False) -> str:
    """A kernel's file. `any_order` lets sums be reordered, which vectorises them."""
    options = "error_model='numpy', _nrt=False" + (", fastmath={'reassoc'}" if any_order else "")
    decorator = f"@cfunc(int64(types.CPointer(int64)), {options})"
    lines = [imports, decorator, "def kernel(arguments):", *(f"    {line}" for line in body)]
    return _HEADER + "\n".join(lines) + "\n"


@cache
def calling(kernel: Callable[..., int], *constants: int | str | Callable[..., Any]) -> str:
    """The source of a kernel that is `kernel(arguments, *constants)`."""
    functions = [item for item in (kernel, *constants) if callable(item)]
    imports = "".join(
        f"from {item.__module__} import {item.__name__}  # {_digest(item)}\n" for item in functions
    )
    given = "".join(f", {item.__name__ if callable(item) else repr(item)}" for item in constants)
    return kernel_source([f"return {kernel.__name__}(arguments{given})"], imports=imports)


def load(sources: Iterable[str]) -> dict[str, Kernel]:
    """The compiled kernels, by source. Processes that need the same ones share the compiling."""
    global _seconds_loading
    started = time.monotonic()
    missing = [source for source in dict.fromkeys(sources) if source not in _loaded]
    for timeout in (0, -1):  # First leave out what another process is compiling, then wait for it.
        for source in missing:
            if source not in _loaded:
                with contextlib.suppress(Timeout):
                    _loaded[source] = _load(source, timeout)
    _seconds_loading += time.monotonic() - started if missing else 0
    return _loaded


def _load(source: str, timeout: float) -> Kernel:
    name = f"kernel_{_hash((_toolchain() + source).encode()).hex()[:20]}"
    path = cache_folder() / "kernels" / f"{name}.code"
    if not (code := _read(path)):
        with FileLock(path.with_suffix(".lock"), timeout=timeout):
            if not (code := _read(path)):
                path.with_suffix(".py").write_text(source)
                code = _compile(source, path.with_suffix(".py"))
                path.write_bytes(_hash(code) + code)
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    address = engine.get_function_address(name)
    return Kernel(address, _SIGNATURE(address))


def _read(path: Path) -> bytes | None:
    """The machine code, unless it is absent or half written."""
    stored = path.read_bytes() if path.exists() else b""
    return stored[32:] if stored[:32] == _hash(stored[32:]) else None


def _compile(source: str, path: Path) -> bytes:
    namespace: dict[str, Any] = {"__name__": __name__}
    _load_compiler()
    exec(compile(source, path, "exec"), namespace)
    module = llvm.parse_assembly(namespace["kernel"].inspect_llvm())
    entry = namespace["kernel"].native_name
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == entry:
            symbol.name = path.stem
        elif not symbol.is_declaration and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"  # numba's names are unique only within one process.
    code: bytes = _machine().emit_object(module)
    return code


@cache
def _load_compiler() -> None:
    """Loads numba's library without SciPy's BLAS, which is large and which no kernel uses."""
    blas = "scipy.linalg.cython_blas"
    sys.modules.setdefault(blas, None)  # type: ignore[arg-type]
    cpu_target.target_context.refresh()
    if not sys.modules[blas]:
        del sys.modules[blas]


@cache
def _processor() -> tuple[str, str]:
    _ = cpu_target.target_context  # Sets up LLVM, and the C functions that kernels may call.
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    processor, features = _processor()
    target = llvm.Target.from_default_triple()
    return target.create_target_machine(processor, features, opt=3, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


@cache
def _toolchain() -> str:
    shared = [_digest(function) for function in (_compile, primitives.fused, lanes.evaluate)]
    return repr((numba.__version__, _processor(), shared))


def _digest(function: Callable[..., Any]) -> str:
    """Stands for the file that defines `function`, and those of the compiled ones it may call."""
    own = inspect.unwrap(function)
    called = (one for one in own.__globals__.values() if isinstance(one, Dispatcher | _Intrinsic))
    files = sorted({inspect.getfile(inspect.unwrap(one)) for one in (own, *called)})
    return _hash(b"".join(Path(file).read_bytes() for file in files)).hex()[:12]


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
