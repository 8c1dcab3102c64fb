"""What the deal decides in Dubh Solus, and the ratings of the benchmark's ladder. Name the tables to measure."""

import argparse
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from itertools import combinations, pairwise

import numpy as np
import torch

from dasolus.agents.loading import load_for
from dasolus.core.jit import Array
from dasolus.envs.dubh_solus.game import DubhSolus
from dasolus.envs.dubh_solus_v0 import OBSERVATION
from dasolus.evaluation.benchmarking.protocols import PROTOCOLS
from dasolus.evaluation.games import chance_seeds, play_games
from dasolus.evaluation.intervals import Estimate, bounded_mean, margin_mean
from dasolus.evaluation.matches import Pairs, play_match
from dasolus.evaluation.ratings import rate

from .common import REPORTING_SEED, print_table

RUNGS, DEALS = tuple(PROTOCOLS[1]["dubh_solus"].ladder), ("deck", "even")
GAMES, SELF_PLAY_GAMES = 400, 2048
_RESAMPLES, _PAIR_COUNTS = 2000, [*range(1, 50), *range(50, 500, 5), *range(500, 5001, 50)]


@cache
def _match(deal: str, lower: str, higher: str, games: int) -> Pairs:
    game, number = DubhSolus({"deal": deal}), list(combinations(RUNGS, 2)).index((lower, higher))
    return play_match(game, load_for(game, higher), load_for(game, lower), games, REPORTING_SEED, number=number).pairs


def ratings() -> None:
    """A round robin of the rungs on even deals, on another seed than the benchmark's."""
    shares = np.array([_match("even", *pairing, GAMES).scores[1] for pairing in combinations(RUNGS, 2)])
    fitted = rate(shares, len(RUNGS), REPORTING_SEED)
    print_table(["Rung", "Elo"], ([rung, fitted.difference(index, 0).signed(0)] for index, rung in enumerate(RUNGS)))


def _games_needed(leads: Array, interval: Callable[[Array], Estimate]) -> str:
    """The fewest games with which `interval` is above 0 in four matches of five, whose pairs are resampled.

    The brackets hold the same for the two ends of the lead's own interval.
    """
    measured, random = interval(leads), np.random.default_rng(0)
    if measured.high < 0:
        return "favours the other"

    def games(lead: float) -> str:
        def is_enough(pairs: int) -> bool:
            matches = random.choice(leads + lead - measured.mean, (_RESAMPLES, pairs))
            return bool(np.mean([interval(match).low > 0 for match in matches]) >= 0.8)

        found = bisect_left(_PAIR_COUNTS, True, key=is_enough)
        return f"{2 * _PAIR_COUNTS[found]:,}" if found < len(_PAIR_COUNTS) else f"over {2 * _PAIR_COUNTS[-1]:,}"

    return f"{games(measured.mean)} [{games(measured.high)}, {games(measured.low)}]"


def needed() -> None:
    """The games that tell each rung from the next, and `pretrained` from `greedy`."""

    def row(lower: str, higher: str, deal: str) -> list[object]:
        pairs = _match(deal, lower, higher, GAMES)
        by_score = _games_needed(pairs.scores[0] - 0.5, partial(bounded_mean, lowest=-0.5, highest=0.5))
        by_margin = _games_needed(pairs.margins[0].mean(axis=1), partial(margin_mean, widest=pairs.widest_margin))
        tally = pairs.tally()
        noise = pairs.scores[0].var(ddof=1) / (tally.score.mean - 0.5) ** 2
        figures = tally.score, tally.margin.signed(1), f"{pairs.won_both_seats().either:.0%}", f"{noise:.2f}"
        return [f"`{higher}` against `{lower}`", deal, *figures, by_score, by_margin]

    headings = ["Match", "Deal", "Score", "Mean margin", "Won both", "Noise", "Games needed, by score", "By margin"]
    print_table(
        headings, (row(*pairing, deal) for pairing in (*pairwise(RUNGS), ("greedy", "pretrained")) for deal in DEALS)
    )


def prediction() -> None:
    """A linear fit of the outcome on each side's count of each suit, made on one half of the games, names the rest."""

    def row(deal: str) -> list[object]:
        game = DubhSolus({"deal": deal})
        players, seeds = [load_for(game, "pretrained")] * 2, chance_seeds(REPORTING_SEED, SELF_PLAY_GAMES)
        outcomes, _, states = play_games(game, players, seeds, REPORTING_SEED)
        counts = np.hstack([OBSERVATION.read(states, "hand"), states[:, OBSERVATION.size :]])
        inputs, won = np.eye(6)[counts].reshape(len(counts), -1), outcomes[:, 0]
        by_hands, by_seat = [], []
        for held_out in (np.arange(len(won)) % 2 == half for half in range(2)):
            weights, tested = np.linalg.lstsq(inputs[~held_out], won[~held_out])[0], held_out & (won != 0)
            by_hands.append(np.sign(inputs[tested] @ weights) == won[tested])
            by_seat.append(np.sign(won[~held_out].mean()) == won[tested])
        return [deal, f"{np.count_nonzero(won):,}", *(bounded_mean(np.hstack(each)) for each in (by_hands, by_seat))]

    print_table(["Deal", "Decisive games", "The hands name the winner", "The seat alone does"], map(row, DEALS))


def main() -> None:
    tables = {each.__name__: each for each in (prediction, needed, ratings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=list(tables))
    torch.set_num_threads(1)
    for name in parser.parse_args().tables:
        tables[name]()


if __name__ == "__main__":
    main()
