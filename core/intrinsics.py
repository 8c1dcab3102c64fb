"""Processor instructions for kernels: counting bits, prefetching, and short loops as vector instructions.

A small set is the bits of one integer. Written out, the short loops branch on their data, and the mispredictions cost
more than the work. Their lengths are fixed when they are made, and no bounds are checked.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import CACHE_LINE, Array, inlined_rule, rule

_BIT, _INDEX, _SET = ir.IntType(1), ir.IntType(32), ir.IntType(64)
_CHUNK = 16


@intrinsic
def _population(_: Any, members: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _trailing_zeros(_: Any, members: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@rule
def size(members: int) -> int:
    return _population(members)


@rule
def lowest(members: int) -> int:
    return _trailing_zeros(members)


@rule
def contains(members: int, member: int) -> bool:
    return members >> member & 1 == 1


@inlined_rule
def members_of(members: int) -> Iterator[int]:
    """Yield a set's members, lowest first."""
    while members:
        yield lowest(members)
        members &= members - 1


def _fetch(builder: Any, address: Any, offsets: range) -> None:
    start = builder.bitcast(address, cgutils.voidptr_t)
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for offset in offsets:
        # The three flags say: for reading, into every level, as data.
        builder.call(function, [builder.gep(start, [_INDEX(offset)]), _INDEX(0), _INDEX(3), _INDEX(1)])


@intrinsic
def prefetch(_: Any, record: Any) -> Any:
    """Prefetch a whole record. The rules jump about within it, so the processor cannot foresee their reads."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _fetch(builder, args[0], range(0, record.size, CACHE_LINE))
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
    """Prefetch one part of a long row, between other work. A processor fetches only a few lines at once."""
    for place in range(len(row) * part // parts, len(row) * (part + 1) // parts, CACHE_LINE // row.itemsize):
        _prefetch_entry(row, place)


def copier(order: Sequence[int]) -> Any:
    """Makes `copy(target, source)`, which sets `target[i] = source[order[i]]` for arrays of signed integers."""

    @intrinsic
    def copy(_: Any, target: Any, source: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            chunks = [_load(context, builder, source, args[1], start) for start in _starts(len(order))]
            lanes = [start + lane for start in _starts(len(order)) for lane in range(_CHUNK)]
            values, resize = _joined(builder, chunks), builder.sext if target.dtype > source.dtype else builder.trunc
            for start in _starts(len(order)):
                chunk = _reordered(builder, values, [lanes.index(place) for place in order[start : start + _CHUNK]])
                address = _address(context, builder, target, args[0], start)
                builder.store(resize(chunk, _vector(context, target, _CHUNK)), address, align=1)
            return context.get_dummy_value()

        return types.none(target, source), generate

    return copy


def flagger(order: Sequence[int]) -> Any:
    """Makes `flag(target, members)`, which sets `target[i]` to 1 if the set has `order[i]`, and to 0 if not."""

    @intrinsic
    def flag(_: Any, target: Any, members: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            flags = builder.zext(_as_flags(builder, args[1]), _vector(context, target, _SET.width))
            for start in _starts(len(order)):
                chunk = _reordered(builder, flags, order[start : start + _CHUNK])
                builder.store(chunk, _address(context, builder, target, args[0], start), align=1)
            return context.get_dummy_value()

        return types.none(target, types.int64), generate

    return flag


def finder(length: int) -> Any:
    """Makes `above(values, bound)`: the set of places where the first `length` signed numbers exceed `bound`."""

    @intrinsic
    def above(_: Any, values: Any, bound: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            compare = builder.fcmp_ordered if isinstance(values.dtype, types.Float) else builder.icmp_signed
            members = _SET(0)
            for start in _starts(length):
                chunk = _load(context, builder, values, args[0], start)
                flags = builder.bitcast(compare(">", chunk, _repeated(builder, args[1], chunk)), ir.IntType(_CHUNK))
                members = builder.or_(members, builder.shl(builder.zext(flags, _SET), _SET(start)))
            return members

        return types.int64(values, values.dtype), generate

    return above


def summer(length: int) -> Any:
    """Makes `total(values)`: the sum of the first `length` bytes, modulo 256."""

    @intrinsic
    def total(_: Any, values: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            *chunks, last = (_load(context, builder, values, args[0], start) for start in _starts(length))
            overlap = -length % _CHUNK
            sums = builder.and_(last, last.type([0] * overlap + [-1] * (_CHUNK - overlap)))
            for chunk in chunks:
                sums = builder.add(sums, chunk)
            shape = ir.FunctionType(sums.type.element, [sums.type])
            add_up = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.add.v{_CHUNK}i8")
            return builder.zext(builder.call(add_up, [sums]), _SET)

        return types.int64(values), generate

    return total


@intrinsic
def add_to_members(_: Any, values: Any, members: Any, amount: Any) -> Any:
    """Add `amount` to those of 64 floats whose places are in the set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Selecting floats by `_as_flags` is slow with AVX2, so each lane tests its own bit.
        bits = _indices([1 << lane for lane in range(_CHUNK)])
        for start in _starts(_SET.width):
            part = _repeated(builder, builder.trunc(builder.lshr(args[1], _SET(start)), _INDEX), bits)
            is_member = builder.icmp_unsigned("==", builder.and_(part, bits), bits)
            given = builder.load(address := _address(context, builder, values, args[0], start), align=1)
            raised = builder.fadd(given, _repeated(builder, args[2], given))
            builder.store(builder.select(is_member, raised, given), address, align=1)
        return context.get_dummy_value()

    return types.none(values, types.int64, values.dtype), generate


