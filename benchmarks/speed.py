"""Steps a second of random legal play, with observation and mask, on one core, beside other libraries.

Run `make bench`. Everyone uses the same compiled sampler and their default env and observation. The run
also takes in `benchmarks.scaling`, whose trial of two threads needs two idle cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from statistics import median
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from dasolus.envs import Replay, das_v0, dubh_solus_v0
from dasolus.envs.dubh_solus.record import ASK, LAND, PASS

from .sampler import sample_each, sample_one
from .scaling import report_sizes, report_threads, verdict

BATCH, VECTOR = 1024, 256
ALL_LEGAL = np.ones(1000, np.int8)
Stepper = Callable[[], int]  # Plays a little, and returns the steps made.

# (ours, peer, the least ratio wanted)
TARGETS = [
    ("Dubh Solus, batch", "OpenSpiel chess", 20),
    ("Dubh Solus, batch, with features", "OpenSpiel chess", 4),
    ("Dubh Solus, batch, with feature set 2", "OpenSpiel chess", 5),
    ("Dubh Solus, Gymnasium, against random", "OpenSpiel chess", 2.5),
    ("Dubh Solus, Gymnasium, against greedy", "OpenSpiel chess", 1),
    ("Dubh Solus, SB3, against random", "OpenSpiel chess", 2.5),
    ("Dubh Solus, SB3, against greedy", "OpenSpiel chess", 1),
    ("Das, batch", "Pgx Kuhn poker, batch", 1),
    ("Das, batch", "Pgx Leduc poker, batch", 3),
    ("Dubh Solus, AEC", "PettingZoo Connect Four", 6),
    ("Das, AEC", "PettingZoo Connect Four", 6),
]


def peer(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        sys.exit(f'{error}. The peers are an extra: pip install -e ".[bench]"')


def our_batch(
    module: Any, features: Callable[[Any], Any] | None = None, count_moves: bool = False, size: int = BATCH
) -> Stepper:
    games = module.batch(size, seed=0)
    step = games.reset()

    def play() -> int:
        nonlocal step
        actions = sample_each(step.action_mask)
        step = games.step(actions)
        if features:
            features(step.observation)
        return int(((actions >= LAND) & (actions < ASK) | (actions == PASS)).sum()) if count_moves else size

    return play


def random_games(env: Any, seeds: Iterable[int]) -> Iterator[Replay]:
    """Play a game for each seed. New seeds give positions that no cache holds."""
    for seed in seeds:
        env.reset(seed=seed)
        while not env.terminations["player_0"]:
            env.step(sample_one(env.last()[0]["action_mask"]))
        yield env.replay()


def gymnasium_single(**keywords: Any) -> Stepper:
    env = gymnasium.make("dasolus/DubhSolus-v0", **keywords)
    env.reset(seed=0)

    def play() -> int:
        (_, info), over, steps = env.reset(), False, 0
        while not over:
            _, _, over, _, info = env.step(sample_one(info["action_mask"]))
            steps += 1
        return steps

    return play


def gymnasium_vector(opponent: str) -> Stepper:
    """Only the learner's steps count, and not the opponent's."""
    envs = gymnasium.make_vec("dasolus/DubhSolus-v0", VECTOR, opponent=opponent)
    _, info = envs.reset(seed=0)

    def play() -> int:
        nonlocal info
        _, _, terminated, _, info = envs.step(sample_each(info["action_mask"]))
        return VECTOR - int(terminated.sum())  # A finished game spends its next step on a reset.

    return play


def sb3_vector(opponent: str, restack: bool = False, size: int = VECTOR) -> Stepper:
    """With `restack`, the masks come as MaskablePPO fetches them: SB3 asks for each game's, and stacks them again."""
    envs = peer("dasolus.adapters.sb3").NativeVecEnv("dubh_solus", size, seed=0, opponent=opponent)
    restacked = peer("sb3_contrib.common.maskable.utils").get_action_masks
    envs.reset()

    def play() -> int:
        envs.step(sample_each(restacked(envs) if restack else envs.action_masks()))
        return size

    return play


def aec(env: Any) -> Stepper:
    env.reset(seed=0)

    def play() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            view, _, terminated, truncated, _ = env.last()
            over = terminated or truncated
            env.step(None if over else sample_one(view["action_mask"]))
            steps += not over
        return steps

    return play


def spiel_game(name: str) -> Any:
    """Load one of OpenSpiel's games, or one of ours."""
    peer("dasolus.adapters.openspiel")
    return peer("pyspiel").load_game(name)


