"""The rules that a subclass of a game replaces: checking them, and compiling its own copies of the kernels."""

from collections import ChainMap
from collections.abc import Mapping
from inspect import getattr_static, isroutine
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
from numba.core.dispatcher import Dispatcher

from ..core.errors import InputError
from ..core.jit import rule
from .kernels import Kernels


class Overrides:
    """Copies the rules and kernels that reach a replaced rule. Numba binds every call as it compiles."""

    def __init__(self, plain: Kernels, replacements: Mapping[Any, Any], label: str) -> None:
        self.plain, self._replacements, self._label = plain, replacements, label
        self._copies: dict[tuple[Any, frozenset[Any]], Any] = {}
        self.kernels = Kernels(*map(self.apply, plain))
        self.reached = {each for code, inside in self._copies for each in (code, *inside)}

    def apply(self, code: Any, inside: frozenset[Any] = frozenset()) -> Any:
        """Return a rule or a kernel under the replacements. Inside its own replacement, a rule means the original."""
        if not isinstance(code, FunctionType | Dispatcher):
            return code
        if code in self._replacements and code not in inside:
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
        is_same = not changed and all(new is old for new, old in zip(cells, enclosed, strict=True))
        if is_same and code not in self._replacements.values():  # A replacement may lack its `rule`.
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


def check_changes(game: Any, parent: Any) -> None:
    """Refuse a subclass that looks like a change of the rules, but would play its parent's or pass for its parent."""
    label, rules = game.__name__, game.replaced_rules
    if not isinstance(rules, Mapping) or not all(hasattr(each, "__code__") for each in (*rules, *rules.values())):
        raise InputError(f"the replaced_rules of {label} must map rules to functions, as {{rules.beats: mine}} does")
    members = {name: getattr_static(game, name) for name in dir(game) if name == "__init__" or name[:2] != "__"}
    changed = {name for name, value in members.items() if value is not getattr_static(parent, name, None)}
    if "replaced_rules" in changed and changed.isdisjoint({"name", "env_version"}):
        raise InputError(f"{label} changes the rules, so it needs a name or an env_version of its own")
    changed -= {"name", "env_version", "title", "parts"}
    changed -= {name for name in changed if isroutine(members[name]) and getattr(game, name) in rules.values()}
    for name in sorted(changed & set(game.options_type.model_fields)):
        raise InputError(f"{label}.{name} would have no effect: give {name} as an option, or override options_type")
    compiled = {code.__name__ for code in parent._overrides.reached}
    for name in sorted(changed if changed.isdisjoint(dir(parent)) else changed & compiled):
        raise InputError(
            f"{label}.{name} would have no effect, since the rules are compiled functions and call no method. "
            "To change one, set replaced_rules = {rules.its_name: yours}"
        )


def compile_rules(game: Any, plain: Kernels) -> None:
    replaced = dict(ChainMap(*(vars(base).get("replaced_rules", {}) for base in game.__mro__)))
    overrides = Overrides(plain, replaced, game.__name__)
    if outdated := {fast: slow for fast, slow in game.shortcuts.items() if overrides.apply(slow) is not slow}:
        overrides = Overrides(plain, outdated | replaced, game.__name__)
    for unused in replaced.keys() - overrides.reached:
        raise InputError(f"{game.__name__} replaces {unused.__name__!r}, which no rule calls")
    game._overrides, game.kernels, game._rules_as_defined = overrides, overrides.kernels, dict(game.replaced_rules)
