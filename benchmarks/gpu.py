"""Steps a second of training on the CPU and on a GPU, by the network's width, and from which width the GPU pays."""

import argparse
import sys
from itertools import takewhile

import numpy as np
import torch

from dasolus.agents.networks import build_network
from dasolus.training import load_config

from .workers import steps_a_second

LEAST_GAIN = 1.1  # A smaller one may be noise.


def count_weights(config: str) -> int:
    name, *overrides = config.split()
    settings = load_config(name, overrides)
    return sum(each.numel() for each in build_network(settings.make_game(), settings.network).parameters())


def gain(config: str, device: str, seconds: float, rounds: int) -> float:
    """Print both rates, and return their ratio. It is taken within a round, since a shared machine's speed drifts."""
    runs = [f"{config} device={each}" for each in ("cpu", device)]
    on_cpu, on_device = np.array([[steps_a_second(run, seconds, workers=1) for run in runs] for _ in range(rounds)]).T
    ratio = float(np.median(on_device / on_cpu))
    rates = f"{np.median(on_cpu):,.0f} steps a second on cpu, {np.median(on_device):,.0f} on {device}"
    print(f"{config}, {count_weights(config):,} weights: {rates}, a gain of {ratio:.2f}", flush=True)
    return ratio


def verdict(gains: dict[int, float], device: str) -> str:
    """Name the least width from which every wider one gains too."""
    paying = list(takewhile(lambda width: gains[width] >= LEAST_GAIN, sorted(gains, reverse=True)))
    return f"{device} pays from a width of {paying[-1]}" if paying else f"{device} does not pay at width {max(gains)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="dubh_solus_ppo", help="with any overrides, in one argument")
    parser.add_argument("--widths", type=int, nargs="+", default=[32, 64, 128, 256])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=3, help="for each run")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.device.startswith("cuda") and not torch.cuda.is_available():
        sys.exit(f"There is nothing to time: torch {torch.__version__} finds no CUDA GPU")
    gains = {
        width: gain(f"{arguments.config} network.width={width}", arguments.device, arguments.seconds, arguments.rounds)
        for width in arguments.widths
    }
    print(verdict(gains, arguments.device))


if __name__ == "__main__":
    main()
