"""The named agents of every game, and reading an agent's name."""

import os
from pathlib import Path

from ..core.checks import one_of, tidy_name
from .das.roster import ROSTER as DAS_ROSTER
from .dubh_solus.manners import MANNERS
from .dubh_solus.roster import ROSTER as DUBH_SOLUS_ROSTER
from .pretrained import PRETRAINED
from .sb3_files import with_zip_suffix

# By each game's `lookup_name`. A game without an entry has only `random`.
ROSTERS = {"das": DAS_ROSTER | PRETRAINED["das"], "dubh_solus": DUBH_SOLUS_ROSTER | PRETRAINED["dubh_solus"]}
READS = "reads="  # In `search+reads=MODEL`, all that follows names the model.


def is_named(text: str) -> bool:
    """Whether some game has an agent of this name. It then means that agent, and not a folder."""
    return any(tidy_name(text) in roster for roster in ROSTERS.values())


def split_manners(text: str) -> tuple[str, list[str]]:
    """`search+bluffer` as its mover and its manners. A path may hold a plus sign of its own."""
    manners: list[str] = []
    model = []
    if f"+{READS}" in text and not os.path.exists(with_zip_suffix(text)):
        text, _, name = text.partition(f"+{READS}")
        model = [READS + name]
    while "+" in text and not os.path.exists(with_zip_suffix(text)):
        text, manner = text.rsplit("+", 1)
        manners.insert(0, manner)
    known = [manner for group in MANNERS.values() for manner in group]
    return text, [one_of("manner", manner, known) for manner in manners] + model


def agent_path(agent: object) -> tuple[Path | None, list[str]]:
    """Return the file or folder that an agent's name stands for, if any, and its manners."""
    if not isinstance(agent, str | os.PathLike):
        return None, []
    path, manners = split_manners(os.path.expanduser(agent))
    is_stored = os.path.exists(path) and not (isinstance(agent, str) and is_named(path))
    return Path(path) if is_stored else None, manners
