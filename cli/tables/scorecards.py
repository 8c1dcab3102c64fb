"""The benchmark's scorecard as text."""

from itertools import groupby

from ...core.console import say
from ...evaluation.benchmarking import Scorecard
from ...evaluation.benchmarking.protocols import protocol_for
from ..output import show_table
from .evaluations import show_honesty

_PARTS = {"even": "Even deals", "deck": "The deck's deals", "glas": "Glas, even deals", "plays": "Named plays"}


def show_scorecard(card: Scorecard) -> None:
    say(f"{card.agent} by the {card.protocol}")
    if card.grades:
        rows = [
            [name.replace("_", " ").capitalize(), f"{grade.value:.4f}", "sampled" if grade.samples else "exact"]
            for name, grade in card.grades.items()
        ]
        show_table(["Tribe or seals", "Exploitability", ""], rows, numbers=(1,))
    for part, results in groupby(card.results, lambda result: result.part):
        rows = []
        for result in results:
            tally, twice = result.pairs.tally(), result.pairs.won_both_seats()
            games, both_seats = tally.wins + tally.draws + tally.losses, f"{twice.agent:.0%}, {twice.opponent:.0%}"
            rows.append([result.opponent, f"{games:,}", str(tally.score), tally.margin.signed(1), both_seats])
        show_table(
            [_PARTS[part], "Games", "Score [95% interval]", "Mean margin", "Won, lost both"], rows, numbers=(1, 4)
        )
    if (talk := protocol_for(card.game, card.version).honesty) is not None:
        show_honesty(talk.opponent, card.honesty)
    if card.elo is not None:
        say(f"Elo on even deals, with greedy at 0: {card.elo.signed(0)}")
    if card.open_ended:
        say("One side took every point, so the true rating may lie any way further out.")
    for grade in list(card.grades.values())[:1]:
        say(f"Exploitability in standard Das: {grade.value:.4f} ({grade.note})")
