"""The CPU time of each feature through its interfaces, at a small and a large size, and beside a peer if it has one.

It looks for slow paths, and has no targets. Nothing is tuned to these sizes. Name some rows to run only those.
The peers need the extra `bench`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle, islice
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

from dasolus import evaluation
from dasolus.agents import load
from dasolus.envs import GameState, Replay, das_v0, dubh_solus_v0, text
from dasolus.evaluation import evaluate, replays
from dasolus.play.server import document
from dasolus.play.session import Sitting
from dasolus.training import exploit, load_config, read_metrics, resume, sweep, train, write_report
from dasolus.training.algorithms import build_learner

from .common import Figure, measure
from .sampler import sample_each, sample_one, seed_sampler
from .speed import (
    ALL_LEGAL,
    Stepper,
    aec,
    gymnasium_single,
    open_spiel,
    our_batch,
    peer,
    pgx,
    pin_to_one_core,
    random_games,
    sb3_vector,
    spiel_game,
)

MODULES = {"das": das_v0, "dubh_solus": dubh_solus_v0}
FOLDER = tempfile.TemporaryDirectory()
_SEEDS = count()
_NAMES = (Path(FOLDER.name, str(number)) for number in count())


def times(units: int, call: Callable[[], object]) -> Stepper:
    return lambda: (call(), units)[1]


def over(items: list[Any], call: Callable[[Any], object]) -> Stepper:
    each = cycle(items)
    return times(1, lambda: call(next(each)))


def new_games(game: str, size: int) -> list[Replay]:
    """Play games that no cache has seen. A size is Dubh Solus's turn limit, and in Das a large one means a final."""
    env = MODULES[game].env(**({"turn_limit": size} if game != "das" else {"series": "final" if size > 9 else "game"}))
    return list(random_games(env, islice(_SEEDS, 12)))


def new_states(game: str, size: int) -> list[GameState]:
    """Every third state, so that a short timing still reaches the end of a long game."""
    return [state for replay in new_games(game, size) for state in list(replay.states())[:-1:3]]


def of_states(game: str, call: Callable[[GameState], object], size: int) -> Stepper:
    return over(new_states(game, size), call)


def of_views(game: str, call: Callable[[Any], object], size: int) -> Stepper:
    return over([state.observe(state.player) for state in new_states(game, size)], call)


def of_replays(game: str, call: Callable[[Replay], object], size: int) -> Stepper:
    games = cycle(new_games(game, size))
    return lambda: times(len(replay := next(games)), partial(call, replay))()


def of_batch(call: Callable[[Any, Any], object], games: int) -> Stepper:
    batch = dubh_solus_v0.batch(games, seed=0)
    step = batch.reset()
    for _ in range(61):
        step = batch.step(sample_each(step.action_mask))
    return times(games, partial(call, batch, step))


def of_observations(call: Callable[[Any], object], games: int) -> Stepper:
    return of_batch(lambda _, step: call(step.observation), games)


def acting(game: str, name: str, games: int) -> Stepper:
    """Play by the agent's own choices. The batch's steps are included, and small beside them."""
    batch, agent = MODULES[game].batch(games, seed=0), load(name, game)
    step = batch.reset()
    return times(games, lambda: batch.step(agent.act(step), out=step))


def vector(env_id: str, games: int) -> Stepper:
    envs = gymnasium.make_vec(env_id, games)
    info = envs.reset(seed=0)[1]
    return times(games, lambda: info.update(envs.step(sample_each(info["action_mask"]))[4]))


def parallel(turns: int) -> Stepper:
    env = dubh_solus_v0.parallel_env(turn_limit=turns)

    def play() -> int:
        views, steps = env.reset()[0], 0
        while env.agents:
            views, steps = env.step({name: sample_one(views[name]["action_mask"]) for name in env.agents})[0], steps + 1
        return steps

    return play


def connect_four(_: int) -> Stepper:
    return aec(peer("pettingzoo").make("aec", "classic/connect_four-v3"))


def spiel_states(name: str, actions: int) -> list[Any]:
    """The last twenty states of a random game's first so many actions."""
    states = [spiel_game(name).new_initial_state()]
    while len(states) < actions:
        legal = states[-1].legal_actions()
        child = states[-1].child(legal[sample_one(ALL_LEGAL[: len(legal)])])
        states = states[:1] if child.is_terminal() else [*states, child]
    return [state for state in states[-20:] if not state.is_chance_node()]


