"""Whether each of a sweep's settings is better than its first."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...agents.identity import digest_of
from ...core.rng import derive_seed
from ...core.torch_threads import torch_threads
from ...evaluation.comparisons import Comparison, Entrant, compare_with_first
from ...evaluation.report import evaluate
from ..config import Config
from .failures import describe
from .results import SettingResult

# Not the games of any run's own evaluations, which differ by its seed.
_SEED = derive_seed(0, "comparing a sweep's settings")


def compare_settings(
    settings: Sequence[SettingResult], configs: Mapping[Path, Config], trust_code: bool
) -> tuple[list[Comparison], dict[Path, str]]:
    """Their finished runs play the config's evaluation opponents. Only settings with the same rules are compared.

    Also returns the error of each run that could not play.
    """
    comparable: dict[str, list[tuple[SettingResult, Config]]] = defaultdict(list)
    for setting in settings:
        config = next((configs[outcome.run] for outcome in setting.outcomes if outcome.run in configs), None)
        if config is not None and config.evaluation_opponents:
            comparable[json.dumps(config.make_game().as_json())].append((setting, config))
    comparisons, errors = [], dict[Path, str]()
    for group in (group for group in comparable.values() if len(group) > 1):
        first = group[0][1]
        entrants = [(_label(setting), _entrants(setting, first, trust_code, errors)) for setting, _ in group]
        comparisons += compare_with_first(entrants, first.make_game(), _SEED, list(first.evaluation_opponents))
    return comparisons, errors


def _label(setting: SettingResult) -> str:
    return ", ".join(f"{key}={value}" for key, value in setting.values.items())


def _entrants(setting: SettingResult, config: Config, trust_code: bool, errors: dict[Path, str]) -> list[Entrant]:
    against, games = config.evaluation_opponents, config.evaluation.games
    entrants: dict[str, Entrant] = {}  # By their weights, since a copy is no further seed.
    for run in (outcome.run for outcome in setting.outcomes if outcome.error is None):
        try:
            with torch_threads(1):  # So that the result does not depend on the machine's cores.
                report = evaluate(run, against, games=games, seed=_SEED, trust_code=trust_code)
        except Exception as error:
            errors[run] = f"in the games that compare the settings, {describe(error)}"
        else:
            entrants.setdefault(digest_of(run), Entrant.of_report(f"{run.parent.name}/{run.name}", report))
    return list(entrants.values())
