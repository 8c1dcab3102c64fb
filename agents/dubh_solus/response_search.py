"""A search against one known agent: it tracks the exact posterior, and expects that agent's own reply to each move."""

import numpy as np

from ...core.errors import InputError
from ...core.jit import Array, kernel
from ...core.rng import branches
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.record import ANSWER_NO, ASK, LANDING, PASS, mover
from ...envs.dubh_solus.view import AT
from ..base import Agent
from ..imagined_play import can_be_modelled
from .critic import clear_sums
from .guided_search import BeliefSearch
from .lookahead import look_ahead, new_workspace
from .moves import as_actions
from .reading import ReadingSearcher
from .search import Beliefs

_FIRST_DEPTH = 2  # Of the ordinary search, which leaves a quarter of the moves.
_DRAWS = 2  # Of a hand, and then of a reply, for each of those.
_DEPTHS_AFTER_REPLY, _WIDTH = (1, 2, 3), 4
_IMAGINING = 2**42  # A branch of a row's key that nothing else draws from.


class ResponseSearch(ReadingSearcher):
    searcher: BeliefSearch

    def __init__(self, searcher: BeliefSearch, target: Agent, seed: int | None) -> None:
        if not can_be_modelled(target):
            raise InputError(f"{target.name} does not give the probabilities of its actions for a batch of games")
        super().__init__(searcher, target, seed)

    def choose_by(self, observations: Array, masks: Array, keys: Array, given: Beliefs, memories: Array) -> Array:
        seen, to_move = self.searcher.encode(observations), given[0]
        actions = self.searcher.talk(seen, masks, keys)
        if len(rows := np.flatnonzero(actions == PASS)):
            moves = self.searcher.best_moves(seen.rows(rows), masks[rows], keys[rows], to_move[rows], _FIRST_DEPTH)
            values = np.where(moves["action"] == PASS, -np.inf, moves["value"])
            searched, places = np.nonzero((moves["action"] != PASS) & (moves["action"][:, 1:2] != PASS))
            for draw in range(_DRAWS * (len(searched) > 0)):
                games, own_keys = rows[searched], branches(keys[rows[searched]], _IMAGINING)
                hands = _evenly_spaced(to_move[games], own_keys, draw)
                after = self._after_move(observations[games], hands, moves[searched, places])
                self._let_reply(after, memories[games, hands], branches(own_keys, draw))
                seats = observations[games, AT.seat]
                values[searched, places] += _values(self.searcher.critic, after, seats) / _DRAWS
            actions[rows] = moves["action"][np.arange(len(rows)), values.argmax(axis=1)]
        return actions

    def _after_move(self, observations: Array, hands: Array, moves: Array) -> Array:
        """Play each move as actions, so that the opponent sees what it would reveal."""
        games = self.game.rebuild(observations, HANDS[hands])
        picks, landings = as_actions(games["player"], moves)
        self.game.kernels.advance(games, picks, games["phase"] != LANDING)
        self.game.kernels.advance(games, landings, np.ones(len(games), bool))
        return games

    def _let_reply(self, games: Array, memories: Array, keys: Array) -> None:
        """Play the opponent's move, without questions."""
        moving, actions = ~games["over"], np.zeros(len(games), np.int64)
        for part in range(2):
            if moving.any():
                seen, masks = self.game.observe(games[moving], games["player"][moving])
                masks[:, ASK:ANSWER_NO], own = 0, memories[moving]
                view = {"observation": seen, "action_mask": masks}
                actions[moving], memories[moving] = self.model.draw(view, own, branches(keys[moving], part)), own
                self.game.kernels.advance(games, actions, moving)
                moving = games["phase"] == LANDING


def _evenly_spaced(probs: Array, keys: Array, draw: int) -> Array:
    """Return each row's hand number `draw`, in a systematic sample of `_DRAWS` hands."""
    shares, totals = (draw + keys / 2.0**64) / _DRAWS, probs.cumsum(axis=1)
    return np.asarray((totals >= shares[:, None].clip(1e-12, 1) * totals[:, -1:]).argmax(axis=1))


@kernel
def _values(critics: Array, games: Array, seats: Array) -> Array:
    values, space = np.zeros(len(games)), new_workspace()
    for row, game in enumerate(games):
        clear_sums(critics[0])
        for depth in _DEPTHS_AFTER_REPLY:
            space[0][0] = game
            values[row] += look_ahead(critics[0], depth, _WIDTH, space)[0] * (1 if seats[row] == mover(game) else -1)
    return values
