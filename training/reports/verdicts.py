"""What a section opens with: which setting or run is better, or why that cannot be said."""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...envs.game import Game
from ...evaluation.comparisons import Comparison, Seeds, compare_results
from ...evaluation.intervals import exact_difference
from .sections import Section

_MOST_LISTED, _ROUNDING = 5, 1e-6


class Sentence:
    """Text with users' names in it. Each `{}` of the pattern takes a name, or a list of names."""

    def __init__(self, pattern: str, *names: str | Sequence[str]) -> None:
        self._pattern, self._names = pattern, [[each] if isinstance(each, str) else each for each in names]

    def __str__(self) -> str:
        return self._pattern.format(*(_listed(names, str) for names in self._names))

    def __html__(self) -> str:
        """Return it as HTML for Jinja. `bdi` keeps a right-to-left name from reordering its neighbours."""
        lists = (_listed(names, lambda name: f"<bdi>{escape(name)}</bdi>") for names in self._names)
        return escape(self._pattern, quote=False).format(*lists)


class Ranking(NamedTuple):
    """Which of several runs or settings is best, with allowance for picking the leader after seeing the scores."""

    leader: str
    best: str | None  # The leader, if it beats every other. Among equals that happens in at most 5% of reports.
    close: list[str]  # Those that the games cannot tell from the leader.
    behind: list[str]  # Those that it beats.
    least_exploitable: str | None  # If the figures are exact and single one out.
    leads: list[Comparison]  # Of the leader with each of the others, the runner-up first.

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "leads"}


class Verdict(NamedTuple):
    findings: list[list[Sentence]]  # Each starts with its headline.
    limits: list[Sentence]  # What the findings leave out.
    settings: Ranking | None  # Only where a setting has several seeds, since it would otherwise repeat `runs`.
    runs: Ranking | None

    def as_json(self) -> dict[str, Any]:
        return {
            "text": " ".join(str(each) for sentences in (*self.findings, self.limits) for each in sentences),
            "settings": self.settings and self.settings.as_json(),
            "runs": self.runs and self.runs.as_json(),
        }


def verdict_on(section: Section, is_only_section: bool) -> Verdict:
    """Rank a section's settings and its runs, and put that into words."""
    shared, findings = (section.game, section.seed, section.opponents), []
    by_setting = [scored for group in section.groups if (scored := section.results(group.distinct))]
    singles = [(each.name, [each]) for scored in by_setting for each in scored]
    lone = [label for label, seeds in section.settings if len(seeds) == 1]
    settings = rank(section.settings, *shared, of_settings=True) if len(lone) < len(section.settings) else None
    if settings:
        headline, *details = _ranked(settings, "setting", section.settings)
        if lone:
            headline = Sentence("There is only one seed of {}, so this does not show which setting is better.", lone)
        findings.append([headline, *details])
    if runs := rank(singles, *shared):
        scope = _scope(len(by_setting), len(singles))
        findings.append([*_ranked(runs, "run", singles), *_head_to_head(section, runs), scope])
    elif singles:
        findings.append(list(_lone_run(section, singles[0][0])))
    elif any(run.checkpoint for run in section.runs):
        findings.append([Sentence("No games were played, so the runs are not compared.")])
    else:
        findings.append([Sentence("No run here has a checkpoint yet, so none could be scored or compared.")])
    return Verdict(findings, list(_limits(section, is_only_section)), settings, runs)


def rank(
    candidates: Sequence[Seeds], game: Game, seed: int, against: list[str], of_settings: bool = False
) -> Ranking | None:
    """Compare the highest scorer with each of the others. Return None for fewer than two."""
    if len(candidates) < 2:
        return None
    leader, *others = sorted(candidates, key=lambda each: -float(np.mean([seed.scores for seed in each[1]])))
    leads = [compare_results(leader, other, game, seed, against, of_settings) for other in others]
    close = [lead.b.name for lead in leads if lead.better != "a"]
    # Without a best, a lead over some must hold for every pair that might have been picked (Bonferroni).
    behind = [lead.b.name for lead in leads if not close or _holds_among(math.comb(len(candidates), 2), lead)]
    are_exact = all(lead.exploitability_difference is not None for lead in leads)
    has_lone_seed = of_settings and any(len(seeds) == 1 for _, seeds in candidates)
    least = _least_exploitable(candidates) if are_exact and not has_lone_seed else None
    return Ranking(leader[0], None if close else leader[0], close, behind, least, leads)


