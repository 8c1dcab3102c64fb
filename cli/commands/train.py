"""`dasolus train`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...core.console import say
from ..arguments import Overrides, TrustCode


def train(
    config: Annotated[str | None, Argument(help="A YAML file, or a shipped name such as das or dubh_solus.")] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The new run's folder. By default, one under runs/.")] = None,
    resume: Annotated[Path | None, Option(help="A run folder to continue.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Train an agent, or continue a run."""
    from ... import training
    from ...envs import InputError
    from ...training.distributed.torchrun import has_followed
    from ...training.run_folder import evaluate_command, resume_command, stopped_at
    from ..progress import training_progress

    if resume is not None and (out is not None or (config is not None and "=" not in config)):
        raise InputError("--resume continues a run in its own folder with its own config: give no CONFIG or --out")
    if resume is None and (config is None or ("=" in config and not os.path.exists(os.path.expanduser(config)))):
        raise InputError("name a config, such as das or dubh_solus, or continue a run with --resume DIR")
    try:
        with training_progress() as show:
            if resume is not None:
                settings = [*filter(None, [config]), *(overrides or ())]
                folder = training.resume(resume, settings, trust_code=trust_code, on_update=show)
            else:
                folder = training.train(str(config), overrides or (), out, trust_code=trust_code, on_update=show)
    except training.Interrupted as stop:
        if not has_followed():
            outcome = "Stopped and saved" if stop.saved else "Stopped at once, back to the latest checkpoint"
            say(f"{outcome}. To continue: {resume_command(stop.folder, trust_code)}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    if has_followed():  # The leader reports, and this machine may not have the folder.
        return
    if (steps := stopped_at(folder)) in [row["steps"] for row in training.read_metrics(folder)[-1:]]:
        say(f"A callback stopped the run after {steps:,} steps.")
    say(f"The run is in {folder}. To score it: {evaluate_command(folder)}")
