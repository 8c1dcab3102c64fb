"""Finding runs, grouping them into the seeds of each setting, and averaging across seeds.

`compare`, sweeps and reports all count seeds by this module's rules.
"""

import json
import os
import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..agents.rosters import agent_path, digest_of, given_name, is_fixed_by_digest
from ..core.errors import InputError, advice
from ..core.files import natural_order, parse_json, read_limited
from ..core.migrations import read_run_config
from ..envs.game import Game
from ..envs.registry import make_game, refuse_game_code
from .intervals import Estimate, plain_mean
from .runner import as_list

MAX_SEEDS = 100
OBJECT_MARK = " (object)"  # In a config, it ends the name of an agent that was given as an object.
_NO_PART_OF_A_SETTING = ("seed", "device", "threads", "evaluation", "checkpoints")  # Keys of a config.


@dataclass(frozen=True)
class SavedRun:
    """What a run folder holds. Of the user's code, reading it imports only the game."""

    name: str
    folder: Path
    config: dict[str, Any]
    game: Game
    checkpoint: Path | None  # The latest.
    steps: int
    stopped_at: int | None = None  # The steps at which a callback stopped it.
    metrics: list[dict[str, Any]] = field(default_factory=list)  # `compare` does not read them.

    @classmethod
    def read(cls, folder: Path, trust_code: bool) -> Self:
        from ..agents import checkpoints  # It imports torch.

        config = read_run_config(path := folder / checkpoints.RUN_CONFIG)
        if not config.keys() >= {"game", "algorithm", "seed"}:
            raise InputError(f"{path} is not the config of a run")
        if not trust_code:
            refuse_game_code([str(config["game"])], str(path))
        game = make_game(config["game"], config.get("game_options"))
        about = parse_json(read_limited(path := folder / checkpoints.RUN_DESCRIPTION), str(path))
        latest = max(checkpoints.list_checkpoints(folder), default=None)
        steps = checkpoints.read_description(latest).steps if latest else 0
        stopped_at = about.get("stopped_at") if isinstance(about, dict) else None
        return cls(str(folder), folder, config, game, latest, steps, stopped_at)

    @property
    def finished(self) -> bool:
        return self.steps >= self.config["total_steps"] or self.steps == self.stopped_at

    @property
    def is_graded(self) -> bool:
        """False if its config skips the exact exploitability."""
        return bool((self.config.get("evaluation") or {}).get("exploitability", True))

    @cached_property
    def setting(self) -> dict[str, Any]:
        """The values that all seeds of its setting share, by dotted key.

        Equal names do not show that two runs had the same agent objects, so a run with any is a setting of its own.
        """
        config = self.config | {"game": self.game.lookup_name, "game_options": self.game.changed_option_values()}
        values = dict(_flattened({key: value for key, value in config.items() if key not in _NO_PART_OF_A_SETTING}))
        return values | ({"agent objects": f"those of {self.name}"} if OBJECT_MARK in str(values) else {})


@dataclass
class Group:
    """The runs of one setting."""

    runs: list[SavedRun]
    label: str = ""

    @cached_property
    def repeats(self) -> dict[str, str]:
        """The name of each run with the seed or the weights of another, and of the furthest trained, which counts."""

        def progress(run: SavedRun) -> tuple[int, ...]:
            return bool(run.checkpoint), run.finished, run.steps, len(run.metrics)

        runs = sorted(self.runs, key=progress, reverse=True)
        marks = [[run.config["seed"], digest_of(run.checkpoint) if run.checkpoint else run.name] for run in runs]
        return {runs[place].name: runs[first].name for place, first in _repeats(marks).items()}

    @property
    def distinct(self) -> list[SavedRun]:
        return [run for run in self.runs if run.name not in self.repeats]

    @property
    def seeds(self) -> list[SavedRun]:
        """The runs that count for the setting: those that have finished and repeat no other."""
        return [run for run in self.distinct if run.finished]


def run_folders(path: Path, depth: int) -> Iterator[Path]:
    """Yield the path if it is a run folder, or else those up to `depth` levels below it."""
    from ..agents.checkpoints import RUN_DESCRIPTION  # It imports torch.

    if (path / RUN_DESCRIPTION).is_file():
        yield path
    elif depth and path.is_dir():
        for inner in sorted(path.iterdir(), key=natural_order):
            yield from run_folders(inner, depth - 1)


def group_by_setting(runs: Iterable[SavedRun]) -> list[Group]:
    groups = defaultdict(list)
    for run in runs:
        groups[json.dumps(run.setting, sort_keys=True)].append(run)
    return list(map(Group, groups.values()))


