"""Dubh Solus's columns in the table of decisions: the talk, its truth, and what the opponent can tell of the hand."""

import numpy as np

from ...agents.base import Agent
from ...agents.dubh_solus.search import TRUE_ANSWERS
from ...agents.faults import raise_unless_forfeit
from ...agents.imagined_play import can_be_modelled
from ...core.errors import AgentError
from ...core.jit import Array
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, LAND, NUM_QUESTIONS, PASS
from ...envs.dubh_solus.text import question_name
from ..decision_columns import Steps
from .posterior import PosteriorTracker

_KINDS, _FIRST_IDS = np.array(["pick", "land", "ask", "answer", "pass"]), (LAND, ASK, ANSWER_NO, PASS)
_QUESTIONS = np.array(list(map(question_name, range(NUM_QUESTIONS))), object)


def columns(steps: Steps, posteriors: bool) -> dict[str, Array]:
    chosen, before, rows = steps.chosen, steps.before, np.arange(len(steps.chosen))
    kinds = _KINDS[np.digitize(chosen, _FIRST_IDS)]
    is_question, is_asked = (kinds == "ask") & ~steps.is_forfeit, before["question"] >= 0
    questions = np.where(is_question, chosen - ASK, before["question"])
    # A question's row has the answer that it got, so that either row tells the whole exchange.
    answering = np.minimum(rows + is_question, len(rows) - 1)
    is_answered = (is_asked & ~steps.is_forfeit)[answering] & (steps.games[answering] == steps.games)
    found = {
        "turn": before["turn"] // 2 + 1,
        "kind": kinds,
        "question": np.ma.array(_QUESTIONS[questions], mask=questions < 0),
        "answer": np.ma.array(chosen[answering] == ANSWER_YES, mask=~is_answered),
        "truth": np.ma.array(
            TRUE_ANSWERS[before["hand"][rows, steps.seats ^ is_question], questions], mask=questions < 0
        ),
        "hand": before["hand"][rows, steps.seats],
    }
    by_step = _posteriors(steps) if posteriors else None
    for later, (time, records) in enumerate((("before", before), ("after", steps.after))):
        found[f"belief_{time}"] = belief(steps.game.observe(records, 1 - steps.seats)[0]).astype(np.float32)
        if by_step is not None:
            found[f"posterior_{time}"] = np.ma.masked_invalid(by_step[steps.steps + later, steps.games, steps.seats])
    return found


def _posteriors(steps: Steps) -> Array:
    """[step, game, seat, hand]. NaN where that seat's agent is unknown, or gives no exact posterior."""
    found = np.full((*steps.records.shape, 2, NUM_HANDS), np.nan, np.float32)
    places = dict[Agent, list[tuple[int, int]]]()
    for game, played in enumerate(steps.played):
        for seat, agent in enumerate(played.agents):
            if agent is not None and can_be_modelled(agent.in_seat(seat)):
                places.setdefault(agent.in_seat(seat), []).append((game, seat))
    for agent, own in places.items():
        games, seats = np.array(own).T
        try:
            found[:, games, seats] = _follow(steps, agent, games, seats)
        except AgentError as error:
            raise_unless_forfeit(agent, error)
    return found


def _follow(steps: Steps, agent: Agent, games: Array, seats: Array) -> Array:
    views = (steps.game.observe(steps.at(step, games), 1 - seats)[0] for step in range(len(steps.records)))
    tracker = PosteriorTracker(agent, next(views), game_options=steps.game.all_option_values())
    probs = [np.array(tracker.probs)]
    for actions, seen in zip(steps.actions[:, games], views, strict=True):
        tracker.following &= np.count_nonzero(probs[-1], axis=1) > 1
        probs.append(np.array(tracker.step(actions, seen)))
        if not tracker.model.is_exact:
            return np.array(np.nan)
    return np.where(tracker.contradicted[:, None], np.nan, probs)
