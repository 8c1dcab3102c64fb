"""A decision as chat messages. Other people's results rest on this text, so a change needs a new version beside it."""

from collections.abc import Mapping
from typing import Any

from ...core.checks import whole_between
from . import das_prompt, dubh_solus_prompt
from .decision import decision_of

PROMPT_VERSION = 1
"""The newest version of the prompts' wording."""
Message = dict[str, str]
"""A chat message: a dict with its `role` and its `content`."""

_BY_GAME: dict[str, Any] = {"das": das_prompt, "dubh_solus": dubh_solus_prompt}
_LONGEST_QUOTE = 4000
_ADVICE = ("price",)  # Lessons that are not rules.


def prompt(view: Mapping[str, Any], legal_moves: bool = True, version: int = 1) -> list[Message]:
    """Put a decision into words: the rules as a system message, and the position and what is wanted as a user's.

    Args:
        view: The `observation` and `action_mask` of a player who is to act, in either game. Nothing else is read.
        legal_moves: Whether to list them. Without them, Dubh Solus's rules list each triangle's neighbours.
        version: Of the wording.
    """
    whole_between("the prompt version", version, 1, PROMPT_VERSION)
    decision = decision_of(view)
    guide, words = decision.guide, _BY_GAME[decision.guide.game.lookup_name]
    rules = [
        f"You are playing the board game {guide.game.title} as {guide.seat_phrases[guide.seat]}. These are its rules.",
        *(f"{title}. {text}" for key, (title, text) in guide.lessons.items() if key not in _ADVICE),
        *words.further_rules(decision, legal_moves),
        "Your replies. Your opponent sees none of your words. Too many invalid replies in a row forfeit the game.",
    ]
    parts = [
        words.position(decision),
        words.legal_moves(decision) if legal_moves else [],
        ["You may reason first. End your reply with one line in this form, naming a single action:"],
        [f"Action: {form}" for form in words.forms(decision)],
    ]
    request = "\n\n".join("\n".join(lines) for lines in parts if lines)
    return [{"role": "system", "content": "\n\n".join(rules)}, {"role": "user", "content": request}]


def correction(reply: str, reason: str) -> list[Message]:
    """What follows the prompt after an invalid reply."""
    request = f"Not played: {reason}. Reply again, and end with one line that starts with Action:"
    said = reply[-_LONGEST_QUOTE:].strip() or "(empty)"  # Servers refuse an empty message, and one that is too long.
    return [{"role": "assistant", "content": said}, {"role": "user", "content": request}]
