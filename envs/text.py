"""A decision in words, from one player's view and the options: guides, prompts, and reading replies.

Other people's results rest on the prompts' text, so a change needs a new version beside it.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from ..core.errors import InputError, as_array, whole_between
from ..core.jit import Array
from .game import Game
from .registry import built_in_game

__all__ = ["CUT_OFF", "PROMPT_VERSION", "InvalidReplyError", "Message", "prompt", "read_reply"]

PROMPT_VERSION = 1
"""The newest version of the prompts' wording."""
Message = dict[str, str]
"""A chat message: a dict with its `role` and its `content`."""
View = dict[str, Array]
Seen = dict[str, Array]  # An observation's fields by name.
Move = tuple[int, ...]  # The actions of one whole decision.
Choices = dict[str, Any]
Reading = Move | list[str]  # A move, or lines that help towards one.
Form = Callable[[str], tuple[str, ...] | None]  # Matches a pattern against a reply's choice, and returns its groups.
THEN = r" ?[,.;]?\s(?:and |then )*"
_LONGEST_QUOTE = 4000
_ADVICE = ("price",)  # Lessons that are not rules.


class Lesson(NamedTuple):
    title: str
    text: str


class Review(NamedTuple):
    """A finished game of a series that goes on."""

    heading: str
    observation: Array


class Decision(NamedTuple):
    guide: "Guide"
    view: View
    seen: Seen
    choices: Choices  # Whole moves, also where the piece has been picked. Then they are that piece's.
    has_picked: bool = False


class PromptParts(NamedTuple):
    """A game's own lines of a prompt."""

    further_rules: list[str]
    position: list[str]
    legal_moves: list[str]
    forms: list[str]  # In which an action may be written.


class Guide(ABC):
    """Turns one player's views into words and choices. It is given no state, so it cannot leak."""

    seat_phrases: ClassVar[tuple[str, str]]
    lessons: dict[str, Lesson]  # Every rule that applies under the game's options.

    def __init__(self, game: Game, seat: int) -> None:
        self.game, self.seat = game, seat
        self.options = game.options

    @classmethod
    def for_view(cls, view: View, shown: Game, given: Game | None) -> Self:
        """Return the guide for one view. `shown` has the options that it shows, and `given` may add the others."""
        return cls(shown, int(shown.layout.read(view["observation"], "seat")))

    def read(self, view: View) -> Seen:
        return self.game.layout.read_all(view["observation"])

    def decision(self, view: View) -> Decision:
        return Decision(self, view, self.read(view), self.choices(view))

    def move_of(self, action: str, choices: Choices) -> Move:
        """Return the move that a result of `action_in` names."""
        return cast(Move, self.read_typed(action, choices))

    def legal_moves(self, view: View) -> list[Move]:
        return [(int(action),) for action in np.flatnonzero(view["action_mask"])]

    def review(self, view: View) -> Review | None:
        """Return the latest finished game of a series that goes on, if there is one."""
        return None

    def answer_heard(self, before: View, action: int) -> str | None:
        """If the action answered the player's question, a sentence with both."""
        return None

    def settlement(self, view: View, hidden: Array) -> list[str]:
        """Return what follows from the hidden part, where the end of the game shows it. The last line sums up."""
        return []

    def text_map(self) -> list[str]:
        """Return what the game's text leaves out about the shape of the board."""
        return []

    @abstractmethod
    def due(self, view: View) -> list[str]:
        """Return the lessons that bear on this moment."""

    @abstractmethod
    def narrate(self, before: View, action: int | None, after: View) -> list[str]:
        """Return what one action did. It is None where the player did not see it."""

    @abstractmethod
    def prompt(self, view: View) -> str:
        """Return what is wanted of the player now, or how the game ended."""

    @abstractmethod
    def choices(self, view: View) -> Choices:
        """Return the decision of a player who is to act, with the `kind` of it."""

    @abstractmethod
    def hints(self, choices: Choices) -> list[str]:
        """Say what can be typed in the terminal."""

    @abstractmethod
    def read_typed(self, text: str, choices: Choices) -> Reading:
        """Read a typed move, or raise an InputError that says why it is not one of the choices."""

    @abstractmethod
    def action_in(self, form: Form, decision: Decision) -> str | None:
        """Return the action that a reply names, legal or not, as it would be typed."""

    @abstractmethod
    def prompt_parts(self, decision: Decision, lists_moves: bool) -> PromptParts:
        """Return what a language model is told besides the lessons."""

    @staticmethod
    @abstractmethod
    def decisions_per_game(game: Game) -> float:
        """Estimate one seat's calls of a language model, in a game that runs its course with every question asked."""


def words_of(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d]+|[0-9]+", text.lower()) if word not in ("to", "on")]


