"""A decision as a conversation with a language model, made from one player's view and the options.

Other people's results rest on the prompts' text, so a change needs a new version beside it.
"""

import copy
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from ..core.errors import InputError, as_array, whole_between
from ..core.settings import Settings, between
from ..core.user_code import checked_import_path, import_object
from .game import Game
from .guide import Decision, Guide, Move, View
from .registry import built_in_game
from .replay import Message, checked_messages
from .replies import CUT_OFF, InvalidReplyError, move_in

__all__ = ["CUT_OFF", "PROMPT_VERSION", "InvalidReplyError", "Message", "PromptSettings", "prompt", "read_reply"]

PROMPT_VERSION = 2
"""The newest version of the prompts' wording."""
STANDARD_VERSION = 2  # Of the prompt that a replay need not store. Stored replays rely on it, so it is fixed.
ACTION_LABEL = "Action: "
_LONGEST_QUOTE = 4000


def _function(given: Any) -> Any:
    return import_object(checked_import_path(given)) if isinstance(given, str) else given


class PromptSettings(Settings):
    """How a language model is asked. They are keywords of `text_env`, `ChatAgent` and `load`.

    Attributes:
        legal_moves: Whether the prompt lists them.
        retries: After an invalid reply.
        prompt_version: Of the prompts' wording.
        system_prompt: Replaces the system message. `{rules}` in it stands for the standard one.
        prompt: A function of the view and the messages, which returns the messages to send. Or its import path.
        system_role: False puts the system message at the start of the user's, for a model that has no such role.
    """

    legal_moves: bool = True
    retries: Annotated[int, between(0, 100)] = 2
    prompt_version: Annotated[int, between(1, PROMPT_VERSION)] = PROMPT_VERSION
    system_prompt: str | None = None
    prompt: Annotated[Callable[[View, list[Message]], Any] | None, BeforeValidator(_function)] = None
    system_role: bool = True


class Conversation:
    """One decision: its prompt, and then each invalid reply with the reason for it.

    Attributes:
        messages: What the next reply answers, or once the decision is over, what the last one did.
        move: The actions to play, once it is over. After the last retry that is an illegal one, which forfeits.
    """

    def __init__(self, view: Mapping[str, Any], game: Game | None, settings: PromptSettings) -> None:
        self.decision, self._retries = _decision_of(view, game), settings.retries
        self.replies: list[str] = []
        self.move: Move | None = None
        self.is_forfeit = False
        messages = _messages(self.decision, settings.legal_moves, settings.prompt_version)
        if settings.system_prompt is not None:
            messages[0]["content"] = settings.system_prompt.replace("{rules}", messages[0]["content"])
        if settings.prompt:
            returned = settings.prompt(copy.deepcopy(self.decision.view), messages)
            messages = checked_messages(returned, "the prompt function must return")
        self.messages = messages if settings.system_role else without_system_role(messages)

    @cached_property
    def legal(self) -> dict[str, Move]:
        """One reply for each legal decision, with the actions that it plays."""
        return self.decision.guide.legal_replies(self.decision)

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON schema of the legal replies, within what strict structured output allows."""
        action = {"type": "string", "enum": list(self.legal)}
        return {
            "type": "object",
            "properties": {"action": action},
            "required": ["action"],
            "additionalProperties": False,
        }

    @property
    def was_cut_off(self) -> bool:
        """Whether the last reply reached its limit of tokens."""
        return self.replies[-1].endswith(CUT_OFF)

    def hear(self, reply: str) -> bool:
        """Read a reply, and return whether it was valid. Then either `move` is set, or `messages` asks again."""
        try:
            self.move = move_in(reply, self.decision)
        except InvalidReplyError as error:
            self.is_forfeit = len(self.replies) == self._retries
            if self.is_forfeit:
                self.move = (self.decision.guide.game.illegal_action(self.decision.view["observation"]),)
            else:
                self.messages = self.messages + correction(reply, str(error))
        self.replies.append(reply)
        return self.move is not None and not self.is_forfeit


class Transcript:
    """A game's replies by step, and the messages that the last ones answered unless those are the standard prompt."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self.replies: dict[int, list[str]] = {}
        self.prompts: dict[int, list[Message]] = {}

    def add(self, step: int, conversation: Conversation, view: View) -> None:
        """Add a decision. `view` is the true one, which a wrapper may have changed for the model."""
        self.replies[step] = conversation.replies
        if conversation.messages != prompt(view, True, STANDARD_VERSION, self._game):
            # Many decisions share the rules, which are long.
            self.prompts[step] = [each | {"content": sys.intern(each["content"])} for each in conversation.messages]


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
    view: Mapping[str, Any], legal_moves: bool = True, version: int = PROMPT_VERSION, game: Game | None = None
) -> list[Message]:
    """Put a decision into words: the rules as a system message, and the position and what is wanted as a user's.

    Args:
        view: The `observation` and `action_mask` of a player who is to act, in either game.
        legal_moves: Whether to list them. Without them, Dubh Solus's rules list each triangle's neighbours.
        version: Of the wording. Version 2 is shorter under the option `setup`, and otherwise the same as 1.
        game: The env's `game`. Give it for a game of your own, and under the options that a view does not show:
            `setup`, `questions`, `lie_cost` and a pair of `stops`. Without it, those are left out where the view
            contradicts their defaults, and otherwise taken to have them.
    """
    whole_between("the prompt version", version, 1, PROMPT_VERSION)
    return _messages(_decision_of(view, game), legal_moves, version)


def _messages(decision: Decision, legal_moves: bool, version: int) -> list[Message]:
    guide, words = decision.guide, decision.guide.prompt_parts(decision, legal_moves, version)
    rules = [
        f"You are playing the board game {guide.game.title} as {guide.seat_phrases[guide.seat]}. These are its rules.",
        *words.rules,
        "Your replies. Your opponent sees none of your words. Too many invalid replies in a row forfeit the game.",
    ]
    parts = [
        words.position,
        words.legal_moves if legal_moves else [],
        ["You may reason first. End your reply with one line in this form, naming a single action:"],
        [ACTION_LABEL + form for form in words.forms],
    ]
    request = "\n\n".join("\n".join(lines) for lines in parts if lines)
    return [{"role": "system", "content": "\n\n".join(rules)}, {"role": "user", "content": request}]


def correction(reply: str, reason: str) -> list[Message]:
    """Return what follows the prompt after an invalid reply."""
    request = f"Not played: {reason}. Reply again, and end with one line that starts with Action:"
    said = reply[-_LONGEST_QUOTE:].strip() or "(empty)"  # Servers refuse an empty message, and one that is too long.
    return [{"role": "assistant", "content": said}, {"role": "user", "content": request}]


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
    return move_in(reply, _decision_of(view, game))


def without_system_role(messages: list[Message]) -> list[Message]:
    """Put a leading system message at the start of the message after it."""
    match messages:
        case [{"role": "system", "content": rules}, {"role": "user", "content": request}, *later]:
            return [{"role": "user", "content": f"{rules}\n\n{request}"}, *later]
        case [{"role": "system", "content": rules}, *later]:
            return [{"role": "user", "content": rules}, *later]
    return messages
