"""Solutions of small games of Dubh Solus, as JSON and as text."""

from typing import Any

from ..agents.faults import changed_options
from ..core.console import say
from ..evaluation.dubh_solus.exact import TreeSolution
from ..evaluation.exact import grade_of
from ..evaluation.grades import FIGURES, Grade
from .output import show_table

_LEAST_SHOWN = 0.0005


def solution_json(solution: TreeSolution, against: str | None) -> dict[str, Any]:
    grade = grade_of(solution) if against else Grade(solution.exploitability, lie_rate=solution.lie_rate)
    return solution.game.as_json() | {
        "against": against,
        "value": solution.value,
        "note": solution.note,
        "values": list(solution.values),
        "num_states": solution.num_states,
        **dict.fromkeys(FIGURES) | grade.figures,
        "opening": solution.opening(),
    }


def show_solution(solution: TreeSolution, document: dict[str, Any]) -> None:
    game, against, (bright, dark) = solution.game, document["against"], solution.values
    say(
        f"{f'Best response to {against}' if against else 'Equilibrium'} in {game.title}{changed_options(game)}",
        f"Information states: {solution.num_states:,}",
        f"Value: {bright:+z.4f} as Bright, {dark:+z.4f} as Dark ({solution.note})",
    )
    if against:
        say(*(f"{FIGURES[key]} of {against}: {document[key]:z.4f}" for key in FIGURES if document[key] is not None))
    elif document["lie_rate"] is not None:
        say(f"Dark's lie rate: {document['lie_rate']:.1%}")
    rows = [
        [" ".join(map(str, mix["hand"])) * (index == 0), f"{choice['probability']:.1%}", choice["name"]]
        for mix in document["opening"]
        for index, choice in enumerate(mix["choices"])
        if choice["probability"] >= _LEAST_SHOWN
    ]
    show_table(["Bright's fire, water, earth, air", "How often", "Opens with"], rows, numbers=(1,))
