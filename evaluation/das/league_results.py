"""A Das league's result, and how it is shown."""

from collections.abc import Iterator
from typing import Any

from ...core.tables import Part, Table, Tabular

SEASONS = ("spring", "summer", "fall", "winter")
CITIES = ("life", "blood", "gold", "tears")  # In the order of the seasons in which they hold their majors.


class League(Tabular, dict[str, Any]):
    """The result of `run_league`: a dict in the format `dasolus-league`, which shows its brackets and ranks."""

    def display(self, all_brackets: bool = False) -> Iterator[Part]:
        tournaments = self["tournaments"]
        last_majors = [each for each in tournaments if each["major"] and each["year"] == self["years"]]
        for tournament in tournaments if all_brackets or not last_majors else last_majors:
            yield from _bracket_lines(tournament)
        if self["years"]:
            champions = {
                (each["year"], each["season"], each["city"]): f"{each['champion'] or 'none'}{' *' * each['major']}"
                for each in tournaments
            }
            dates = [(year, season) for year in range(1, self["years"] + 1) for season in SEASONS]
            rows = [[*date, *(champions.get((*date, city), "-") for city in CITIES)] for date in dates]
            yield Table(["Year", "Champions (* major)", *(city.title() for city in CITIES)], rows, (0,))
        standing = [
            [p["name"], p["city"].title(), p["rank"].title(), sum(p["majors"].values()), p["titles"], p["top_threes"]]
            for p in self["players"]
        ]
        yield Table(["Player", "Guild", "Rank", "Majors", "Titles", "Top three"], standing, (3, 4, 5))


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