@intrinsic
def flag_holders(_: Any, target: Any, sets: Any, member: Any) -> Any:
    """Set each of 64 floats to 1 if the 32-bit set in the same place has `member`, and to 0 if not."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bit = builder.shl(_INDEX(1), builder.trunc(args[2], _INDEX))
        for start in _starts(_SET.width):
            chunk, floats = _load(context, builder, sets, args[1], start), _vector(context, target, _CHUNK)
            holds = builder.icmp_unsigned("!=", builder.and_(chunk, _repeated(builder, bit, chunk)), chunk.type(None))
            flags = builder.select(holds, floats([1.0] * _CHUNK), floats(None))
            builder.store(flags, _address(context, builder, target, args[0], start), align=1)
        return context.get_dummy_value()

    return types.none(target, sets, types.int64), generate


@intrinsic
def share_met(_: Any, target: Any, sets: Any, first: Any, second: Any) -> Any:
    """Set each of 16 floats to 0, 1/2 or 1: the share of two sets that meet the 64-bit set in the same place."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chunk, floats = _load(context, builder, sets, args[1], 0), _vector(context, target, _CHUNK)
        common = (builder.and_(chunk, _repeated(builder, members, chunk)) for members in args[2:])
        are_met = (builder.icmp_unsigned("!=", each, chunk.type(None)) for each in common)
        halves = (builder.select(is_met, floats([0.5] * _CHUNK), floats(None)) for is_met in are_met)
        builder.store(builder.fadd(*halves), _address(context, builder, target, args[0], 0), align=1)
        return context.get_dummy_value()

    return types.none(target, sets, types.int64, types.int64), generate


def _vector(context: Any, array: Any, length: int) -> Any:
    return ir.VectorType(context.get_data_type(array.dtype), length)


def _starts(length: int) -> list[int]:
    """Chunks that cover `length` entries. The last overlaps, since LLVM takes vectors of odd lengths apart."""
    if not _CHUNK <= length <= _SET.width:
        raise ValueError(f"a length must be from {_CHUNK} to {_SET.width}, not {length}")
    return [*range(0, length - _CHUNK, _CHUNK), length - _CHUNK]


def _load(context: Any, builder: Any, kind: Any, array: Any, start: int) -> Any:
    return builder.load(_address(context, builder, kind, array, start), align=1)


def _joined(builder: Any, chunks: list[Any]) -> Any:
    if len(chunks) == 1:
        return chunks[0]
    pairs = zip(chunks[::2], [*chunks[1::2], chunks[0]], strict=False)  # An odd one out gets any partner.
    return _joined(builder, [builder.shuffle_vector(*pair, _indices(range(2 * pair[0].type.count))) for pair in pairs])


def _indices(order: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(_INDEX, len(order)), list(order))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: int) -> Any:
    if kind.ndim != 1 or not kind.is_contig:
        raise TypeError(f"a vector needs a contiguous row, not {kind}")
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [_INDEX(start)]), _vector(context, kind, _CHUNK).as_pointer())


def _as_flags(builder: Any, members: Any) -> Any:
    return builder.bitcast(members, ir.VectorType(_BIT, _SET.width))


def _reordered(builder: Any, values: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(values, values, _indices(order))


def _repeated(builder: Any, value: Any, like: Any) -> Any:
    return _reordered(builder, builder.insert_element(like, value, _INDEX(0)), [0] * like.type.count)