def varied_keys(groups: Sequence[Group]) -> list[str]:
    """Return the dotted keys in which the groups' settings differ."""
    settings = [group.runs[0].setting for group in groups]
    keys = dict.fromkeys(key for setting in settings for key in setting)
    return [key for key in keys if any(setting.get(key) != settings[0].get(key) for setting in settings)]


def seed_set(given: Any, trust_code: bool = False) -> tuple[str | None, list[Any], dict[str, str]]:
    """Return the name, the agents and the repeats of a side of a comparison: a list of agents, or a folder of runs.

    A single agent has no such name, and is taken even if it is an unfinished run.
    """
    parts, agents, repeats = as_list(given), [], dict[str, str]()
    for part in parts:
        path, manners = agent_path(part)
        if path and (group := _group_in(path, trust_code, check_lone_run=len(parts) > 1)):
            agents += ["+".join([run.name, *manners]) for run in group.seeds]
            repeats |= group.repeats
        else:
            agents.append(part)
    if not 1 <= len(agents) <= MAX_SEEDS:
        raise InputError(f"a side of a comparison takes from 1 to {MAX_SEEDS} agents, not {len(agents):,}")
    copies = _repeats(
        [digest_of(each) if isinstance(each, str | os.PathLike) or is_fixed_by_digest(each) else id(each)]
        for each in agents
    )
    repeats |= {given_name(agents[place]): given_name(agents[first]) for place, first in copies.items()}
    agents = [agent for place, agent in enumerate(agents) if place not in copies]
    name = given_name(parts[0]) + f" and {len(agents) - 1} more" * (len(parts) > 1) if len(agents) > 1 else None
    return name, agents, repeats


def across_seeds(metric: str, by_seed: Sequence[Estimate], widest_return: float = 1.0) -> Estimate:
    """Average a metric of training's evaluations. The interval is Student's, but no narrower than the games allow.

    Each seed is evaluated on deals of its own. So their spread includes the noise of the games, and that noise alone
    adds in quadrature. One seed leaves the whole range: up to 1 for a score or a lie rate, `widest_return` for
    exploitability, and twice that either way for the cost of honesty.
    """
    means, lows, highs = np.array(by_seed).T
    mean, low, high = plain_mean(means)
    below, above = (np.linalg.norm(ends - means) / len(means) for ends in (lows, highs))
    ranges = {"exploitability": (0, widest_return), "cost_of_honesty": (-2 * widest_return, 2 * widest_return)}
    ends = min(low, mean - below), max(high, mean + above)
    return Estimate(*np.clip([mean, *ends], *ranges.get(metric, (0, 1))).tolist())


def _group_in(path: Path, trust_code: bool, check_lone_run: bool) -> Group | None:
    """Read a folder of finished runs of one setting. Return None if the path is one agent."""
    from ..agents.checkpoints import CHECKPOINTS, find_checkpoint

    own = path.parent if path.name == CHECKPOINTS else path
    folders = list(run_folders(own, 2))
    is_lone = folders == [own]
    if not folders or (is_lone and not check_lone_run):
        return None
    if not is_lone and not (folders := [each for each in folders if each.parent == own]):
        example = next(run_folders(own, 2)).parent
        raise InputError(f"{path} holds settings, and not seeds: name one of them, such as {example}")
    group, *others = group_by_setting(SavedRun.read(folder, trust_code) for folder in folders)
    if others:
        raise InputError(
            f"{group.runs[0].name} and {others[0].runs[0].name} differ in {varied_keys([group, others[0]])[0]}, "
            "so they are not seeds of one setting. To pool them all the same, list them"
        )
    for run in group.runs:
        latest = find_checkpoint(run.folder)
        if not run.finished and run.name not in group.repeats:
            how = advice(f"resume({run.name!r})", f"dasolus train --resume {shlex.quote(run.name)}")
            raise InputError(
                f"{run.name} is unfinished, at {run.steps:,} of {run.config['total_steps']:,} steps, so it is not a "
                f"seed of its setting. Finish it with {how}, or list the "
                f"other runs, with {latest} if it should count"
            )
    return None if is_lone else group


def _repeats(marks: Iterable[Sequence[Hashable]]) -> dict[int, int]:
    """Map the place of each entry that shares a mark with an earlier one to the place of the first such."""
    firsts, repeats = dict[Hashable, int](), {}
    for place, own in enumerate(marks):
        first = next((firsts[mark] for mark in own if mark in firsts), place)
        firsts = dict.fromkeys(own, first) | firsts
        if first != place:
            repeats[place] = first
    return repeats


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value.keys() == {"start", "end"}:
            yield prefix + key, value["start"] if value["start"] == value["end"] else "{start} to {end}".format(**value)
        elif isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
