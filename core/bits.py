"""Small sets as the bits of one integer, for use inside kernels."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from .jit import rule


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
