"""The time of a step through each interface to Dubh Solus, on one core, beside release 0.1.0 or OpenSpiel chess.

Each contender has a process of its own, and they take turns. Times are CPU times. It needs a git checkout.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0
from dasolus.evaluation.replays import Film, write_html
from dasolus.training import Callback, Run, train

from .common import Figure, measure
from .sampler import seed_sampler
from .speed import Stepper, gymnasium_single, open_spiel, pin_to_one_core, random_games

RELEASE, ROOT = "f2ac687", Path(__file__).parents[1]
BATCH = 256
Tally = Callable[[int], None]  # A workload runs for ever, and calls this with the steps that it has just made.


def repeat(tally: Tally, play: Stepper) -> None:
    while True:
        tally(play())


def training(tally: Tally, config: str) -> None:
    class Tallying(Callback):
        steps = 0

        def on_update(self, run: Run, metrics: dict[str, float]) -> None:
            tally(run.learner.steps - self.steps)
            self.steps = run.learner.steps

    overrides = ["workers=1", "total_steps=1e9", "evaluation={against: [], every_steps: 1e9}"]
    with tempfile.TemporaryDirectory() as folder:
        train(config, overrides, Path(folder), callbacks=Tallying())


def acting(tally: Tally, games: int, in_order: bool = True) -> None:
    """Decide its own games again, side by side. In order, a landing follows its pick, as it does in play."""
    batch, agent = dubh_solus_v0.batch(BATCH, seed=0), load("pretrained_2", "dubh_solus")
    steps = [batch.reset()]
    while not steps[-1].done.any():
        steps.append(batch.step(agent.act(steps[-1])))
    rng = np.random.default_rng(0)
    for turn in count():
        rows = turn % BATCH if games == 1 else slice(games)
        for step in steps if in_order else [steps[at] for at in rng.permutation(len(steps))]:
            agent.act({"observation": step.observation[rows], "action_mask": step.action_mask[rows]})
            tally(games)


def pixels(tally: Tally) -> None:
    for replay in random_games(dubh_solus_v0.env(), count()):
        tally(len([state.rgb_array() for state in list(replay.states())[::25]]))


def pages(tally: Tally) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for replay in random_games(dubh_solus_v0.env(), count()):
            write_html(Film(replay), Path(folder, "game.html"))
            tally(1)


class Workload(NamedTuple):
    run: Callable[[Tally], None]
    unit: str
    peer: str = "the release"
    least_gain: float = 0  # The peer's time over ours.


WORKLOADS = {
    "ppo": Workload(lambda tally: training(tally, "dubh_solus_ppo"), "step", "chess", 0.9),
    "fine_tune": Workload(lambda tally: training(tally, "dubh_solus_fine_tune"), "step", least_gain=2),
    "gymnasium_random": Workload(
        lambda tally: repeat(tally, gymnasium_single(opponent="random")), "step", least_gain=3
    ),
    "gymnasium_greedy": Workload(
        lambda tally: repeat(tally, gymnasium_single(opponent="greedy")), "step", least_gain=3
    ),
    "act_one": Workload(lambda tally: acting(tally, 1), "decision", least_gain=3),
    "act_one_shuffled": Workload(lambda tally: acting(tally, 1, in_order=False), "decision"),
    "act_batch": Workload(lambda tally: acting(tally, BATCH), "decision", least_gain=2),
    "act_batch_shuffled": Workload(lambda tally: acting(tally, BATCH, in_order=False), "decision"),
    "openspiel": Workload(lambda tally: repeat(tally, open_spiel("dasolus_dubh_solus")), "step", "chess", 1 / 1.5),
    "rgb_array": Workload(pixels, "picture", least_gain=40 / 15),
    "html": Workload(pages, "game", least_gain=6 / 1.5),
}


def serve(name: str) -> None:
    """For each line of input, run the workload for that many seconds or more, and print the seconds of a step."""
    seconds, steps, start = 0.0, 0, time.process_time()

    def tally(made: int) -> None:
        nonlocal seconds, steps, start
        steps += made
        if (elapsed := time.process_time() - start) >= seconds:
            print(elapsed / steps, flush=True)
            seconds, steps, start = float(sys.stdin.readline() or sys.exit()), 0, time.process_time()

    seed_sampler(0)
    repeat(tally, open_spiel(name)) if name == "chess" else WORKLOADS[name].run(tally)


@contextmanager
def contender(name: str, **environment: str) -> Iterator[Callable[[float], float]]:
    """Start a workload's process, and give a function that times it. Its first steps load kernels, and are left out."""
    command, pipe = [sys.executable, "-m", "benchmarks.interfaces", "--serve", name], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=ROOT, env=os.environ | environment, text=True) as child:

        def timed(seconds: float | None) -> float:
            assert child.stdin and child.stdout
            if seconds is not None:
                print(seconds, file=child.stdin, flush=True)
            return float(child.stdout.readline() or sys.exit(f"the workload {name} failed"))

        timed(None)
        timed(0)
        yield timed


def figures(name: str, release: str, seconds: float, rounds: int) -> Iterator[Figure]:
    """Each ratio is taken within a round, since a shared machine's speed drifts."""
    _, unit, peer, least_gain = WORKLOADS[name]
    with contender(name) as ours, contender(peer) if peer == "chess" else contender(name, PYTHONPATH=release) as theirs:
        own, other = 1e6 * np.array([[ours(seconds), theirs(seconds)] for _ in range(rounds)]).T
    times = f"{np.median(own):,.1f} us a {unit} against {np.median(other):,.1f}"
    yield Figure(f"{name}, {times}: speed as a ratio to {peer}", np.median(other / own), least=round(least_gain, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--seconds", type=float, default=0.3, help="at least, for each contender in each round")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        return serve(given.serve)
    for name in set(given.workloads) - set(WORKLOADS):
        parser.error(f"{name} is not one of {', '.join(WORKLOADS)}")
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", "--prefix=dasolus/", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        measure(figures(name, release, given.seconds, given.rounds) for name in given.workloads)


if __name__ == "__main__":
    main()