def spiel(name: str, call: Callable[[Any], object], actions: int) -> Stepper:
    return over(spiel_states(name, actions), call)


def learning(config: str, overrides: list[str], games: int) -> Stepper:
    sizes = [f"learner.num_envs={games}", "workers=1", "total_steps=1e12"]
    learner = build_learner(load_config(config, [*sizes, *overrides]), False)

    def update() -> int:
        before = learner.steps
        learner.update()
        return learner.steps - before

    return update


def resuming(width: int) -> Stepper:
    """Open a run, make one update, and save it again."""
    folder = train("das", ["total_steps=1", f"network.width={width}", "evaluation.against=[]"], next(_NAMES))
    return times(1, lambda: resume(folder, [f"total_steps={int(read_metrics(folder)[-1]['steps']) + 1}"]))


def sitting(game: str, generation: int) -> Stepper:
    """Play at random against a pretrained network, and make all that the browser is sent after each change."""
    games = Sitting(load(("pretrained", "pretrained_2")[generation - 1], game), seed=next(_SEEDS))

    def change() -> None:
        if (session := games.session).over:
            games.start_again(True)
        elif session.to_act:
            moves = list(session.guide.legal_moves(session.view))
            games.play(moves[sample_one(ALL_LEGAL[: len(moves)])])
        else:
            games.let_opponent_play()
        json.dumps(document(games))

    return times(1, change)


def command(line: str, size: int) -> Stepper:
    arguments = [str(Path(sys.executable).with_name("dasolus")), *line.format(size).split()]
    return times(1, partial(subprocess.run, arguments, check=True, capture_output=True, cwd=FOLDER.name))


def reporting(runs: int) -> Stepper:
    settings = ["total_steps=20000", "evaluation={every_steps: 5000, games: 10}"]
    folders = [train("das", [*settings, f"seed={seed}"], next(_NAMES)) for seed in range(runs)]
    return times(runs, lambda: write_report(folders, next(_NAMES)))


class Row(NamedTuple):
    make: Callable[[int], Stepper]  # Given a size.
    unit: str
    sizes: tuple[int, int]
    peer: Callable[[int], Stepper] | None = None


GAMES, TURNS, ACTIONS = (7, 3000), (9, 150), (25, 230)


def env_rows() -> dict[str, Row]:
    rows = {
        "batch dubh_solus": Row(
            lambda n: our_batch(dubh_solus_v0, size=n), "step", GAMES, lambda _: open_spiel("chess")
        ),
        "batch das": Row(lambda n: our_batch(das_v0, size=n), "step", GAMES, partial(pgx, "kuhn_poker")),
        "snapshot": Row(partial(of_batch, lambda batch, _: batch.snapshot()), "game", GAMES),
        "restore": Row(partial(of_batch, lambda batch, _: batch.restore(batch.snapshot())), "game", GAMES),
        "pettingzoo aec": Row(lambda n: aec(dubh_solus_v0.env(turn_limit=n)), "step", TURNS, connect_four),
        "pettingzoo parallel": Row(parallel, "step", TURNS, connect_four),
        "gymnasium dubh_solus": Row(partial(vector, "dasolus/DubhSolus-v0"), "step", GAMES, connect_four),
        "gymnasium das": Row(partial(vector, "dasolus/Das-v0"), "step", GAMES, connect_four),
        "gymnasium single": Row(lambda n: gymnasium_single(turn_limit=n), "step", TURNS, connect_four),
        "openspiel das": Row(
            lambda n: open_spiel(f"dasolus_das(series={('game', 'final')[n]})"),
            "step",
            (0, 1),
            lambda _: open_spiel("leduc_poker"),
        ),
        "sb3": Row(lambda n: sb3_vector("random", size=n), "step", GAMES, connect_four),
    }
    for name in ("features", "features_v2", "features_v3", "belief", "proven_lies"):
        rows[name] = Row(partial(of_observations, getattr(dubh_solus_v0, name)), "game", GAMES)
    return rows


