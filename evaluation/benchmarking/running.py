"""Running the benchmark."""

import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ...agents.chat.budgets import refuse_language_model
from ...agents.identity import is_fixed_by_digest
from ...agents.loading import load
from ...core.errors import InputError
from ...core.files import user_path, write_atomically
from ...core.json_files import json_text
from ...core.workers import open_workers
from ...envs.catalogue import make_game
from ..exporting import check_results_file
from ..finished_matches import identity_of
from ..progress import Progress, key_of, same_agents_advice, timed
from .jobs import Players, jobs_of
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
    same_agents: bool = False,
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
        same_agents: Say that your own agent is unchanged since the interruption, so that its finished jobs are reused.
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
    if same_agents and kept.path is None:
        raise InputError("same_agents is for continuing: name the file of finished jobs as progress")
    unproven = [] if is_fixed_by_digest(agent) else [first.name]
    with open_workers(ray) as workers, _saying_how_to_continue(kept, unproven):
        if unproven and not same_agents:
            kept.discard_unproven(list(kept.finished), same_agents_advice(unproven))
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


@contextmanager
def _saying_how_to_continue(kept: Progress, unproven: list[str]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if kept.path and kept.finished:
            note = f"The finished jobs are in {kept.path}. To continue, repeat the command in this folder"
            error.add_note(note + same_agents_advice(unproven))
        raise
