"""Sentences with users' names in them, as plain text and as HTML."""

from collections.abc import Callable, Sequence
from html import escape

_MOST_LISTED = 5


class Sentence:
    """Each `{}` of the pattern takes a name, or a list of names."""

    def __init__(self, pattern: str, *names: str | Sequence[str]) -> None:
        self._pattern, self._names = pattern, [[each] if isinstance(each, str) else each for each in names]

    def __str__(self) -> str:
        return self._pattern.format(*(_listed(names, str) for names in self._names))

    def __html__(self) -> str:
        """Jinja calls this. `bdi` keeps a name that is written from right to left from reordering its neighbours."""
        lists = (_listed(names, lambda name: f"<bdi>{escape(name)}</bdi>") for names in self._names)
        return escape(self._pattern, quote=False).format(*lists)


def _listed(names: Sequence[str], written: Callable[[str], str]) -> str:
    shown = names if len(names) <= _MOST_LISTED else names[: _MOST_LISTED - 1]
    *first, last = [*map(written, shown), *([f"{len(names) - len(shown)} more"] if len(shown) < len(names) else [])]
    return f"{', '.join(first)} and {last}" if first else last
