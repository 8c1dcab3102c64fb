"""A run's exact exploitability against its steps."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter


def plot_exploitability(rows: list[dict[str, Any]], path: Path) -> None:
    steps, values = zip(
        *((row["steps"], row["exploitability"]) for row in rows if "exploitability" in row), strict=True
    )
    figure = Figure(figsize=(6, 3.6), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, values, marker="o", markersize=3, clip_on=False)
    axes.set(xlabel="Steps", ylabel="Exact exploitability", xlim=(0, None), ylim=(0, None))
    axes.set_title(f"{values[-1]:.3f} after {steps[-1]:,} steps", loc="left")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(path)
