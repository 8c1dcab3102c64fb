"""The value of `small` and its equilibrium's lie rate against `lie_cost`, beside what the tuned learners reach."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dasolus.evaluation import policy_of, solve
from dasolus.training import Sweep

from .common import REPORTING_SEED, markdown_table
from .small_learning import CONTENDERS, ONLY_AT_THE_END, fresh_runs, label_axes, parser_for, swept, tuned

SOLVED_COSTS, LEARNED_COSTS = np.linspace(0, 1.1, 56), [0.0, 0.3, 0.6, 1.0]
_LONGER = ["total_steps=8e6", "learner.average_rate=0.03"]
LONG_RUNS = {"ppo": _LONGER, "magnet": [*_LONGER, "ppo.magnet_weight=0.2"]}


def exact(cost: float) -> tuple[float, float]:
    """Return the value, and the equilibrium's lie rate, which is NaN if Bright does not ask."""
    solution = solve("dubh_solus", scenario="small", lie_cost=cost)
    lies, answers = solution.tree.lies(solution.policy)
    return solution.value, lies / answers if answers else np.nan


def at_costs(out: Path, label: str, folder: str, costs: list[float], *overrides: str) -> Sweep:
    settings = [*tuned(out, label), *overrides, ONLY_AT_THE_END]
    return swept(out / label / folder, settings, [REPORTING_SEED], {"game_options.lie_cost": costs})


def learned(out: Path) -> Iterator[tuple[str, dict[str, str], list[tuple[float, float, float]]]]:
    """Yield each learner's name and look, and at each cost its value, lie rate and exploitability."""
    for label, own in CONTENDERS.items():
        free, paying = fresh_runs(out, label), at_costs(out, label, "lie_costs", LEARNED_COSTS[1:])
        series = {(own.name, "none"): [free.outcomes[0], *paying.outcomes]}
        if label in LONG_RUNS:
            longer = at_costs(out, label, "longer", LEARNED_COSTS, *LONG_RUNS[label])
            series[f"{own.name}, longer", "full"] = longer.outcomes
        for (name, fill), outcomes in series.items():
            reached = []
            for cost, outcome in zip(LEARNED_COSTS, outcomes, strict=True):
                value = solve("dubh_solus", scenario="small", lie_cost=cost).tree.value(policy_of(outcome.run))
                reached.append((value, outcome.figures["lie_rate"], outcome.figures["exploitability"]))
            yield name, {"color": own.colour, "marker": own.marker, "fillstyle": fill}, reached


def main() -> None:
    given = parser_for(__doc__).parse_args()
    figure = Figure(figsize=(9, 4.3), layout="constrained")
    values, rates = figure.subplots(1, 2)
    solved = np.array([exact(cost) for cost in SOLVED_COSTS])
    values.plot(SOLVED_COSTS, solved[:, 0], color="black", label="The equilibrium")
    rates.plot(SOLVED_COSTS[1:], solved[1:, 1], color="black")  # Free lies have no one rate.
    truthful = solve("dubh_solus", scenario="small", dark_may_lie=False).value
    values.axhline(truthful, color="#666666", linestyle=":", label="If Dark cannot lie")
    rows = [["The equilibrium", *("{:.3f}, {:.3f}".format(*exact(cost)) for cost in LEARNED_COSTS)]]
    for name, look, reached in learned(given.out):
        rows.append([name, *("{:.3f}, {:.3f}, {:.3f}".format(*each) for each in reached)])
        for axes, points in zip((values, rates), np.transpose(reached), strict=False):
            axes.plot(LEARNED_COSTS, points, linestyle="", markeredgewidth=1.5, label=name, **look)
    label_axes(values, "lie_cost", "Bright's expected return")
    label_axes(rates, "lie_cost", "The false share of Dark's answers")
    figure.legend(*values.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(given.pictures / "lie_costs.png", dpi=120)
    print(markdown_table(["Value, lie rate and exploitability at a cost of", *map(str, LEARNED_COSTS)], rows))


if __name__ == "__main__":
    main()
