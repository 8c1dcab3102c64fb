"""The time and the peak memory of writing a table of decisions, for few games and for many."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from pyarrow import parquet

from dasolus.evaluation import evaluate

from .common import REPORTING_SEED, print_table

RUNS = ((2000, False), (10_000, False), (200, True))  # Games, and whether with posteriors.


def row(games: int, posteriors: bool) -> list[object]:
    evaluate("greedy", "greedy", games=2, decisions=True, posteriors=posteriors)  # Loads the kernels.
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "decisions.parquet"), time.perf_counter()
        evaluate(
            "greedy", "greedy", games=games, seed=REPORTING_SEED, decisions=path, dataset=True, posteriors=posteriors
        )
        seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        size = f"{parquet.read_metadata(path).num_rows:,}", f"{path.stat().st_size / 2**20:.0f}"
    return [f"{games:,}", "yes" if posteriors else "no", *size, f"{seconds:.0f}", f"{peak:.0f}"]


if __name__ == "__main__":
    # A process for each, since its peak never falls.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(
            ["Games", "Posteriors", "Rows", "File, MB", "Seconds", "Peak memory, MB"],
            pool.map(row, *zip(*RUNS, strict=True)),
        )
