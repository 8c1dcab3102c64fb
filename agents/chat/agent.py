"""An agent that plays through any function from chat messages to a string."""

import copy
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from ...core.errors import InputError
from ...core.jit import Array
from ...core.settings import Settings, between
from ...envs.batch import Step
from ...envs.catalogue import make_game
from ...envs.game import Game
from ...envs.text import PROMPT_VERSION, InvalidReplyError, prompt, read_reply
from ...envs.text.decision import game_of
from ...envs.text.prompts import correction
from ..base import Agent, as_view
from ..stateful import StatefulAgent
from ..user_agents import name_of
from .reply_cache import ReplyCache
from .service import Complete, Service, Stopped

_NO_PLAN = -1


class ChatSettings(Settings):
    """The further keywords of `ChatAgent`, and of `load` for a language model.

    Attributes:
        legal_moves: Whether the prompt lists them.
        retries: After an invalid reply.
        concurrency: The most calls at once, each for another game.
        service_retries: After a time-out, a lost connection, a rate limit or a server's error.
        max_calls: A further call raises `ServiceError`. Replies from the cache are free.
        prompt_version: Of the prompts' wording.
    """

    legal_moves: bool = True
    retries: Annotated[int, between(0, 100)] = 2
    concurrency: Annotated[int, between(1, 1024)] = 8
    service_retries: Annotated[int, between(0, 100)] = 8
    max_calls: Annotated[int, between(0, 10**12)] | None = None
    prompt_version: Annotated[int, between(1, PROMPT_VERSION)] = 1


class Usage(NamedTuple):
    """A language model's counts of calls and replies, and any agent's forfeits.

    Attributes:
        calls: Of the model, failed ones included.
        replies: Those from the cache included.
        invalid_replies: Those that named no single legal action.
        forfeits: Games lost by an error, an illegal action or too many invalid replies.
    """

    calls: int = 0
    replies: int = 0
    invalid_replies: int = 0
    forfeits: int = 0

    def plus(self, other: "Usage", times: int = 1) -> "Usage":
        return Usage(*(own + times * its for own, its in zip(self, other, strict=True)))


class ChatAgent(StatefulAgent):
    """An agent that plays through any function from chat messages to a string.

    Each decision is a new conversation: the prompt, and then each invalid reply with the reason for it.

    Args:
        complete: Takes a list of `{"role": ..., "content": ...}`, and returns the reply. Several threads call it.
        game: Needed only for `initial_state`. `load`, `evaluate` and `act` give it the game that they play.
        seed: The cache keeps other replies for each. An evaluation has a seed of its own.
        name: For reports.
        cache: A file that keeps the replies under the `name`, which must then be given. By default there is none.
        **settings: Those of `ChatSettings`.

    Attributes:
        latest_replies: At the latest call, each row's replies, by the row's key.
    """

    forfeits_on_fault, needs_every_decision = True, False

    def __init__(
        self,
        complete: Complete,
        game: str | None = None,
        seed: int | None = 0,
        *,
        name: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        if not callable(complete):
            raise InputError("complete must be a function from a list of chat messages to a string")
        if cache is not None and not name and not hasattr(complete, "identity"):
            raise InputError("a cache tells models apart by their names, so give the agent a name")
        super().__init__(make_game(game or "dubh_solus"), seed)
        self.has_game, self.name = game is not None, name or name_of(complete)
        self.settings = own = ChatSettings.parse(settings, "the chat agent's settings")
        identity, kept = getattr(complete, "identity", self.name), None if cache is None else ReplyCache(Path(cache))
        self.service = Service(complete, identity, kept, own.service_retries + 1, own.max_calls)
        self.latest_replies: dict[int, list[str]] = {}
        self._set_game(self.game)

    @property
    def usage(self) -> Usage:
        """Its counts since it was made, its copies included."""
        return Usage(**self.service.counts)

    @property
    def is_built_in(self) -> bool:
        return False  # The function is the user's, and may remember.

    def playing(self, game: Game) -> Self:
        """A copy for that game, with the same cache, budget and counts."""
        double = copy.copy(self)
        double._set_game(game)
        double.has_game = True
        return double

    def act(self, observation: Mapping[str, Any] | Step, state: Any = None) -> Any:
        """Ask the model for an action. After its last retry it returns an illegal one, which forfeits the game.

        Args:
            observation: A view, with or without a leading batch axis, or a batch's `Step`.
            state: As in `Agent.act`. In Dubh Solus a batch needs it, since it holds the landing that goes with a pick.

        Raises:
            ServiceError: The model could not be called, or `max_calls` is spent.
        """
        if not self.has_game and (game := game_of(as_view(observation))).lookup_name != self.game.lookup_name:
            self._set_game(game)
        return super().act(observation, state)

    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
        """A reply names a whole move, so the state holds the landing that goes with the pick."""
        actions, plans = masks.argmax(axis=1), states[:, 0].astype(int) if states.size else np.full(len(keys), _NO_PLAN)
        is_planned = (plans != _NO_PLAN) & (masks[np.arange(len(keys)), plans] != 0)
        actions[is_planned], states[:] = plans[is_planned], _NO_PLAN
        rows, self.latest_replies = np.flatnonzero(~is_planned & (np.count_nonzero(masks, axis=1) > 1)), {}
        for row, move in zip(rows, self._decide_all(observations[rows], masks[rows], keys[rows]), strict=True):
            actions[row], states[row] = move[0], move[1] if len(move) > 1 else _NO_PLAN
        return actions

    def _set_game(self, game: Game) -> None:
        self.game, self.blank_state, self._kept = game, np.full(int(game.has_long_turns), float(_NO_PLAN)), None

    def _decide_all(self, observations: Array, masks: Array, keys: Array) -> list[tuple[int, ...]]:
        stop = threading.Event()

        def decide(observation: Array, mask: Array, key: int) -> tuple[int, ...]:
            try:
                return self._decide({"observation": observation, "action_mask": mask}, key, stop)
            except Stopped:
                return ()  # Never played, since the failure that stopped it is raised.
            except BaseException:
                stop.set()
                raise

        if self.settings.concurrency == 1 or len(keys) < 2:
            return list(map(decide, observations, masks, keys.tolist()))
        with ThreadPoolExecutor(self.settings.concurrency) as pool:  # Leaving it waits for the calls under way.
            try:
                return list(pool.map(decide, observations, masks, keys.tolist()))
            finally:
                stop.set()

    def _decide(self, view: dict[str, Array], key: int, stop: threading.Event) -> tuple[int, ...]:
        messages = prompt(view, self.settings.legal_moves, self.settings.prompt_version)
        replies = self.latest_replies[key] = []
        for _ in range(1 + self.settings.retries):
            replies.append(self.service.reply(messages, key, stop))
            try:
                return read_reply(replies[-1], view)
            except InvalidReplyError as error:
                self.service.count("invalid_replies")
                messages = messages + correction(replies[-1], str(error))
        self.service.count("forfeits")
        return (self.game.illegal_action(view["observation"]),)


def chat_agent_in(agent: Agent) -> ChatAgent | None:
    """The one that makes this agent's decisions, inside any manners."""
    return inner if isinstance(inner := agent.unwrapped, ChatAgent) else None


@contextmanager
def keeping_replies(agents: Sequence[Agent], evaluation: object) -> Iterator[None]:
    """Keep named models' replies until the block ends without an error, so that the same evaluation can continue."""
    yield
