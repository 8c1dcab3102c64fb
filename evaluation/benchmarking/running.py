"""Running the benchmark."""

import os
import platform
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...agents.chat.budgets import refuse_language_model
from ...agents.loading import load
from ...core.errors import InputError
from ...core.files import user_path, write_atomically
from ...core.json_files import json_text
from ...core.workers import Workers, open_workers
from ...envs.catalogue import make_game
from ..exporting import check_results_file
from ..finished_matches import identity_of
from ..progress import Progress, key_of, timed
from .jobs import Job, Players, jobs_of
from .protocols import protocol_for
from .scorecard import FORMAT, Scorecard


def benchmark(
    agent: Any,
    game: str | None = None,
    *,
    quick: bool = False,
    version: int = 1,
    out: str | os.PathLike[str] | None = None,
    progress: str | os.PathLike[str] | bool = True,
    ray: bool | str = False,
    trust_code: bool = False,
    on_job: Callable[[str, int, int], None] | None = None,
) -> Scorecard:
    """Measure an agent by a fixed protocol, whose opponents, seeds, deals and game counts never change.

    Args:
        agent: Anything that `load` takes, except a language model. It plays by the protocol's options.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        quick: Play far fewer games: for a look, and not for a paper.
        version: The protocol's version.
        out: A JSON file for the scorecard. It may replace an earlier scorecard, and nothing else.
        progress: A file that keeps finished jobs until all are done, so that the same call continues after an
            interruption. With True it is under `runs` for an agent given by name or path, and an object has none. False
            keeps none.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_job: Called with the name of the next job, the number finished, and the number of all.
    """
    started, path = time.perf_counter(), None if out is None else check_results_file(out, [FORMAT])
    if path is not None and isinstance(progress, str | os.PathLike) and user_path(progress).resolve() == path.resolve():
        raise InputError(f"{path} cannot hold both the progress and the scorecard")
    first = load(agent, game, trust_code=trust_code)
    refuse_language_model(first, "the benchmark")
    base = make_game(first.game.lookup_name)
    protocol = protocol_for(base, version)
    jobs, players = list(jobs_of(protocol, quick)), Players(agent, base, protocol, trust_code)
    kept = _open_progress(progress, agent, identity_of(agent, first), base.env_id, version, bool(quick))
    with open_workers(ray) as workers:
        _discard_if_changed(kept, jobs[0], players, workers)
        earlier, due = len(kept.finished), [job for job in jobs if job.name not in kept.finished]
        work = (partial(timed, players.work_for(job)) for job in due)
        results = workers.run(work, lambda index, finished: kept.add({due[index].name: finished}))
        for job in due:
            if on_job:
                on_job(job.name, len(kept.finished), len(jobs))
            next(results)
    timing = {
        "job_seconds": round(sum(each.seconds for each in kept.finished.values()), 1),
        "wall_seconds": round(time.perf_counter() - started, 1),
        "jobs_from_earlier": earlier,
        "machine": f"{platform.machine()}, {os.cpu_count()} cores",
    }
    done = [(job.plan, kept.finished[job.name].result) for job in jobs]
    scorecard = Scorecard.of(first.name, base, version, bool(quick), done, timing)
    if path is not None:
        write_atomically(path, json_text(scorecard.as_json()))
    kept.discard()
    return scorecard


def _open_progress(where: str | os.PathLike[str] | bool, agent: Any, *settings: object) -> Progress:
    is_stored, key = isinstance(agent, str | os.PathLike), key_of(settings)
    if isinstance(where, str | os.PathLike):
        return Progress(user_path(where), key)
    return Progress(Path("runs", f"benchmark-{key}.progress") if where and is_stored else None, key)


def _discard_if_changed(kept: Progress, job: Job, players: Players, workers: Workers) -> None:
    """The key does not cover all that a user's agent may read, so the first job is played again."""
    if (saved := kept.finished.get(job.name)) is None:
        return
    [again] = workers.run([players.work_for(job)])
    # An agent that never repeats itself cannot be checked like this.
    if again != saved.result and [again] == list(workers.run([players.work_for(job)])):
        warnings.warn("the agent has changed since its benchmark was interrupted, so it starts over", stacklevel=3)
        kept.discard()
