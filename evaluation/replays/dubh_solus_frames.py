"""Dubh Solus as frames: one for each move, question and answer."""

from ...envs.dubh_solus.board import AS_SEEN
from ...envs.dubh_solus.cards import HAND_SIZE, HANDS, SUITS
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, EVENTS, KINDS, LAND, PASS, SIDES
from ...envs.game_state import GameState
from .frame import TRUTH, Frame, by_view, for_all

_CONSEQUENCES = {
    "conversion": "It converts.",
    "capture": "It captures.",
    "recapture": "A turned piece is Bright's again.",
    "return": "A waiting piece returns.",
    "straying": "On the heptagon it is Bright's again.",
    "turning": "Dark turns a stuck piece.",
    "loss": "A waiting piece is lost for good.",
}


def opening(state: GameState) -> Frame:
    return Frame(0, state, for_all("The game begins."))


def frames_of(step: int, before: GameState, action: int, after: GameState, is_last: bool) -> list[Frame]:
    """A pick is shown with its landing, unless the record ends on it."""
    actor, record = SIDES[before.player].title(), after.records[0]
    if ASK <= action < ANSWER_NO:
        return [Frame(step, after, for_all(f"{actor} asks: do you hold {_holding(action - ASK)}?"))]
    if action in (ANSWER_NO, ANSWER_YES):
        return [_answer(step, before, action == ANSWER_YES, after)]
    if action < LAND:
        return [Frame(step, after, for_all(f"{actor} picks a {KINDS[record['picked_kind']]}."))] * is_last
    events = [name for bit, name in enumerate(EVENTS) if record["events"] >> bit & 1]

    def caption(view: int) -> str:
        origin, target = AS_SEEN[view % TRUTH, [record["last_origin"], record["last_target"]]]
        deed = "passes" if action == PASS else f"moves a {KINDS[record['last_kind']]} from {origin} to {target}"
        return " ".join([f"{actor} {deed}.", *(_CONSEQUENCES[name] for name in events if name != "pass")])

    return [Frame(step, after, by_view(caption))]


def _answer(step: int, before: GameState, yes: bool, after: GameState) -> Frame:
    record, actor = before.records[0], SIDES[before.player].title()
    suit, below = divmod(int(record["question"]), HAND_SIZE)
    held = HANDS[record["hand"][before.player], suit]
    is_lie = bool((held > below) != yes)
    said = f"{actor} answers {'yes' if yes else 'no'} to {_holding(int(record['question']))}."
    verdict = f" {'A lie' if is_lie else 'True'}: {actor} holds {held or 'none'}."
    return Frame(step, after, (said, said, said + verdict), is_lie)


def _holding(question: int) -> str:
    return f"at least {question % HAND_SIZE + 1} {SUITS[question // HAND_SIZE]}"
