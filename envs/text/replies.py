"""Reading a reply's last explicit choice. Prose is never read: a needless retry costs less than a wrong move."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from ...core.errors import InputError
from ..dubh_solus.board import TRIANGLES
from ..dubh_solus.record import KINDS
from . import typed
from .decision import Decision, decision_of
from .forms import action_in
from .guide import Move

MAX_REPLY_LENGTH = 200_000
CUT_OFF = "\n[cut off]"
"""What to append to a reply that has reached its limit of tokens. `read_reply` then refuses it."""

# A capital marks the start of a word where a server has dropped the token before it, as in "finalAction:".
_LABEL = r"Action|(?i:(?<![a-z])(?:action|final[ _](?:answer|move)))"
_MARKER = rf"""(?:{_LABEL})[ *_`"']{{0,4}}:|(?i:<answer>|<action>|\\boxed\{{)"""
_REASONING = r"(?:\w+:)?(?:think|thought|reason)\w*[>\]]"
_END_OF_REASONING, _START_OF_REASONING = rf"(?i)[<\[]/{_REASONING}|assistantfinal", r"(?i)[<\[]think(?:ing)?[>\]]"
_END_OF_PART = r"</\w+>|\[/\w+\]|<\|\w+\|>"
_END_OF_LINE = r" ?[.!]?(?:\n|\Z)"
_REMARK = r"(?: ?[.!;] | - | \()(?!or\b)[a-z]"


class InvalidReplyError(InputError):
    """A reply names no single legal action. The message is the reason, in words that the player can be given."""


def read_reply(reply: str, view: Mapping[str, Any]) -> Move:
    r"""Read the action ids that a reply names: a pick and its landing for a whole move, and otherwise one.

    Args:
        reply: Any text. The action after its last `Action:`, `Final answer:`, `<answer>` or `\boxed{` is read. Without
            any of those, it must be only an action. What stands before `</think>` is not read.
        view: The `observation` and `action_mask` of the player who is to act.

    Raises:
        InvalidReplyError: It makes no such choice, or its last one is not a single legal action.
    """
    if not isinstance(reply, str):
        raise InputError(f"a reply must be a string, not {type(reply).__name__}")
    decision = decision_of(view)
    if len(reply) > MAX_REPLY_LENGTH:
        raise InvalidReplyError(f"the reply is longer than {MAX_REPLY_LENGTH:,} characters")
    if reply.endswith(CUT_OFF):
        raise InvalidReplyError("the reply was cut off at its limit of tokens, so it must be shorter")
    *earlier, last = re.split(_MARKER, _after_reasoning(unicodedata.normalize("NFKC", reply)))
    try:
        return _legal(_chosen(_plain(last), decision, is_marked=bool(earlier)), decision)
    except InputError as error:
        raise InvalidReplyError(str(error)) from None


def _after_reasoning(reply: str) -> str:
    """Return the reply's last part. Models mark reasoning in many ways, so any closing tag ends a part."""
    text = re.split(_START_OF_REASONING, re.split(_END_OF_REASONING, reply)[-1])[0]
    parts = re.split(_END_OF_PART, re.sub(r"(?i)</answer>|</action>", "\n", text))
    return next((part for part in reversed(parts) if part.strip()), "")


def _plain(text: str) -> str:
    """Return the text in lower case, without Markdown, LaTeX, JSON's punctuation, or brackets round a word."""
    text = re.sub(r"\\text\{([^{}]*)\}|<(\w+)>|\((\d+)\)", r" \1\2\3 ", text.lower())
    text = re.sub(r'```(?:\w*\n)?|[{}]|",(?=\s*")', "\n", re.sub(r"[\u2010-\u2015]", "-", text))
    text = re.sub(r"""[*_`$"'\[\]\u2018\u2019\u201c\u201d]""", " ", text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines()))).lstrip("#>- ")


def _chosen(text: str, decision: Decision, is_marked: bool) -> str:
    if not is_marked:
        if action := action_in(text, decision, r" ?[.!]?\Z"):
            return action
        raise InputError("the reply names no action in the form that was asked for")
    action = action_in(text, decision, f"(?:{_END_OF_LINE}|{_REMARK})")
    if not action:
        raise InputError("the reply's last choice is not a single action in the form that was asked for")
    if not action_in(text, decision, _END_OF_LINE) and _could_convert(action, decision):
        raise InputError("the words after the move leave it open whether the piece converts")
    return action


def _could_convert(action: str, decision: Decision) -> bool:
    try:
        return bool(typed.read(f"{action} convert", decision.choices))
    except InputError:
        return False


def _legal(action: str, decision: Decision) -> Move:
    game, mask = decision.guide.game, decision.view["action_mask"]
    if mask[game.idle_action] and action == game.action_name(game.idle_action):
        return (game.idle_action,)
    reading = typed.read(action, decision.choices)
    if not isinstance(reading, tuple):  # A pick alone, for which the terminal would list the landings.
        kind, origin = action.split()
        reading = (KINDS.index(kind) * TRIANGLES + int(origin),)
    move = reading[decision.has_picked :]
    if not move or not mask[move[0]]:
        raise InputError(f"{action} is not on offer now")
    return move
