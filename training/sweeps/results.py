"""What the runs of a sweep reached, and how its settings compare."""

import codecs
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...agents.checkpoints import read_description, read_tensors, weights_in
from ...agents.rosters import given_name
from ...core.concurrency import torch_threads
from ...core.errors import InputError, advice
from ...core.files import check_output_file, check_output_folder, json_text, starts_document, wrap, write_atomically
from ...core.rng import derive_seed
from ...core.tables import Part, Table, Tabular
from ...evaluation.comparisons import Comparison, compare_with_first
from ...evaluation.exporting import csv_text
from ...evaluation.grades import FIGURES
from ...evaluation.intervals import Estimate
from ...evaluation.report import evaluate
from ...evaluation.runner import AgentResults
from ...evaluation.seed_sets import Group, SavedRun, across_seeds
from ..run_folder import METRICS, check_is_run, read_metrics
from .jobs import describe
from .plan import Plan, Setting

JSON, CSV = "results.json", "results.csv"
_FORMAT, _FORMAT_VERSION = "dasolus-sweep-results", 1
# Not the games of any run's own evaluations, which differ by its seed.
_SEED = derive_seed(0, "comparing a sweep's settings")


class Figures(dict[str, float]):
    """A run's figures by name. `estimates` has them with the intervals over their games."""

    estimates: dict[str, Estimate]
    widest_return: float  # In its game, and so the most that its exploitability can be.


class Outcome(NamedTuple):
    """What one run of a sweep reached.

    Attributes:
        run: Its folder.
        seed: Its seed.
        figures: The scores and exact figures of its last evaluation, by name. Empty if it failed.
        error: Why it failed, or None.
    """

    run: Path
    seed: int
    figures: Figures
    error: str | None


class SettingResult(NamedTuple):
    """The runs of one combination of values in a sweep.

    Attributes:
        values: By key, those that were varied.
        outcomes: One for each seed.
    """

    values: dict[str, Any]
    outcomes: list[Outcome]

    @property
    def means(self) -> dict[str, Estimate]:
        """Each figure's mean and interval, across the seeds that finished. One seed leaves the whole range."""
        finished = [outcome.figures for outcome in self.outcomes if outcome.error is None]
        return {
            name: across_seeds(
                name, [each.estimates[name] for each in finished if name in each], finished[0].widest_return
            )
            for name in dict.fromkeys(name for each in finished for name in each)
        }


@dataclass(frozen=True, repr=False)
class Sweep(Tabular):
    """The result of `sweep` or `resume_sweep`.

    Attributes:
        folder: Holds the runs, `results.json` and `results.csv`.
        settings: One for each combination of values.
        comparisons: Of each later setting with the first.
    """

    folder: Path
    settings: list[SettingResult]
    comparisons: list[Comparison] = field(default_factory=list)

    @property
    def outcomes(self) -> list[Outcome]:
        """Those of all the runs, setting by setting."""
        return [outcome for setting in self.settings for outcome in setting.outcomes]

    @property
    def figure_names(self) -> list[str]:
        """The names of the figures that any run has."""
        return list(dict.fromkeys(name for outcome in self.outcomes for name in outcome.figures))

    def display(self) -> Iterator[Part]:
        names, varied, rows = self.figure_names, list(self.settings[0].values), []
        for setting in self.settings:
            finished = sum(outcome.error is None for outcome in setting.outcomes)
            shown = {name: mean if finished > 1 else f"{mean.mean:.3f}" for name, mean in setting.means.items()}
            rows.append([*setting.values.values(), finished, *(shown.get(name, "-") for name in names)])
        yield "Each run's last evaluation: means across seeds [95% interval]"
        headings = [FIGURES.get(name) or name.replace("score/", "Against ", 1) for name in names]
        yield Table([*varied, "Seeds", *headings], rows, (len(varied),))
        yield from (comparison.sentence for comparison in self.comparisons)
        if len(self.comparisons) < len(self.settings) - 1:
            how = advice("compare, with game_options=", "dasolus compare, with -o")
            yield (
                "Settings are compared only if they have the same rules, finished runs and evaluation opponents. For "
                f"any other two, give their folders to {how} for the rules."
            )

    def as_json(self) -> dict[str, Any]:
        """Return the content of `results.json`, as a dict in the format `dasolus-sweep-results`."""
        settings = [
            {
                "values": setting.values,
                "means": {name: mean.as_json() for name, mean in setting.means.items()},
                "runs": [outcome._asdict() | {"run": self._within(outcome.run)} for outcome in setting.outcomes],
            }
            for setting in self.settings
        ]
        comparisons = [comparison.as_json() for comparison in self.comparisons]
        return wrap({"settings": settings, "comparisons": comparisons}, _FORMAT, _FORMAT_VERSION)

    def _rows(self) -> Iterator[Sequence[object]]:
        names = self.figure_names
        yield "run", *self.settings[0].values, "seed", *names, "error"
        for setting in self.settings:
            values = [json.dumps(each) if isinstance(each, dict | list) else each for each in setting.values.values()]
            for run, seed, figures, error in setting.outcomes:
                yield self._within(run), *values, seed, *map(figures.get, names), error

    def _within(self, run: Path) -> str:
        return run.relative_to(self.folder).as_posix()