def openspiel_rows() -> dict[str, Row]:
    plain = "clone legal_actions_mask observation_tensor observation_string information_state_string".split()
    shared: dict[str, Callable[[Any], object]] = {name: methodcaller(name) for name in plain}
    shared["child"] = lambda state: state.child(state.legal_actions()[0])
    shared["serialize"] = lambda state: state.get_game().deserialize_state(state.serialize())
    own = {  # Chess has neither.
        "information_state_tensor": methodcaller("information_state_tensor"),
        "resample": methodcaller("resample_from_infostate", 0, np.random.default_rng(0).random),
    }
    rows = {}
    for name, call in (shared | own).items():
        chess = partial(spiel, "chess", call) if name in shared else None
        rows[f"openspiel {name}"] = Row(partial(spiel, "dasolus_dubh_solus", call), "call", ACTIONS, chess)
    return rows


def state_rows(game: str) -> dict[str, Row]:
    module, states = MODULES[game], partial(of_states, game)
    rows = {
        "load_state": Row(partial(states, lambda state: module.load_state(state.to_json())), "state", TURNS),
        "sample_state": Row(partial(of_views, game, partial(module.sample_state, seed=0)), "state", TURNS),
        "prompt": Row(partial(of_views, game, text.prompt), "state", TURNS),
        "rgb_array": Row(lambda n: states(methodcaller("rgb_array", width=n), 60), "picture", (330, 1700)),
        "page": Row(partial(sitting, game), "change", (1, 2)),
    }
    for name in ("clone", "render", "svg", "to_json"):
        rows[f"state {name}"] = Row(partial(states, methodcaller(name)), "state", TURNS)
    calls: dict[str, Callable[[Replay], object]] = {
        "json": lambda replay: Replay.from_json(replay.to_json()),
        "transcript": lambda replay: list(replays.transcript(replays.Film(replay))),
        "html": lambda replay: replays.write_html(replays.Film(replay), next(_NAMES)),
        "gif": lambda replay: replays.write_gif(replays.Film(replay), next(_NAMES)),
        "decision_table": lambda replay: evaluation.decision_table([replay], dataset=True),
    }
    if game == "dubh_solus":
        calls["posterior"] = lambda replay: evaluation.posterior(replay, 0, "random")
    for name, call in calls.items():
        rows[f"replay {name}"] = Row(partial(of_replays, game, call), "action", (2, 12) if name == "gif" else TURNS)
    return {f"{name} {game}": row for name, row in rows.items()}


def agent_rows() -> dict[str, Row]:
    rows = dict[str, Row]()
    for game, names, sizes in (
        ("dubh_solus", "random greedy greedy+curious search_fast search pretrained pretrained_2", (3, 700)),
        ("dubh_solus", "pretrained_search pretrained_2_search", (1, 12)),
        ("das", "conservative nash pretrained_2", GAMES),
    ):
        rows |= {f"agent {game} {name}": Row(partial(acting, game, name), "decision", sizes) for name in names.split()}
    return rows


def evaluation_rows() -> dict[str, Row]:
    def playing(sizes: tuple[int, int], call: Callable[..., object], *agents: Any, **keywords: Any) -> Row:
        return Row(lambda n: times(n, partial(call, *agents, games=n, **keywords)), "game", sizes)

    def grading(agent: str, options: Callable[[int], dict[str, Any]]) -> Row:
        return Row(lambda n: times(1, lambda: evaluation.grade(agent, options(n))), "grade", (0, 1))

    def league(years: int) -> Stepper:
        return times(years, partial(evaluation.run_league, {"years": years, "players": ["faa", "xen"] * 8}))

    def new_cost() -> float:
        return 0.01 + 1e-6 * next(_SEEDS)  # So that no tree or solution is kept from the last call.

    def own_agent(view: Any) -> int:
        return sample_one(view["action_mask"])

    return {
        "evaluate das": playing((14, 30_000), evaluate, "xen", "nash"),
        "evaluate dubh_solus": playing((14, 1400), evaluate, "greedy", "random"),
        "evaluate a function": playing((6, 140), evaluate, own_agent, "greedy", game="dubh_solus"),
        "evaluate honesty": playing((6, 60), evaluate, "greedy+always_false", honesty=True),
        "evaluate decisions": playing((6, 140), evaluate, "greedy", "random", decisions=True),
        "compare": playing((14, 30_000), evaluation.compare, "nash", "xen"),
        "round_robin": playing((14, 6000), evaluation.round_robin, ["random", "conservative", "xen", "nash"]),
        "benchmark": Row(
            lambda n: times(1, partial(evaluation.benchmark, "xen", quick=not n, progress=False)), "card", (0, 1)
        ),
        "league": Row(league, "year", (1, 9)),
        "grade das": grading("xen", lambda n: {"seals": (2 * n, 0)}),
        "grade dubh_solus": grading("greedy", lambda n: {"scenario": ("small", "medium")[n], "lie_cost": new_cost()}),
        "solve": Row(
            lambda n: times(1, lambda: evaluation.solve(scenario=("small", "medium")[n], lie_cost=new_cost())),
            "game",
            (0, 1),
        ),
    }


