"""Das's solutions and leagues as text."""

from typing import Any

import numpy as np

from ..agents.faults import changed_options
from ..core.console import say
from ..envs.das.rules import NONE
from ..envs.das.text import column_names
from ..evaluation.das.exact import DasSolution
from ..evaluation.das.leagues import CITIES, SEASONS
from .output import show_table


def _patron_names(solution: DasSolution) -> dict[int, str]:
    options = solution.game.options
    return dict(enumerate(column_names(options.tribe))) if options.patrons else {NONE: "none"}


def _signed(value: float) -> str:
    return f"{round(value, 4) + 0.0:+.4f}"


def solution_json(solution: DasSolution, pairs: list[tuple[int, int]], against: str | None) -> dict[str, Any]:
    names = _patron_names(solution)
    return {
        "game_options": solution.game.all_option_values(),
        "against": against,
        "value": solution.value,
        "note": solution.note,
        "values": list(solution.values),
        "patron_values": solution.patron_values.tolist(),
        "wilds": solution.wilds(),
        "mixes": [
            {
                "host_patron": names[host].lower(),
                "guest_patron": names[guest].lower(),
                "host": solution.mixes(0, host, guest),
                "guest": solution.mixes(1, guest, host),
            }
            for host, guest in pairs
        ],
    }


def show_solution(solution: DasSolution, pairs: list[tuple[int, int]], against: str | None) -> None:
    names, (host_value, guest_value) = _patron_names(solution), solution.values
    say(f"{f'Best response to {against}' if against else 'Equilibrium'} in Das{changed_options(solution.game)}")
    say(f"Value: {_signed(host_value)} as host, {_signed(guest_value)} as guest ({solution.note})")
    if wilds := solution.wilds():
        values = [[name, *map(_signed, row)] for name, row in zip(names.values(), solution.patron_values, strict=True)]
        show_table(["Host's value: its patron \\ the guest's", *names.values()], values, numbers=range(1, 6))
        choices = [
            ("host", "", wilds["host"]),
            *(("guest", name, c) for name, c in zip(names.values(), wilds["guest"], strict=True)),
        ]
        taken = [
            [who, given, " or ".join(names[int(c)] for c in np.flatnonzero(probs))] for who, given, probs in choices
        ]
        show_table(["On a wild", "Host's patron", "Takes"], taken)
    for host, guest in pairs:
        for seat, own, opposing in ((0, host, guest), (1, guest, host)):
            who = solution.game.seat_names[seat]
            say(f"The {who}'s layouts" + (f", patron {names[own]} against {names[opposing]}" if own != NONE else ""))
            _show_mixes(solution, solution.mixes(seat, own, opposing))
    if len(names) > 1 and len(pairs) == 1:
        say("For other patrons, add for example --patrons blood,death or --patrons all")


def _show_mixes(solution: DasSolution, mixes: list[dict[str, Any]]) -> None:
    """A seal leader has a mix for everything that it can sense."""
    headings = ["Sensed, from the opponent's left"] * (len(mixes) > 1)
    rows = [
        [
            *[" ".join(str(tile or "?") for tile in mix["sensed"]) * (index == 0)] * len(headings),
            f"{layout['probability']:.2%}",
            *layout["tiles"],
            ", ".join(layout["plays"]),
        ]
        for mix in mixes
        for index, layout in enumerate(mix["layouts"])
    ]
    columns = [*headings, "How often", *column_names(solution.game.options.tribe), "Named plays"]
    show_table(columns, rows, numbers=range(len(headings), len(columns) - 1))


def _series_line(series: dict[str, Any], undecided: str) -> str:
    tally = "wins {} : {}, points {} : {}".format(*series["wins"], *series["points"])
    return f"    {series['host']} v {series['guest']} ({tally}) -> {series['winner'] or undecided}"


def _title(tournament: dict[str, Any]) -> str:
    if tournament["year"] is None:
        return f"{tournament['city'].title()} tournament"
    kind = "major" if tournament["major"] else "seasonal"
    return f"Year {tournament['year']}, {tournament['season']}: {tournament['city'].title()} {kind}"


def _bracket_lines(tournament: dict[str, Any]) -> list[str]:
    lines = [f"{_title(tournament)}, {len(tournament['seeds'])} players"]
    for number, played in enumerate(tournament["rounds"], 1):
        lines.append(f"  Round {number}" + (f" (bye: {played['bye']})" if played["bye"] else ""))
        lines += [_series_line(match, "both lose") for match in played["matches"]]
    for key, label, undecided in (("third_place", "Third place", "both lose"), ("final", "Final", "drawn")):
        if tournament[key]:
            lines += [f"  {label}", _series_line(tournament[key], undecided)]
    return [*lines, f"  Champion: {tournament['champion'] or 'none'}", ""]


def show_league(result: dict[str, Any], all_brackets: bool) -> None:
    tournaments = result["tournaments"]
    last_majors = [each for each in tournaments if each["major"] and each["year"] == result["years"]]
    for tournament in tournaments if all_brackets or not last_majors else last_majors:
        say(*_bracket_lines(tournament))
    if result["years"]:
        champions = {(each["year"], each["season"], each["city"]): each for each in tournaments}

        def cell(year: int, season: str, city: str) -> str:
            held = champions.get((year, season, city))
            return "-" if held is None else f"{held['champion'] or 'none'}{' *' * held['major']}"

        dates = [(year, season) for year in range(1, result["years"] + 1) for season in SEASONS]
        rows = [[*date, *(cell(*date, city) for city in CITIES)] for date in dates]
        show_table(["Year", "Champions (* major)", *(city.title() for city in CITIES)], rows, numbers=(0,))
    standing = [
        [p["name"], p["city"].title(), p["rank"].title(), sum(p["majors"].values()), p["titles"], p["top_threes"]]
        for p in result["players"]
    ]
    show_table(["Player", "Guild", "Rank", "Majors", "Titles", "Top three"], standing, numbers=(3, 4, 5))