def read_run(folder: Path, trust_code: bool) -> SavedRun:
    """Read a run with its metrics, and refuse one that is damaged. Without a checkpoint, its steps are those logged."""
    check_is_run(folder)
    run, metrics = SavedRun.read(folder, trust_code), read_metrics(folder)
    for number, row in enumerate(metrics, 1):
        shown = [value for name, value in row.items() if name.startswith(("seconds", "score", *FIGURES))]
        if not all(isinstance(value, int | float) and math.isfinite(value) for value in shown):
            raise InputError(f"{folder / METRICS}, row {number} has a figure that is not a number")
    for weights in weights_in(run.checkpoint) if run.checkpoint else ():
        read_tensors(weights, read_description(weights.parent))
    return replace(run, metrics=metrics, steps=metrics[-1]["steps"] if metrics and not run.checkpoint else run.steps)


def estimates_in(row: Mapping[str, Any]) -> dict[str, Estimate]:
    """Return the scores and exact figures in a row of metrics, with the intervals over their games."""
    return {
        name: Estimate(value, *(row.get(name.replace("score/", f"score_{end}/", 1), value) for end in ("low", "high")))
        for name, value in row.items()
        if name in FIGURES or name.startswith("score/")
    }


def write_results(folder: Path, plan: Plan, errors: dict[Path, str], trust_code: bool) -> Sweep:
    """Read the runs that have no error yet, compare the settings, and write the results. Adds to `errors`."""
    settings = plan.settings(folder)
    groups = [_read_group(setting, errors, trust_code) for setting in settings]
    figures = {run.folder: _last_figures(run) for group in groups for run in group.runs}

    def outcome(seed: int, run: Path) -> Outcome:
        return Outcome(run, seed, Figures() if run in errors else figures[run], errors.get(run))

    def write(comparisons: list[Comparison]) -> Sweep:
        results = [SettingResult(each.values, [outcome(*item) for item in each.runs.items()]) for each in settings]
        result = Sweep(folder, results, comparisons)
        check_results_files(folder)
        write_atomically(folder / JSON, json_text(result.as_json()))
        write_atomically(folder / CSV, csv_text(result._rows()))
        return result

    write([])  # Now, so that a fault in the games that follow loses nothing.
    with torch_threads(1):  # So that the result does not depend on the machine's cores.
        return write(list(_compare(groups, errors, trust_code)))


def check_results_files(folder: Path) -> None:
    # Only the start of a long header is read.
    header = re.compile(b"(%b)?" % codecs.BOM_UTF8 + rb"run,((.*,)?seed,(.*,)?error\r?\n|.{4000,}\Z)")
    check_output_folder(folder)
    check_output_file(folder / JSON, "a sweep's results", partial(starts_document, [_FORMAT]))
    check_output_file(folder / CSV, "a sweep's results", header.match)


def _read_group(setting: Setting, errors: dict[Path, str], trust_code: bool) -> Group:
    """Read the runs of one setting. One that was extended past the others is no seed of it."""
    runs = []
    for folder in (each for each in setting.runs.values() if each not in errors):
        try:
            run = read_run(folder, trust_code)
            if (logged := run.metrics[-1]["steps"] if run.metrics else 0) < run.steps:
                # An earlier evaluation would pass for the last.
                raise InputError(f"{folder / METRICS} ends after {logged:,} steps, but was saved after {run.steps:,}")
            runs.append(replace(run, name=f"{folder.parent.name}/{folder.name}"))
        except (InputError, OSError) as error:
            errors[folder] = str(error)
    least = min((run.config["total_steps"] for run in runs), default=0)
    for run in runs:
        if run.config["total_steps"] > least:
            errors[run.folder] = (
                f"it was extended to {run.config['total_steps']:,} steps, and another seed has {least:,}: "
                "extend them all, or move it away to have that seed trained again"
            )
    label = ", ".join(f"{key}={value}" for key, value in setting.values.items())
    return Group([run for run in runs if run.folder not in errors], label)


def _last_figures(run: SavedRun) -> Figures:
    estimates = next(filter(None, map(estimates_in, reversed(run.metrics))), {})
    figures = Figures({name: estimate.mean for name, estimate in estimates.items()})
    figures.estimates, figures.widest_return = estimates, run.game.widest_return
    return figures


def _compare(groups: list[Group], errors: dict[Path, str], trust_code: bool) -> Iterator[Comparison]:
    """Compare each setting with the first that has the same rules, by games against that one's evaluation opponents."""
    by_rules = defaultdict(list)
    for group in groups:
        if group.seeds and group.seeds[0].config["evaluation"]["against"]:
            by_rules[json.dumps(group.seeds[0].game.as_json())].append(group)
    for comparable in (each for each in by_rules.values() if len(each) > 1):
        first, sides = comparable[0].seeds[0], list[tuple[str, list[AgentResults]]]()
        against, games = first.config["evaluation"]["against"], first.config["evaluation"]["games"]
        for group in comparable:
            sides.append((group.label, results := []))
            for run in group.seeds:
                try:
                    report = evaluate(
                        run.folder,
                        against,
                        games=games,
                        seed=_SEED,
                        trust_code=trust_code,
                        exploitability=run.is_graded,
                    )
                    results.append(report.results(run.name))
                except Exception as error:
                    errors[run.folder] = f"in the games that compare the settings, {describe(error)}"
        yield from compare_with_first(sides, first.game, _SEED, list(map(given_name, against)))
