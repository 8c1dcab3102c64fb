"""What a section opens with: which setting or run is better, or why that cannot be said."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .measuring import Section
from .rankings import Ranking, rank
from .sentences import Sentence


class Finding(NamedTuple):
    headline: Sentence
    details: list[Sentence]


class Verdict(NamedTuple):
    findings: list[Finding]
    limits: list[Sentence]  # What the findings leave out.
    settings: Ranking | None  # Only where a setting has several seeds, since it would otherwise repeat `runs`.
    runs: Ranking | None

    def as_json(self) -> dict[str, Any]:
        sentences = [each for finding in self.findings for each in (finding.headline, *finding.details)]
        return {
            "text": " ".join(map(str, sentences + self.limits)),
            "settings": self.settings and self.settings.as_json(),
            "runs": self.runs and self.runs.as_json(),
        }


def verdict_on(section: Section, is_only_section: bool) -> Verdict:
    played, shared = section.entrants, (section.game, section.seed, section.opponents)
    by_setting = [scored for group in section.groups if (scored := section.entrants_of(group.distinct))]
    singles = [(entrant.name, [entrant]) for scored in by_setting for entrant in scored]
    runs = rank(singles, *shared)
    settings = rank(played, *shared, of_settings=True) if any(len(seeds) > 1 for _, seeds in played) else None
    findings = []
    if settings:
        headline, *details = _ranked(settings, "setting")
        if lone := [label for label, seeds in played if len(seeds) == 1]:
            headline = Sentence("There is only one seed of {}, so this does not show which setting is better.", lone)
        findings.append(Finding(headline, details))
    if runs:
        headline, *details = _ranked(runs, "run")
        scope = _scope(len(by_setting), len(singles))
        findings.append(Finding(headline, [*details, *_head_to_head(section, runs), scope]))
    elif singles:
        findings.append(_lone_run(section, singles[0][0]))
    else:
        findings.append(Finding(Sentence("No run here has a checkpoint yet, so none could be scored or compared."), []))
    return Verdict(findings, list(_limits(section, is_only_section)), settings, runs)


def _ranked(ranking: Ranking, kind: str) -> Iterator[Sentence]:
    """The headline comes first."""
    lead, count = ranking.leads[0], len(ranking.leads) + 1
    leader, second, against = lead.a.name, lead.b.name, lead.against
    high, low, gap = f"{lead.a.score:.3f}", f"{lead.b.score:.3f}", f"a difference of {lead.difference.signed()}"
    if count == 2:
        if ranking.best:
            yield Sentence(f"The {kind} {{}} scores better than {{}}.", leader, second)
        else:
            yield Sentence(f"The games cannot tell which {kind} is better, {{}} or {{}}.", leader, second)
        yield Sentence(f"Against {{}}, {{}} scored {high} and {{}} scored {low}: {gap}.", against, leader, second)
    else:
        if ranking.best:
            yield Sentence(f"The {kind} {{}} scores best of the {count}.", leader)
        else:
            yield Sentence(f"The games cannot tell which of the {count} {kind}s is best.")
        yield Sentence(
            f"Against {{}}, the highest scores are {high} by {{}} and {low} by {{}}: {gap}.", against, leader, second
        )
        if len(ranking.close) == count - 1:
            yield Sentence("The first is not clearly ahead of any other.")
        elif ranking.close:
            yield Sentence("The first is not clearly ahead of {}.", ranking.close)
            if ranking.behind:
                yield Sentence("It does score better than {}.", ranking.behind)
        yield Sentence("The highest of several scores tends to owe something to luck.")
    if not ranking.best:
        yield Sentence(f"More {'seeds or ' * (kind == 'setting')}games may tell.")
    # In Das an agent can outscore another and still be further from an equilibrium.
    if ranking.least_exploitable:
        yield Sentence(f"{{}} is the {'less' if count == 2 else 'least'} exploitable.", ranking.least_exploitable)


def _head_to_head(section: Section, runs: Ranking) -> Iterator[Sentence]:
    """The run that does best against the opponents can still lose to the other runs."""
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


def _lone_run(section: Section, name: str) -> Finding:
    details = []
    for match in section.scores[name].matches:
        score = match.overall.score
        outcome = (
            "It beats" if score.low > 0.5 else "It loses to" if score.high < 0.5 else "The games cannot tell it from"
        )
        details.append(Sentence(f"{outcome} {{}}, with a score of {score}.", match.opponent))
    return Finding(Sentence("There is no other run here to compare with {}.", name), details)


def _limits(section: Section, is_only_section: bool) -> Iterator[Sentence]:
    runs = [run for group in section.groups for run in group.distinct]
    if section.scores and (unsaved := [run.name for run in runs if not run.checkpoint]):
        yield Sentence("Left out for lack of a checkpoint: {}.", unsaved)
    if repeats := [name for group in section.groups for name in group.repeats]:
        yield Sentence("Left out for having the seed or the weights of another run: {}.", repeats)
    if unfinished := [run.name for run in runs if run.checkpoint and not run.finished]:
        yield Sentence(
            "Scored before the end of training, and so left out of every figure of a setting: {}.", unfinished
        )
    if not is_only_section:
        yield Sentence("The runs in other sections play by different rules, and cannot be compared with these.")
