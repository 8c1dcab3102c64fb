"""The warning that explains a forfeit, for every kind of env."""

import warnings

# Always the same text, so that Python shows it once for a whole vector of single envs.
_MESSAGE = (
    "A game was forfeited by an action that its mask did not offer. Choose only what the action mask allows. In "
    "Stable-Baselines3, take MaskablePPO, evaluate_policy and MaskableEvalCallback from sb3_contrib. "
    'info["forfeit"] marks each forfeit, and illegal="raise" makes it an error that names the action.'
)


class ForfeitWarner:
    """Warns once for its env."""

    def __init__(self) -> None:
        self._has_warned = False

    def warn(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(_MESSAGE, stacklevel=1)