def open_spiel(name: str) -> Stepper:
    game = spiel_game(name)
    observation = peer("open_spiel.python.observation").make_observation(game)
    mask = np.zeros(game.num_distinct_actions(), np.int8)

    def play() -> int:
        state, steps = game.new_initial_state(), 0
        while not state.is_terminal():
            if (player := state.current_player()) < 0:  # Chance, which is no player's step.
                outcomes = state.chance_outcomes()
                state.apply_action(outcomes[sample_one(ALL_LEGAL[: len(outcomes)])][0])
                continue
            observation.set_from(state, player)
            # Its own mask is a Python list of thousands, so it is quicker to fill ours and sample the legal ids.
            legal = state.legal_actions()
            mask[:] = 0
            mask[legal] = 1
            state.apply_action(legal[sample_one(ALL_LEGAL[: len(legal)])])
            steps += 1
        return steps

    return play


def pgx(name: str, size: int = BATCH) -> Stepper:
    jax, env = peer("jax"), peer("pgx").make(name)
    step_each = jax.vmap(peer("pgx.experimental").auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: Any, actions: Any, key: Any) -> Any:
        keys = jax.random.split(key, size + 1)
        return step_each(state, actions, keys[1:]), keys[0]

    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, size))

    def play() -> int:
        nonlocal state, key
        state, key = advance(state, sample_each(np.asarray(state.legal_action_mask)), key)
        state.observation.block_until_ready()
        return size

    return play


def rate(play: Stepper, seconds: float) -> float:
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        steps += play()
    return steps / elapsed


def pin_to_one_core() -> None:
    """Pin this process and its later children, where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def start_up_seconds(module: str, cache: str) -> float:
    """From a new interpreter to the end of the first step."""
    program = (
        f"from dasolus.envs import {module} as game; env = game.env(); env.reset(seed=0); "
        "env.step(int(env.last()[0]['action_mask'].argmax()))"
    )
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.04, help="for each contender in each round")
    parser.add_argument("--rounds", type=int, default=101)
    parser.add_argument("--skip-start-up", action="store_true")
    arguments = parser.parse_args()
    peer("pygame")
    met = [report_threads()]
    pin_to_one_core()
    met.append(report_sizes())
    contenders = {
        "Dubh Solus, batch": our_batch(dubh_solus_v0),
        "Dubh Solus, batch, whole moves": our_batch(dubh_solus_v0, count_moves=True),
        "Dubh Solus, batch, with features": our_batch(dubh_solus_v0, dubh_solus_v0.features),
        "Dubh Solus, batch, with feature set 2": our_batch(dubh_solus_v0, dubh_solus_v0.features_v2),
        "Dubh Solus, Gymnasium, against random": gymnasium_vector("random"),
        "Dubh Solus, Gymnasium, against greedy": gymnasium_vector("greedy"),
        "Dubh Solus, SB3, against random": sb3_vector("random"),
        "Dubh Solus, SB3, against greedy": sb3_vector("greedy"),
        "Dubh Solus, SB3, restacked, random": sb3_vector("random", restack=True),
        "Dubh Solus, SB3, restacked, greedy": sb3_vector("greedy", restack=True),
        "Dubh Solus, AEC": aec(dubh_solus_v0.env()),
        "Das, batch": our_batch(das_v0),
        "Das, batch, with features": our_batch(das_v0, das_v0.features),
        "Das, AEC": aec(das_v0.env()),
        "OpenSpiel chess": open_spiel("chess"),
        "Pgx Leduc poker, batch": pgx("leduc_holdem"),
        "Pgx Kuhn poker, batch": pgx("kuhn_poker"),
        "PettingZoo Connect Four": aec(peer("pettingzoo").make("aec", "classic/connect_four-v3")),
    }
    for play in contenders.values():
        play()
    # A shared machine's speed drifts within seconds, so turns are short, and each ratio is taken within a round.
    rounds = [
        {name: rate(play, arguments.seconds) for name, play in contenders.items()} for _ in range(arguments.rounds)
    ]
    rates = {name: median(each[name] for each in rounds) for name in contenders}
    for name, steps in rates.items():
        print(f"{name:40}{steps:>14,.0f} a second")
    for ours, theirs, wanted in TARGETS:
        ratio = median(each[ours] / each[theirs] for each in rounds)
        met.append(verdict(f"{ours} / {theirs}: {ratio:.2f} (target {wanted})", ratio >= wanted))
    for module in () if arguments.skip_start_up else ("das_v0", "dubh_solus_v0"):
        with tempfile.TemporaryDirectory() as cache:
            first, cached = start_up_seconds(module, cache), median(start_up_seconds(module, cache) for _ in range(3))
        text = f"{module}, import to first step: {first:.1f} s compiling (target 40), {cached:.2f} s cached (target 2)"
        met.append(verdict(text, first < 40 and cached < 2))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
