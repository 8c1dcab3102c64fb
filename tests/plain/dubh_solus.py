"""Dubh Solus, written straight from the rules, on the reference board."""

import json
from collections import Counter
from itertools import product
from pathlib import Path

BOARD = json.loads((Path(__file__).parents[1] / "data" / "dubh_solus_board.json").read_text())["triangles"]
MIRROR = [triangle["mirror"] for triangle in BOARD]
HEPTAGON, STAR = range(7), range(21)
BRIGHT, DARK = 0, 1
SPIRIT, GENIUS, FARMER, SAILOR = KINDS = range(4)
CAPTURES = {SPIRIT: set(KINDS), GENIUS: {GENIUS, SAILOR}, FARMER: {FARMER}, SAILOR: {FARMER}}
CONVERTS_TO = {FARMER: SPIRIT, SAILOR: GENIUS}
HOMES = {SPIRIT: (27, 23, 31), GENIUS: (28, 24, 32), FARMER: (26, 22, 30), SAILOR: (29, 25, 33)}
HANDS = [hand for hand in product(range(6), repeat=4) if sum(hand) == 5]
SIDE_NAMES, KIND_NAMES = ("bright", "dark"), ("spirit", "genius", "farmer", "sailor")
SUIT_NAMES = ("fire", "water", "earth", "air")
LAND, CONVERT, ASK, NO, YES, PASS = 196, 245, 252, 272, 273, 274
DEFAULTS = {
    "glas": False,
    "turn_limit": 60,
    "stops": 3,
    "questions_per_stop": 2,
    "dark_may_lie": True,
    "return_on_capture": False,
    "spirits_ignore_cards": False,
    "reward": "outcome",
    "setup": None,
    "questions": None,
    "lie_cost": 0,
}


def named_by(player, triangle):
    """Translate between the board's numbers and a player's own, in either direction."""
    return MIRROR[triangle] if player == DARK else triangle


def homes(player, kind):
    return [named_by(player, triangle) for triangle in HOMES[kind]]


def piece(owner, kind, turned=False):
    return {"owner": owner, "kind": kind, "turned": turned}


