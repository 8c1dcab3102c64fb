"""Responders and sweeps as text."""

from ...agents.faults import changed_options
from ...core.console import say
from ...training import Exploitation, Sweep
from ...training.responder_choice import TRAINED
from ..output import show_table


def show_exploitation(result: Exploitation) -> None:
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
        say(f"Exploitability: {result.exact.value:.4f} ({result.exact.note})")


def show_sweep(result: Sweep) -> None:
    names, varied, rows = result.figure_names, list(result.settings[0].values), []
    for setting in result.settings:
        finished, means = sum(outcome.error is None for outcome in setting.outcomes), setting.means
        shown = {name: mean if finished > 1 else f"{mean.mean:.3f}" for name, mean in means.items()}
        rows.append([*setting.values.values(), finished, *(shown.get(name, "-") for name in names)])
    say("Each run's last evaluation: means across seeds [95% interval]")
    headings = [name.replace("score/", "Against ", 1) if "/" in name else name.title() for name in names]
    show_table([*varied, "Seeds", *headings], rows, numbers=(len(varied),))
    for comparison in result.comparisons:
        say(comparison.sentence)
    if len(result.comparisons) < len(result.settings) - 1:
        say(
            "Settings are compared only if they have the same rules, finished runs and evaluation opponents. "
            "For any other two, give their folders to dasolus compare, with -o for the rules."
        )
