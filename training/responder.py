"""Approximate exploitability: what the best of several responders in each seat earns against a frozen agent."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..agents.chat.agent import refuse_language_model
from ..agents.checkpoints import find_checkpoint, read_description
from ..agents.loading import SeatPair, load
from ..agents.network_base import NetworkSettings
from ..agents.networks import network_type, takes_material_prior
from ..agents.neural import NeuralAgent
from ..agents.rosters import digest_of, is_fixed_by_digest
from ..agents.states import copied_states
from ..core import files
from ..core.config_files import Overrides, listed_overrides
from ..core.errors import InputError, advice, tidy_name
from ..core.jit import Array
from ..core.progress import ProgressDisplay
from ..core.rng import derive_seed
from ..core.tables import Part, Table, Tabular
from ..envs.game import PLAYERS, Game
from ..envs.registry import is_built_in
from ..evaluation.exact import grade_and_response
from ..evaluation.grades import Grade
from ..evaluation.intervals import Estimate, bounded_mean, plain_mean
from ..evaluation.pairings import Player, count_pairs, play_half
from ..evaluation.progress import same_agents_advice
from ..evaluation.runner import load_agents
from . import run_folder
from .config import Config, load_config
from .distributed import check_alone
from .games import pinned_name
from .python_values import is_object_name
from .responder_choice import TRAINED, Names, Trial, choose_responder, load_responder, responder_names
from .talk import TalkAgent
from .trainer import resume, showing, train
from .training_loop import Interrupted, Listener
from .unread_settings import check_unread, unread_sections

RESULT = "exploit.json"
_FORMAT, _FORMAT_VERSION = "dasolus-exploit", 1
_GENTLER = 5  # A learning rate that suits a new network would undo a trained one.
_SET_HERE = ("game", "game_options", "game_mix", "seat", "opponents", "seed", "start_from")


class Response(NamedTuple):
    """One seat's result in `exploit`.

    Attributes:
        run: The trained responder's run folder, whether it was chosen or not. None if there was none.
        steps: Those that it was trained for.
        earned: The chosen responder's mean return.
        score: Its mean score.
        best_possible: A best response's return, where there is an `exact` evaluation.
    """

    run: Path | None
    steps: int
    earned: Estimate
    score: Estimate
    best_possible: float | None


@dataclass(frozen=True, repr=False)
class Exploitation(Tabular):
    """The result of `exploit`.

    Attributes:
        agent: The frozen agent's name.
        game: The game and the options that were played.
        seed: The measurement's seed.
        games: Those that measured the responders, half in each seat.
        start_from: The network that the trained responders began with, if any.
        seats: The result for each seat of the responders'.
        lower_bound: On exploitability: the mean of both seats' returns, in which the game's own value cancels.
        exact: The exploitability itself, in a game that can be solved. None if sampling the agent would take long.
        folder: Holds `exploit.json`, and the trained responders' runs.
        responders: The one chosen for each seat.
        trials: By seat, what each responder earned in the choosing.
    """

    agent: str
    game: Game
    seed: int
    games: int
    start_from: str | None
    seats: tuple[Response, ...]
    lower_bound: Estimate
    exact: Grade | None
    folder: Path
    responders: tuple[str, ...] = (TRAINED, TRAINED)
    trials: tuple[tuple[Trial, ...], ...] = ((), ())

    @property
    def note(self) -> str:
        """How to read the bound, in words."""
        if not self.game.is_zero_sum:
            return "A match can be lost by both, so this bounds a best response's return, and is no exploitability."
        if self.lower_bound.low <= 0:
            return "The responders found no weakness at this budget, which does not show that there is none."
        return "A better responder may earn more."

    def display(self) -> Iterator[Part]:
        """Yield its table and the lines around it."""
        yield f"Responders to {self.agent} on {self.game.label()}, over {self.games:,} fresh games, seed {self.seed}"
        rows = [
            [name.title(), responder, f"{seat.steps:,}" * (responder == TRAINED), seat.earned.signed(), seat.score]
            + ([] if seat.best_possible is None else [f"{seat.best_possible:+z.3f}"])
            for name, responder, seat in zip(self.game.seat_names, self.responders, self.seats, strict=True)
        ]
        headings = ["Seat", "Best responder", "Steps trained", "Mean return [95% interval]", "Score [95% interval]"]
        yield Table([*headings, "Best response's return"][: len(rows[0])], rows, (2, 5))
        for seat, trials in zip(self.game.seat_names, self.trials, strict=True):
            if tried := [f"{trial.responder} {trial.earned:+.2f} ({trial.games:,})" for trial in trials]:
                yield f"Tried as {seat.title()}, with mean return and games: {', '.join(tried)}"
        yield f"Lower bound, the mean of both seats: {self.lower_bound.signed()}"
        yield self.note
        if self.exact is not None:
            yield from self.exact.display()

    def as_json(self) -> dict[str, Any]:
        """Return the result as a dict in the format `dasolus-exploit`."""
        document = {
            "agent": self.agent,
            **self.game.as_json(),
            "seed": self.seed,
            "games": self.games,
            "start_from": self.start_from,
            "lower_bound": self.lower_bound.as_json(),
            "note": self.note,
            "by_seat": {
                player: {
                    "responder": responder,
                    "trials": [trial._asdict() for trial in trials],
                    "run": seat.run and str(seat.run),
                    "steps": seat.steps,
                    "earned": seat.earned.as_json(),
                    "score": seat.score.as_json(),
                    "best_possible": seat.best_possible,
                }
                for player, seat, responder, trials in zip(
                    PLAYERS, self.seats, self.responders, self.trials, strict=True
                )
            },
        }
        return files.wrap(document | (self.exact.as_json() if self.exact else {}), _FORMAT, _FORMAT_VERSION)


def exploit(
    agent: Any,
    overrides: Overrides = (),
    out: str | os.PathLike[str] | None = None,
    *,
    steps: int | None = None,
    game: str | None = None,
    games: int = 2000,
    seed: int = 0,
    game_options: dict[str, Any] | None = None,
    start_from: Any = None,
    trust_code: bool = False,
    on_update: Listener | None = None,
    responders: Names = None,
    on_match: Callable[[str], None] | None = None,
    same_agents: bool = False,
    progress: bool | None = None,
) -> Exploitation:
    """Bound an agent's exploitability from below: choose the best responder for each seat, and measure it on new deals.

    Args:
        agent: Anything that `load` takes, but a language model.
        overrides: As in `train`, for the trained responder's config: `dubh_solus_responder` in Dubh Solus, and
            otherwise `das_responder`.
        out: The folder for the runs and `exploit.json`. The same call continues in it. By default, a new one under
            `runs`.
        steps: The trained responder's budget for each seat. By default, its config's.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        games: Those that measure the responders, half in each seat.
        seed: Fixes the training, the deals and the agents' random draws.
        game_options: The game's options, laid over any that the agent was trained with.
        start_from: A network whose shape and weights the trained responder begins with, at a fifth of the learning
            rate.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_update: Called with the config and each row of metrics, while a responder trains.
        responders: Those to choose among: `"trained"`, `"posterior_search"`, which knows the agent's policy, and any
            agents' names or paths. By default, those two where they apply, and the shipped agents but `random`.
        on_match: Called with a description of each match, before it is played.
        same_agents: Say that your own agent is unchanged, so that the responders in `out` go on training against it.
        progress: As in `train`.
    """
    count_pairs(games)
    check_alone("exploit")
    source, origin = _pinned(agent), _pinned(start_from)
    played, [target] = load_agents([source], game, game_options, seed, trust_code)
    refuse_language_model(target.agent, "exploit")
    name = os.fspath(agent) if isinstance(source, str) else target.name
    source, typed = source if isinstance(source, str) else target.agent, listed_overrides(overrides)
    names = responder_names(responders, played, target.agent)
    if TRAINED not in names and (typed or steps is not None or origin is not None):
        given = advice("steps, start_from", "--steps, --start-from")
        raise InputError(f"{given} and overrides are for the responder {TRAINED}, which is not among those given")
    configs = _configs(played, source, typed, steps, seed, origin, trust_code) if TRAINED in names else []
    folder = run_folder.checked_out(out, lambda given: _check_folder(given, configs, trust_code, same_agents))
    if folder is None and same_agents:
        flag, place = advice("same_agents", "--same-agents"), advice("out=", "--out")
        raise InputError(f"{flag} is for continuing: name the responders' folder as {place}")
    if configs and (folder is None or not (folder / PLAYERS[0] / run_folder.ABOUT).exists()):
        configs[0].check_new_run(takes_objects=True)
        check_unread(configs)
    if configs:
        copied_states(target.agent, 1)  # Training needs copies. Refuse one that has none before any slow work.
    candidates = {each: load_responder(each, played, source, seed, trust_code) for each in names if each != TRAINED}
    display = ProgressDisplay(progress, transient=True)

    def tell(match: str) -> None:
        display.update(match, 0, 1)
        if on_match:
            on_match(match)

    folder = run_folder.claim(folder, "exploit")
    with run_folder.locked(folder), display, _continuing_in(folder):
        _check_folder(folder, configs, trust_code, same_agents)  # Another process may have used it since.
        files.remove_partials(folder / RESULT)
        exact, best = grade_and_response(target.agent, played, seed)
        seats, returns, choices = [], [], []
        for seat, player in enumerate(PLAYERS):
            run, trained = folder / player if configs else None, 0
            if run:
                trained = _train(configs[seat], run, trust_code, showing(display, on_update))
                # Against a fixed opponent nothing is gained by mixing.
                candidates[TRAINED] = Player(TRAINED, load(run, seed=seed, trust_code=trust_code, argmax=True))
            chosen, trials = choose_responder(candidates, played, target, seat, games, seed, tell)
            tell(f"Measuring {chosen} as {player}")
            finished = play_half(played, candidates[chosen], target, seat, games, seed)
            returns.append(finished.returns[:, seat])
            score = bounded_mean(finished.scores(seat))
            seats.append(Response(run, trained, _mean_return(played, returns[-1]), score, best[seat]))
            choices.append((chosen, trials))
        bound, by_seat = _mean_return(played, np.mean(returns, axis=0)), zip(*choices, strict=True)
        first_weights = configs[0].start_from if configs else None
        result = Exploitation(name, played, seed, games, first_weights, tuple(seats), bound, exact, folder, *by_seat)
        files.write_atomically(folder / RESULT, files.json_text(result.as_json()))
    return result


@contextmanager
def _continuing_in(folder: Path) -> Iterator[None]:
    """Replace the advice of a responder's interrupted run, which would continue only that run."""
    try:
        yield
    except Interrupted as stop:
        stop.__notes__ = [f"To continue, repeat the call with out={str(folder)!r}"]
        raise