def training_rows() -> dict[str, Row]:
    def sweeping(seeds: int) -> Stepper:
        return times(seeds, lambda: sweep("das", ["total_steps=1"], next(_NAMES), seeds=range(seeds)))

    def exploiting(steps: int) -> Stepper:
        return times(steps, lambda: exploit("xen", out=next(_NAMES), steps=steps, games=20))

    configs = "das das_rnad das_sb3 das_gru das_pretrained_2 dubh_solus dubh_solus_ppo dubh_solus_gru".split()
    rows = {f"train {name}": Row(partial(learning, name, []), "step", (48, 300)) for name in configs}
    for name in ("dubh_solus_expert", "dubh_solus_pretrained"):
        for share, stage in ((0.5, "pretraining"), (0, "distillation")):
            make = partial(learning, name, [f"expert.drill_share={share}"])
            rows[f"train {name} {stage}"] = Row(make, "step", (48, 300))
    return rows | {
        "train dubh_solus_talk": Row(partial(learning, "dubh_solus_talk", ["moves_by=greedy"]), "step", (48, 300)),
        "resume": Row(resuming, "run", (16, 1024)),
        "sweep": Row(sweeping, "run", (1, 4)),
        "exploit": Row(exploiting, "step", (40_000, 400_000)),
        "report": Row(reporting, "run", (1, 5)),
        "command evaluate": Row(partial(command, "evaluate xen --against nash --games {}"), "command", (14, 30_000)),
    }


def cpu_seconds() -> float:
    """Those of this process and of the commands that it has run."""
    return time.process_time() + sum(os.times()[2:4])


def microseconds(play: Stepper, seconds: float) -> float:
    """Calls are made in growing runs, since reading the clock costs as much as the quickest of them."""
    calls, steps, start = 0, 0, cpu_seconds()
    while (elapsed := cpu_seconds() - start) < seconds:
        steps += sum(play() for _ in range(1 + calls // 4))
        calls += 1 + calls // 4
    return 1e6 * elapsed / steps


def figures(name: str, row: Row, seconds: float) -> Iterator[Figure]:
    for size in row.sizes:
        contenders = [make(size) for make in (row.make, row.peer) if make]
        for play in contenders * 2:  # Not every kernel is loaded by the first call.
            microseconds(play, seconds / 8)
        own, *other = (microseconds(play, seconds) for play in contenders)
        if other:
            yield Figure(
                f"{name} at {size:,}, {own:,.2f} us a {row.unit}: speed as a ratio to its peer", other[0] / own
            )
        else:
            yield Figure(f"{name} at {size:,}, us a {row.unit}", own)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="the starts of rows' names")
    parser.add_argument("--seconds", type=float, default=0.2, help="at least, for each figure")
    given = parser.parse_args()
    pin_to_one_core()
    torch.set_num_threads(1)
    seed_sampler(0)
    rows = env_rows() | openspiel_rows() | agent_rows() | evaluation_rows() | training_rows()
    rows |= state_rows("das") | state_rows("dubh_solus")
    chosen = [(name, row) for name, row in rows.items() if name.startswith(tuple(given.names))]
    if not chosen:
        parser.error("no row has such a name")
    measure(figures(name, row, given.seconds) for name, row in chosen)


if __name__ == "__main__":
    main()
