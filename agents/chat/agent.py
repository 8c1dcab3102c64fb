"""An agent that plays through any function from chat messages to a string."""

import copy
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.console import say
from ...core.errors import InputError
from ...core.jit import Array
from ...envs.batch import Step
from ...envs.game import Game
from ...envs.registry import make_game
from ...envs.text import Conversation, game_of, without_system_role
from ..base import Agent, StatefulAgent
from ..user_agents import name_of
from .cache import ReplyCache, cache_until_finished
from .service import Service
from .settings import ChatSettings, canonical_name

NO_PLAN = -1
_DEFAULT_BUDGET = 10_000  # Calls, for a model without `max_calls`.
_GRACE_SECONDS = 1.0  # After Ctrl-C, for the replies that have arrived and are still being read.


class Usage(NamedTuple):
    """A language model's counts of calls and replies, and any agent's forfeits.

    Attributes:
        calls: Of the model, failed ones included.
        replies: Those from the cache included.
        invalid_replies: Those that named no single legal action.
        forfeits: Games lost by an error, an illegal action or too many invalid replies.
        cut_off_replies: Those of the invalid replies that reached their limit of tokens. The others were bad moves.
        prompt_tokens: In the calls that were made, as the model counts them. 0 if it gives no counts.
        completion_tokens: Likewise those of the replies, written or scored.
    """

    calls: int = 0
    replies: int = 0
    invalid_replies: int = 0
    forfeits: int = 0
    cut_off_replies: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def plus(self, other: "Usage", times: int = 1) -> "Usage":
        return Usage(*(own + times * its for own, its in zip(self, other, strict=True)))


class ChatAgent(StatefulAgent):
    """An agent that plays through any function from chat messages to a string.

    Each decision is a new conversation: the prompt, and then each invalid reply with the reason for it.

    Args:
        complete: Takes a list of `{"role": ..., "content": ...}`, and returns the reply or a `Completion`. Several
            threads call it. If it is async, its calls are awaited together on one event loop of the package's own.
        game: Needed only for `initial_state`. `load` and `evaluate` give it their game and its options. Otherwise
            `act` knows only the options that a view shows.
        seed: The cache keeps other replies for each. An evaluation has a seed of its own.
        name: For reports.
        cache: A file that keeps the replies for good under the `name`, which must then be given.
        **settings: Those of `ChatSettings`.
    """

    forfeits_on_fault, needs_every_decision = True, False

    def __init__(
        self,
        complete: Callable[..., Any],
        game: str | None = None,
        seed: int | None = 0,
        *,
        name: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        if not callable(complete):
            raise InputError("complete must be a function from a list of chat messages to a string")
        if cache and not isinstance(cache, str | os.PathLike):
            raise InputError(f"cache must be the path of a file, not {cache!r}")
        if cache and not name and not hasattr(complete, "identity"):
            raise InputError("a cache tells models apart by their names, so give the agent a name")
        super().__init__(make_game(game or "dubh_solus"), seed)
        self.has_game, self.name = game is not None, name or name_of(complete)
        self.is_built_in = False  # The function is the user's, and may remember.
        self.settings = ChatSettings.parse(settings, "the chat agent's settings")
        identity, kept = getattr(complete, "identity", self.name), ReplyCache(Path(cache)) if cache else None
        self.service = Service(complete, identity, kept, self.settings)
        self.model_settings: dict[str, Any] = {}  # For scorecards: those that bear on the model itself.
        self.latest_conversations: dict[int, Conversation] = {}
        self._set_game(self.game)

    @property
    def usage(self) -> Usage:
        """Its counts since it was made, its copies included."""
        return Usage(**self.service.counts)

    @property
    def latest_replies(self) -> dict[int, list[str]]:
        """At the latest call, each row's replies, by the row's key."""
        return {key: conversation.replies for key, conversation in self.latest_conversations.items()}

    def playing(self, game: Game) -> Self:
        """Return a copy for that game, with the same cache, budget and counts."""
        double = copy.copy(self)
        double._set_game(game)
        double.has_game, double.key_stream = True, copy.copy(self.key_stream)
        return double

    def act(self, observation: Mapping[str, Any] | Step, state: Any = None) -> Any:
        """Ask the model for an action. After its last retry it returns an illegal one, which forfeits the game.

        Args:
            observation: A view, with or without a leading batch axis, or a batch's `Step`.
            state: As in `Agent.act`. In Dubh Solus a batch needs it, since it holds the landing that goes with a pick.

        Raises:
            ServiceError: The model could not be called, or `max_calls` is spent.
        """
        return super().act(observation, state)

    def _unpack(self, observation: Mapping[str, Any]) -> tuple[Array, Array]:
        if not self.has_game and (game := game_of(observation)).lookup_name != self.game.lookup_name:
            self._set_game(game)
        return super()._unpack(observation)

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Any) -> tuple[Array, Array]:
        """Ask the model. A reply names a whole move, so the state holds the landing that goes with the pick."""
        actions, plans = masks.argmax(axis=1), states[:, 0].astype(int) if states.size else np.full(len(keys), NO_PLAN)
        is_planned = (plans != NO_PLAN) & (masks[np.arange(len(keys)), plans] != 0)
        actions[is_planned], states = plans[is_planned], self.new_states(len(keys))
        rows = np.flatnonzero(~is_planned & (np.count_nonzero(masks, axis=1) > 1))
        conversations = [self._conversation(observations[row], masks[row]) for row in rows]
        self.latest_conversations = dict(zip(keys[rows].tolist(), conversations, strict=True))
        self._converse(conversations, keys[rows])
        for row, conversation in zip(rows, conversations, strict=True):
            assert conversation.move
            if not getattr(self.service.complete, "has_system_role", True):  # Records hold what was really sent.
                conversation.messages = without_system_role(conversation.messages)
            actions[row], *landing = conversation.move
            states[row, : len(landing)] = landing
        return actions, states

    def _set_game(self, game: Game) -> None:
        self.game, self.blank_state, self._kept = game, np.full(int(game.has_long_turns), float(NO_PLAN)), None

    def _conversation(self, observation: Array, mask: Array) -> Conversation:
        view = {"observation": observation, "action_mask": mask}
        return Conversation(view, self.game if self.has_game else None, self.settings)

    def _converse(self, conversations: list[Conversation], keys: Array) -> None:
        """Ask the model until each conversation has its move."""

        def converse(index: int, stop: threading.Event) -> None:
            asked, service = conversations[index], self.service
            schema = [asked.schema] if self.settings.constrained else []
            while not asked.move:
                is_valid = asked.hear(service.reply(asked.messages, int(keys[index]), stop, *schema))
                service.count("replies")
                service.count("invalid_replies", not is_valid)
                service.count("cut_off_replies", asked.was_cut_off)
            service.count("forfeits", asked.is_forfeit)

        self._at_once(converse, len(conversations))

    def _at_once(self, job: Callable[[int, threading.Event], None], count: int) -> None:
        """Do numbered jobs, several at once. A failure waits for the calls under way, and Ctrl-C abandons them."""
        due, stop, failures = iter(range(count)), threading.Event(), list[BaseException]()

        def work(ended: Future[None]) -> None:
            try:
                for index in due:
                    job(index, stop)
            except BaseException as error:
                failures.append(error)  # The first is the cause, and the others are then `Stopped`.
                stop.set()
            ended.set_result(None)

        workers = [Future[None]() for _ in range(min(self.settings.concurrency, count))]
        try:
            if len(workers) == 1:
                work(workers[0])
            else:
                for ended in workers:  # Daemons, since Python waits at its exit for an executor's threads.
                    threading.Thread(target=work, args=[ended], daemon=True).start()
            wait(workers)
        finally:
            stop.set()
            wait(workers, _GRACE_SECONDS)
            if self.service.cache:
                with suppress(InputError):  # The thread that put the reply reports that.
                    self.service.cache.flush()
        if failures:
            raise failures[0]