def _train(config: Config, run: Path, trust_code: bool, on_update: Listener) -> int:
    """Start or resume a responder's run, and return the steps that it has taken."""
    shared: dict[str, Any] = {"trust_code": trust_code, "on_update": on_update, "progress": False}
    if (run / run_folder.ABOUT).exists():
        resume(run, config.settings_with_objects(), same_agents=True, **shared)  # `_check_folder` has asked.
    else:
        train(config, out=run, **shared)
    return read_description(find_checkpoint(run)).steps


def _pinned(agent: Any) -> Any:
    return pinned_name(os.fspath(agent)) if isinstance(agent, str | os.PathLike) else agent


def _configs(
    game: Game, agent: Any, overrides: list[str], steps: int | None, seed: int, start_from: Any, trust_code: bool
) -> list[Config]:
    """Make the trained responder's config for each seat."""
    for key in (tidy_name(override.split("=")[0].split(".")[0]) for override in overrides):
        if key in _SET_HERE:
            raise InputError(f"{key} cannot be overridden in a responder's config: it follows from exploit's arguments")
        if key == "total_steps" and steps is not None:
            raise InputError(f"{advice('steps', '--steps')} and total_steps are one setting: give only one")
    network = None if start_from is None else _network_of(start_from, game, trust_code)
    kind = "responder" if network is None or network_type(game, network).is_actor_critic else "expert_responder"
    # Das's recipe is a plain MLP, which any game can train.
    values = load_config(f"{game.name}_{kind}" if is_built_in(type(game)) else "das_responder").as_stored()
    values |= {"game": game.lookup_name, "game_options": game.all_option_values()}
    values |= {"opponents": [agent], "start_from": start_from} | ({} if steps is None else {"total_steps": steps})
    if network:
        values["network"] = network.model_dump(mode="json")
        if not takes_material_prior(game, network):  # Release 0.1 stored it all the same.
            values["network"]["material_prior"] = 0.0
        rates = values["learner"]["learning_rate"]
        rates |= {end: rate / _GENTLER for end, rate in rates.items()}
    return [
        load_config(values | {"seat": player, "seed": derive_seed(seed, "responder", seat)}, overrides)
        for seat, player in enumerate(PLAYERS)
    ]


