"""Compiling with numba, keeping the result on disk, and arrays for the compiled code.

Nothing uses `fastmath`, not even to fuse a multiplication and an addition. Which ones get fused differs between a
kernel that was just compiled and its copy from the cache, so the same seed would give two different runs.
"""

import hashlib
import math
import os
import pickle
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, Self, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import register_jitable
from numpy.typing import NDArray

from .errors import InputError

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # One element of a structured array. Numba reads its fields as attributes.
Function = TypeVar("Function", bound=Callable[..., Any])
CACHE_LINE = 64
_LEAST_POOLED_BYTES = 4_000_000  # The allocator reuses smaller blocks by itself.
_PACKAGE = Path(__file__).parents[1]
_LAYERS = ("core", "envs", "agents", "adapters", "evaluation", "training")  # Each imports only those before it.


class BufferPool:
    """Reuses a large array's memory once nothing refers to it. Mapping new memory takes a third of a large step."""

    def __init__(self) -> None:
        self._free: dict[int, deque[Array]] = defaultdict(lambda: deque(maxlen=1))

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Allocate as `np.empty` does."""
        size = math.prod(shape) * dtype.itemsize
        if size < _LEAST_POOLED_BYTES:
            return np.empty(shape, dtype)
        free = self._free[size]
        memory = free.pop() if free else np.empty(size, np.uint8)
        # Every view of `lent` keeps it alive. Without the memoryview, they would refer straight to `memory`.
        lent = np.frombuffer(memory.data, dtype)
        weakref.finalize(lent, free.append, memory)
        return lent.reshape(shape)


def scratch_record(dtype: np.dtype[Any]) -> Array:
    """Allocate one record as it comes. `np.empty` would take microseconds to look through its fields."""
    return np.ndarray(1, dtype, np.empty(dtype.itemsize, np.uint8))


def aligned_record(dtype: np.dtype[Any]) -> Array:
    """Allocate one record of zeros, which starts on a cache line."""
    room = np.zeros(dtype.itemsize + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][: dtype.itemsize].view(dtype)


def rule(function: Function) -> Function:
    """Let compiled code call a function. Use it as a decorator.

    Args:
        function: Code that numba can compile. It cannot allocate arrays, which spares it all reference counting.
    """
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


def inlined_rule(function: Function) -> Function:
    """A `rule` for inner loops, where a call would cost as much as its work."""
    return cast(Function, register_jitable(_nrt=False, error_model="numpy", forceinline=True)(function))


@rule
def clear(row: Array) -> None:
    """Fill with zeros, more quickly than a slice assignment does."""
    for place in range(len(row)):
        row[place] = 0


def kernel(function: Function) -> Function:
    """Compile `function` at its first call from Python, and keep the result on disk."""
    return _compiled(function, True)


def kernel_without_allocation(function: Function) -> Function:
    """A `kernel` that, like a rule, counts no references: for loops that take many rows of their arrays."""
    return _compiled(function, False)


def _compiled(function: Function, allocates: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse_to_interpret)
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=allocates)(function)
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [each.__module__ for each in (function, *enclosed) if callable(each)]
    layers = [name.split(".")[1] if name.startswith("dasolus.") else None for name in modules]
    if set(layers) <= set(_LAYERS):  # A user's code can depend on anything, so it is never kept.
        compiled._cache = _KernelCache(_LAYERS[: max(map(_LAYERS.index, layers)) + 1], function, enclosed)
    return cast(Function, compiled)


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("dasolus"))


def _edit_times(layer: str) -> dict[Path, int]:
    """Return when each source file was last written. Hidden ones, such as an editor's lock files, are not source."""
    return {file: file.stat().st_mtime_ns for file in (_PACKAGE / layer).rglob("[!.]*.py")}


_AT_IMPORT = {layer: _edit_times(layer) for layer in _LAYERS}


@cache
def _folder_name(layers: tuple[str, ...]) -> str:
    switches = sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    sources = [hashlib.sha256(file.read_bytes()).digest() for layer in layers for file in sorted(_AT_IMPORT[layer])]
    return f"kernels-{_sha256(switches, sources)[:20]}"


def _sha256(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class _KernelCache(NullCache):
    """A file for each signature of a kernel, in a folder named after all the source that the kernel can import.

    Numba's own cache watches only one source file, and checks no content.
    """

    def __init__(self, layers: tuple[str, ...], function: Callable[..., Any], enclosed: list[Any]) -> None:
        self._layers, self._name = layers, function.__name__
        self._identity = function.__module__, function.__code__.co_firstlineno, dumps(enclosed)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            path = self._path(signature, context.codegen())
            checksum, _, content = path.read_bytes().partition(b"\n")
            if checksum == self._checksum(path, content):
                # Not `context.refresh()`, which would import all that numba can compile, SciPy's BLAS included.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # Such as the address of a large array.
            with suppress(OSError):  # A full disk costs the next process its time, and no more.
                path, content = self._path(signature, result.codegen), dumps(result._reduce())
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self._checksum(path, content) + b"\n" + content)

    def _path(self, signature: Any, codegen: Any) -> Path:
        if any(_edit_times(layer) != _AT_IMPORT[layer] for layer in self._layers):
            raise FileNotFoundError("after an edit, this process may hold old code, new code or some of each")
        name = f"{self._name}-{_sha256(self._identity, signature, codegen.magic_tuple())[:32]}.kernel"
        return cache_root() / _folder_name(self._layers) / name

    @staticmethod
    def _checksum(path: Path, content: bytes) -> bytes:
        """Digest the name too, so that no file passes for another."""
        return hashlib.sha256(path.name.encode() + content).hexdigest().encode()


def on_first_compile(notify: Callable[[], None]) -> None:
    """Call `notify` once, if a kernel turns out not to be in the cache."""
    pending = [notify]

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())


def _refuse_to_interpret(*_: object, **__: object) -> NoReturn:
    """Refuse to run as Python, which would neither read a record's fields as attributes nor wrap integers."""
    raise InputError("the games run only as compiled code, which NUMBA_DISABLE_JIT turns off: unset it")
