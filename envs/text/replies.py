"""Reading the one action that a reply names. Where there is any doubt, it refuses and says why."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...core.errors import InputError
from ..dubh_solus.board import TRIANGLES
from ..dubh_solus.record import KINDS
from . import typed
from .decision import Decision, decision_of
from .guide import Move, listed
from .mentions import Mention, leaves_conversion_open, mentions

MAX_REPLY_LENGTH = 200_000
_LONGEST_BARE_LINE = 60
_MARKED = (
    r"(?m)(?:^|(?<=[.!?] ))(?:- |\d\. )?(?:my |the )?(?:final )?(?:action|move|answer) ?: ?\n*(.+)"
    r"|<answer>\s*([^<]{1,200})</answer>|\\boxed\{(?:\\text\{)?([^}]{1,200})\}"
)
_NEGATED = r"(?:\b(?:not|never|cannot|avoid|instead of|rather than)|n't)(?: \w+){0,3} $"
_ALTERNATIVE = r"[?,]?\s?(?:or\b|/)|(?:, ?| and | )(?:to )?\d"


class InvalidReplyError(InputError):
    """The message is the reason, in words that the player can be given."""


def read_reply(reply: str, view: Mapping[str, Any]) -> Move:
    """The action ids that a reply names: a pick and its landing for a whole move, and otherwise one.

    Args:
        reply: Any text. Lines that start with `Action:` decide, or else a last line that is nothing but an action,
            or else the one action that the text names. What stands before `</think>` is not read.
        view: The `observation` and `action_mask` of the player who is to act.

    Raises:
        InvalidReplyError: It names no action, more than one, or an illegal one.
    """
    if not isinstance(reply, str):
        raise InputError(f"a reply must be a string, not {type(reply).__name__}")
    decision = decision_of(view)
    if len(reply) > MAX_REPLY_LENGTH:
        raise InvalidReplyError(f"the reply is longer than {MAX_REPLY_LENGTH:,} characters")
    passages = _deciding_passages(_plain(reply), decision)
    named = dict.fromkeys(each for passage in passages for each in _named_in(passage, decision))
    if len(named) > 1:
        raise InvalidReplyError(f"the reply names more than one action, such as {listed(list(named)[:2])}")
    if not named:
        raise InvalidReplyError("the reply names no action in the form that was asked for")
    return _legal(next(iter(named)), decision)


def _plain(reply: str) -> str:
    """In lower case, and without hidden reasoning, emphasis, quotes or brackets."""
    text = unicodedata.normalize("NFKC", reply).lower().rpartition("</think>")[2].partition("<think>")[0]
    text = re.sub(r'[*_`"\[\]\u201c\u201d]|(?<!\w)\'|\'(?!\w)', " ", text.replace("\u2019", "'"))
    text = re.sub(r"[\u2010-\u2015]", "-", text)
    return "\n".join(" ".join(line.split()).lstrip("#> ") for line in text.splitlines()).strip()


def _deciding_passages(text: str, decision: Decision) -> list[str]:
    if marked := ["".join(groups) for groups in re.findall(_MARKED, text)]:
        return marked
    lines = [line for line in text.splitlines() if line]
    # The lines of a list of options are all bare, so none of them wins by coming last.
    if lines and _bare(lines[-1], decision) and not re.search(r"\b(or|not)\W*$", "".join(lines[-2:-1])[-20:]):
        return [line for line in dict.fromkeys(lines) if _bare(line, decision)]
    return [text]


def _bare(line: str, decision: Decision) -> str | None:
    """The action, if the line holds nothing else."""
    line = re.sub(r"^(?:-|\d[.)]) (?=\w)", "", line).strip(" .!()")
    if len(line) > _LONGEST_BARE_LINE:
        return None
    if whole := [each for each in mentions(line, decision) if each.end - each.start >= len(line.rstrip("?"))]:
        return whole[0].typed
    if re.fullmatch(r"(?:lay:? \(?)?\d(?:[ ,-]{0,2}\d){4}", line) and decision.choices["kind"] == "lay":
        return " ".join(re.findall(r"\d", line))
    with suppress(InputError):
        if isinstance(typed.read(line, decision.choices), tuple) and re.fullmatch(r"[\w ]+", line):
            return line
    return line if line in ("pass", "wait") else None


def _named_in(passage: str, decision: Decision) -> list[str]:
    if bare := _bare(passage, decision):
        return [bare]
    found = mentions(passage, decision)
    for each in found:
        _check_settled(each, passage, is_alone=len(found) == 1)
    return [each.typed for each in found]


def _check_settled(mention: Mention, passage: str, is_alone: bool) -> None:
    before, after = passage[max(mention.start - 60, 0) : mention.start], passage[mention.end : mention.end + 12]
    if re.match(_ALTERNATIVE, after) or re.search(r"(?:\bor|/)\s?$", before):
        raise InvalidReplyError("the reply offers alternatives, and must name a single action")
    if re.search(_NEGATED, before):
        raise InvalidReplyError(f"the reply seems to reject {mention.typed}, and must name only the action to play")
    if is_alone and leaves_conversion_open(mention.typed, passage):
        raise InvalidReplyError("the reply leaves it open whether the piece converts")


def _legal(action: str, decision: Decision) -> Move:
    game, mask = decision.guide.game, decision.view["action_mask"]
    if mask[game.idle_action] and action == game.action_name(game.idle_action):
        return (game.idle_action,)
    try:
        reading = typed.read(action, decision.choices)
    except InputError as error:
        raise InvalidReplyError(str(error)) from None
    if not isinstance(reading, tuple):  # A pick alone, for which the terminal would list the landings.
        kind, origin = action.split()
        reading = (KINDS.index(kind) * TRIANGLES + int(origin),)
    move = reading[decision.has_picked :]
    if not move or not mask[move[0]]:
        raise InvalidReplyError(f"{action} is not on offer now")
    return move
