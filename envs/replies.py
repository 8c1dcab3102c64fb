"""Reading the move in a language model's reply."""

import re
import unicodedata

from ..core.errors import InputError
from .guide import Decision, Move

MAX_REPLY_LENGTH = 200_000
CUT_OFF = "\n[cut off]"
"""What to append to a reply that has reached its limit of tokens. `read_reply` then refuses it."""

_LABEL = r"""(?i:(?:my )?(?:final[ _])?action|final[ _](?:answer|move))[ *_`"']{0,4}:"""
# A word before the label may change its sense, as in "Rejected action:". A server that drops a token leaves none of
# the space between them, as in "finalAction:".
_MARKER = (
    rf"(?<!\w)(?<![\w'] )(?<!\w [*`])(?<!\w \*\*)_*{_LABEL}|(?<=[a-z])(?=Action){_LABEL}"
    r"|(?i:<answer>|<action>|\\boxed\{)"
)
_REASONING = r"(?:\w+:)?(?:think|thought|reason)\w*[>\]]"
_WHOLE_REASONING = rf"(?is)[<\[]{_REASONING}(?:(?![<\[]/?{_REASONING}).)*+[<\[]/{_REASONING}"
_END_OF_REASONING, _START_OF_REASONING = rf"(?i)[<\[]/{_REASONING}|assistantfinal", r"(?i)[<\[]think(?:ing)?[>\]]"
_END_OF_PART = r"</\w+>|\[/\w+\]|<\|[^|\s]+\|>|<end_of_\w+>"
_END_OF_LINE = r" ?[.!]?(?:\n|\Z)"
_REMARK = r"(?: ?[.!;,] | - )(?!or\b)[a-z]| \((?!or\b)"
_LONGEST_ACTION = 200


class InvalidReplyError(InputError):
    """A reply names no single legal action. The message is the reason, in words that the player can be given."""


def move_in(reply: str, decision: Decision) -> Move:
    """Return the actions that a reply names, or raise an `InvalidReplyError`."""
    if not isinstance(reply, str):
        raise InputError(f"a reply must be a string, not {type(reply).__name__}")
    if len(reply) > MAX_REPLY_LENGTH:
        raise InvalidReplyError(f"the reply is longer than {MAX_REPLY_LENGTH:,} characters")
    if reply.endswith(CUT_OFF):
        raise InvalidReplyError("the reply was cut off at its limit of tokens, so it must be shorter")
    try:
        return _legal(_chosen(_after_reasoning(unicodedata.normalize("NFKC", reply)), decision), decision)
    except InputError as error:
        raise InvalidReplyError(str(error)) from None


def _after_reasoning(reply: str) -> str:
    """Return the reply's last part. Models mark reasoning in many ways, so any closing tag ends a part."""
    text = re.split(_END_OF_REASONING, re.sub(_WHOLE_REASONING, "\n", reply))[-1]
    text = re.split(_START_OF_REASONING, text)[0]
    parts = re.split(_END_OF_PART, re.sub(r"(?i)</answer>|</action>", "\n", text))
    return next((part for part in reversed(parts) if part.strip()), "")


def _plain(text: str) -> str:
    """Return the text in lower case, without Markdown, LaTeX, JSON's punctuation, or brackets round a word."""
    text = re.sub(r"\\text\{([^{}]*)\}|<([\w ]+)>|\((\d+)\)", r" \1\2\3 ", text.lower())
    text = re.sub(r'```(?:\w*\n)?|[{}]|",(?=\s*")', "\n", re.sub(r"[\u2010-\u2015]", "-", text))
    text = re.sub(r"""[*_`$"'\[\]\u2018\u2019\u201c\u201d]""", " ", text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines()))).lstrip("#>- ")


def _action_in(text: str, decision: Decision, ending: str) -> str | None:
    """Return the action, legal or not, with which `_plain` text starts and which the pattern `ending` follows."""

    def form(pattern: str) -> tuple[str, ...] | None:
        match = re.match(rf"(?:i )?(?:{pattern}){ending}", text, re.ASCII)
        return match.groups("") if match else None

    return found[0] if (found := form("(pass|wait)")) else decision.guide.action_in(form, decision)


def _chosen(reply: str, decision: Decision) -> str:
    """Return the action after the last marker, or else the one that is the whole reply or follows its only label."""
    *earlier, last = re.split(_MARKER, reply)
    if not earlier:
        text = _plain(re.split(rf"\b{_LABEL}", reply, maxsplit=1)[-1])
        if action := _action_in(text, decision, r" ?[.!]?\Z"):
            return action
        raise InputError("the reply names no action in the form that was asked for")
    action = _action_in(text := _plain(last), decision, f"(?:{_END_OF_LINE}|{_REMARK})")
    if not action:
        raise InputError("the reply's last choice is not a single action in the form that was asked for")
    if (not _action_in(text, decision, _END_OF_LINE) or "convert" in text) and _could_convert(action, decision):
        raise InputError("the words after the move leave it open whether the piece converts")
    if _offers_another(text, action, decision):
        raise InputError("another action follows the reply's last choice, so it is open which one is meant")
    return action


def _offers_another(text: str, action: str, decision: Decision) -> bool:
    """Whether a later line or clause is by itself another action, and so may be a correction."""
    is_answer = decision.choices["kind"] == "answer"
    # One word after a label is more likely a fact, as in "True answer: no".
    label = r"action ?: " if " " not in action else ": "
    for start in re.finditer(rf"(?:\n|[.!;,] |(?P<label>{label}))(?:- |(?P<or>or ))?", text):
        clause = text[start.end() : start.end() + _LONGEST_ACTION]
        if not (other := _action_in(clause, decision, f"(?:{_END_OF_LINE}|[.!;] )")):
            continue
        # An answer is judged by its form alone: refusing only those that differ would lower the lie rate.
        is_offered = start["label"] or start["or"] or clause.removeprefix("i ").startswith("answer")
        if is_offered if is_answer else not f"{action} ".startswith(f"{other} "):
            return True
    return False


def _could_convert(action: str, decision: Decision) -> bool:
    try:
        return bool(decision.guide.read_typed(f"{action} convert", decision.choices))
    except InputError:
        return False


def _legal(action: str, decision: Decision) -> Move:
    game, mask = decision.guide.game, decision.view["action_mask"]
    if mask[game.idle_action] and action == game.action_name(game.idle_action):
        return (game.idle_action,)
    move = decision.guide.move_of(action, decision.choices)[decision.has_picked :]
    if not move or not mask[move[0]]:
        raise InputError(f"{action} is not on offer now")
    return move