def chat_agent_in(agent: Agent) -> ChatAgent | None:
    """Return the `ChatAgent` that makes this agent's decisions inside any talk modifiers, if one does."""
    return inner if isinstance(inner := agent.unwrapped, ChatAgent) else None


@contextmanager
def keeping_replies(agents: Sequence[Agent], evaluation: object) -> Iterator[None]:
    """Keep named models' replies until the block ends without an error, so that the same evaluation can continue.

    `evaluation` is a plain value of all that its games depend on, except the agents.
    """
    with ExitStack() as stack:
        for place, chat in enumerate(map(chat_agent_in, agents)):
            if chat is None or (service := chat.service).cache or not service.keeps_unfinished:
                continue
            names = [canonical_name(agent.name) for agent in agents]
            service.cache = stack.enter_context(cache_until_finished((evaluation, names, place, service.identity)))
            stack.callback(setattr, service, "cache", None)
            if service.cache.path.exists():
                say(
                    f"{names[place]}: continuing an unfinished evaluation from its replies in {service.cache.path}. "
                    "If the model has changed since, stop and delete that file.",
                    errors=True,
                )
        yield


def calls_allowed(chat: ChatAgent) -> int:
    """Return what is left of its `max_calls`, or without that the budget of one measurement."""
    limit = chat.service.max_calls
    return _DEFAULT_BUDGET if limit is None else limit - chat.usage.calls


def check_sampling_budget(agent: Agent, calls: float, purpose: str, remedy: str) -> None:
    """Refuse, before any call, what could take a language model over its budget."""
    if (chat := chat_agent_in(agent)) is None:
        return
    limit = chat.service.max_calls
    budget, calls = _DEFAULT_BUDGET if limit is None else limit, calls * (1 + chat.settings.retries)
    if calls > budget:
        raise InputError(
            f"{purpose} could take {calls:,.0f} calls of {agent.name}{' with retries' * bool(chat.settings.retries)}, "
            f"and its budget is {budget:,}: {remedy}, or give it a larger max_calls"
        )


def refuse_language_model(agent: Agent, purpose: str) -> None:
    if chat_agent_in(agent):
        raise InputError(f"{purpose} has no budget for calls, so it takes no language model: use evaluate or compare")
