"""Copies of compiled code in which some rules are replaced. Numba binds every call as it compiles."""

from collections.abc import Callable, Mapping
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
from numba.core.dispatcher import Dispatcher

from ..core.jit import rule


class Overrides:
    """Copies the rules and kernels that reach a replaced rule. The others stay as they are, and stay cached."""

    def __init__(self, replacements: Mapping[Callable[..., Any], Callable[..., Any]], label: str) -> None:
        self._replacements, self._label = replacements, label
        self._copies: dict[tuple[Any, frozenset[Any]], Any] = {}
        self.unreached = set(replacements)

    def apply(self, code: Any, inside: frozenset[Any] = frozenset()) -> Any:
        """Return a rule or a kernel under the replacements. Inside its own replacement, a rule means the original."""
        if not isinstance(code, FunctionType | Dispatcher):
            return code
        if code in self._replacements and code not in inside:
            self.unreached.discard(code)
            code, inside = self._replacements[code], inside | {code}
        if (code, inside) not in self._copies:
            self._copies[code, inside] = code  # Ends any recursion.
            self._copies[code, inside] = self._copy(code, inside)
        return self._copies[code, inside]

    def _copy(self, code: Any, inside: frozenset[Any]) -> Any:
        function = code.py_func if isinstance(code, Dispatcher) else code
        names = function.__code__.co_names
        changed = self._changed(function.__globals__, names, inside)
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        cells = [self.apply(value, inside) for value in enclosed]
        if not changed and all(new is old for new, old in zip(cells, enclosed, strict=True)):
            return code
        scope, closure = function.__globals__ | changed, tuple(map(CellType, cells))
        copied = FunctionType(function.__code__, scope, None, function.__defaults__, closure)
        copied.__qualname__ = f"{self._label}.{function.__qualname__}"  # Numba names machine code after it.
        # Never kept on disk: a user's rule can depend on anything, and must not run stale.
        return numba.jit(**code.targetoptions)(copied) if isinstance(code, Dispatcher) else rule(copied)

    def _changed(self, scope: Mapping[str, Any], names: tuple[str, ...], inside: frozenset[Any]) -> dict[str, Any]:
        """Return the new values of those `names` that change. A module stands for calls such as `rules.play`."""
        changed = {}
        for name in scope.keys() & names:
            old = new = scope[name]
            if not isinstance(old, ModuleType):
                new = self.apply(old, inside)
            elif members := self._changed(vars(old), tuple(set(names) - {name}), inside):
                new = ModuleType(old.__name__)
                vars(new).update(vars(old) | members)
            if new is not old:
                changed[name] = new
        return changed
