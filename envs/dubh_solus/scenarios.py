"""The shipped small games. Each sets the same options, so that one laid over another leaves nothing of it."""

from typing import Any

_SMALL: dict[str, Any] = {
    "setup": {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}},
    "deal": {"bright": [[1, 0, 2, 2], [1, 2, 2, 0], [1, 3, 1, 0]], "dark": [[1, 0, 3, 1], [1, 0, 4, 0], [2, 2, 1, 0]]},
    "turn_limit": 2,
    "stops": [1, 0],
    "questions_per_stop": 1,
    "questions": [["fire", 2]],
}
SCENARIOS: dict[str, dict[str, Any]] = {
    "small": _SMALL,
    "medium": _SMALL | {"questions": [["fire", 2], ["earth", 2]]},
    "large": _SMALL | {"questions": [["fire", 1], ["fire", 2], ["earth", 2]]},
}
