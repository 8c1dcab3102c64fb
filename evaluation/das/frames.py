"""Das as a replay's frames. The rules turn all the tiles in one step, and a replay turns them pair by pair."""

from dataclasses import dataclass, replace

from ...agents.das.roster import plays_of
from ...core.scene import Scene
from ...envs.das.drawing import Showdown, scene, scene_parts
from ...envs.das.rules import CHOOSE_PATRON, COLUMNS, GUEST, HOST, LAYOUTS, NONE
from ...envs.das.text import SEAT_NAMES, FaceOff, column_names, face_offs, points_of
from ...envs.game import Game
from ...envs.game_state import GameState
from ..replays import TRUTH, Frame, by_view, for_all

NOTES = for_all("")
PLAY_NAMES = {
    "conservative": "Tra-Gar Defense",
    "jun_pyo": "Jun-Pyo Offense",
    "gem_dee": "Gem-Dee Split",
    "boh_chi": "Boh-Chi Support",
    "min_lew": "Min-Lew Sacrifice",
    "soft_min_lew": "Soft Min-Lew Sacrifice",
    "xen": "Xen Series",
}


@dataclass(frozen=True, kw_only=True)
class _Turning(Frame):
    showdown: Showdown

    def scene(self, view: int) -> Scene:
        return scene(*self.visible(view), self._showdown_for(view))

    def scene_parts(self, view: int) -> list[Scene]:
        return scene_parts(*self.visible(view), self._showdown_for(view))

    def _showdown_for(self, view: int) -> Showdown:
        is_public = view == TRUTH or self.showdown.turned == COLUMNS
        plays = [play if is_public or seat == view else "" for seat, play in enumerate(self.showdown.plays)]
        return self.showdown._replace(plays=plays)

    def text(self, view: int) -> str:
        if self.state.over:
            return super().text(view)
        (observation, hidden), seat, game = self.visible(view), view % TRUTH, self.state.game
        own, opposing = game.layout.read(observation, "tiles")
        shown = slice(self.showdown.turned) if seat == HOST else slice(COLUMNS - self.showdown.turned, COLUMNS)
        own[:], opposing[shown] = self.showdown.tiles[seat], self.showdown.tiles[1 - seat][shown]
        if hidden is not None:
            game.hidden_layout.read(hidden, "opposing_tiles")[:] = self.showdown.tiles[GUEST]
        return game.describe(observation, hidden).rsplit("\n", 1)[0]  # Its last line says that tiles are being laid.


def full_length(game: Game) -> int:
    """Count the frames of a game, or of a series of three, in which every roll is a wild."""
    # The opening, each seat's patron and layout, the face-offs and their sum. A series ends on its result.
    frames: int = 1 + 2 * game.options.patrons + 2 + COLUMNS + 1
    return frames if game.options.series == "game" else 3 * frames + 1


def opening(state: GameState, step: int = 0) -> Frame:
    record = state.records[0]
    if state.over or record["tiles"].any():
        return Frame(step, state, for_all("The replay starts from this position."))
    begins = "The game begins." if state.game.options.series == "game" else f"Game {record['games_played'] + 1} begins."
    return Frame(step, state, for_all(" ".join([begins, *_patrons(state)])))


def frames_of(step: int, before: GameState, action: int, after: GameState, is_last: bool) -> list[Frame]:
    seat, record = before.player, before.records[0]
    if action >= CHOOSE_PATRON:
        return [Frame(step, after, for_all(" ".join([f"The {SEAT_NAMES[seat]} chooses.", *_patrons(after)])))]
    tiles, patrons = record["tiles"].tolist(), record["patron"].tolist()
    tiles[seat] = LAYOUTS[action].tolist()
    laid = by_view(lambda view: _laying(seat, tiles[seat], patrons, view, int(after.records["sensed"][0])))
    if not any(tiles[1 - seat]):
        return [Frame(step, after, laid)]
    showdown = Showdown(tiles, 0, [_plays(tiles[owner], patrons, owner) for owner in (HOST, GUEST)])
    frames: list[Frame] = [
        _Turning(step, before, by_view(lambda view: _laying(seat, tiles[seat], patrons, view)), showdown=showdown)
    ]
    pairs = face_offs(tiles, patrons, int(record["tribe"]))
    for turned, pair in enumerate(pairs, 1):
        caption = for_all(_face_off(pair, column_names(before.game.options.tribe)))
        frames.append(_Turning(step, before, caption, showdown=showdown._replace(turned=turned)))
    summary = replace(frames[-1], state=after if after.over else before, captions=for_all(_summary(pairs, showdown)))
    frames.append(summary)
    if not after.over:
        frames.append(opening(after, step))
    elif after.game.options.series != "game":
        frames.append(replace(summary, captions=for_all(after.render(HOST).splitlines()[-1])))
    return frames


def _patrons(state: GameState) -> list[str]:
    names, patrons = column_names(state.game.options.tribe), state.records["patron"][0]
    known = [
        f"The {SEAT_NAMES[seat]}'s patron is {names[patrons[seat]]}." for seat in range(2) if patrons[seat] != NONE
    ]
    is_wild = state.game.options.patrons and len(known) < 2
    return known + [f"The {SEAT_NAMES[state.player]} rolls a wild."] * is_wild


def _plays(tiles: list[int], patrons: list[int], seat: int) -> str:
    return ", ".join(PLAY_NAMES[play] for play in plays_of(tiles, patrons[seat], patrons[1 - seat]))


def _laying(seat: int, tiles: list[int], patrons: list[int], view: int, sensed: int = 0) -> str:
    if view == 1 - seat:
        caption = f"The {SEAT_NAMES[seat]} lays its tiles face down."
    else:
        play = _plays(tiles, patrons, seat)
        caption = f"The {SEAT_NAMES[seat]} lays {' '.join(map(str, tiles))}" + (f": {play}." if play else ".")
    return caption + (f" The {SEAT_NAMES[1 - seat]} senses {sensed} of them." if sensed and view != seat else "")


def _face_off(pair: FaceOff, names: list[str]) -> str:
    def side(seat: int) -> str:
        return f"{SEAT_NAMES[seat]}'s {pair.tiles[seat]} on {names[pair.columns[seat]]}"

    if pair.winner is None:
        return f"The {side(GUEST)} meets the {side(HOST)}: both fall."
    price = f"overpaid by {pair.overpaid}" if pair.overpaid else "the best buy"
    return f"The {side(pair.winner)} beats the {side(1 - pair.winner)}: +{pair.points}, {price}.{pair.remark}"


def _summary(pairs: list[FaceOff], showdown: Showdown) -> str:
    def side(seat: int) -> str:
        overpaid = sum(pair.overpaid for pair in pairs if pair.winner == seat)
        play = showdown.plays[seat] or "no named play"
        return f"{SEAT_NAMES[seat].title()} {points_of(pairs, seat)} ({play}; overpaid {overpaid})."

    return f"{side(HOST)} {side(GUEST)}"
