"""One moment of a replay. A view is a seat, 0 or 1, or `TRUTH`."""

from collections.abc import Callable
from dataclasses import dataclass

from ...core.graphics.scene import Scene
from ...core.jit import Array
from ...envs.game_state import GameState

TRUTH = 2
VIEWS = (0, 1, TRUTH)


@dataclass(frozen=True)
class Frame:
    step: int  # How many actions have been played.
    state: GameState
    captions: tuple[str, ...]  # By view. Each says only what that view can know.
    is_lie: bool = False
    speaker: int = 0
    replies: tuple[str, ...] = ()  # The language model's that led to it.

    def words(self, view: int) -> list[str]:
        """Only the speaker's own view and the whole truth show them."""
        if view not in (self.speaker, TRUTH):
            return []
        who = self.state.game.seat_names[self.speaker].title()
        return [
            line
            for reply in self.replies
            for line in (f"{who} replied:", *(f"  {each}" for each in reply.splitlines()))
        ]

    def scene(self, view: int) -> Scene:
        return self.state.game.scene(*self.visible(view))

    def scene_parts(self, view: int) -> list[Scene]:
        return self.state.game.scene_parts(*self.visible(view))

    def text(self, view: int) -> str:
        return self.state.game.describe(*self.visible(view))

    def visible(self, view: int) -> tuple[Array, Array | None]:
        return self.state.visible("all" if view == TRUTH else view)


def by_view(caption: Callable[[int], str]) -> tuple[str, ...]:
    return tuple(map(caption, VIEWS))


def for_all(caption: str) -> tuple[str, ...]:
    return (caption,) * len(VIEWS)
