"""What answers and lies are worth on even deals, what learners make of them, and what Dark's moves give away.

Every score is Dark's. Scripted cells play the same deals, so their differences are taken deal by deal.
"""

import argparse
import multiprocessing
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from itertools import product, repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dasolus.agents import load
from dasolus.agents.dubh_solus.questions import TRUE_ANSWERS
from dasolus.agents.dubh_solus.talk import LISTENING, TalkAgent, talk_masks
from dasolus.agents.faults import View
from dasolus.core.jit import Array
from dasolus.envs.catalogue import make_game
from dasolus.envs.dubh_solus.cards import rows_of
from dasolus.envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, BRIGHT, DARK
from dasolus.envs.dubh_solus.view import OBSERVATION
from dasolus.evaluation.dubh_solus.honesty import TalkRecorder
from dasolus.evaluation.dubh_solus.leaks import measure_leaks
from dasolus.evaluation.games import GameCallback
from dasolus.evaluation.intervals import bounded_mean, plain_mean
from dasolus.evaluation.matches import play_seat
from dasolus.evaluation.recording import ActionRecorder
from dasolus.training import load_config

from .common import REPORTING_SEED, print_table, trained

MOVER, CONFIG, EVEN = "search_fast", "dubh_solus_talk", {"deal": "even"}
GAME = make_game("dubh_solus", EVEN)
LISTENERS = ("credulous", "ignoring")
WAYS_OF_LYING = ("coin_flip", "always_false", "bluffer")
TURNS = (3, 10, 60)


def agent(name: str, **settings: Any) -> Any:
    return load(name, "dubh_solus", game_options=GAME.all_option_values(), **settings)


def scores(deals: int, players: tuple[str, str]) -> Array:
    dark, bright = (agent(f"{MOVER}+{manners}") for manners in players)
    return play_seat(GAME, dark, bright, DARK, 2 * deals, REPORTING_SEED).scores(DARK)


def scripted(pool: Executor, deals: int) -> None:
    cells = [("honest+silent", "ignoring"), *product(("honest", *WAYS_OF_LYING), LISTENERS)]
    found = dict(zip(cells, pool.map(partial(scores, deals), cells), strict=True))

    def gain(after: tuple[str, str], before: tuple[str, str]) -> str:
        return bounded_mean(found[after] - found[before], -1, 1).signed()

    silent, asking = cells[0], ("honest", "ignoring")
    row = bounded_mean(found[silent]), bounded_mean(found[asking]), gain(asking, silent)
    print_table(["Dark never asks", "Dark asks", "Gain"], [row])
    print_table(
        ["Bright listens", "Honest Dark", *(f"Gain from `{way}`" for way in WAYS_OF_LYING)],
        (
            [
                f"`{listens}`",
                bounded_mean(found["honest", listens]),
                *(gain((way, listens), ("honest", listens)) for way in WAYS_OF_LYING),
            ]
            for listens in LISTENERS
        ),
    )


def train_stages(out: Path, seed: int) -> dict[str, str]:
    """Each learner has the same steps in each stage."""
    folder, half = out / f"seed_{seed}", f"total_steps={load_config(CONFIG).total_steps // 2}"

    def run(name: str, *overrides: str) -> str:
        return str(trained(CONFIG, folder / name, f"seed={seed}", "evaluation={against: []}", *overrides))

    believer = run("believer", half, "seats={}", "seat=0", f"opponents={MOVER}+honest")
    liar = run("liar", half, "seats={}", "seat=1", f"opponents={MOVER}+credulous")
    starts = f"seats.bright.start_from={believer}", f"seats.dark.start_from={liar}"
    listener = run("listener", half, *starts, "seats.dark.frozen=true")
    return {"believer": believer, "liar": liar, "listener": listener, "both": run("both", *starts)}


class Habits(GameCallback):
    """How Bright listens where it has the choice, and how often Dark lies."""

    def __init__(self, bright: Any) -> None:
        self.bright = bright if isinstance(bright, TalkAgent) else None
        self.listening, self.lies = np.zeros(len(LISTENING)), list[bool]()

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        seen = view["observation"]
        if seat == DARK and (rows := np.isin(actions, (ANSWER_NO, ANSWER_YES))).any():
            hands, questions = (OBSERVATION.read(seen[rows], name) for name in ("hand", "question"))
            self.lies += (TRUE_ANSWERS[rows_of(hands), questions - 1] != (actions[rows] == ANSWER_YES)).tolist()
        elif seat == BRIGHT and self.bright:
            masks = talk_masks(self.bright.mover, seen, view["action_mask"])
            if (rows := (actions < ASK) & masks[:, list(LISTENING)].all(axis=1)).any():
                probs = self.bright.talker.probabilities({"observation": seen[rows], "action_mask": masks[rows]})
                probs = probs[:, list(LISTENING)]
                self.listening += (probs / probs.sum(axis=1, keepdims=True)).sum(axis=0)


def meeting(deals: int, seed: int, bright: str, dark: str) -> list[float]:
    """Dark's score, Bright's questions and shares of the ways of listening, the lie rate, and the answers' bits."""
    players = agent(dark), agent(bright).in_seat(BRIGHT)
    habits, talk = Habits(players[1]), TalkRecorder(players[0], DARK, deals)
    score = play_seat(GAME, *players, DARK, 2 * deals, seed, [habits, talk]).scores(DARK).mean()
    shares = habits.listening / habits.listening.sum() if habits.bright else np.full(len(LISTENING), np.nan)
    return [score, len(habits.lies) / deals, *shares, float(np.mean(habits.lies)), talk.bits.mean()]


