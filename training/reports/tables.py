"""A section's tables, with the meaning of each figure in them. The page and the LaTeX files both show these."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.tables import Table
from ...evaluation.dubh_solus import honesty, leaks
from ...evaluation.grades import FIGURES
from ...evaluation.intervals import Estimate, paired_difference
from ...evaluation.round_robins import RoundRobin
from ...evaluation.seed_sets import Group, SavedRun, across_seeds
from .groups import in_words
from .sections import Section

# By the figure's name in metrics and in JSON. In these, "it" is the run.
MEANINGS = {
    "exploitability": (
        "What a best response earns above the game's value, averaged over both seats. An equilibrium has 0. It is exact"
    ),
    "cost_of_honesty": "What it would lose as Dark, against a best response, if it had to tell the truth. It is exact",
    "lie_rate": "The false share of its answers. Coin flips give 0.5, so this alone is no evidence of deception",
    "questions_asked": "The questions that it put to its opponent",
    "answers_given": "The questions that its opponent put to it",
    "lies_proven": "Its answers that, by the game's end, are false for every hand that it could hold",
    "bits_revealed": (
        "What a game's answers say about its hand (mutual information), to a listener who knows how it answers but "
        "ignores how it moves. Always lying reveals as much as honesty, and coin flips reveal nothing"
    ),
    "scrambled_score_change": (
        "Its score when Bright hears coin flips in place of Dark's answers, minus its usual score on the same deals. "
        "Below 0, the answers helped it: as Bright by what it heard, and as Dark by misleading"
    ),
    "moves": "How far its moves in a game lower the entropy of its hand, for an opponent who knows its policy",
    "questions": "Likewise for the questions that it chooses to ask",
    "answers": "Likewise for its answers, beyond what its play had already shown",
    "left": "The entropy of its hand that remains, for that opponent",
}
_NONE = "-"
_SCORE = "Its share of wins, with a draw as half a win"
_MARGIN = "Its lead at a game's end, as reward=points would pay it: points in Das, star triangles in Dubh Solus"


class Cell(NamedTuple):
    """A cell with a remark or an interval, which the page sets in small type."""

    text: object
    note: str

    def __str__(self) -> str:
        return f"{self.text} {self.note}".strip()


@dataclass(frozen=True, repr=False)
class ExplainedTable(Table):
    """A table with the meaning of each kind of figure in it. Its first `labels` columns say what a row is about."""

    labels: int = 1
    meanings: Mapping[str, str] = field(default_factory=dict)


def tables_of(section: Section) -> dict[str, ExplainedTable]:
    """Return each table that the section has rows for, by the name of its file."""
    tables = {"runs": _runs(section)}
    if section.cross_table:
        tables |= {"settings": _settings(section), "comparisons": _comparisons(section), "scores": _scores(section)}
        tables |= {"ratings": _ratings(section.cross_table), "cross_table": _cross_table(section.cross_table)}
        tables |= {"honesty": _talk(section, honesty.LABELS), "leaks": _talk(section, leaks.LABELS)}
    return {name: table for name, table in tables.items() if table.rows}


def _interval(estimate: Estimate | None, form: str = "z.3f") -> Cell | str:
    if estimate is None:
        return _NONE
    if isinstance(estimate, leaks.Fixed):
        return Cell(f"{estimate.mean:g}", "by the rules")
    return Cell(f"{estimate.mean:{form}}", f"[{estimate.low:{form}}, {estimate.high:{form}}]")


def _figures(headings: list[str], rows: list[list[object]], meanings: dict[str, str], keys: int = 1) -> ExplainedTable:
    return ExplainedTable(headings, rows, range(keys, len(headings)), keys, meanings)


def _runs(section: Section) -> ExplainedTable:
    def cells(run: SavedRun, group: Group) -> Iterator[object]:
        repeated = group.repeats.get(run.name)
        yield Cell(run.name, f"(repeats {repeated}, and does not count as another seed)" if repeated else "")
        yield run.config["seed"]
        total, state = run.config["total_steps"], "stopped by a callback" if run.finished else "unfinished"
        notes = [f"of {total:,}, {state}"] * (run.steps < total) + ["(no checkpoint)"] * (not run.checkpoint)
        yield Cell(f"{run.steps:,}", " ".join(notes))
        yield f"{next((row['seconds'] for row in reversed(run.metrics) if row['steps'] <= run.steps), 0) / 60:.1f}"
        yield run.config["algorithm"]

    headings, rows = ["Run", "Seed", "Steps", "Minutes", "Learner", "What sets it apart"], []
    for group, apart in zip(section.groups, section.differences, strict=True):
        for run in group.runs:
            rows.append([*cells(run, group), (in_words(apart) or _NONE) if run is group.runs[0] else "as above"])
    meanings = {"Steps, minutes": "Its training up to its latest checkpoint, in the games' steps and by the clock"}
    if not any(section.differences):
        return ExplainedTable(headings[:-1], [row[:-1] for row in rows], (1, 2, 3), meanings=meanings)
    meanings[headings[-1]] = "The config's keys that differ between these runs, and that act in this one"
    return ExplainedTable(headings, rows, (1, 2, 3), meanings=meanings)


def _graded(section: Section) -> list[str]:
    """List the exact figures that any run has. The lie rate is left to the table of honesty."""
    found = {name for report in section.scores.values() if report.grade for name in report.grade.figures}
    return [name for name in FIGURES if name in found and name != "lie_rate"]


def _settings(section: Section) -> ExplainedTable:
    graded, rows = _graded(section), list[list[object]]()
    for label, seeds in section.settings if any(len(seeds) > 1 for _, seeds in section.settings) else ():
        means: list[Estimate | None] = []
        for scores in np.array([seed.scores for seed in seeds]).swapaxes(0, 1):
            # All seeds played the same deals, as in a comparison. A score is half of 1 plus the lead over the opponent.
            means.append(Estimate(*(np.array(paired_difference(2 * scores[:, None] - 1)) + 1) / 2))
        for name in graded:
            exact = [seed.grade.figures.get(name) if seed.grade else None for seed in seeds]
            by_seed = [Estimate(value, value, value) for value in exact if value is not None]
            is_whole = len(by_seed) == len(seeds)
            means.append(across_seeds(name, by_seed, section.game.widest_return) if is_whole else None)
        rows.append([label, len(seeds), *(f"{m.mean:z.3f}" if m and len(seeds) == 1 else _interval(m) for m in means)])
    headings = ["Setting", "Seeds", *(f"Against {name}" for name in section.opponents), *map(FIGURES.get, graded)]
    meanings = {
        "Seeds": "Its finished runs. Each figure is their mean, with an interval that covers the seeds and the deals. "
        "One seed gives no interval",
        "Against an opponent": _SCORE,
    }
    return _figures(list(map(str, headings)), rows, meanings | {FIGURES[name]: MEANINGS[name] for name in graded})


def _comparisons(section: Section) -> ExplainedTable:
    found = [each for each in section.comparisons if each.probability_of_improvement is not None]
    is_graded, rows = any(each.exploitability_difference for each in found), list[list[object]]()
    for each in found:
        gaps = [_interval(each.difference, "+z.3f"), _interval(each.margin_difference, "+z.2f")]
        gaps += [_interval(each.exploitability_difference, "+z.3f")] * is_graded
        seeds = f"{len(each.a.agents)} and {len(each.b.agents)}"
        rows.append([each.a.name, seeds, *gaps, f"{each.probability_of_improvement:.2f}"])
    meanings = {
        "Seeds": "Those of this setting, and those of the first",
        "Score": f"{_SCORE}, averaged over the opponents, minus the first setting's",
        "Mean margin": f"{_MARGIN}. This is its mean, minus the first setting's",
        **({"Exploitability": "Its exploitability minus the first setting's. Lower is better"} if is_graded else {}),
        "Probability of improvement": "The probability that a seed of this setting truly scores more than a seed of "
        "the first, each drawn from those that played. 0.5 is no difference",
    }
    return _figures([f"Minus {found[0].b.name}" if found else "", *meanings], rows, meanings)


def _scores(section: Section) -> ExplainedTable:
    graded, rows = _graded(section), list[list[object]]()
    for name, report in section.scores.items():
        played = [(_interval(each.overall.score), _interval(each.overall.margin, "+z.1f")) for each in report.matches]
        exact = [f"{report.grade.figures[key]:z.4f}" if report.grade else _NONE for key in graded]
        rows.append([name, *(cell for pair in played for cell in pair), *exact])
    against = [heading for name in section.opponents for heading in (f"Against {name}", "Mean margin")]
    exact_meanings = {FIGURES[name]: MEANINGS[name] for name in graded}
    meanings = {"Against an opponent": _SCORE, "Mean margin": _MARGIN} | exact_meanings
    return _figures(["Run", *against, *exact_meanings], rows, meanings)


def _ratings(result: RoundRobin) -> ExplainedTable:
    rows = list[list[object]]()
    for name, elo, open_ended, score, _ in result.best_first:
        rating = Cell("0", "(anchor)") if name == result.anchor else _interval(elo, "+z.0f")
        rows.append([Cell(name, "*" * open_ended), rating, _interval(score)])
    meanings = {
        "Elo": "Its Bradley-Terry rating above the anchor's. A lead of 100 predicts a score of 0.64, and 400 of 0.91",
        "Score": f"{_SCORE}, over all the other agents here",
    }
    if any(standing.open_ended for standing in result.standings):
        meanings["*"] = "One side took every point, so the true gap to the anchor may be any size"
    return _figures(["Agent", "Elo", "Score"], rows, meanings)


def _cross_table(result: RoundRobin) -> ExplainedTable:
    names = [standing.name for standing in result.best_first]
    rows: list[list[object]] = [
        [name, *(_interval(None if other == name else result.table[name, other].score) for other in names)]
        for name in names
    ]
    return _figures(["Agent", *names], rows, {"Against an opponent": f"{_SCORE}. The opponent heads the column"})


def _talk(section: Section, labels: Mapping[str, str]) -> ExplainedTable:
    keys = section.talk_figures(labels)
    by_seat = [[section.talk(key, seat) for key in keys] for seat in (0, 1)]
    rows: list[list[object]] = [
        [name, side.title(), *(_interval(by_run.get(name), "z.2f") for by_run in figures)]
        for name in (section.honesty if keys else ())
        for side, figures in zip(section.game.seat_names, by_seat, strict=True)
    ]
    meanings = {labels[key]: MEANINGS[key] for key in keys}
    headings = ["Run", "Seat", *meanings]
    if any(_NONE in row for row in rows):
        meanings["A dash"] = "It could not be measured, as when no question was put to it"
    return _figures(headings, rows, meanings, keys=2)