def _holds_among(pairs: int, lead: Comparison) -> bool:
    # The fewest degrees of freedom behind the interval widen it the most, and so err towards saying nothing.
    degrees = min([lead.games // 2 + 1, *(len(side.agents) - 1 for side in (lead.a, lead.b) if len(side.agents) > 1)])
    widening = stdtrit(degrees, 1 - 0.025 / pairs) / stdtrit(degrees, 0.975)
    mean, low, _ = lead.difference
    return bool(mean > widening * (mean - low))


def _least_exploitable(candidates: Sequence[Seeds]) -> str | None:
    figures = [(name, [each.exploitability or 0.0 for each in seeds]) for name, seeds in candidates]
    (name, least), *others = sorted(figures, key=lambda each: float(np.mean(each[1])))
    return name if all(exact_difference(other, least).low > _ROUNDING for _, other in others) else None


def _ranked(ranking: Ranking, kind: str, candidates: Sequence[Seeds]) -> Iterator[Sentence]:
    """Put a ranking into words, the headline first."""
    lead, count = ranking.leads[0], len(ranking.leads) + 1
    leader, second, against = lead.a.name, lead.b.name, lead.against
    high, low, gap = f"{lead.a.score:.3f}", f"{lead.b.score:.3f}", f"a difference of {lead.difference.signed()}"
    if count == 2:
        if ranking.best:
            yield Sentence(f"The {kind} {{}} scores better than {{}}.", leader, second)
        else:
            yield Sentence(f"The games cannot tell which {kind} is better, {{}} or {{}}.", leader, second)
        yield Sentence(f"Against {{}}, {{}} scored {high} and {{}} scored {low}: {gap}.", against, leader, second)
        yield from _what_is_averaged(lead, candidates)
    else:
        if ranking.best:
            yield Sentence(f"The {kind} {{}} scores best of the {count}.", leader)
        else:
            yield Sentence(f"The games cannot tell which of the {count} {kind}s is best.")
        yield Sentence(
            f"Against {{}}, the highest scores are {high} by {{}} and {low} by {{}}: {gap}.", against, leader, second
        )
        yield from _what_is_averaged(lead, candidates)
        if len(ranking.close) == count - 1:
            yield Sentence("The leader is not clearly ahead of any other.")
        elif ranking.close:
            yield Sentence("The leader is not clearly ahead of {}.", ranking.close)
            if ranking.behind:
                yield Sentence("It does score better than {}.", ranking.behind)
        yield Sentence("The highest of several scores tends to owe something to luck.")
    if not ranking.best:
        yield Sentence(f"More {'seeds or ' * (kind == 'setting')}games may tell.")
    # In Das an agent can outscore another and still be further from an equilibrium.
    if ranking.least_exploitable:
        yield Sentence(f"{{}} is the {'less' if count == 2 else 'least'} exploitable.", ranking.least_exploitable)


def _what_is_averaged(lead: Comparison, candidates: Sequence[Seeds]) -> Iterator[Sentence]:
    """Say what the two scores are means of, and give the score against each of a few opponents."""
    has_seeds, opponents = len(lead.a.agents) > 1 or len(lead.b.agents) > 1, len(lead.against)
    if over := ["seeds"] * has_seeds + [f"the {opponents} opponents"] * (opponents > 1):
        yield Sentence(f"These are means over {' and over '.join(over)}.")
    for name in (lead.a.name, lead.b.name) if 1 < opponents <= _MOST_LISTED else ():
        scores = np.mean([seed.scores for seed in dict(candidates)[name]], axis=(0, 2))
        each = _listed([f"{score:.3f} against {{}}" for score in scores], str)
        yield Sentence(f"{{}} scored {each}.", name, *lead.against)


def _head_to_head(section: Section, runs: Ranking) -> Iterator[Sentence]:
    """Say so if the run that does best against the opponents loses to other runs."""
    if runs.best and section.cross_table:
        table, own = section.cross_table.table, section.rated_name(runs.best)
        matches = {name: table.get((own, section.rated_name(name))) for name in runs.behind}
        if winners := [name for name, tally in matches.items() if tally is not None and tally.score.high < 0.5]:
            yield Sentence("Head to head, though, {} loses to {}.", runs.best, winners)


def _scope(settings: int, runs: int) -> Sentence:
    if settings == 1:
        return Sentence("These runs share one setting, so this says nothing about settings.")
    if settings == runs:
        return Sentence(
            "Each setting has one run, so this compares the runs, and does not show which setting is better."
        )
    return Sentence("This compares single runs, and not their settings.")


def _lone_run(section: Section, name: str) -> Iterator[Sentence]:
    yield Sentence("There is no other run here to compare with {}.", name)
    for match in section.scores[name].matches:
        _, low, high = score = match.overall.score
        outcome = "It beats" if low > 0.5 else "It loses to" if high < 0.5 else "The games cannot tell it from"
        yield Sentence(f"{outcome} {{}}, with a score of {score}.", match.opponent)


def _limits(section: Section, is_only_section: bool) -> Iterator[Sentence]:
    runs = [run for group in section.groups for run in group.distinct]
    if section.scores and (unsaved := [run.name for run in runs if not run.checkpoint]):
        yield Sentence("Left out for lack of a checkpoint: {}.", unsaved)
    if repeats := [name for group in section.groups for name in group.repeats]:
        yield Sentence("Left out for having the seed or the weights of another run: {}.", repeats)
    if unfinished := [run.name for run in runs if run.name in section.scores and not run.finished]:
        yield Sentence(
            "Scored before the end of training, and so left out of every figure of a setting: {}.", unfinished
        )
    if not is_only_section:
        yield Sentence("The runs in other sections play by different rules, and cannot be compared with these.")


def _listed(names: Sequence[str], written: Callable[[str], str]) -> str:
    shown = names if len(names) <= _MOST_LISTED else names[: _MOST_LISTED - 1]
    *first, last = [*map(written, shown), *([f"{len(names) - len(shown)} more"] if len(shown) < len(names) else [])]
    return f"{', '.join(first)} and {last}" if first else last
