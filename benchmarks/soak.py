"""A million games of Dubh Solus under every mix of options, with the kernels' bounds checks on.

Run `python -m benchmarks.soak`, on Linux. It stops at the first overrun or broken invariant.
"""

import argparse
import itertools
import math
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numba
import numpy as np

from dasolus.agents import load
from dasolus.core.jit import Array
from dasolus.envs import Batch, Step, dubh_solus_v0
from dasolus.envs.dubh_solus.cards import rows_of
from dasolus.envs.dubh_solus.options import MAX_LIE_COST, QUESTIONS
from dasolus.envs.dubh_solus.record import ENDINGS, EVENTS, KINDS, PIECES_PER_SIDE
from dasolus.envs.dubh_solus.view import MAX_QUESTIONS_PER_STOP, MAX_STOPS, MAX_TURN_LIMIT, OBSERVATION

from .sampler import sample_each, seed_sampler

CHOICES = {
    "glas": (False, True),
    "dark_may_lie": (False, True),
    "return_on_capture": (False, True),
    "spirits_ignore_cards": (False, True),
    "reward": ("outcome", "points"),
    "stops": (0, 3, MAX_STOPS, (4, 1)),
    "questions_per_stop": (1, 2, MAX_QUESTIONS_PER_STOP),
}
_CROWDED = {kind: [triangle] * 7 for triangle, kind in enumerate(KINDS)}
_SCATTERED = {kind: list(range(21 + first, 49, 4)) for first, kind in enumerate(KINDS)}
_SETUPS = (
    {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}},
    {"bright": {"sailor": [21]}, "dark": _CROWDED},
    {"bright": _SCATTERED, "dark": {"spirit": [0], "genius": [9, 9]}},
    {"bright": _CROWDED, "dark": _SCATTERED},
)
# Each mix takes the next of each of these. Their counts share no factor with each other, or with the choices'.
IN_TURN = {
    "deal": ("deck", "even", "deck", [[0, 0, 0, 5], [1, 1, 1, 2]], {"bright": [[5, 0, 0, 0]], "dark": "deck"}),
    "setup": (None,) * 3 + _SETUPS,
    "questions": (None,) * 6 + ([], [["fire", 1]], [["air", 5]], QUESTIONS[::2], QUESTIONS[1:]),
    "lie_cost": (0,) * 7 + (0.1, 0.1, 0.25, 1, 3, MAX_LIE_COST),
}
MIXES = [
    dict(zip(CHOICES, values, strict=True)) | {name: each[number % len(each)] for name, each in IN_TURN.items()}
    for number, values in enumerate(itertools.product(*CHOICES.values()))
]
SHARES = {1: 0.05, 8: 0.35, 25: 0.35, 60: 0.25}  # Of the games, by turn limit.
BATCH, FEW = 512, 8
SLIP_CHANCE = 1e-4  # That an action is drawn without regard to the mask.
CHECK_EVERY, FULL_CHECKS = 40, 8  # Steps between checks, and the games in each that get the slow ones too.
MOST_GROWTH = 16 * 2**20


def require(holds: Any, claim: str) -> None:
    if not np.all(holds):
        raise AssertionError(f"it is not true that {claim}")


def unnoticed_overruns() -> list[str]:
    """Make a real kernel overrun, in ways that stay inside memory of ours, and list those that did not raise."""
    game, seats = dubh_solus_v0.env().game, np.zeros(1, np.int64)
    observations, masks = np.zeros((2, OBSERVATION.size), np.int16), np.zeros((2, game.num_actions), np.int8)
    records, overfull = game.blank(2), game.blank(1)
    overfull["waiting"][0, 0] = PIECES_PER_SIDE + 1
    cases = {
        "a row past the end of an array": (records, np.zeros(2, np.int64), observations[:1], masks),
        "an entry past the end of a row, inside a rule": (records[:1], seats, observations[:1, :-1], masks),
        "an entry past the end of an array nested in a record": (overfull, seats, observations, masks),
    }
    unnoticed = []
    for name, arguments in cases.items():
        try:
            game.kernels.observe(*arguments)
        except IndexError:
            print(f"Raised, as it should: {name}")
        else:
            unnoticed.append(name)
    return unnoticed