def _network_of(start_from: Any, game: Game, trust_code: bool) -> NetworkSettings:
    match agent := load(start_from, game.lookup_name, trust_code=trust_code):
        case NeuralAgent():
            return agent.settings
        case SeatPair():
            fault = f"has a network for each seat: name one, such as its {PLAYERS[0]} folder"
        case TalkAgent():
            fault = "only talks, and a responder must make its own moves"
        case _:
            fault = "is not a plain network: give a checkpoint, a run folder or a pretrained network"
    raise InputError(f"start_from={agent.name} {fault}")


def _check_folder(folder: Path, configs: list[Config], trust_code: bool, same_agents: bool) -> None:
    files.check_output_folder(folder)
    elsewhere = run_folder.another_out()
    ours = {*PLAYERS, RESULT, run_folder.LOCK, *(path.name for path in files.partial_paths(folder / RESULT))}
    if folder.exists() and any(path.name not in ours for path in files.contents(folder)):
        raise InputError(f"{folder} exists and holds something other than responders: {elsewhere}")
    files.check_output_file(folder / RESULT, "a result of exploit", partial(files.starts_document, [_FORMAT]))
    for player, config in zip(PLAYERS, configs, strict=False):
        if not (folder / player / run_folder.ABOUT).exists():
            run_folder.check_unused(folder / player)
            continue
        stored = load_config(folder / player / run_folder.CONFIG, trust_code=trust_code).as_stored()
        # The defaults of another learner may have changed since.
        wanted = {key: value for key, value in config.as_stored().items() if key not in unread_sections(config)}
        if changed := [key for key, value in wanted.items() if value != stored.get(key)]:
            raise InputError(f"{folder} holds responders with another {' and '.join(changed)}: {elsewhere}")
        digests = {name: digest_of(name) for name in config.training_agents if not is_object_name(name)}
        if name := run_folder.changed_agent(folder / player, digests):
            raise InputError(f"{folder} holds responders from when {name!r} was another agent: {elsewhere}")
        unproven = [name for name in config.training_agents if name not in digests or not is_fixed_by_digest(name)]
        if unproven and not same_agents:
            raise InputError(f"{folder} holds responders already: {elsewhere}{same_agents_advice(unproven)}")


def _mean_return(game: Game, returns: Array) -> Estimate:
    mean = plain_mean if game.options.reward == "points" else bounded_mean
    return mean(returns, -game.widest_return, game.widest_return)
