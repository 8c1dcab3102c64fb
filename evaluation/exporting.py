"""Results as JSON and CSV files."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..agents.chat.agent import Usage
from ..core.errors import InputError
from ..core.files import user_path, write_atomically
from ..core.outputs import check_output_file, starts_document
from .cells import FORMULA_STARTS, encodable
from .matches import BothSeats
from .report import FORMAT as REPORT_FORMAT
from .report import Report
from .round_robins import FORMAT as ROUND_ROBIN_FORMAT
from .round_robins import RoundRobin

EVALUATION_FORMATS = REPORT_FORMAT, ROUND_ROBIN_FORMAT  # One command writes both, so either replaces the other.
_CSV_START = re.compile(rb"\W*agent,(opponent,seat,wins|elo,elo_low),")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    lines = []
    for row in rows:
        line = io.StringIO()
        # The writer quotes only the characters of its own line ending, and the default has both.
        csv.writer(line).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple(FORMULA_STARTS)) else cell for cell in row
        )
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return encodable("".join(lines))


def as_csv(result: Report | RoundRobin) -> str:
    """Return a result as CSV text.

    Args:
        result: A report gives a row for each opponent and seat, and a round robin one for each agent.
    """
    if not isinstance(result, Report | RoundRobin):
        raise InputError(f"only a Report or a RoundRobin can be written as CSV, not a {type(result).__name__}")
    return csv_text(_match_rows(result) if isinstance(result, Report) else _standing_rows(result))


def check_results_file(
    path: str | os.PathLike[str],
    formats: Sequence[str],
    suffixes: Sequence[str] | None = (".json",),
    overwrite: bool = False,
) -> Path:
    """Check where results will go. An existing file must hold JSON in one of the `formats`, or one of our CSVs."""
    path = user_path(path)
    if suffixes and (path.suffix.lower() not in suffixes or os.path.isdir(path)):
        raise InputError(f"cannot write results to {path}: name a file that ends in {' or '.join(suffixes)}")
    is_ours = _CSV_START.match if suffixes and path.suffix.lower() == ".csv" else partial(starts_document, formats)
    check_output_file(path, "earlier results of this kind", is_ours, overwrite)
    return path


def export(result: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a result as JSON or CSV.

    Args:
        result: From `evaluate` or `round_robin` or, for JSON alone, from `compare` or `benchmark`.
        path: A `.json` or a `.csv` file. One that exists must hold earlier results of this kind.
        overwrite: Replace an existing file whatever it holds.
    """
    if not hasattr(result, "as_json") or "format" not in (document := result.as_json()):
        raise InputError(
            f"export takes the result of evaluate, round_robin, compare or benchmark, not a {type(result).__name__}"
        )
    formats = EVALUATION_FORMATS if document["format"] in EVALUATION_FORMATS else [document["format"]]
    path = check_results_file(path, formats, (".json", ".csv"), overwrite)
    is_csv = path.suffix.lower() == ".csv"
    write_atomically(path, as_csv(result) if is_csv else json.dumps(document, indent=2, allow_nan=False) + "\n")


def _match_rows(report: Report) -> Iterable[Sequence[object]]:
    scores = "wins", "draws", "losses", "score", "score_low", "score_high", "mean_return"
    both_seats = [f"won_both_seats_{who}" for who in BothSeats._fields]
    counted = Usage._fields * any(match.usage for match in report.matches)
    yield "agent", "opponent", "seat", *scores, "margin", "margin_low", "margin_high", *both_seats, *counted
    for match in report.matches:
        for seat, tally in (("both", match.overall), ("player_0", match.in_seat(0)), ("player_1", match.in_seat(1))):
            counts, twice = (tally.wins, tally.draws, tally.losses), tally.won_both_seats or [None] * len(both_seats)
            usage = match.usage[0] if match.usage and seat == "both" else [None] * len(counted)
            figures = *counts, *tally.score, tally.mean_return, *tally.margin, *twice, *usage
            yield report.agent, match.opponent, seat, *figures


def _standing_rows(result: RoundRobin) -> Iterable[Sequence[object]]:
    names = [standing.name for standing in result.best_first]
    figures = "elo", "elo_low", "elo_high", "open_ended", "score", "score_low", "score_high", "exploitability"
    yield "agent", *figures, *(f"against {name}" for name in names), *Usage._fields * bool(result.usage)
    for name, elo, open_ended, score, grade in result.best_first:
        scores = [None if opponent == name else result.table[name, opponent].score.mean for opponent in names]
        yield (
            name,
            *elo,
            open_ended,
            *score,
            grade and grade.value,
            *scores,
            *(result.usage.get(name, Usage()) if result.usage else ()),
        )
