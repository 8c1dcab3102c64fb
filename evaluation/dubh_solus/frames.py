"""Dubh Solus as a replay's frames: one for each move, question and answer."""

from ...envs.dubh_solus.cards import HAND_SIZE, HANDS
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, CONVERTED, FARMER, KINDS, LAND, PICKING, SIDES
from ...envs.dubh_solus.text import captured, consequences, question_name
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game_state import GameState
from ..replays import TRUTH, Frame, by_view, for_all

NOTES = (
    "",
    "Dark gives each triangle the number of its mirror image. Bright's view and the whole truth have Bright's numbers.",
    "These are Bright's triangle numbers. Dark's game and view give each triangle the number of its mirror image.",
)


def full_length(game: DubhSolus) -> int:
    """Count the frames of a game that reaches its turn limit with every question asked."""
    questions = sum(game.stops_by_side) * game.options.questions_per_stop * game.allows_questions
    return int(1 + 2 * game.options.turn_limit + 2 * questions)


def opening(state: GameState) -> Frame:
    record = state.records[0]
    is_under_way = record["turn"] or record["asked"] or record["phase"] != PICKING
    return Frame(0, state, for_all("The replay starts from this position." if is_under_way else "The game begins."))


def frames_of(step: int, before: GameState, action: int, after: GameState, is_last: bool) -> list[Frame]:
    """Return one action's frames. A pick is shown with its landing, unless the record ends on it."""
    actor, record = SIDES[before.player].title(), after.records[0]
    if ASK <= action < ANSWER_NO:
        return [Frame(step, after, for_all(f"{actor} asks: do you hold {question_name(action - ASK)}"))]
    if action in (ANSWER_NO, ANSWER_YES):
        return [_answer(step, before, action == ANSWER_YES, after)]
    if action < LAND:
        return [Frame(step, after, for_all(f"{actor} picks a {KINDS[record['picked_kind']]}."))] * is_last
    return [Frame(step, after, by_view(lambda view: _move(before, after, view % TRUTH)))]


def _move(before: GameState, after: GameState, seat: int) -> str:
    was, now = (OBSERVATION.read_all(state.observe(seat)["observation"]) for state in (before, after))
    place, kind, (origin, target) = before.player ^ seat, int(now["last_kind"]) - 1, now["last_move"] - 1
    deed = f"moves a {KINDS[kind]} from {origin} to {target}" if now["last_kind"] else "passes"
    lines = [f"{SIDES[before.player].title()} {deed}."]
    if taken := captured(was, now, place):
        lines.append(f"It captures {taken}.")
    if now["last_events"][CONVERTED]:
        lines.append(f"It converts into a {KINDS[kind - FARMER]}.")
    lines += consequences(was, now, place, [f"{SIDES[side].title()}'s" for side in (seat, 1 - seat)])
    return " ".join(lines + (after.render(seat).splitlines()[-1:] if after.over else []))


def _answer(step: int, before: GameState, yes: bool, after: GameState) -> Frame:
    record, actor = before.records[0], SIDES[before.player].title()
    suit, below = divmod(int(record["question"]), HAND_SIZE)
    held = HANDS[record["hand"][before.player], suit]
    is_lie = bool((held > below) != yes)
    said = f"{actor} answers {'yes' if yes else 'no'} to {question_name(int(record['question'])).removesuffix('?')}."
    verdict = f" {'A lie' if is_lie else 'True'}: {actor} holds {held or 'none'}."
    return Frame(step, after, (said, said, said + verdict), is_lie)
