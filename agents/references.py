"""Whether the user's code still refers to an agent that it made, and so would miss what a copy records."""

import gc
import sys
from collections import Counter
from collections.abc import MutableMapping, MutableSequence, MutableSet
from types import BuiltinFunctionType, FunctionType, ModuleType

_NEVER_COPIED = (type, ModuleType, FunctionType, BuiltinFunctionType)


def is_held_elsewhere(holder: list[object]) -> bool:
    """`holder` is the caller's only reference to the agent. The agent's own lists, dicts and sets count too."""
    watched = [*_with_containers(holder[0]), object()]  # The last shows the count of what nothing else holds.
    inside = _count_references([holder, watched])
    *outside, baseline = [sys.getrefcount(each) - inside[id(each)] for each in watched]
    return max(outside) > baseline


def _with_containers(agent: object) -> list[object]:
    inner = getattr(agent, "unwrapped", agent)
    parts = getattr(inner, "__dict__", {}).values()
    return [agent, inner, *(part for part in parts if isinstance(part, MutableSequence | MutableMapping | MutableSet))]


def _count_references(pending: list[object]) -> Counter[int]:
    """By id, the references from these objects and from all that a `deepcopy` of them would copy."""
    counts = Counter[int]()
    while pending:
        for part in gc.get_referents(pending.pop()):
            counts[id(part)] += 1
            if counts[id(part)] == 1 and not issubclass(type(part), _NEVER_COPIED):
                pending.append(part)
    return counts
