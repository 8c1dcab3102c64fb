"""Draws board.png, beside this file, from the coordinates that the rules use."""

from pathlib import Path

from matplotlib.figure import Figure

from dasolus.envs.dubh_solus.board import CENTROIDS, CORNERS, HEPTAGON_SIZE, STAR_SIZE


def main() -> None:
    figure = Figure(figsize=(5, 5), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.12, 1.12), ylim=(-1.12, 1.12))
    axes.set_axis_off()
    for triangle, (corners, (x, y)) in enumerate(zip(CORNERS, CENTROIDS, strict=True)):
        shade = "#fff6d6" if triangle < HEPTAGON_SIZE else "#f0c860" if triangle < STAR_SIZE else "#c3ced9"
        axes.fill(*corners.T, facecolor=shade, edgecolor="#333333", linewidth=0.8)
        axes.text(x, y, str(triangle), ha="center", va="center", fontsize=9)
    figure.savefig(Path(__file__).with_name("board.png"))


if __name__ == "__main__":
    main()