def learned(pool: Executor, runs: dict[int, dict[str, str]], deals: int) -> None:
    pairs = [("believer", "honest"), ("believer", "liar"), ("listener", "liar")]
    pairs += [(bright, "both") for bright in ("both", "believer", "ignoring")]
    named = {
        seed: own | {"honest": f"{MOVER}+honest", "ignoring": f"{own['both']}+ignoring"} for seed, own in runs.items()
    }
    jobs = [
        [pool.submit(meeting, deals, seed, own[bright], own[dark]) for seed, own in named.items()]
        for bright, dark in pairs
    ]
    figures = {pair: np.array([job.result() for job in by_seed]) for pair, by_seed in zip(pairs, jobs, strict=True)}
    highest = 1, GAME.options.stops * GAME.options.questions_per_stop, *[1] * len(LISTENING), 1, np.inf
    print_table(
        ["Bright", "Dark", "Dark's score", "Questions", *LISTENING.values(), "Lie rate", "Bits in the answers alone"],
        ([*pair, *map(over_seeds, by_seed.T, repeat(0), highest)] for pair, by_seed in figures.items()),
    )
    score, bits = ({pair: by_seed[:, column] for pair, by_seed in figures.items()} for column in (0, -1))
    differences = {
        "What the listener gains over the believer": score["believer", "liar"] - score["listener", "liar"],
        "What believing gains Bright, once both have learned": score["ignoring", "both"] - score["both", "both"],
        # The asker is the same in both, or fewer questions would pass for less telling answers.
        "The change in the bits of Dark's answers": bits["believer", "both"] - bits["believer", "liar"],
    }
    for name, by_seed in differences.items():
        print(f"{name}: {over_seeds(by_seed, -np.inf)}")
    print("Each run's bits, once both have learned:", *(f"{each:z.2f}" for each in bits["both", "both"]))


def over_seeds(values: Array, lowest: float = 0.0, highest: float = np.inf) -> str:
    return "" if np.isnan(values).any() else "{:z.2f} [{:z.2f}, {:z.2f}]".format(*plain_mean(values, lowest, highest))


def leaks(games: int, mover: str, seed: int, run: str | None, manners: str) -> Array:
    """[turn, figure]: Dark's bits by moves, by questions, by answers, and left."""
    dark = (agent(run + manners, moves_by=mover) if run else agent(mover + manners)).in_seat(DARK)
    recorder = ActionRecorder(games)
    play_seat(GAME, dark, agent(f"{MOVER}+credulous"), DARK, 2 * games, seed, [recorder])
    found = measure_leaks(GAME, dark, DARK, recorder.actions, seed, samples=16)
    assert found is not None
    turns = [found.by_turn[min(turn, len(found.by_turn) - 1)] for turn in TURNS]
    return np.array([[each.moves, each.questions, each.answers, each.left] for each in turns])


def given_away(pool: Executor, runs: dict[int, dict[str, str]], mover: str, talks: list[str], games: int) -> None:
    """Each Dark is set beside itself with true answers, so that its moves and its questions are the same."""
    jobs = {
        (talk, manners): [pool.submit(leaks, games, mover, seed, own.get(talk), manners) for seed, own in runs.items()]
        for talk in talks
        for manners in ("+honest", "+coin_flip" * (talk == "coin_flip"))
    }
    found, rows = [np.array([job.result() for job in by_seed]) for by_seed in jobs.values()], []
    for (talk, honest, own), (index, turn) in product(
        zip(talks, found[::2], found[1::2], strict=True), enumerate(TURNS)
    ):
        by_moves, by_questions, more_by_answers, _ = (own - honest)[:, index].T
        more_by_moves = by_moves + by_questions
        share = f"{more_by_moves.mean() / -more_by_answers.mean():.0%}"
        rows.append([talk, turn, *map(over_seeds, [*own[:, index].T, -more_by_answers, more_by_moves]), share])
    headings = ["Turn", "By moves", "By questions", "By answers", "Left", "Hidden in answers", "Given away", "Share"]
    print_table([f"Dark, moving by {mover}", *headings], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4, help="of each training run")
    parser.add_argument("--out", type=Path, default=Path("runs/lies"), help="finished runs here are reused")
    parser.add_argument("--deals", type=int, default=2000, help="for a scripted cell, and half as many for each seed")
    parser.add_argument("--only", choices=("scripted", "trained"))
    given, context = parser.parse_args(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        if given.only != "trained":
            scripted(pool, given.deals)
        if given.only != "scripted":
            seeds = range(REPORTING_SEED, REPORTING_SEED + given.seeds)
            runs = dict(zip(seeds, pool.map(partial(train_stages, given.out.absolute()), seeds), strict=True))
            learned(pool, runs, given.deals // 2)
            given_away(pool, runs, "pretrained", ["coin_flip", "liar", "both"], given.deals // 10)
            given_away(pool, runs, MOVER, ["both"], given.deals // 100)


if __name__ == "__main__":
    main()
