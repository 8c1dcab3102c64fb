"""Compiling with numba, and arrays for the compiled code.

Nothing uses `fastmath`, not even to fuse a multiplication and an addition. Which ones get fused differs between a
kernel that was just compiled and its copy from the cache, so the same seed would give two different runs.
"""

import inspect
import math
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Self, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from numpy.typing import NDArray

from .errors import InputError
from .kernel_cache import KernelFiles, cache_folder

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # One element of a structured array. Numba reads its fields as attributes.
Function = TypeVar("Function", bound=Callable[..., Any])
CACHE_LINE = 64
_LEAST_POOLED_BYTES = 4_000_000  # The allocator reuses smaller blocks by itself.


class BufferPool:
    """Reuses a large array's memory once nothing refers to it. Mapping new memory takes a third of a large step."""

    def __init__(self) -> None:
        self._free: dict[int, deque[Array]] = defaultdict(lambda: deque(maxlen=1))

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Like `np.empty`."""
        size = math.prod(shape) * dtype.itemsize
        if size < _LEAST_POOLED_BYTES:
            return np.empty(shape, dtype)
        free = self._free[size]
        memory = free.pop() if free else np.empty(size, np.uint8)
        # Every view of `lent` keeps it alive. Without the memoryview, they would refer straight to `memory`.
        lent = np.frombuffer(memory.data, dtype)
        weakref.finalize(lent, free.append, memory)
        return lent.reshape(shape)


def aligned_record(dtype: np.dtype[Any]) -> Array:
    """An array of one record of zeros, which starts on a cache line."""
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
    """Quicker than a slice assignment."""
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
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    folder = cache_folder(filter(inspect.isfunction, (function, *enclosed)))
    # Numba reads this setting once, as it wraps the function, so other libraries never see ours.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        compiled = numba.njit(cache=folder is not None, nogil=True, error_model="numpy", _nrt=allocates)(function)
    finally:
        numba.config.CACHE_DIR = previous
    if folder is not None:
        compiled._cache._cache_file = KernelFiles(Path(compiled.stats.cache_path), function)
        compiled._cache.load_overload = partial(_load_compiled, compiled._cache)
    return cast(Function, compiled)


def _load_compiled(cache: Any, signature: Any, context: Any) -> Any:
    """Numba would first import all that it can compile, SciPy's BLAS included, which machine code has no need of."""
    rtsys.initialize(context)
    return cache._load_overload(signature, context)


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
    """Python would not read a record's fields as attributes, nor wrap integers as compiled code does."""
    raise InputError("the games run only as compiled code, which NUMBA_DISABLE_JIT turns off: unset it")
