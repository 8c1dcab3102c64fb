"""The shipped small games. Each sets the same options, so that one laid over another leaves nothing of it.

Results cite them by name, so they never change.
"""

from typing import Any

SCENARIOS: dict[str, dict[str, Any]] = {
    "small": {
        "setup": {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}},
        "deal": {
            "bright": [[1, 0, 2, 2], [1, 2, 2, 0], [1, 3, 1, 0]],
            "dark": [[1, 0, 3, 1], [1, 0, 4, 0], [2, 2, 1, 0]],
        },
        "turn_limit": 2,
        "stops": [1, 0],
        "questions_per_stop": 1,
        "questions": [["fire", 2]],
    },
    "medium": {
        "setup": {"bright": {"spirit": [28], "farmer": [43]}, "dark": {"spirit": [31], "farmer": [17]}},
        "deal": {
            "bright": [[2, 0, 2, 1], [2, 0, 3, 0], [3, 0, 2, 0], [3, 1, 1, 0]],
            "dark": [[1, 0, 3, 1], [2, 0, 2, 1], [4, 0, 1, 0], [5, 0, 0, 0]],
        },
        "turn_limit": 2,
        "stops": [2, 0],
        "questions_per_stop": 1,
        "questions": [["fire", 2], ["fire", 3]],
    },
    "large": {
        "setup": {"bright": {"spirit": [28], "farmer": [46]}, "dark": {"spirit": [31], "farmer": [17]}},
        "deal": {
            "bright": [[2, 0, 3, 0], [2, 1, 2, 0], [3, 0, 1, 1], [3, 0, 2, 0], [4, 0, 1, 0]],
            "dark": [[1, 0, 3, 1], [1, 1, 0, 3], [1, 1, 3, 0], [2, 0, 2, 1], [2, 1, 1, 1]],
        },
        "turn_limit": 2,
        "stops": [2, 0],
        "questions_per_stop": 1,
        "questions": [["fire", 2], ["water", 1], ["earth", 1], ["earth", 2], ["earth", 3]],
    },
}
