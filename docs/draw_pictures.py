"""Draws the pictures of the README and the manual: `python docs/draw_pictures.py [FOLDER]`."""

import sys
from pathlib import Path

from dasolus.envs import Replay
from dasolus.envs.dubh_solus.drawing.star_board import empty_board
from dasolus.evaluation.replays import Film, write_picture, write_png

DOCS = Path(__file__).resolve().parent
RECORDS = DOCS.parent / "examples" / "replays"


def main(folder: Path) -> None:
    das, dubh_solus = (Replay.load(RECORDS / f"{game}.json") for game in ("das", "dubh_solus"))
    write_picture(Film(das, "host"), folder / "das.png", width=1280, overwrite=True)
    write_picture(Film(dubh_solus, "all", last=120), folder / "dubh_solus.png", width=1280, overwrite=True)
    write_png(empty_board(), folder / "board.png", width=560)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DOCS / "images")
