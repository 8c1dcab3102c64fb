"""The second generation of shipped agents against its targets. Run `timing` on an idle machine."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus.cards import NUM_HANDS, rows_of
from dasolus.evaluation import compare, evaluate, exploitability
from dasolus.evaluation.intervals import Estimate, plain_mean

from .common import REPORTING_SEED, Figure, measure_chosen
from .pretrained import seconds_by_move

NETWORK, SEARCH = "pretrained_2", "pretrained_2_search"
PREDECESSORS, GAMES = {NETWORK: "pretrained", SEARCH: "pretrained_search"}, {NETWORK: 1000, SEARCH: 400}
OPPONENTS = ("greedy", "search_fast", "builder", "raider", "trapper", "search", "pretrained", "pretrained_search")
SETTINGS: dict[str, Any] = {"game": "dubh_solus", "seed": REPORTING_SEED}
EVEN = {"deal": "even"}
TALK_GAMES = 2000  # In each seat.


def das() -> Iterator[Figure]:
    agent, combined = load(NETWORK, "das"), []
    seals = [0, 0], [1, 0], [0, 1], [2, 0], [0, 2]
    for tribe, patrons, lead in product(("gold", "tears", "life", "blood"), (True, False), seals):
        options, changes = (
            {"tribe": tribe, "patrons": patrons, "seals": lead},
            (tribe != "gold") + (not patrons) + any(lead),
        )
        if changes < 2:
            yield Figure(
                f"exploitability under {options}", exploitability(agent, options), most=0.03 if changes else 0.007
            )
        else:
            combined.append(exploitability(agent, options))
    yield Figure("its worst under several changes at once", max(combined))


def _score(agent: str, opponent: str, games: int, options: dict[str, Any], least: float) -> Figure:
    score = evaluate(agent, opponent, games=games, game_options=options, **SETTINGS).matches[0].overall.score
    return Figure(f"{agent} against {opponent}, {options}, {games} games", score, least)


def _headline(agent: str, games: int) -> Iterator[Figure]:
    yield _score(agent, PREDECESSORS[agent], games, EVEN, 0.65)
    yield _score(agent, "search", GAMES[agent], {"glas": True}, 0.60)


def network() -> Iterator[Figure]:
    yield from _headline(NETWORK, 4000)


def search() -> Iterator[Figure]:
    yield from _headline(SEARCH, 600)


def _on_the_deck(agent: str) -> Iterator[Figure]:
    for opponent in OPPONENTS:
        result = compare(agent, PREDECESSORS[agent], opponent, games=GAMES[agent], **SETTINGS)
        scores = f"{result.a.score:.3f} and {result.b.score:.3f}"
        yield Figure(f"{agent} less its predecessor against {opponent}, {scores}", result.difference, 0, is_change=True)


def network_deck() -> Iterator[Figure]:
    yield from _on_the_deck(NETWORK)


def search_deck() -> Iterator[Figure]:
    yield from _on_the_deck(SEARCH)


def _scores(agent: str, opponent: str, seat: int, deal: str, is_shown: bool = False) -> Any:
    """By game, on the same deals for every call."""
    games = dubh_solus_v0.batch(TALK_GAMES, seed=REPORTING_SEED, autoreset=False, deal=deal)
    players = {seat: load(agent, "dubh_solus", 1), 1 - seat: load(opponent, "dubh_solus", 2)}
    step, returns = games.reset(), np.zeros(len(games))
    shown = np.eye(NUM_HANDS)[rows_of(games.hidden(seat))]
    while not step.done.all():
        if is_shown:
            dubh_solus_v0.OBSERVATION.read(step.observation, "possible_hands")[step.player == seat, 1] = shown[
                step.player == seat
            ]
        views = {each: step.action_mask * (step.player == each)[:, None] for each in players}
        actions = [
            players[each].act({"observation": step.observation, "action_mask": views[each]}) for each in range(2)
        ]
        step = games.step(np.choose(step.player, actions))
        returns += step.rewards[:, seat]
    return (returns + 1) / 2


def knowledge() -> Iterator[Figure]:
    for deal, (seat, side) in product(("even", "deck"), enumerate(("Bright", "Dark"))):
        plain, place = _scores(NETWORK, NETWORK, seat, deal), f"{NETWORK} as {side} against {NETWORK}, {deal}"
        yield Figure(f"{place}: score", plain_mean(plain))
        shown = _scores(NETWORK, NETWORK, seat, deal, True)
        yield Figure(f"{place}: gain from being shown", plain_mean(shown - plain), 0, is_change=True)
        silent = _scores(f"{NETWORK}+silent", NETWORK, seat, deal)
        yield Figure(f"{place}: gain from asking", plain_mean(plain - silent))
        for manner in ("silent", "coin_flip") * (seat == 0):
            changed = _scores(NETWORK, f"{NETWORK}+{manner}", seat, deal)
            yield Figure(f"{place}: gain from a Dark that is {manner}", plain_mean(changed - plain), 0, is_change=True)


def leaks() -> Iterator[Figure]:
    for agent in (NETWORK, "pretrained"):
        report = evaluate(agent, NETWORK, games=400, honesty=True, leak_games=200, game_options=EVEN, **SETTINGS)
        for figures in (report.honesty[0][1], report.leaks[0][1]):
            found = vars(figures).items()
            yield from (Figure(f"{agent} as Dark, {name}", each) for name, each in found if isinstance(each, Estimate))


def reading() -> Iterator[Figure]:
    """Without questions, the belief can beat the deck's odds only by reading moves."""
    for opponent in (NETWORK, "pretrained", "greedy"):
        [guesses] = evaluate(NETWORK, opponent, games=400, game_options=EVEN | {"stops": 0}, **SETTINGS).hand_guesses
        yield Figure(f"against {opponent}, log loss of the belief", guesses.head, most=guesses.deck_odds.mean)


def timing() -> Iterator[Figure]:
    seconds = {name: float(np.mean(seconds_by_move(name))) for name in (*PREDECESSORS, *PREDECESSORS.values())}
    yield from (Figure(f"{name}, mean ms a move", 1000 * each) for name, each in seconds.items())
    yield Figure("the searches' ratio", seconds[SEARCH] / seconds[PREDECESSORS[SEARCH]], most=5)


if __name__ == "__main__":
    strength = das, network, search, network_deck, search_deck
    measure_chosen(__doc__, *strength, knowledge, reading, leaks, timing)
