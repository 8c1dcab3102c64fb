"""What the benchmark scripts share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from dasolus.training import read_metrics, resume, train

# No config, search weight or opponent was tuned on this seed.
REPORTING_SEED = 20_000


def trained(config: str, folder: Path, *overrides: str) -> Path:
    """Train, or finish a run that an earlier call began."""
    return resume(folder) if (folder / "run.json").exists() else train(config, overrides, folder)


def training_seconds(folder: Path) -> float:
    return float(read_metrics(folder)[-1]["seconds"])


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
