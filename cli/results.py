"""Evaluations, comparisons, scorecards, responders and sweeps as text."""

from itertools import groupby
from typing import TYPE_CHECKING

from ..agents.chat.agent import Usage
from ..agents.faults import changed_options
from ..core.console import console, say
from ..evaluation.comparisons import Comparison
from ..evaluation.dubh_solus.honesty import LABELS, Honesty
from ..evaluation.dubh_solus.leaks import LABELS as LEAK_LABELS
from ..evaluation.dubh_solus.leaks import Leaks
from ..evaluation.grades import FIGURES, Grade
from ..evaluation.matches import Tally
from ..evaluation.report import Report
from ..evaluation.round_robins import RoundRobin
from ..evaluation.scorecards import Scorecard
from .output import show_table

if TYPE_CHECKING:  # Importing it loads torch.
    from ..training import Exploitation, Sweep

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
    _show_without_forfeits({match.opponent: match.overall for match in report.matches})
    show_usage(usage | ({"In all, with any sampling": report.usage} if report.usage else {}))
    if report.grade is not None:
        show_grade(report.grade)
    elif report.ungraded_note:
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


def show_grade(grade: Grade) -> None:
    say(f"Exploitability: {grade.value:.4f} ({grade.note})")
    if grade.cost_of_honesty is not None and grade.lie_rate is not None:
        say(
            f"Cost of honesty: {grade.cost_of_honesty:+z.4f} (what it would lose as Dark against a best response, if "
            "it had to tell the truth)",
            f"Exact lie rate as Dark: {grade.lie_rate:.1%}",
        )


def show_usage(usage: dict[str, Usage]) -> None:
    """Leaves out whoever has nothing to count."""
    counted = {name: own for name, own in usage.items() if any(own)}
    rows = [
        [name, own.calls, own.replies, own.invalid_replies - own.cut_off_replies, own.cut_off_replies, own.forfeits]
        for name, own in counted.items()
    ]
    if rows:
        show_table(["", "Calls", "Replies", "Bad moves", "Cut off", "Forfeits"], rows, numbers=(1, 2, 3, 4, 5))
    elif usage:
        say("No game was forfeited.")
    tokens = [[name, f"{own.prompt_tokens:,}", f"{own.completion_tokens:,}"] for name, own in counted.items()]
    if any(own.prompt_tokens or own.completion_tokens for own in counted.values()):
        show_table(["", "Tokens in prompts", "Tokens in replies"], tokens, numbers=(1, 2))


def _show_without_forfeits(tallies: dict[str, Tally]) -> None:
    rows = []
    for name, tally in tallies.items():
        if tally.forfeits and any(tally.forfeits):
            rest = tally.without_forfeits
            rows.append([name, *tally.forfeits, *((rest.games, rest.score) if rest else (0, "-"))])
    if rows:
        headings = ["Against", "Forfeited", "Won by forfeit", "Games in other pairs", "Their score [95%]"]
        show_table(headings, rows, numbers=(1, 2, 3))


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
    if any(own.forfeits for own in result.usage.values()):
        show_table(["", "Score without forfeits"], [[name, result.without_forfeits[name] or "-"] for name in names])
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


def show_comparison(result: Comparison) -> None:
    rules = result.game.env_id + changed_options(result.game)
    say(f"Comparison on {rules}, {result.games:,} games a match, seed {result.seed}")
    sides = {"A": result.a, "B": result.b}
    rows = [[letter, side.name, len(side.agents), f"{side.score:.3f}"] for letter, side in sides.items()]
    show_table(["", "Agent", "Seeds", "Score"], rows, numbers=(2, 3))
    differences = [["Score", result.difference.signed()], ["Mean margin", result.margin_difference.signed(2)]]
    if result.exploitability_difference is not None:
        differences.append(["Exploitability", result.exploitability_difference.signed()])
    show_table(["", "A minus B [95% interval]"], differences)
    show_usage(result.usage)
    scope = " (among the seeds that played)" * any(len(side.agents) > 1 for side in sides.values())
    say(f"Probability of improvement: {result.probability_of_improvement:.3f}{scope}", result.sentence)


_PARTS = {
    "even": "Even deals",
    "deck": "The deck's deals",
    "glas": "Glas, even deals",
    "plays": "Named plays",
    "small": "The small scenario",
}


