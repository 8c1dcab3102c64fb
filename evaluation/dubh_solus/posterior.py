"""The exact posterior over a player's hand, for an opponent who knows which agent is playing."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...agents.base import Agent
from ...agents.chat.agent import check_sampling_budget, keeping_replies
from ...agents.dubh_solus.inference import after_actions, normalised, possible_hands, weigh_action
from ...agents.imagined_play import DEFAULT_SAMPLES, ImaginedPlay
from ...agents.loading import load_for
from ...core.errors import InputError, as_array, tidy_name
from ...core.jit import Array
from ...core.rng import branches, stream
from ...core.tables import Part, Table, Tabular
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import HANDS, NUM_HANDS
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.record import FORFEIT, NUM_ACTIONS, PICKING, SIDES
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game import seat_of
from ...envs.replay import Replay

_ROWS_SHOWN, _HANDS_SHOWN = 12, 3


class Posterior(Tabular, np.ndarray):
    """An array of probabilities, whose last axis is the rows of `HANDS`, that says how they were found.

    What is computed from it is a plain array. It shows its likeliest hands, and `print` gives all of its numbers.

    Attributes:
        samples: Draws for each hand at each decision. None means that it is exact.
    """

    samples: int | None
    _is_whole = False

    def __new__(cls, probs: Array, samples: int | None) -> "Posterior":
        array = np.array(probs).view(cls)
        array.samples, array._is_whole = samples, True
        return array

    def __array_finalize__(self, source: Any) -> None:
        self.samples = getattr(source, "samples", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __reduce__(self) -> tuple[Any, ...]:
        return Posterior, (self.view(np.ndarray), self.samples)

    @property
    def note(self) -> str:
        """`"exact"`, or the number of samples in words."""
        return "exact" if self.samples is None else f"estimated from {self.samples:,} samples a hand at each decision"

    def display(self) -> Iterator[Part]:
        if self.shape[-1:] != (NUM_HANDS,) or not self._is_whole:
            yield from repr(self.view(np.ndarray)).splitlines()
            return
        probs = self.view(np.ndarray).reshape(-1, NUM_HANDS)
        yield f"Posterior of shape {self.shape} ({self.note}). A hand is its fire, water, earth and air."
        rows = []
        for row in np.unique(np.linspace(0, len(probs) - 1, min(len(probs), _ROWS_SHOWN)).round().astype(int)):
            hands = np.argsort(-probs[row], kind="stable")[:_HANDS_SHOWN]
            shown = (f"{' '.join(map(str, HANDS[hand]))}: {probs[row, hand]:.1%}" for hand in hands if probs[row, hand])
            rows.append([row, np.count_nonzero(probs[row]), ", ".join(shown)])
        yield Table(["Row", "Possible hands", "Likeliest"], rows, (0, 1))

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if isinstance(part, Posterior):  # Once the hands are indexed, a column need not be that row of `HANDS`.
            part._is_whole = self._is_whole and not isinstance(index, tuple) and self.ndim > 1
        return part


class PosteriorTracker:
    """Follows the posterior in a batch of live games, step by step. It reads only what the observer sees.

    Args:
        agent: Whose hand is inferred. Anything that `load` takes.
        observation: The observer's view of each game, as from `batch.observe(seat)`. Its seat may differ by game.
        samples: For an agent without probabilities, the actions drawn for each hand at each decision.
        seed: For those draws.
        game_options: Those that are played, and that a named agent is loaded with. By default, the ones that the
            observation shows, and the rest as a loaded agent has them. No observation shows `questions` or `setup`.
        trust_code: As in `load`.

    Attributes:
        contradicted (Array): The games in which the agent would not have played so with any hand. They go by the rules
            alone.
    """

    def __init__(
        self,
        agent: Any,
        observation: Any,
        *,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        game_options: Mapping[str, Any] | None = None,
        trust_code: bool = False,
    ) -> None:
        self._seen = OBSERVATION.rows(observation, "a Dubh Solus observation").copy()
        if not len(self._seen):
            raise InputError("a posterior needs at least one game")
        own = agent.game if isinstance(agent, Agent) and agent.game.parts.metrics else DubhSolus()
        unseen = {name: own.all_option_values()[name] for name in own.later_options}
        self._game = game = own.of_observation(self._seen[0]).with_options(unseen).with_options(game_options)
        loaded = load_for(game, agent, seed, trust_code)
        self.model, self._stream, self._steps = ImaginedPlay(loaded, samples, "the posterior"), stream(seed, "hands"), 0
        decisions = possible_hands(self._seen).sum() * game.required_part("text").decisions_per_game(game)
        calls = decisions * (1 if loaded.has_probabilities else self.model.samples)
        check_sampling_budget(loaded, calls, "the posterior", "lower the samples")
        self._probs, self._memories = belief(self._seen), self.model.new_memories(len(self._seen), NUM_HANDS)
        self.contradicted = np.zeros(len(self._seen), bool)
        self.following = np.ones(len(self._seen), bool)  # Cleared, the agent is asked no more about that game.

    @property
    def probs(self) -> Posterior:
        """The present posterior, `(games, 56)`."""
        return Posterior(self._probs, None if self.model.is_exact else self.model.samples)

    def step(self, actions: Any, observation: Any) -> Posterior:
        """Take in one action in each game, and return `probs`. Call it after every action of either side.

        A game that has stood still or has been dealt anew is recognised, and its action ignored.

        Args:
            actions: An action id for each game.
            observation: The observer's view after them.

        Raises:
            InputError: A view does not follow from its action.
        """
        now, actions, before = self._rows(observation), as_array(actions), self._seen
        if actions.shape != (len(now),) or actions.dtype.kind not in "iu":
            raise InputError(f"actions must be {len(now):,} action ids, not {actions.dtype} of shape {actions.shape}")
        actions = actions.clip(0, NUM_ACTIONS - 1).astype(np.int64)
        has_changed = (now != before).any(axis=1)
        is_new = has_changed & _is_opening(now)
        is_played = has_changed & ~is_new & (OBSERVATION.read(now, "ending")[:, FORFEIT] == 0)
        if (wrong := is_played & (after_actions(self._game, before, actions, now) != now).any(axis=1)).any():
            raise InputError(
                f"in game {wrong.argmax()} the action {actions[wrong.argmax()]} does not lead to that observation. "
                "Give the game_options that are played. Call step after every action, with the same seat's view, and "
                "reset for a game that starts from a state"
            )
        is_theirs = OBSERVATION.read(before, "to_act") == 0
        if len(games := np.flatnonzero(is_played & is_theirs & self.following & ~self.contradicted)):
            memories, keys = self._memories[games], branches(branches(self._stream, self._steps), games)
            found = weigh_action(
                self._game, self.model, before[games], actions[games], self._probs[games], memories, keys
            )
            self._probs[games], self._memories[games] = found.posterior, memories
        self._probs = normalised(self._probs * possible_hands(now))
        self.contradicted |= ~self._probs.any(axis=1) & self.following
        if (by_rules := ~self._probs.any(axis=1)).any():
            self._probs[by_rules] = belief(now[by_rules])
        self._seen, self._steps = now.copy(), self._steps + 1
        return self.reset(now, is_new)

    def reset(self, observation: Any, active: Any = None) -> Posterior:
        """Start games over from the rules' odds, as for those that begin from a state, and return `probs`.

        Args:
            observation: The observer's view of every game.
            active: A boolean for each game. By default, all start over.
        """
        now = self._rows(observation)
        games = np.ones(len(now), bool) if active is None else as_array(active)
        if games.shape != (len(now),) or games.dtype != bool:
            raise InputError(f"active must be {len(now):,} booleans, not {games.dtype} of shape {games.shape}")
        if games.any():
            self._seen[games], self._probs[games] = now[games], belief(now[games])
            # A model that has gone over to sampling would now give more particles than the other games have.
            self._memories[games] = self.model.new_memories(NUM_HANDS)[:, : self._memories.shape[2]]
            self.contradicted[games], self.following[games] = False, True
        return self.probs

    def _rows(self, observation: Any) -> Array:
        if len(rows := OBSERVATION.rows(observation, "a Dubh Solus observation")) != len(self._seen):
            raise InputError(f"it follows {len(self._seen):,} games, and was given {len(rows):,} observations")
        return rows


def posterior(
    replay: Any,
    player: str | int,
    agent: Any,
    *,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    trust_code: bool = False,
) -> Posterior:
    """Infer a player's hand through a game, as an opponent who holds its own cards and knows which agent is playing.

    Args:
        replay: A `Replay` of Dubh Solus, or the path of one.
        player: Whose hand: `"player_0"` or `"bright"` or 0, or likewise for Dark.
        agent: Anything that `load` takes.
        samples: For an agent without probabilities, the actions drawn for each hand at each decision.
        seed: For those draws.
        trust_code: As in `load`.

    Returns:
        `(actions + 1, 56)`, for the start and after each action. Its `samples` and `note` say if it was sampled.

    Raises:
        InputError: The agent would not have played the game with any hand. The message names the step.
    """
    if not isinstance(replay, Replay):
        if not isinstance(replay, str) and not hasattr(replay, "__fspath__"):
            raise InputError(f"replay must be a Replay or the path of one, not {type(replay).__name__}")
        replay = Replay.load(replay)
    if replay.game.parts.metrics is None:
        raise InputError(f"a posterior is over the hands of Dubh Solus, and this is a game of {replay.game.title}")
    seat = SIDES.index(tidy_name(player)) if tidy_name(player) in SIDES else seat_of(player)
    first, *later = (state.observe(1 - seat)["observation"][None] for state in replay.states())
    options = replay.game.all_option_values()
    loaded = load_for(replay.game, agent, seed, trust_code)
    tracker = PosteriorTracker(loaded, first, samples=samples, seed=seed, game_options=options)
    rows = [tracker.probs[0]]
    with keeping_replies([loaded], ("posterior", options, first.tolist(), replay.actions, samples, seed)):
        for step, (action, seen) in enumerate(zip(replay.actions, later, strict=True), 1):
            rows.append(tracker.step([action or 0], seen)[0])
            if tracker.contradicted[0]:
                raise InputError(
                    f"step {step}: with no hand would agent {loaded.name!r} have played this game as "
                    f"{SIDES[seat].title()}. The replay names {replay.players[seat]!r} in that seat"
                )
    return Posterior(np.array(rows), tracker.probs.samples)


def _is_opening(observations: Array) -> Array:
    turn, asked, phase = (OBSERVATION.read(observations, name) for name in ("turn", "asked", "phase"))
    return np.asarray((turn == 0) & (asked == 0) & (phase[:, PICKING] == 1))
