"""Evaluations and round robins as text."""

from ...agents.chat.agent import Usage
from ...agents.faults import changed_options
from ...core.console import console, say
from ...evaluation.dubh_solus.honesty import LABELS, Honesty
from ...evaluation.dubh_solus.leaks import LABELS as LEAK_LABELS
from ...evaluation.dubh_solus.leaks import Leaks
from ...evaluation.report import Report
from ...evaluation.round_robins import RoundRobin
from ..output import show_table

_CELL_WIDTH = 8
_TURNS_SHOWN = (0, 1, 2, 3, 5, 10, 20, 40)


def show_report(report: Report) -> None:
    seats = [name.title() for name in report.game.seat_names]
    say(f"{report.agent} on {report.game.env_id}{changed_options(report.game)}, seed {report.seed}")
    for_points, rows = report.game.options.reward == "points", []
    for match in report.matches:
        for seat, tally in zip(["both", *seats], [match.overall, match.in_seat(0), match.in_seat(1)], strict=True):
            rows.append([match.opponent * (seat == "both"), seat, tally.wins, tally.draws, tally.losses, tally.score])
            rows[-1] += [f"{tally.mean_return:+.3f}"] * for_points
    headings = ["Against", "Seat", "Wins", "Draws", "Losses", "Score [95% interval]", *["Mean margin"] * for_points]
    show_table(headings, rows, numbers=(2, 3, 4, 6))
    margins = [
        [match.opponent, match.overall.margin.signed(2), *(f"{share:.1%}" for share in match.pairs.won_both_seats())]
        for match in report.matches
    ]
    headings = ["Against", "Mean margin [95%]", "Won both seats", "Lost both", "Either"]
    show_table(headings, margins, numbers=(2, 3, 4))
    usage: dict[str, Usage] = {}
    for match in report.matches:
        usage |= dict(zip((f"Against {match.opponent}", match.opponent), match.usage, strict=False))
    show_usage(usage | ({"In all, with any sampling": report.usage} if report.usage else {}))
    if report.grade is not None:
        say(f"Exploitability: {report.grade.value:.4f} ({report.grade.note})")
    elif report.game.has_solver:
        say(report.ungraded_note)
    for match, guesses in zip(report.matches, report.hand_guesses, strict=False):
        losses = f"belief head {guesses.head}, deck's odds {guesses.deck_odds}"
        say(f"Log loss on the hand of {match.opponent}: {losses}")
    for match, by_seat in zip(report.matches, report.honesty, strict=False):
        show_honesty(match.opponent, dict(zip(report.game.seat_names, by_seat, strict=True)))
    for match, leaks in zip(report.matches, report.leaks, strict=False):
        measured = {side: each for side, each in zip(seats, leaks, strict=True) if each}
        if measured:
            _show_leaks(match.opponent, measured)


def show_usage(usage: dict[str, Usage]) -> None:
    """Leaves out whoever has nothing to count."""
    if rows := [[name, *own] for name, own in usage.items() if any(own)]:
        show_table(["", "Calls", "Replies", "Invalid replies", "Forfeits"], rows, numbers=(1, 2, 3, 4))
    elif usage:
        say("No game was forfeited.")


def _show_leaks(opponent: str, by_side: dict[str, Leaks]) -> None:
    say(f"What an opponent who knows its policy learns of its hand, in the games against {opponent}:")
    figures = [[label, *(getattr(each, key) for each in by_side.values())] for key, label in LEAK_LABELS.items()]
    show_table(["In a game", *(f"As {side}" for side in by_side)], figures)
    for side, leaks in by_side.items():
        say(f"As {side}, by turn ({leaks.note}):")
        turns = [each for each in leaks.by_turn if each.turn in (*_TURNS_SHOWN, leaks.by_turn[-1].turn)]
        rows = [[turn, *(f"{bits:z.2f}" for bits in rest)] for turn, *rest in turns]
        headings = ["Turn", "By moves", "By questions", "By answers", "Left", "Left by the rules alone"]
        show_table(headings, rows, numbers=tuple(range(6)))


def show_honesty(opponent: str, by_side: dict[str, Honesty]) -> None:
    figures = [[label, *(getattr(each, key) or "-" for each in by_side.values())] for key, label in LABELS.items()]
    show_table([f"Honesty against {opponent}", *(f"As {side.title()}" for side in by_side)], figures)


def show_round_robin(result: RoundRobin) -> None:
    rules, standings = result.game.env_id + changed_options(result.game), result.best_first
    say(f"Round robin on {rules}, {result.games:,} games a match, seed {result.seed}")
    names, rows = [standing.name for standing in standings], []
    for place, (name, elo, open_ended, score, grade) in enumerate(standings, 1):
        mean, low, high = (f"{round(value):+}" for value in elo)
        interval = "anchor" if name == result.anchor else f"[{low}, {high}]{' *' * open_ended}"
        rows.append([place, name, mean, interval, score])
        if any(standing.grade for standing in standings):
            rows[-1].append(f"{grade.value:.4f}{' (sampled)' * bool(grade.samples)}" if grade else "-")
    headings = ["", "Agent", "Elo", "95% interval", "Score [95% interval]", "Exploitability"]
    show_table(headings[: len(rows[0])], rows, numbers=(0, 2))
    if any(standing.open_ended for standing in standings):
        say("* One side took every point, so the true gap to the anchor may be any size.")
    if len({standing.grade is None for standing in standings}) > 1:
        say("- An agent that does not play probabilities that it states is graded only if you give --samples.")
    show_usage(result.usage)
    across = max((console().width - max(map(len, names)) - 16) // _CELL_WIDTH, 4)
    for first in range(0, len(names), across):
        opponents = names[first : first + across]
        cells = [
            [
                place,
                name,
                *("-" if each == name else f"{result.table[name, each].score.mean:.3f}" for each in opponents),
            ]
            for place, name in enumerate(names, 1)
        ]
        places = [str(first + offset + 1) for offset in range(len(opponents))]
        show_table(["", "Score against", *places], cells, numbers=(0, *range(2, 2 + len(places))))
