"""How well a belief head predicts the opposing hand, beside the deck's odds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...agents.base import Agent
from ...agents.dubh_solus.talk import network_of
from ...core.jit import Array
from ...core.tables import Part, Table, Tabular
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import rows_of
from ..games import GameCallback, View
from ..intervals import Estimate, plain_mean


@dataclass(frozen=True, repr=False)
class HandGuesses(Tabular):
    """Log losses on the opposing hand in nats, averaged over the agent's decisions within each pair of games.

    Attributes:
        head: That of its belief head.
        deck_odds: That of the deck's odds.
        difference: The first minus the second.
    """

    head: Estimate
    deck_odds: Estimate
    difference: Estimate

    def display(self) -> Iterator[Part]:
        """Yield what it shows at the prompt and in a notebook."""
        rows = [("Belief head", self.head), ("Deck's odds", self.deck_odds), ("Difference", self.difference.signed())]
        yield Table(["Log loss on the opposing hand", "Nats [95% interval]"], rows)

    def as_json(self) -> dict[str, Any]:
        """Return the figures as a dict for JSON."""
        return {name: figure.as_json() for name, figure in vars(self).items()}


def predicts_hands(agent: Agent) -> bool:
    """Whether it has a belief head in both seats."""
    return all(
        getattr(getattr(network_of(agent.in_seat(seat)), "settings", None), "belief_head", False) for seat in range(2)
    )


class GuessRecorder(GameCallback):
    """Adds up the log losses of the belief head and of the deck's odds, at each of one seat's decisions."""

    def __init__(self, agent: Agent, seat: int, games: int) -> None:
        self.agent, self.seat = network_of(agent.in_seat(seat)), seat
        self._states = self.agent.new_states(games)
        self.losses, self.decisions = np.zeros((games, 2)), np.zeros(games)

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        if seat == self.seat:
            truth = np.arange(len(games)), rows_of(hidden)
            if self.agent.has_memory:
                guesses, self._states[games] = self.agent.predict_hand(view, self._states[games])
            else:
                guesses = self.agent.predict_hand(view)
            self.losses[games] -= np.log([guesses[truth], belief(view)[truth]]).T
            self.decisions[games] += 1


def sum_up_guesses(first: GuessRecorder, second: GuessRecorder) -> HandGuesses:
    head, deck_odds = (first.losses + second.losses).T / (first.decisions + second.decisions)
    return HandGuesses(plain_mean(head, 0), plain_mean(deck_odds, 0), plain_mean(head - deck_odds))
