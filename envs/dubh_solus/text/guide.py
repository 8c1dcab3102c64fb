"""Dubh Solus in words and choices. Triangles are numbered as the player sees them."""

from functools import lru_cache
from typing import Any, Self

import numpy as np

from ....core.jit import Array
from ...game import Game
from ...guide import (
    Choices,
    Decision,
    Guide,
    Move,
    PromptParts,
    Reading,
    Seen,
    View,
    counted,
    listed,
    verdict,
    words_of,
)
from ..beliefs import proven_lies
from ..board import TRIANGLES, count_star_triangles
from ..cards import HAND_SIZE, HANDS, SUITS
from ..record import (
    ANSWER_NO,
    ANSWER_YES,
    ANSWERING,
    ASK,
    BRIGHT,
    CAPTURED,
    CONVERTED,
    FARMER,
    FORFEIT,
    KINDS,
    LAND,
    LANDING,
    NUM_QUESTIONS,
    OUTRIGHT,
    OVER,
    PASS,
    PICKING,
    SIDES,
    TURNED,
)
from . import asked_for, captured, cards_of, consequences, false_answers, payment, position_lines
from .lessons import kind_rule, lessons
from .moves import action_in, answer_hints, movable_pieces, move_hints, obstacles, read_answer, read_move
from .prompts import brief_rules, legal_replies, prompt_parts, text_map, whole_rules
from .terms import Terms

_LAST_TURNS = 5  # When the count is worth a reminder.


def _offered_questions(view: View) -> tuple[int, ...]:
    return tuple(np.flatnonzero(view["action_mask"][ASK:ANSWER_NO]).tolist())


def _shows(given: Any, shown: Any) -> bool:
    """Whether a view of the `given` game would show these options. Of a pair of stops it shows the larger."""
    unseen = (*given.unobserved_options, *given.later_options, "stops")
    is_same = all(value == getattr(shown.options, name) for name, value in given.options if name not in unseen)
    return is_same and bool(max(given.stops_by_side) == shown.options.stops)


def _true_answer(seen: Seen) -> int:
    suit, least = divmod(int(seen["question"]) - 1, HAND_SIZE)
    return ANSWER_YES if seen["hand"][suit] > least else ANSWER_NO


