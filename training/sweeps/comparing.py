"""Whether each of a sweep's settings is better than its first."""

import json
from collections import defaultdict
from collections.abc import Sequence

from ...core.rng import derive_seed
from ...core.torch_threads import torch_threads
from ...evaluation.comparisons import Comparison, Entrant, compare_with_first
from ...evaluation.report import evaluate
from .. import run_folder
from ..config import Config, read_without_code
from .results import SettingResult

# Not the games of any run's own evaluations, which differ by its seed.
_SEED = derive_seed(0, "comparing a sweep's settings")


def compare_settings(settings: Sequence[SettingResult], trust_code: bool) -> list[Comparison]:
    """Their finished runs play the config's evaluation opponents. Only settings with the same rules are compared."""
    comparable: dict[str, list[tuple[SettingResult, Config]]] = defaultdict(list)
    for setting in settings:
        config = read_without_code(setting.outcomes[0].run / run_folder.CONFIG)
        if config.evaluation_opponents:
            comparable[json.dumps(config.make_game().as_json())].append((setting, config))
    comparisons = []
    for group in (group for group in comparable.values() if len(group) > 1):
        first = group[0][1]
        entrants = [(_label(setting), _entrants(setting, first, trust_code)) for setting, _ in group]
        comparisons += compare_with_first(entrants, first.make_game(), _SEED, list(first.evaluation_opponents))
    return comparisons


def _label(setting: SettingResult) -> str:
    return ", ".join(f"{key}={value}" for key, value in setting.values.items())


def _entrants(setting: SettingResult, config: Config, trust_code: bool) -> list[Entrant]:
    against, games = config.evaluation_opponents, config.evaluation.games
    runs = [outcome.run for outcome in setting.outcomes if outcome.error is None]
    with torch_threads(1):  # So that the result does not depend on the machine's cores.
        reports = (evaluate(run, against, games=games, seed=_SEED, trust_code=trust_code) for run in runs)
        return [
            Entrant.of_report(f"{run.parent.name}/{run.name}", each) for run, each in zip(runs, reports, strict=True)
        ]