class DubhSolus:
    def __init__(self, hands, **options):
        self.hands = [tuple(hand) for hand in hands]
        self.options = DEFAULTS | options
        self.board = [[] for _ in BOARD]
        for player, kind in product((BRIGHT, DARK), KINDS):
            for triangle in self.army(player, kind):
                self.board[triangle].append(piece(player, kind))
        self.waiting = [[], []]  # {"kind", "last_turn"}: the owner's last turn to bring it back, or None
        self.turns = [0, 0]
        stops = self.options["stops"]
        self.stops = [stops, stops] if isinstance(stops, int) else list(stops)
        self.mover, self.asked, self.question, self.picked = BRIGHT, 0, None, None
        self.answers = []  # (who answered, suit, n, answer)
        self.events = Counter()
        self.returns = None

    @property
    def player(self):
        return self.mover if self.question is None else 1 - self.mover

    def army(self, player, kind):
        """The triangle on which each piece of a kind starts."""
        if self.options["setup"] is not None:
            return self.options["setup"][SIDE_NAMES[player]].get(KIND_NAMES[kind], [])
        return [home for home, count in zip(homes(player, kind), (3, 2, 2), strict=True) for _ in range(count)]

    def questions(self):
        if self.options["questions"] is None:
            return list(range(ASK, NO))
        return [ASK + SUIT_NAMES.index(suit) * 5 + count - 1 for suit, count in self.options["questions"]]

    def lies(self):
        return sum(yes != (self.hands[who][suit] >= count) for who, suit, count, yes in self.answers)

    def plays_as_bright(self, player):
        return player == BRIGHT or self.options["glas"]

    def may_lie(self, player):
        return not self.plays_as_bright(player) and self.options["dark_may_lie"]

    def owner(self, triangle):
        return self.board[triangle][0]["owner"] if self.board[triangle] else None

    def blocks(self, triangle):
        """The kinds that form a block on a triangle."""
        kinds = [each["kind"] for each in self.board[triangle]]
        return {kind for kind in kinds if kinds.count(kind) >= 2}

    def star(self, player):
        return sum(self.owner(triangle) == player for triangle in STAR)

    # Movement

    def bars(self, triangle, mover):
        if len(self.board[triangle]) < 2:
            return False
        if mover["kind"] == SPIRIT:
            return SPIRIT in self.blocks(triangle)
        if mover["kind"] == GENIUS:
            return GENIUS in self.blocks(triangle) and self.owner(triangle) != mover["owner"]
        return bool(self.blocks(triangle))

    def may_land(self, triangle, mover):
        if mover["turned"] and triangle in HEPTAGON:
            return not self.board[triangle]
        if self.owner(triangle) in (None, mover["owner"]):
            return True
        catchable = all(each["kind"] in CAPTURES[mover["kind"]] for each in self.board[triangle])
        return catchable and not self.blocks(triangle)

    def distances(self, start, mover, limit):
        """The steps of the shortest open path to each triangle within the limit."""
        if mover["kind"] == SPIRIT:
            return {
                target: len(line) + 1
                for target, line in enumerate(BOARD[start]["between"])
                if len(line) < limit and not any(self.bars(triangle, mover) for triangle in line)
            }
        steps, queue = {start: 0}, [start]
        for here in queue:
            if steps[here] < limit and (here == start or not self.bars(here, mover)):
                for there in BOARD[here]["side" if mover["kind"] == FARMER else "touch"]:
                    if there not in steps:
                        steps[there] = steps[here] + 1
                        queue.append(there)
        return steps

    def targets(self, start, mover, free=False):
        cards = self.hands[mover["owner"]][mover["kind"]]
        free = free or cards == 0 or (mover["kind"] == SPIRIT and self.options["spirits_ignore_cards"])
        reached = self.distances(start, mover, len(BOARD) if free else cards)
        return [triangle for triangle in reached if triangle != start and self.may_land(triangle, mover)]

    def first_to_move(self, triangle, kind):
        return min((each for each in self.board[triangle] if each["kind"] == kind), key=lambda each: each["turned"])

    def groups(self, player):
        """Each (triangle, kind) where the player has a piece."""
        return {(at, each["kind"]) for at, stack in enumerate(self.board) for each in stack if each["owner"] == player}

    # Actions

    def legal_actions(self):
        if self.returns is not None:
            return []
        if self.question is not None:
            suit, count = self.question
            return [NO, YES] if self.may_lie(self.player) else [YES if self.hands[self.player][suit] >= count else NO]
        me = self.mover
        if self.picked is not None:
            targets = self.targets(self.picked[0], self.first_to_move(*self.picked))
            actions = [LAND + named_by(me, triangle) for triangle in targets]
            if self.plays_as_bright(me) and self.picked[1] in CONVERTS_TO:
                actions += [CONVERT + named_by(me, triangle) for triangle in targets if triangle in HEPTAGON]
            return sorted(actions)
        picks = [
            kind * 49 + named_by(me, triangle)
            for triangle, kind in self.groups(me)
            if self.targets(triangle, self.first_to_move(triangle, kind))
        ]
        may_ask = self.asked < self.options["questions_per_stop"] and (self.asked > 0 or self.stops[me] > 0)
        return sorted((picks or [PASS]) + (self.questions() if may_ask else []))

    def step(self, action):
        """Play an action, which must be legal."""
        me = self.mover
        if action < LAND:
            self.picked = (named_by(me, action % 49), action // 49)
        elif action < ASK:
            converts = action >= CONVERT
            self.land(named_by(me, action - (CONVERT if converts else LAND)), converts)
            self.end_turn()
        elif action < NO:
            if self.asked == 0:
                self.stops[me] -= 1
            self.asked += 1
            self.question = ((action - ASK) // 5, (action - ASK) % 5 + 1)
        elif action < PASS:
            self.answers.append((1 - me, *self.question, action == YES))
            self.question = None
        else:
            self.events["pass"] += 1
            self.end_turn()

    def land(self, target, converts):
        me, start = self.mover, self.picked[0]
        mover = self.first_to_move(*self.picked)
        self.board[start].remove(mover)
        if mover["turned"] and target in HEPTAGON:
            self.board[target].append(piece(BRIGHT, mover["kind"]))
            self.events["strayed"] += 1
            return
        if converts:
            mover = piece(me, CONVERTS_TO[mover["kind"]])
            self.events["convert"] += 1
        captured = [each for each in self.board[target] if each["owner"] != me]
        self.board[target] = [each for each in self.board[target] if each["owner"] == me] + [mover]
        for each in sorted(captured, key=lambda each: each["kind"]):
            self.capture(each)
        if target in HEPTAGON and start not in HEPTAGON and (not captured or self.options["return_on_capture"]):
            self.bring_back(me)

    def capture(self, captured):
        owner, kind = captured["owner"], captured["kind"]
        if captured["turned"]:
            self.events["recapture"] += 1
            open_triangles = [triangle for triangle in HEPTAGON if self.owner(triangle) != DARK]
            if open_triangles:
                self.board[open_triangles[0]].append(piece(BRIGHT, kind))
            else:  # Bright's present turn, not yet counted, is not one of the next seven.
                self.waiting[BRIGHT].append({"kind": kind, "last_turn": self.turns[BRIGHT] + 8})
            return
        self.events["capture"] += 1
        last_turn = self.turns[owner] + 7 if self.plays_as_bright(owner) else None
        self.waiting[owner].append({"kind": kind, "last_turn": last_turn})

    def bring_back(self, player):
        for entry in self.waiting[player]:
            for home in homes(player, entry["kind"]):
                if self.owner(home) != 1 - player:
                    self.waiting[player].remove(entry)
                    self.board[home].append(piece(player, entry["kind"]))
                    self.events["return"] += 1
                    return

    def turn_isolated_pieces(self):
        isolated = [
            triangle
            for triangle, stack in enumerate(self.board)
            if len(stack) == 1
            and triangle not in HEPTAGON
            and stack[0]["owner"] == BRIGHT
            and stack[0]["kind"] in (FARMER, SAILOR)
            and not self.targets(triangle, stack[0])
        ]
        for triangle in isolated:
            self.board[triangle] = [piece(DARK, self.board[triangle][0]["kind"], turned=True)]
            self.events["turn"] += 1

    def wins_outright(self, player):
        if self.star(player) == 0 or self.star(1 - player) > 0:
            return False
        return not any(
            target in STAR
            for triangle, stack in enumerate(self.board)
            for each in stack
            if each["owner"] != player
            for target in self.targets(triangle, each, free=True)
        )

    def end_turn(self):
        me = self.mover
        if not self.plays_as_bright(me):
            self.turn_isolated_pieces()
        self.turns[me] += 1
        kept = [entry for entry in self.waiting[me] if entry["last_turn"] != self.turns[me]]
        self.events["lost"] += len(self.waiting[me]) - len(kept)
        self.waiting[me] = kept
        self.mover, self.asked, self.picked = 1 - me, 0, None
        if self.wins_outright(me):
            self.events["outright"] += 1
            self.finish(21 if me == BRIGHT else -21)
        elif self.turns[DARK] == self.options["turn_limit"]:
            self.finish(self.star(BRIGHT) - self.star(DARK))

    def finish(self, margin):
        result = margin if self.options["reward"] == "points" else (margin > 0) - (margin < 0)
        result += self.options["lie_cost"] * self.lies()
        self.returns = [result, -result]
