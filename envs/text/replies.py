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
from .doubts import doubt_about, leaves_conversion_open
from .guide import Move, listed
from .mentions import mentions

MAX_REPLY_LENGTH = 200_000
CUT_OFF = "\n[cut off]"
"""What to append to a reply that has reached its limit of tokens. `read_reply` then refuses it."""
_LONGEST_BARE_LINE, _MOST_MENTIONS = 60, 100
_MARKER = r"\b(?:action|final (?:move|answer)) ?:|<answer>|\\boxed\{(?:\\text\{)?"
_LABEL = r"^(?:[-\d.]+ )?(?:my |best |chosen )?(?:move|answer) ?: ?"  # Reasoning has these too.


class InvalidReplyError(InputError):
    """A reply names no single legal action. The message is the reason, in words that the player can be given."""


def read_reply(reply: str, view: Mapping[str, Any]) -> Move:
    """Read the action ids that a reply names: a pick and its landing for a whole move, and otherwise one.

    Args:
        reply: Any text. What follows `Action:` decides, or else a last line that is nothing but an action, or else the
            one action that the text clearly chooses. What stands before `</think>` is not read.
        view: The `observation` and `action_mask` of the player who is to act.

    Raises:
        InvalidReplyError: It names no action, more than one, or an illegal one.
    """
    if not isinstance(reply, str):
        raise InputError(f"a reply must be a string, not {type(reply).__name__}")
    decision = decision_of(view)
    if len(reply) > MAX_REPLY_LENGTH:
        raise InvalidReplyError(f"the reply is longer than {MAX_REPLY_LENGTH:,} characters")
    if reply.endswith(CUT_OFF):
        raise InvalidReplyError("the reply was cut off at its limit of tokens, so it must be shorter")
    text = _plain(reply)
    named, read = _marked(text, decision) or _on_last_line(text, decision) or (_named_in(text, decision), text)
    if len(actions := list(dict.fromkeys(named))) > 1:
        raise InvalidReplyError(f"the reply names more than one action, such as {listed(actions[:2])}")
    if not actions:
        raise InvalidReplyError("the reply names no action in the form that was asked for")
    if leaves_conversion_open(actions[0], read):
        raise InvalidReplyError("the reply leaves it open whether the piece converts")
    return _legal(actions[0], decision)


def _plain(reply: str) -> str:
    """In lower case, and without hidden reasoning, emphasis, quotes, or brackets round a word."""
    text = re.split(r"</think(?:ing)?>", unicodedata.normalize("NFKC", reply).lower())[-1]
    text = re.split(r"<think(?:ing)?>", text)[0].replace("\u2019", "'").replace("</answer>", "\n")
    text = re.sub(r'[*_`"\[\]\u201c\u201d]|(?<!\w)\'|\'(?!\w)', " ", re.sub(r"[\u2010-\u2015]", "-", text))
    text = re.sub(r"<(?!answer>)(\w+)>|\((\d+)\)", r" \1\2 ", text)
    return "\n".join(" ".join(line.split()).lstrip("#> ") for line in text.splitlines()).strip()


def _marked(text: str, decision: Decision) -> tuple[list[str], str] | None:
    """The actions named from the first marker on, and that part of the text."""
    if not (parts := re.split(_MARKER, text)[1:]):
        return None
    named = []
    for part in dict.fromkeys(parts):
        line, _, rest = part.strip().partition("\n")
        head, _, remark = line.partition(" (")
        if action := _bare(line, decision) or (not re.search(r"\bor\b|conver", remark) and _bare(head, decision)):
            named += [action, *(_others_in(rest, decision) if part == parts[-1] else ())]
        else:
            named += _named_in(part.strip(), decision)
    return named, "\n".join(parts)


def _others_in(afterword: str, decision: Decision) -> list[str]:
    """A change of mind may follow a marked action."""
    if re.match(r"\W*or\b", afterword) or re.search(r"\b(actually|wait|instead|second thoughts?)\b", afterword):
        raise InvalidReplyError("the reply goes on to doubt its action, which must come last")
    return [each.typed for each in mentions(afterword, decision)]


def _on_last_line(text: str, decision: Decision) -> tuple[list[str], str] | None:
    """The lines of a list of options are all bare, so none of them wins by coming last."""
    lines = [re.sub(_LABEL, "", line) for line in text.splitlines() if line]
    earlier = "".join(lines[-2:-1])[-40:]
    is_led_up_to = re.search(r"\b(or|not)\W*$", earlier) or (
        earlier.endswith(":") and not re.search(r"\b(i|my|move|layout|choice)\b", earlier)
    )
    if not lines or is_led_up_to or not _bare(lines[-1], decision):
        return None
    return [action for line in dict.fromkeys(lines) if (action := _bare(line, decision))], lines[-1]


def _bare(line: str, decision: Decision) -> str | None:
    """The action, if the line holds nothing else."""
    line = re.sub(r"^(?:-|\d[.)]) (?=\w)", "", line).strip(" .!(){}$")
    if len(line) > _LONGEST_BARE_LINE:
        return None
    if whole := [each for each in mentions(line, decision) if each.end - each.start >= len(line.rstrip("?"))]:
        return whole[0].typed
    if re.fullmatch(r"(?:lay:? \(?)?\d(?:[ ,-]{0,2}\d){4}", line) and decision.choices["kind"] == "lay":
        return " ".join(re.findall(r"\d", line))
    with suppress(InputError):
        if re.fullmatch(r"[\w ]+", line) and isinstance(typed.read(line, decision.choices), tuple):
            return line
    return line if line in ("pass", "wait") else None


def _named_in(passage: str, decision: Decision) -> list[str]:
    found = mentions(passage, decision)
    if len({each.typed for each in found}) == 1:
        aspects = [column["aspect"].lower() for column in decision.choices.get("columns", ())]
        for each in found[-_MOST_MENTIONS:]:
            if reason := doubt_about(each, passage, aspects):
                raise InvalidReplyError(reason)
    return [each.typed for each in found]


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