def show_scorecard(card: Scorecard) -> None:
    say(f"{card.agent} by the {card.protocol}")
    if card.exploitability is not None:
        rows = [
            [name.replace("_", " ").capitalize(), f"{grade.value:.4f}", "sampled" if grade.samples else "exact"]
            for name, grade in card.grades.items()
        ]
        show_table(["Tribe or seals", "Exploitability", ""], rows, numbers=(1,))
    for part, results in groupby(card.results, lambda result: result.part):
        rows = []
        for result in results:
            tally, twice = result.pairs.tally(), result.pairs.won_both_seats()
            games, both_seats = tally.games, f"{twice.agent:.0%}, {twice.opponent:.0%}"
            rows.append([result.opponent, f"{games:,}", str(tally.score), tally.margin.signed(1), both_seats])
        show_table(
            [_PARTS[part], "Games", "Score [95% interval]", "Mean margin", "Won, lost both"], rows, numbers=(1, 4)
        )
    if card.language_model:
        _show_without_forfeits({each.opponent: each.pairs.tally() for each in card.results} | {"All": card.overall})
        show_usage({f"Budget of {card.language_model['budget']:,}": Usage(**card.language_model["usage"])})
    if (talk := card.plan.honesty) is not None:
        show_honesty(talk.opponent, card.honesty)
    if card.elo is not None:
        say(f"Elo on even deals, with greedy at 0: {card.elo.signed(0)}")
    if card.open_ended:
        say("One side took every point, so the true rating may lie any way further out.")
    if card.exploitability is not None:
        say(f"Exploitability in standard Das: {card.exploitability:.4f} ({next(iter(card.grades.values())).note})")
    elif card.grades:
        rows = [
            [name, *(f"{grade.figures[figure]:z.4f}" if figure in grade.figures else "-" for figure in FIGURES)]
            for name, grade in card.grades.items()
        ]
        show_table(["Exact grades", *FIGURES.values()], rows, numbers=(1, 2, 3))
    if card.language_model:
        say(f"Score over all {card.overall.games:,} games: {card.overall.score}")
    for name, reason in card.ungraded.items():
        say(f"Not graded in {name}: {reason}.")


def show_exploitation(result: "Exploitation") -> None:
    from ..training.responder_choice import TRAINED

    rules = result.game.env_id + changed_options(result.game)
    say(f"Responders to {result.agent} on {rules}, over {result.games:,} fresh games, seed {result.seed}")
    rows = [
        [name.title(), responder, f"{seat.steps:,}" * (responder == TRAINED), seat.earned.signed(), seat.score]
        + ([] if seat.best_possible is None else [f"{round(seat.best_possible, 3) + 0.0:+.3f}"])
        for name, responder, seat in zip(result.game.seat_names, result.responders, result.seats, strict=True)
    ]
    headings = ["Seat", "Best responder", "Steps trained", "Mean return [95% interval]", "Score [95% interval]"]
    show_table([*headings, "Best response's return"][: len(rows[0])], rows, numbers=(2, 5))
    for seat, trials in zip(result.game.seat_names, result.trials, strict=True):
        if tried := [f"{trial.responder} {trial.earned:+.2f} ({trial.games:,})" for trial in trials]:
            say(f"Tried as {seat.title()}, with mean return and games: {', '.join(tried)}")
    say(f"Lower bound, the mean of both seats: {result.lower_bound.signed()}", result.note)
    if result.exact is not None:
        show_grade(result.exact)


def show_sweep(result: "Sweep") -> None:
    names, varied, rows = result.figure_names, list(result.settings[0].values), []
    for setting in result.settings:
        finished, means = sum(outcome.error is None for outcome in setting.outcomes), setting.means
        shown = {name: mean if finished > 1 else f"{mean.mean:.3f}" for name, mean in means.items()}
        rows.append([*setting.values.values(), finished, *(shown.get(name, "-") for name in names)])
    say("Each run's last evaluation: means across seeds [95% interval]")
    headings = [FIGURES.get(name) or name.replace("score/", "Against ", 1) for name in names]
    show_table([*varied, "Seeds", *headings], rows, numbers=(len(varied),))
    for comparison in result.comparisons:
        say(comparison.sentence)
    if len(result.comparisons) < len(result.settings) - 1:
        say(
            "Settings are compared only if they have the same rules, finished runs and evaluation opponents. "
            "For any other two, give their folders to dasolus compare, with -o for the rules."
        )
