"""Rows with an entry for each triangle, between the true numbers and those that a seat sees."""

from ...core.jit import Array, rule
from ...core.vectors import copier, finder, flagger
from .board import MIRROR, TRIANGLES

_copy, _copy_mirrored = copier(range(TRIANGLES)), copier(MIRROR.tolist())
_flag, _flag_mirrored = flagger(range(TRIANGLES)), flagger(MIRROR.tolist())
triangles_above = finder(TRIANGLES)


@rule
def copy_as_seen(seat: int, target: Array, source: Array) -> None:
    """It serves in both directions, since a mirror undoes itself."""
    if seat:
        _copy_mirrored(target, source)
    else:
        _copy(target, source)


@rule
def flag_as_seen(seat: int, target: Array, triangles: int) -> None:
    """Write 1 for each of these triangles, and 0 for the rest."""
    if seat:
        _flag_mirrored(target, triangles)
    else:
        _flag(target, triangles)