def listed(words: Sequence[str], joiner: str = "and") -> str:
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int | Array, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def verdict(outcome: Array) -> str:
    if outcome[0] == outcome[1]:
        return "You both lose" if outcome[0] else "It is a draw"
    return "You win" if outcome[0] > 0 else "You lose"


def game_of(view: Mapping[str, Any]) -> Game:
    """Return the built-in game of a view, or of the first in a batch, under the options that it shows."""
    observations = np.atleast_2d(_checked(view)["observation"])
    if not len(observations) or (game := built_in_game(observations.shape[1])) is None:
        raise InputError(f"no game has observations of shape {as_array(view['observation']).shape}")
    return game.of_observation(observations[0])


def checked_game(given: object) -> Game | None:
    if given is not None and not isinstance(given, Game):
        raise InputError(f"game must be the `game` of an env, a state or an agent, not {type(given).__name__}")
    return given


def _checked(view: Mapping[str, Any]) -> View:
    if not isinstance(view, Mapping) or not {"observation", "action_mask"} <= view.keys():
        raise InputError("a view is a dict with 'observation' and 'action_mask', as an env gives it")
    return {key: as_array(view[key]) for key in ("observation", "action_mask")}


def _decision_of(given: Mapping[str, Any], known: Game | None) -> Decision:
    view, known = _checked(given), checked_game(known)
    game, mask = game_of(view) if known is None else known.of_observation(view), view["action_mask"]
    view["observation"] = game.layout.row(view)
    if mask.shape != (game.num_actions,) or mask.dtype.kind not in "biuf" or not mask.any():
        raise InputError(f"the view must be of one player who is to act, with a mask of {game.num_actions} actions")
    guide: Guide = game.required_part("text").for_view(view, game, known)
    return guide.decision(view)


def prompt(
    view: Mapping[str, Any], legal_moves: bool = True, version: int = 1, game: Game | None = None
) -> list[Message]:
    """Put a decision into words: the rules as a system message, and the position and what is wanted as a user's.

    Args:
        view: The `observation` and `action_mask` of a player who is to act, in either game.
        legal_moves: Whether to list them. Without them, Dubh Solus's rules list each triangle's neighbours.
        version: Of the wording.
        game: The env's `game`. Give it for a game of your own, and under the options that a view does not show:
            `setup`, `questions`, `lie_cost` and a pair of `stops`. Without it, those are left out where the view
            contradicts their defaults, and otherwise taken to have them.
    """
    whole_between("the prompt version", version, 1, PROMPT_VERSION)
    decision = _decision_of(view, game)
    guide, words = decision.guide, decision.guide.prompt_parts(decision, legal_moves)
    rules = [
        f"You are playing the board game {guide.game.title} as {guide.seat_phrases[guide.seat]}. These are its rules.",
        *(f"{title}. {text}" for key, (title, text) in guide.lessons.items() if key not in _ADVICE),
        *words.further_rules,
        "Your replies. Your opponent sees none of your words. Too many invalid replies in a row forfeit the game.",
    ]
    parts = [
        words.position,
        words.legal_moves if legal_moves else [],
        ["You may reason first. End your reply with one line in this form, naming a single action:"],
        [f"Action: {form}" for form in words.forms],
    ]
    request = "\n\n".join("\n".join(lines) for lines in parts if lines)
    return [{"role": "system", "content": "\n\n".join(rules)}, {"role": "user", "content": request}]


def correction(reply: str, reason: str) -> list[Message]:
    """Return what follows the prompt after an invalid reply."""
    request = f"Not played: {reason}. Reply again, and end with one line that starts with Action:"
    said = reply[-_LONGEST_QUOTE:].strip() or "(empty)"  # Servers refuse an empty message, and one that is too long.
    return [{"role": "assistant", "content": said}, {"role": "user", "content": request}]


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


def read_reply(reply: str, view: Mapping[str, Any], game: Game | None = None) -> Move:
    r"""Read the action ids that a reply names: a pick and its landing for a whole move, and otherwise one.

    Prose is never read, since a needless retry costs less than a wrong move.

    Args:
        reply: Any text. The action after its last `Action:`, `Final answer:`, `<answer>` or `\boxed{` is read. Without
            any of those, it must be only an action. Reasoning, as between `<think>` and `</think>`, is not read.
        view: The `observation` and `action_mask` of the player who is to act.
        game: Needed only for a game of your own, since a view tells only the built-in ones apart.

    Raises:
        InvalidReplyError: It makes no such choice, or its last one is not a single legal action.
    """
    if not isinstance(reply, str):
        raise InputError(f"a reply must be a string, not {type(reply).__name__}")
    decision = _decision_of(view, game)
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