class DubhSolusGuide(Guide):
    seat_phrases = "Bright", "Dark"

    def __init__(self, game: Game, seat: int, terms: Terms | None = None) -> None:
        super().__init__(game, seat)
        self.terms = Terms.of_game(game) if terms is None else terms
        self.lessons = lessons(self.options, self.terms, seat)
        self.opponent = SIDES[1 - seat].title()
        self._terms_shown, self._prompt_rules = Terms.of_game(game), dict[tuple[bool, bool], list[str]]()

    @classmethod
    def for_view(cls, view: View, shown: Game, given: Game | None) -> Self:
        """Return the guide for one view, with the unobserved options of the `given` game if the view can be of it."""
        seen, offered = shown.layout.read_all(view["observation"]), _offered_questions(view)
        if given is not None and (own := Terms.of_game(given)).fits(seen, offered) and _shows(given, shown):
            terms = own if own.is_small else Terms.of_game(shown)  # Other games' prompts leave out the deal.
        else:
            terms = Terms.of_view(seen, offered)
        return cls._shared(shown, int(seen["seat"]), terms)

    @classmethod
    @lru_cache(maxsize=64)  # Writing the rules takes longer than the rest of a prompt.
    def _shared(cls, game: Game, seat: int, terms: Terms) -> Self:
        return cls(game, seat, terms)

    def legal_moves(self, view: View) -> list[Move]:
        moves = [each[way] for each in self._landings(view) for way in ("move", "converting") if each[way]]
        return moves + [move for move in super().legal_moves(view) if move[0] >= ASK]

    def decision(self, view: View) -> Decision:
        """Return the decision. After a pick, its choices are the whole moves of that piece."""
        if not (now := self.read(view))["picked_kind"]:
            return Decision(self, view, now, self._choices(view, now, explained=False))
        earlier = {"observation": view["observation"].copy(), "action_mask": np.zeros_like(view["action_mask"])}
        seen = self.read(earlier)
        earlier["action_mask"][(seen["picked_kind"] - 1) * TRIANGLES + seen["picked_triangle"] - 1] = 1
        seen["picked_kind"][()] = seen["picked_triangle"][()] = 0
        seen["phase"][[PICKING, LANDING]] = 1, 0
        return Decision(self, view, now, self._choices(earlier, seen, explained=False), has_picked=True)

    def lies(self, decision: Decision) -> list[Move]:
        return [tuple(answer["move"]) for answer in decision.choices.get("answers", ()) if not answer["true"]]

    def hints(self, choices: Choices) -> list[str]:
        return answer_hints(choices) if choices["kind"] == "answer" else move_hints(choices)

    def read_typed(self, text: str, choices: Choices) -> Reading:
        return (read_answer if choices["kind"] == "answer" else read_move)(words_of(text), choices)

    def move_of(self, action: str, choices: Choices) -> Move:
        if isinstance(reading := self.read_typed(action, choices), tuple):
            return reading
        kind, origin = action.split()  # A pick alone, for which the terminal would list the landings.
        return (KINDS.index(kind) * TRIANGLES + int(origin),)

    action_in = staticmethod(action_in)

    legal_replies = staticmethod(legal_replies)

    def prompt_parts(self, decision: Decision, lists_moves: bool, version: int) -> PromptParts:
        form = is_brief, _ = version > 1 and bool(self.terms.setup), lists_moves
        if form not in self._prompt_rules:
            self._prompt_rules[form] = (brief_rules if is_brief else whole_rules)(self, self.terms, lists_moves)
        table = position_lines(decision.seen, self._terms_shown)
        return prompt_parts(decision, self.terms, self._prompt_rules[form], table, lists_moves)

    @staticmethod
    def decisions_per_game(game: Any) -> float:
        """Count moves, questions and Dark's free answers. A seat is Dark in half of its games."""
        options = game.options
        bright, dark = (stops * options.questions_per_stop * game.allows_questions for stops in game.stops_by_side)
        return float(options.turn_limit + (bright + dark + bright * options.allows_lies) / 2)

    def text_map(self) -> list[str]:
        return text_map()

    def due(self, view: View) -> list[str]:
        seen = self.read(view)
        turns, events = int(seen["turn"]) // 2, seen["last_events"]
        options = self._landings(view)
        questioned = seen["phase"][ANSWERING]
        # Rules that no event calls for are spread over the first turns. A small game may be over before then.
        at_once = self.terms.is_small
        applies = {
            "steps": False,  # Each piece explains itself when it is picked.
            "blocks": at_once or turns >= 1,
            "capture": events[CAPTURED] or any(landing["captures"] for landing in options),
            "return": seen["waiting"].any(),
            "homes": seen["waiting"].any(),
            "conversion": events[CONVERTED] or any(landing["converting"] for landing in options),
            "questions": at_once or questioned or turns >= 2,
            "truth": at_once or questioned,
            "turning": at_once or events[TURNED] or turns >= 4,
            "pass": view["action_mask"][PASS],
            "outright": at_once or seen["ending"][OUTRIGHT] or turns >= 3,
            "count": turns >= max(self.options.turn_limit - _LAST_TURNS, 1),
        }
        return [key for key in self.lessons if applies.get(key, True)]

    def prompt(self, view: View) -> str:
        seen = self.read(view)
        if seen["phase"][OVER]:
            if seen["ending"][FORFEIT]:
                return f"{verdict(seen['outcome'])} by forfeit."
            if seen["ending"][OUTRIGHT]:
                shut_out = f"{self.opponent} is" if seen["outcome"][0] > 0 else "you are"
                return f"{verdict(seen['outcome'])} outright: {shut_out} shut out of the star."
            own, opposing = count_star_triangles(seen["pieces"])
            return f"{verdict(seen['outcome'])}, with {counted(own, 'star triangle')} to {opposing}."
        if not seen["to_act"]:
            return f"{self.opponent} is thinking."
        if seen["phase"][ANSWERING]:
            return f"{self.opponent} asks: do you hold {asked_for(int(seen['question']) - 1)}?"
        return "None of your pieces can move, so you must pass." if view["action_mask"][PASS] else "Your move."

    def choices(self, view: View) -> Choices:
        return self._choices(view, self.read(view), explained=True)

    def _landings(self, view: View) -> list[Choices]:
        return [each for piece in movable_pieces(self.game, view, explained=False) for each in piece["landings"]]

    def _choices(self, view: View, seen: Seen, explained: bool) -> Choices:
        mask = view["action_mask"]
        if seen["phase"][ANSWERING]:
            answers = [
                {"word": word, "move": [action], "true": action == _true_answer(seen), "allowed": bool(mask[action])}
                for word, action in (("yes", ANSWER_YES), ("no", ANSWER_NO))
            ]
            is_priced = self.terms.lie_cost and mask[ANSWER_NO] and mask[ANSWER_YES]
            cost = f"A lie costs you {self.terms.lie_cost:g} at the end." if is_priced else ""
            return {"kind": "answer", "answers": answers, "lie_cost": cost}
        pieces = movable_pieces(self.game, view, explained)
        kinds = {
            KINDS[kind]: {
                "rule": kind_rule(self.options, kind, cards),
                "obstacles": barred,
                "becomes": KINDS[kind - FARMER] if kind >= FARMER else None,
            }
            for kind, (cards, barred) in enumerate(zip(seen["hand"].tolist(), obstacles(seen["pieces"]), strict=True))
        }
        asking = self._asking(seen, offered) if (offered := _offered_questions(view)) else None
        return {
            "kind": "move",
            "pieces": pieces,
            "kinds": kinds,
            "asking": asking,
            "pass": [PASS] if mask[PASS] else None,
        }

    def narrate(self, before: View, action: int | None, after: View) -> list[str]:
        if action is None or action < LAND:
            return []
        was, now = self.read(before), self.read(after)
        place = 1 - int(was["to_act"])
        who = ("You", self.opponent)[place]
        if ASK <= action < ANSWER_NO:
            return [f"{who} asked: {asked_for(action - ASK)}?"]
        if action in (ANSWER_NO, ANSWER_YES):
            lied = not place and action != _true_answer(was)
            lines = [f"{who} said {'yes' if action == ANSWER_YES else 'no'}{', a lie' * lied}."]
        else:
            lines = [f"{who} passed." if action == PASS else f"{who} {_move(was, now, place)}."]
            lines += consequences(was, now, place, ("Your", f"{self.opponent}'s"))
        proof = f"no hand fits both it and {self.opponent}'s moves"
        return lines + [f"{lie}: {proof}." for lie in self._lies(proven_lies(after) > proven_lies(before))]

    def settlement(self, view: View, hidden: Array) -> list[str]:
        seen = self.read(view)
        lies = [f"{lie}." for lie in self._lies(false_answers(seen["answers"][1], hidden))]
        shown = f"The hands are shown. {self.opponent} holds {cards_of(hidden)}."
        return [shown, *lies, payment(seen, self.terms, hidden)]

    def answer_heard(self, before: View, action: int) -> str | None:
        was = self.read(before)
        if action not in (ANSWER_NO, ANSWER_YES) or was["to_act"]:
            return None
        said = f"{self.opponent} says {'yes' if action == ANSWER_YES else 'no'}"
        may_lie = self.seat == BRIGHT and self.options.allows_lies
        return f"{said} to {asked_for(int(was['question']) - 1)}{', and may be lying' * may_lie}."

    def _lies(self, answers: Array) -> list[str]:
        """Name the opponent's answers that are flagged by [suit, n - 1, no or yes]."""
        return [
            f"{self.opponent}'s {'yes' if yes else 'no'} to {asked_for(suit * HAND_SIZE + below)} was a lie"
            for suit, below, yes in np.argwhere(answers).tolist()
        ]

    def _asking(self, seen: Seen, offered: tuple[int, ...]) -> dict[str, Any]:
        left = counted(self.options.questions_per_stop - int(seen["asked"]), "question")
        cost = f"{left} left in this stop" if seen["asked"] else f"{counted(seen['stops_left'][0], 'stop')} left"
        possible = HANDS[seen["possible_hands"][1] > 0].T.tolist()
        moves = [[ASK + question] if question in offered else None for question in range(NUM_QUESTIONS)]
        suits = [
            {
                "suit": name,
                "kind": KINDS[suit],
                "possible": listed([str(count) for count in sorted(set(possible[suit]))], "or"),
                "moves": moves[suit * HAND_SIZE :][:HAND_SIZE],
            }
            for suit, name in enumerate(SUITS)
        ]
        return {"cost": cost, "suits": [suit for suit in suits if any(suit["moves"])]}


def _move(was: Seen, now: Seen, place: int) -> str:
    kind, (origin, target) = int(now["last_kind"]) - 1, now["last_move"] - 1
    deeds = [f"moved a {KINDS[kind]} from {origin} to {target}"]
    if taken := captured(was, now, place):
        deeds.append(f"captured {taken}")
    if now["last_events"][CONVERTED]:
        deeds.append(f"converted the {KINDS[kind]} into a {KINDS[kind - FARMER]}")
    return listed(deeds)
