"""Das, written straight from the rules. Chance comes from outside, through `roll` and `sense`."""

from itertools import permutations

LAYOUTS = list(permutations((1, 2, 3, 4, 5)))
FIRST_PATRON, WAIT = 120, 125
HOST, GUEST = 0, 1


def aspects(tribe):
    if tribe == "tears":
        return ["tears", "life", "blood", "gold", "death"]
    return ["life", "blood", "gold", "death", "tears"]


def worth(column, patron):
    if patron is None:
        return 1
    return {0: 3, 1: 2}.get(abs(column - patron), 1)


def beats(tile, other, tribe):
    if tribe == "life" and {tile, other} == {1, 5}:
        return tile == 1
    return tile > other


def points(tiles, opposing_tiles, patron, tribe):
    total = 0
    for column, tile in enumerate(tiles):
        if beats(tile, opposing_tiles[4 - column], tribe):
            total += worth(column, patron)
            if tribe == "blood" and tile == 3:
                total += 1
    return total


def sign(number):
    return (number > 0) - (number < 0)


class Das:
    """`waiting_for` is "roll", "wild", "sense", "tiles" or None; `player` is who it concerns."""

    def __init__(self, patrons=True, tribe="gold", series="game", seals=(0, 0), reward="outcome"):
        self.with_patrons, self.tribe, self.series, self.reward = patrons, tribe, series, reward
        self.leader = None if seals[HOST] == seals[GUEST] else int(seals[GUEST] > seals[HOST])
        self.finished = []
        self.returns = None
        self.begin_game()

    def begin_game(self):
        self.patrons, self.tiles, self.sensed_count = [None, None], [None, None], 0
        if self.with_patrons:
            self.waiting_for, self.player = "roll", HOST
        else:
            self.begin_laying()

    def begin_laying(self):
        self.waiting_for, self.player = "tiles", GUEST if self.leader == HOST else HOST

    def roll(self, face):
        assert self.waiting_for == "roll"
        if face == "wild":
            self.waiting_for = "wild"
        else:
            self.take_patron(aspects(self.tribe).index(face))

    def take_patron(self, column):
        self.patrons[self.player] = column
        if self.player == HOST:
            self.waiting_for, self.player = "roll", GUEST
        else:
            self.begin_laying()

    def sense(self, count):
        assert self.waiting_for == "sense"
        self.sensed_count, self.waiting_for = count, "tiles"

    def sensed(self):
        """The other player's tiles as the leader knows them, in that player's columns; 0 where unknown."""
        return [tile if tile > 5 - self.sensed_count else 0 for tile in self.tiles[1 - self.leader]]

    def legal_actions(self):
        return {"wild": list(range(FIRST_PATRON, WAIT)), "tiles": list(range(FIRST_PATRON))}.get(self.waiting_for, [])

    def step(self, action):
        assert action in self.legal_actions()
        if self.waiting_for == "wild":
            self.take_patron(action - FIRST_PATRON)
            return
        self.tiles[self.player] = LAYOUTS[action]
        if None in self.tiles:
            self.player = 1 - self.player
            self.waiting_for = "tiles" if self.leader is None else "sense"
            return
        scores = [points(self.tiles[p], self.tiles[1 - p], self.patrons[p], self.tribe) for p in (HOST, GUEST)]
        self.finished.append({"patrons": self.patrons, "tiles": self.tiles, "points": scores})
        outcome = self.outcome()
        if outcome is None:
            self.begin_game()
        else:
            self.waiting_for = None
            self.returns = [self.margin(), -self.margin()] if self.reward == "points" else outcome

    def wins(self, player):
        return sum(game["points"][player] > game["points"][1 - player] for game in self.finished)

    def total(self, player):
        return sum(game["points"][player] for game in self.finished)

    def margin(self):
        return self.total(HOST) - self.total(GUEST)

    def outcome(self):
        """Both players' results, or None while the series goes on."""
        played, by_points = len(self.finished), sign(self.margin())
        by_wins = sign(self.wins(HOST) - self.wins(GUEST))
        if self.series == "game":
            return [by_points, -by_points]
        if self.series == "final":
            over = played == 100 or (played >= 3 and by_points != 0)
            return [by_points, -by_points] if over else None
        if played < 3 and max(self.wins(HOST), self.wins(GUEST)) < 2:
            return None
        result = by_wins or by_points
        return [result, -result] if result else [-1, -1]
