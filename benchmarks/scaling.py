"""How a batch scales with threads and with its size. `benchmarks.speed` runs this too.

Only `step` is timed, returning new arrays as it does by default. Between steps, one thread draws uniform legal actions.
The first steps are left out: they pay once for the memory that later ones reuse.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

from dasolus.envs import das_v0, dubh_solus_v0

from .sampler import sample_each

# Short games of Dubh Solus, so that the steps timed take in endings and new deals.
GAMES = {"Dubh Solus": (dubh_solus_v0, {"turn_limit": 10}), "Das": (das_v0, {})}
WARM_UP, STEPS, ROUNDS = 3, 60, 3
THREADED_SIZES = {"Dubh Solus": 8192, "Das": 65_536}
SIZES = (1000, 10_000, 100_000)
LEAST_GAIN, MOST_SLOWING, MOST_MEMORY_GROWTH = 1.6, 2, 1.1
_COMPARED = ("observation", "action_mask", "player", "rewards", "done")


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def race_threads(module: Any, options: dict[str, Any], size: int) -> tuple[float, float, float]:
    """Seconds spent sampling, stepping with one thread and stepping with two. Both play the same actions."""
    one, two = (module.batch(size, seed=0, threads=threads, **options) for threads in (1, 2))
    step, _ = one.reset(), two.reset()
    seconds = []
    for _ in range(WARM_UP + STEPS):
        actions, first = timed(sample_each, step.action_mask)
        step, second = timed(one.step, actions)
        twin, third = timed(two.step, actions)
        seconds.append((first, second, third))
        if not all(np.array_equal(getattr(step, name), getattr(twin, name)) for name in _COMPARED):
            sys.exit("two threads gave other results than one")
    if not np.array_equal(one.state(), two.state()):
        sys.exit("two threads reached other states than one")
    sampling, alone, shared = np.sum(seconds[WARM_UP:], axis=0)
    return sampling, alone, shared


def seconds_for_a_game_step(module: Any, options: dict[str, Any], size: int, steps: int = STEPS) -> float:
    games = module.batch(size, seed=0, **options)
    step, times = games.reset(), []
    for _ in range(WARM_UP + steps):
        step, seconds = timed(games.step, sample_each(step.action_mask))
        times.append(seconds)
    return sum(times[WARM_UP:]) / steps / size


def bytes_for_a_game(module: Any, options: dict[str, Any], size: int) -> float:
    """The peak of what Python and NumPy allocate, with the previous step still held. Kernels allocate nothing."""
    tracemalloc.start()
    seconds_for_a_game_step(module, options, size, steps=3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / size


def verdict(text: str, met: bool) -> bool:
    print(text if met else f"{text} MISSED", flush=True)
    return met


def report_threads() -> bool:
    met = True
    for name, (module, options) in GAMES.items():
        size = THREADED_SIZES[name]
        race_threads(module, options, 2)  # Compiles.
        rounds = [race_threads(module, options, size) for _ in range(ROUNDS)]
        sampling, alone, shared = map(median, zip(*rounds, strict=True))
        met &= verdict(
            f"{name}, {size:,} games: {size * STEPS / alone:,.0f} steps a second with one thread and "
            f"{size * STEPS / shared:,.0f} with two, identical. Counting the sampler too, the gain is "
            f"{(sampling + alone) / (sampling + shared):.2f}. Without it: {alone / shared:.2f} (target {LEAST_GAIN})",
            alone / shared >= LEAST_GAIN,
        )
    return met


def report_sizes() -> bool:
    met = True
    for name, (module, options) in GAMES.items():
        seconds_for_a_game_step(module, options, 2)  # Compiles.
        times, memory = [], []
        for size in SIZES:
            repeats = max(SIZES[-1] // size // 10, 1)
            times.append(median(seconds_for_a_game_step(module, options, size) for _ in range(repeats)))
            memory.append(bytes_for_a_game(module, options, size))
            print(f"{name}, {size:,} games: {times[-1] * 1e9:,.0f} ns a step and {memory[-1]:,.0f} bytes, for each")
        for what, figures, most in (("time", times, MOST_SLOWING), ("memory", memory, MOST_MEMORY_GROWTH)):
            ratio = max(figures[1:]) / figures[0]
            text = f"{name}, {what} for each game, worst larger batch / {SIZES[0]:,}: {ratio:.2f} (at most {most})"
            met &= verdict(text, ratio <= most)
    return met


if __name__ == "__main__":
    sys.exit(not all([report_threads(), report_sizes()]))
