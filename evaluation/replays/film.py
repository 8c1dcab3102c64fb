"""A replay as the frames that every viewer shows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ...core.checks import one_of, whole_between
from ...core.errors import InputError
from ...envs.game import PLAYERS, seat_of
from ...envs.game_state import GameState
from ...envs.replay import Replay
from . import das_frames, dubh_solus_frames
from .frame import TRUTH, Frame, by_view, for_all

MAX_DRAWN_FRAMES = 2000
_FRAMES_BY_GAME: dict[str, Any] = {"das": das_frames, "dubh_solus": dubh_solus_frames}


class Film:
    """A replay, or a part of it, as the captioned frames that every viewer takes.

    Args:
        replay: The game.
        view: The view to start in: a player, a seat's name such as `"dark"`, or `"all"` for the hidden parts too.
        first: The first step. Step `n` is the state after `n` actions.
        last: The last step. By default, the end.
    """

    def __init__(self, replay: Replay, view: str | int = 0, first: int = 0, last: int | None = None) -> None:
        self.replay = replay
        seats = replay.game.seat_names
        names = dict(zip((*PLAYERS, "all", *seats), (0, 1, TRUTH, 0, 1), strict=True))
        self.view = names[one_of("view", view, names)] if isinstance(view, str) else seat_of(view)
        self.view_names = (seats[0].title(), seats[1].title(), "Whole truth")
        self.notes: tuple[str, ...] = _FRAMES_BY_GAME[replay.game.lookup_name].NOTES  # By view, and often empty.
        last = len(replay) if last is None else whole_between("the last step", last, 0, len(replay))
        first = whole_between("the first step", first, 0, last)
        self.frames = [frame for frame in _frames(replay, last) if frame.step >= first]

    def heading(self, longest_name: int | None = None) -> str:
        names = [_shortened(name, longest_name or len(name)) for name in self.replay.players]
        return " against ".join(f"{name} ({seat})" for name, seat in zip(names, self.view_names, strict=False))

    def position(self, frame: Frame, view: int = TRUTH) -> str:
        """A player did not know how long the game would last."""
        return f"Step {frame.step}" + (f" of {len(self.replay)}" if view == TRUTH else "")

    def check_drawable(self) -> None:
        if len(self.frames) > MAX_DRAWN_FRAMES:
            raise InputError(
                f"{len(self.frames):,} frames are over the limit of {MAX_DRAWN_FRAMES:,} for one file: "
                "choose a part with --from and --to"
            )


def _frames(replay: Replay, last: int) -> Iterator[Frame]:
    frames = _FRAMES_BY_GAME[replay.game.lookup_name]
    yield frames.opening(next(replay.states()))
    replies: list[str] = []
    for step, (action, (before, after)) in enumerate(
        zip(replay.actions[:last], pairwise(replay.states()), strict=False), 1
    ):
        replies += replay.replies.get(step, ())  # Those of a pick wait for the frame of its landing.
        is_forfeit = replay.forfeit and step == len(replay)
        for frame in (
            [_forfeit(step, before, action, after, step in replay.replies)]
            if is_forfeit
            else frames.frames_of(step, before, action, after, step == last)
        ):
            yield replace(frame, speaker=before.player, replies=tuple(replies))
            replies = []


def _forfeit(step: int, before: GameState, action: int | None, after: GameState, has_replied: bool) -> Frame:
    if action is None:
        return Frame(step, after, for_all("Both players forfeit by illegal actions."))
    game, seat = before.game, before.player
    if has_replied:
        return Frame(step, after, for_all(f"{game.seat_names[seat].title()} forfeits, having given no valid reply."))

    def caption(view: int) -> str:
        is_unseen = view == 1 - seat and game.is_secret(action)
        which = "" if is_unseen else f": {action} ({game.action_name(action)})"
        return f"{game.seat_names[seat].title()} forfeits by an illegal action{which}."

    return Frame(step, after, by_view(caption))


def _shortened(name: str, longest: int) -> str:
    """The end of a path says more than its start."""
    shown = name if len(name) <= longest else "…" + name[1 - longest :]
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in shown)
