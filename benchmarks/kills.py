"""Kill `dasolus train` with SIGKILL again and again, resume it each time, and compare it with an unbroken run.

Run `python -m benchmarks.kills [--config NAME] [KEY=VALUE ...]`.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import EventFileLoader  # type: ignore[import-untyped]

from dasolus.agents.checkpoints import CHECKPOINTS, TRAINING_STATE, WEIGHTS, list_checkpoints
from dasolus.training import load_config, read_metrics, train
from dasolus.training.run_folder import ABOUT, METRICS, TENSORBOARD

from .common import trained

COMMAND = (sys.executable, "-c", "from dasolus.cli.main import main; main()", "train")
# 200 short updates, each of them saved and most of them pruned.
SETTINGS = (
    "learner.num_envs=32",
    "learner.rollout_steps=16",
    "total_steps=102400",
    "evaluation={every_steps: 10000, games: 4}",
    "checkpoints={every_steps: 1, keep: 2}",
)
START, WRITE, ANY = "while starting", "at a checkpoint's write", "at a random moment"


def unfinished_writes(run: Path) -> list[Path]:
    return list((run / CHECKPOINTS).glob(".step_*"))


def rows_written(run: Path) -> int:
    return (run / METRICS).read_bytes().count(b"\n") if (run / METRICS).exists() else 0


def wait_for(process: subprocess.Popen[bytes], condition: Callable[[], object], pause: float) -> None:
    while process.poll() is None and not condition():
        time.sleep(pause)


def kill_once(run: Path, arguments: Sequence[str], moment: str, row: int, delay: float) -> None:
    """Kill `delay` seconds after the start, or after `row` is logged, or at the first write after that."""
    row = max(row, rows_written(run) + 1)
    given = ["--resume", str(run)] if (run / ABOUT).exists() else [*arguments, "--out", str(run)]
    with tempfile.TemporaryFile() as errors, subprocess.Popen([*COMMAND, *given], stderr=errors) as process:
        try:
            if moment != START:
                wait_for(process, lambda: rows_written(run) >= row, 0.005)
            if moment == WRITE:
                wait_for(process, lambda: any((run / CHECKPOINTS).glob(".step_*.partial*/*")), 0.0001)
            else:
                time.sleep(delay)
        finally:
            process.kill()
        if process.wait() != -signal.SIGKILL:
            errors.seek(0)
            sys.exit(f"the run ended by itself, with status {process.returncode}:\n{errors.read().decode()}")


def differences(whole: Path, broken: Path) -> list[str]:
    def facts(run: Path) -> dict[str, object]:
        latest, logs = list_checkpoints(run)[-1], sorted((run / TENSORBOARD).iterdir())
        return {
            "weights": (latest / WEIGHTS).read_bytes(),
            "training state": (latest / TRAINING_STATE).read_bytes(),
            "metrics": [row | {"seconds": None} for row in read_metrics(run)],
            "TensorBoard": [(event.step, event.summary) for log in logs for event in EventFileLoader(str(log)).Load()],
            "files": sorted(path.relative_to(run) for path in run.rglob("*") if path not in logs),
        }

    expected, found = facts(whole), facts(broken)
    return [name for name in expected if expected[name] != found[name]]


def survive(config: str, overrides: Sequence[str], kills: int, folder: Path, seed: int = 0) -> list[str]:
    """What differs between a run that was killed `kills` times and one that was not."""
    whole, broken, generator = train(config, overrides, folder / "whole"), folder / "broken", random.Random(seed)
    rows = read_metrics(whole)
    update_seconds = rows[-1]["seconds"] / len(rows)
    # The last third is spared, or the run could end before a kill lands.
    for number, row in enumerate(sorted(generator.choices(range(1, 2 * len(rows) // 3), k=kills))):
        moment = (WRITE, ANY, WRITE, ANY, START)[number % 5]
        delay = generator.uniform(0, 5 if moment == START else 2 * update_seconds)
        kill_once(broken, [config, *overrides], moment, row, delay)
        left = ", ".join(path.name for path in unfinished_writes(broken)) or "nothing"
        print(f"Kill {number + 1}, {moment}: {rows_written(broken)} of {len(rows)} updates, {left} unfinished")
    return differences(whole, trained(config, broken, *overrides))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--config", default="dubh_solus_ppo")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="for the moments of the kills")
    given = parser.parse_args()
    past = ["past.every_steps=5000"] * ("past" in load_config(given.config, given.overrides).opponents)
    with tempfile.TemporaryDirectory() as folder:
        different = survive(given.config, [*SETTINGS, *past, *given.overrides], given.kills, Path(folder), given.seed)
    if different:
        sys.exit(f"The killed run differs from the unbroken one in: {', '.join(different)}")
    print("The killed run has the weights, training state, metrics, TensorBoard log and files of the unbroken one.")


if __name__ == "__main__":
    main()
