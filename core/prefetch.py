"""Asking the processor for memory before it is needed."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import Array, inlined_rule

_CACHE_LINE = 64


def _fetch(builder: Any, address: Any, offsets: range) -> None:
    whole, start = ir.IntType(32), builder.bitcast(address, cgutils.voidptr_t)
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for offset in offsets:
        # The three flags say: for reading, into every level, as data.
        builder.call(function, [builder.gep(start, [whole(offset)]), whole(0), whole(3), whole(1)])


@intrinsic
def prefetch(_: Any, record: Any) -> Any:
    """The rules jump about within a record, so the processor cannot foresee their reads by itself."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _fetch(builder, args[0], range(0, record.size, _CACHE_LINE))
        return context.get_dummy_value()

    return types.none(record), generate


@intrinsic
def _prefetch_entry(_: Any, row: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _fetch(builder, builder.gep(context.make_array(row)(context, builder, args[0]).data, [args[1]]), range(1))
        return context.get_dummy_value()

    return types.none(row, types.int64), generate


@inlined_rule
def prefetch_part(row: Array, part: int, parts: int) -> None:
    """A processor fetches only a few lines at once, so a long row is best asked for in parts, between other work."""
    for place in range(len(row) * part // parts, len(row) * (part + 1) // parts, _CACHE_LINE // row.itemsize):
        _prefetch_entry(row, place)