class Soak:
    def __init__(self, seed: int) -> None:
        self.random, self.counts = np.random.default_rng(seed), Counter[str]()
        seed_sampler(seed)

    def play_mix(self, options: dict[str, Any], games: int, longest: int) -> None:
        for turn_limit, share in SHARES.items():
            self.play(options | {"turn_limit": turn_limit}, math.ceil(games * share))
        self.play(options | {"turn_limit": longest}, FEW)
        # Random play seldom wins outright or wears a side down.
        self.play(options, FEW, against_greedy=True)

    def play(self, options: dict[str, Any], total: int, against_greedy: bool = False) -> None:
        episodes, seed = math.ceil(total / BATCH), int(self.random.integers(2**32))
        games = dubh_solus_v0.batch(math.ceil(total / episodes), seed, illegal="forfeit", **options)
        greedy = load("greedy", "dubh_solus", seed, options) if against_greedy else None
        step, left, greedy_seats = games.reset(), np.full(len(games), episodes), np.arange(len(games)) % 2
        may_slip = games.game.options.turn_limit <= max(SHARES)  # Or the long games would end in forfeits.
        events = np.zeros((len(games), len(EVENTS)), bool)
        for number in itertools.count(seed):
            actions, active = sample_each(step.action_mask), left > 0
            if not active.any():
                break
            if greedy is not None:
                actions = np.where(step.player == greedy_seats, greedy.act(step), actions)
            if may_slip and self.random.random() < SLIP_CHANCE * len(games):
                actions[self.random.integers(len(games))] = self.random.integers(games.game.num_actions)
            step = games.step(actions, active)
            left -= step.done
            self.counts["steps"] += int(active.sum())
            require(step.done | ~step.rewards.any(axis=1), "only endings are paid")
            events |= step.observation[:, OBSERVATION["last_events"]] != 0
            if step.done.any():
                self.check_endings(games, step)
                self.tally("games with", EVENTS, events[step.done])
                events[step.done] = False
            if number % CHECK_EVERY == 0:
                self.check_positions(games, step)

    def check_positions(self, games: Batch, step: Step) -> None:
        records = self.rebuilt(games, games.state(), FULL_CHECKS)
        observations, masks = games.game.observe(records, step.player)
        require(observations == step.observation, "a rebuilt state gives the same observation")
        require(masks == step.action_mask, "a rebuilt state gives the same mask")
        require(masks.any(axis=1), "the player to act has a legal action")
        probs = dubh_solus_v0.belief(observations)[np.arange(len(games)), rows_of(games.hidden(step.player))]
        require(probs > 0, "the true opposing hand is thought possible")
        for features, layout in (
            (dubh_solus_v0.features(observations), dubh_solus_v0.FEATURES),
            (dubh_solus_v0.features_v2(observations), dubh_solus_v0.FEATURES_V2),
        ):
            require((features >= layout.low) & (features <= layout.high), "the features are within their bounds")
        self.counts["positions checked"] += len(games)

    def check_endings(self, games: Batch, step: Step) -> None:
        states, rewards = step.final_state[step.done], step.rewards[step.done]
        records = self.rebuilt(games, states, 1)
        require(records["over"], "a finished game is over")
        require(records["returns"] == rewards, "the rewards follow from the last state")
        require(rewards.sum(axis=1) == 0, "the rewards sum to zero")
        require(abs(rewards) <= games.game.widest_return, "no game is won by more than the widest return")
        self.counts["games"] += len(states)
        self.tally("games ended by", ENDINGS, OBSERVATION.read(states, "ending"))

    def rebuilt(self, games: Batch, states: Array, full_checks: int) -> Array:
        """Rebuilding checks every field's range, and works out afresh what play keeps up step by step."""
        records = games.game.rebuild(*np.hsplit(states, [OBSERVATION.size]))
        for index in self.random.permutation(len(records))[:full_checks]:
            games.game.check(records[index : index + 1])
            self.counts["states checked in full"] += 1
        return records

    def tally(self, prefix: str, names: tuple[str, ...], flags: Array) -> None:
        for name, total in zip(names, flags.sum(axis=0).tolist(), strict=True):
            self.counts[f"{prefix} {name}"] += total


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if not numba.config.BOUNDSCHECK:  # It is read as the kernels are imported.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"NUMBA_BOUNDSCHECK": "1"})
    if unnoticed := unnoticed_overruns():
        sys.exit(f"The bounds checks missed {'; '.join(unnoticed)}")
    soak, memory = Soak(given.seed), []
    for number, index in enumerate(soak.random.permutation(len(MIXES)), 1):
        soak.play_mix(MIXES[index], math.ceil(given.games / len(MIXES)), 200 if number % 32 else MAX_TURN_LIMIT)
        if number % 32 == 0:
            memory.append(resident_bytes())
            progress = f"{number} of {len(MIXES)} mixes, {soak.counts['games']:,} games"
            print(f"{progress}: {memory[-1] / 2**20:.0f} MiB, {time.process_time():.0f} s of CPU", flush=True)
    for name, count in sorted(soak.counts.items()):
        print(f"{name:28}{count:>14,}")
    require(max(memory) - memory[0] <= MOST_GROWTH, f"memory grows by at most {MOST_GROWTH >> 20} MiB")
    print("No overrun, no broken invariant, and flat memory.")


if __name__ == "__main__":
    main()
