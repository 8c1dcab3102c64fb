"""How much of the exact exploitability in `small` is found by the responders that the full game also has."""

from typing import Any

from dasolus.agents.checkpoints import list_checkpoints
from dasolus.agents.dubh_solus.roster import ROSTER
from dasolus.training import exploit

from .common import REPORTING_SEED, markdown_table
from .small_learning import fresh_runs, parser_for

_NAMED = [name for name, entry in ROSTER.items() if not entry.only_if_solvable]
RESPONDERS: dict[str, dict[str, Any]] = {
    "trained": {"responders": "trained", "games": 40_000},
    "trained_briefly": {"responders": "trained", "steps": 150_000, "games": 40_000},
    "posterior_search": {"responders": "posterior_search", "games": 4000},
    "named": {"responders": _NAMED, "games": 4000},
}


def main() -> None:
    out = parser_for(__doc__).parse_args().out
    saved = list_checkpoints(fresh_runs(out, "magnet").outcomes[0].run)
    agents: dict[str, Any] = {
        "random": "random",
        "pretrained_2": "pretrained_2",
        "under_way": saved[len(saved) // 2],
        "end": saved[-1],
    }
    game: dict[str, Any] = {"game": "dubh_solus", "game_options": {"scenario": "small"}, "seed": REPORTING_SEED}
    rows = []
    for name, agent in agents.items():
        results = [exploit(agent, out=out / "exploit" / name / kind, **game, **own) for kind, own in RESPONDERS.items()]
        exact = results[0].exact
        assert exact is not None
        rows.append([name, f"{exact.value:.3f}", *(result.lower_bound for result in results)])
    print(markdown_table(["Agent", "Exact", *RESPONDERS], rows))


if __name__ == "__main__":
    main()
