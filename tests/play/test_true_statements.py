"""What the page, the text, the pictures and the replay viewers say is true of the game, over many seeded games."""

import re
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.core.scene import to_svg
from dasolus.envs import Replay, das_v0, dubh_solus_v0
from dasolus.evaluation.replays import Film
from dasolus.play.server import document
from dasolus.play.session import Sitting

SEATS, SIDES, KINDS = ("host", "guest"), ("Bright", "Dark"), ("spirit", "genius", "farmer", "sailor")
SUITS = ("fire", "water", "earth", "air")
RESULT_WORDS = re.compile(r"\b([Ww]ins? (the|game|after|by|on|outright)|wins?[.,]|[Dd]rawn|a draw|lose\b|is over)")
VIEWS = (0, 1, 2)


def words(pictures):
    """The pictures' texts, and their titles for screen readers."""
    svg = "".join(pictures)
    return re.findall(r">([^<>]+)</(?:text|title)>", svg) + re.findall(r'aria-label="([^"]+)"', svg)


def sitting_through(game, options, seat, seed, against="random", slips=0.0):
    """Yields the sitting at each moment that the page shows, as random moves are played."""
    agent, random = load(against, game, seed, options), np.random.default_rng(seed)
    if slips:
        act = agent.act
        agent = load(lambda view: None if random.random() < slips else act(view), game, seed, options)
        agent.forfeits_on_fault = True
    sitting = Sitting(agent, str(seat), seed)
    yield sitting
    while not (session := sitting.session).over:
        if session.to_act:
            moves = session.guide.legal_moves(session.view)
            sitting.play(moves[random.integers(len(moves))])
        else:
            sitting.let_opponent_play()
        yield sitting


def page_words(page):
    pictures = [each for shown in (page, page["review"]) if shown for each in (shown["picture"], *shown["parts"])]
    return [page["prompt"], *([page["review"]["heading"]] if page["review"] else []), *words(pictures)]


def frame_words(frame, view):
    pictures = map(to_svg, [frame.scene(view), *frame.scene_parts(view)])
    return [frame.captions[view], *frame.text(view).splitlines(), *words(pictures)]


def check(texts, state, claims, met):
    """Each claim that a text makes must hold, and no text may give a result in other words than the claims'."""
    for text in texts:
        for pattern, holds in claims.items():
            for found in re.finditer(pattern, text):
                assert holds(*found.groups()), f"{found[0]!r} is untrue of\n{state.render('all')}"
                met[pattern] += 1
        for pattern in claims:
            text = re.sub(pattern, "", text)
        assert not RESULT_WORDS.search(text), text


def das_claims(states, seat):
    """By pattern, whether it is true of the last of the `states`, for the viewer in `seat`."""
    state, record = states[-1], states[-1].records[0]
    series, outcome, is_forfeit = state.game.options.series, record["outcome"].tolist(), record["forfeited"].any()
    totals = {each.records["games_played"][0]: each.records["totals"][0].tolist() for each in states}
    points = {number: np.subtract(totals[number], totals[number - 1]) for number in totals if number}
    own_first = slice(None, None, -1 if seat else 1)

    def score(pair):
        return " : ".join(map(str, pair))

    def ended(how):
        winner_first = slice(None, None, -1 if outcome[1] == 1 else 1)
        (won, lost), (scored, conceded) = record["wins"][winner_first], record["totals"][winner_first]
        if is_forfeit:
            due = " by forfeit"
        elif series == "game":
            due = f" after {scored} : {conceded}"
        elif series == "match" and won > lost:
            due = f" by {won} game{'' if won == 1 else 's'} to {lost}"
        else:
            due = f" by {scored} points to {conceded}" if scored > conceded else f" at {scored} points each"
            due += ", with the games level" * (series == "match")
        return state.over and how in (due, *[""] * (not is_forfeit))

    def lead(number, side):
        return np.sign(points[int(number)][side] - points[int(number)][1 - side])

    def standing(wins, total, order):
        return (wins, total) == (score(record["wins"][order]), score(record["totals"][order]))

    how, pair = r"((?: by | after | at )[^.]+|)\.", r"(\d+ : \d+)"
    verdicts = {"You win": [1, -1], "You lose": [-1, 1], "You both lose": [-1, -1], "It is a draw": [0, 0]}
    return {
        rf"The (host|guest) wins(?: the (match|final))?{how}": lambda who, kind, how: (
            ended(how) and outcome[SEATS.index(who)] == 1 and (kind or "game") == series
        ),
        rf"(Both lose|Drawn){how}": lambda what, how: ended(how) and outcome == [-(what == "Both lose")] * 2,
        rf"({'|'.join(verdicts)})(?:, {pair}|( by forfeit))?\.": lambda verdict, total, forfeit: (
            state.over
            and outcome[own_first] == verdicts[verdict]
            and total in (None, score(record["totals"][own_first]))
            and bool(forfeit) == is_forfeit
        ),
        rf"The (match|final) is over: wins {pair}, points {pair}": lambda kind, wins, total: (
            state.over and kind == series and standing(wins, total, own_first)
        ),
        r"The (host|guest) wins game (\d+)\.": lambda who, number: lead(number, SEATS.index(who)) == 1,
        r"Game (\d+) is drawn\.": lambda number: lead(number, 0) == 0,
        rf"Game (\d+) is (drawn|yours|your opponent's), {pair}\.": lambda number, whose, total: (
            ("drawn", "yours", "your opponent's")[lead(number, seat)] == whose
            and total == score(points[int(number)][own_first])
        ),
        r"^Host (\d+) \(.*\)\. Guest (\d+) \(": lambda *both: list(map(int, both)) == points[max(points)].tolist(),
    }


def das_option_sets():
    kinds = product(("game", "match", "final"), ("gold", "tears", "life", "blood"))
    for index, (series, tribe) in enumerate(kinds):
        seals = [(0, 0), (6, 0), (1, 9)][(index + index // 4) % 3]
        yield {"series": series, "tribe": tribe, "seals": seals, "patrons": index % 4 != index // 4}


@pytest.mark.parametrize("options", list(das_option_sets()), ids=lambda options: "-".join(map(str, options.values())))
def test_all_that_is_said_of_das_is_true(options):
    met = Counter()
    for seed in range(6):
        seat = seed % 2
        for sitting in sitting_through("das", options, seat, seed, slips=0.5 * (seed == 5)):
            session = sitting.session
            states = list(session.replay().states())
            texts = [*page_words(document(sitting)), *session.log, *states[-1].render(seat).splitlines()]
            check(texts, states[-1], das_claims(states, seat), met)
        log = " ".join(session.log)
        scored = [sum(map(int, re.findall(rf"{who} (\d)", log))) for who in ("you score", "opponent scores")]
        assert scored[:: -1 if seat else 1] == states[-1].records["totals"][0].tolist()
        for frame in Film(session.replay()).frames:
            view = seed % 3
            check(frame_words(frame, view), frame.state, das_claims(states[: frame.step + 1], view % 2), met)
    assert any("wins game" in pattern for pattern in met) == (options["series"] != "game")
    assert any("wins(?: the" in pattern for pattern in met)


@pytest.mark.parametrize(("series", "games", "ending"), [("match", 3, "Both lose."), ("final", 100, "Drawn.")])
def test_a_series_of_drawn_games_ends_only_with_its_last(series, games, ending):
    sitting = Sitting(load(lambda view: 0, "das", game_options={"series": series, "patrons": False}), "host")
    for number in range(1, games + 1):
        sitting.play((119,))
        sitting.let_opponent_play()
        if number in (1, games - 1, games):
            said = [text for text in page_words(document(sitting)) if text.endswith(("drawn.", "Drawn.", "lose."))]
            assert (f"Game {number} is drawn." in said, ending in said) == (number < games, number == games)


def test_an_aspects_worth_is_not_given_before_its_patron_is_known():
    env = das_v0.env()
    env.reset(options={"rolls": ["gold", "wild"]})
    guest, host = (line for line in env.clone_state().render(0).splitlines() if "Gold" in line)
    assert re.findall(r"\((.)\)", guest) == ["?"] * 5 and re.findall(r"\((.)\)", host) == list("12321")


def dubh_solus_claims(states, seat):
    state, record = states[-1], states[-1].records[0]
    outcome, star = record["outcome"].tolist(), record["count"][:, :, :21].any(axis=1).sum(axis=1).tolist()
    ending = state.over and ("on the count", "outright", "by forfeit")[record["ending"]]
    last_decision = states[-2] if state.over else state
    verdicts = ("It is a draw", "You win", "You lose")

    def side_of(who):
        return seat if who.lower() == "you" else SIDES.index(who)

    return {
        r"(Bright|Dark) wins (on the count|outright|by forfeit)\.": lambda who, how: (
            how == ending and outcome[side_of(who)] == 1
        ),
        r"Drawn on the count\.": lambda: ending == "on the count" and star[0] == star[1],
        rf"({'|'.join(verdicts)}), with (\d+) star triangles? to (\d+)\.": lambda verdict, own, other: (
            ending == "on the count"
            and (verdict, int(own), int(other)) == (verdicts[outcome[seat]], star[seat], star[1 - seat])
        ),
        r"(You win|You lose) outright: (\w+) (?:is|are) shut out": lambda verdict, who: (
            ending == "outright" and verdict == verdicts[outcome[seat]] and star[side_of(who)] == 0
        ),
        r"(You win|You lose) by forfeit": lambda verdict: ending == "by forfeit" and verdict == verdicts[outcome[seat]],
        r"[Tt]urn (\d+) of": lambda turn: int(turn) == last_decision.records["turn"][0] // 2 + 1,
        r"(Bright|Dark) (?:to move|is thinking|answers:|lands the)": lambda who: (
            not state.over and state.player == side_of(who)
        ),
        r"Dark (?:pays ([\d.]+) for|told no lie)": lambda paid: (
            state.over and float(paid or 0) == state.returns[0] - outcome[0]
        ),
        r"Your move\.": lambda: not state.over and state.player == seat,
        r"Star: Bright (\d+), Dark (\d+)": lambda *both: list(map(int, both)) == star,
        r"(Bright|Dark): .*; star (\d+); stops (\d+)": lambda who, held, stops: (
            (int(held), int(stops)) == (star[side_of(who)], record["stops_left"][side_of(who)])
        ),
    }


def dubh_solus_deeds(before, after, seat):
    """Claims about one action, or a pick's landing, in the numbers of `seat`."""
    was, now, mover = before.records[0], after.records[0], before.player
    true_number = dubh_solus_v0.MIRROR if seat else np.arange(49)
    owners = {"Your": seat, "Bright's": 0, "Dark's": 1}
    owner, kind = f"({'|'.join(owners)})", f"({'|'.join(KINDS)})"

    def count(record, side, kind, at):
        return record["count"][side, KINDS.index(kind), true_number[int(at)]]

    def is_block(record, whose, at):
        return record["count"][owners[whose], :, true_number[int(at)]].max() >= 2

    def is_true(side, answer, least, suit):
        return (dubh_solus_v0.HANDS[now["hand"][side], SUITS.index(suit)] >= int(least)) == (answer == "yes")

    return {
        rf"(You|Bright|Dark) move[sd] a {kind} from (\d+) to (\d+)": lambda who, kind, origin, target: (
            (seat if who == "You" else SIDES.index(who)) == mover
            and (KINDS.index(kind), true_number[int(origin)]) == (was["picked_kind"], was["picked_at"])
            and true_number[int(target)] == now["last_target"]
        ),
        rf"capture[sd] a {kind}": lambda kind: was["count"][1 - mover, KINDS.index(kind), now["last_target"]] == 1,
        rf"{owner} waiting {kind} came back on (\d+)": lambda whose, kind, at: (
            count(now, owners[whose], kind, at) and now["waiting"][owners[whose]] < was["waiting"][owners[whose]]
        ),
        rf"{owner} waiting {kind} ran out": lambda whose, kind: (
            (now["lost"] - was["lost"])[owners[whose], KINDS.index(kind)] > 0
        ),
        rf"{kind} on (\d+) was alone and stuck": lambda kind, at: (
            count(was, 0, kind, at) == count(now, 1, kind, at) == 1
        ),
        rf"turned {kind} is Bright's again, on (\d+)": lambda kind, at: (
            count(now, 0, kind, at) > count(was, 0, kind, at)
        ),
        rf"{owner} block on (\d+) is broken": lambda whose, at: is_block(was, whose, at) > is_block(now, whose, at),
        rf"{owner} pieces on (\d+) are now a": lambda whose, at: is_block(was, whose, at) < is_block(now, whose, at),
        r"answers (yes|no) to at least (\d) (\w+)\. (A lie|True)": lambda answer, least, suit, verdict: (
            is_true(mover, answer, least, suit) == (verdict == "True")
        ),
        r"(yes|no) to at least (\d) (\w+) cards? was a lie": lambda *said: not is_true(1 - seat, *said),
    }


DUBH_SOLUS_GAMES = [
    ({"turn_limit": 15}, "greedy+bluffer", 0.0),
    ({"turn_limit": 15, "glas": True, "return_on_capture": True}, "greedy+curious", 0.0),
    ({"turn_limit": 2, "stops": 0}, "random", 0.0),
    ({"turn_limit": 9}, "random", 0.2),
    ({"scenario": "small", "turn_limit": 6, "stops": [3, 1], "lie_cost": 0.5}, "greedy+curious+always_false", 0.0),
]


@pytest.mark.parametrize(
    ("options", "against", "slips"), DUBH_SOLUS_GAMES, ids=["lies", "glas", "short", "forfeit", "small"]
)
def test_all_that_is_said_of_dubh_solus_is_true(options, against, slips):
    met = Counter()
    for seed in range(2):
        seat = seed % 2
        for moment, sitting in enumerate(sitting_through("dubh_solus", options, seat, seed, against, slips)):
            session = sitting.session
            states = list(session.replay().states())
            drawn = page_words(document(sitting)) if session.over or moment % 10 == 0 else []
            texts = [session.guide.prompt(session.view), *states[-1].render(seat).splitlines(), *drawn]
            check(texts, states[-1], dubh_solus_claims(states, seat), met)
        replay, told = session.replay(), []
        for action, (before, after) in zip(
            replay.actions[: len(replay) - replay.forfeit], pairwise(states), strict=False
        ):
            told += (lines := session.guide.narrate(before.observe(seat), action, after.observe(seat)))
            check(lines, after, dubh_solus_deeds(before, after, seat), met)
        if replay.game.options.lie_cost:
            told += (lines := session.guide.settlement(session.view, states[-1].hidden(seat)))
            check(lines, states[-1], dubh_solus_deeds(*states[-2:], seat), met)
        assert told == session.log[: len(session.log) - replay.forfeit]
        for frame, view in product(Film(replay).frames[1:], VIEWS):
            claims = dubh_solus_claims(states[: frame.step + 1], view % 2)
            claims |= dubh_solus_deeds(states[frame.step - 1], frame.state, view % 2)
            check([frame.captions[view], *frame.text(view).splitlines()], frame.state, claims, met)
    assert len(met) >= 6


@pytest.mark.parametrize("winner", [0, 1])
def test_an_outright_win_is_dated_to_its_own_turn(winner):
    pieces = [{"spirit": [27]}, {}][:: -1 if winner else 1]
    state = dubh_solus_v0.position(
        bright=pieces[0], dark=pieces[1], hands=[[0, 2, 2, 1]] * 2, to_move=SIDES[winner], turns_played=4, glas=True
    )
    while not state.over:
        state.apply(state.legal_actions()[0])
    for text in (state.render(0), state.svg(1)):
        assert "urn 5 of 60" in text and f"{SIDES[winner]} wins outright." in text


@pytest.mark.parametrize("module", [das_v0, dubh_solus_v0], ids=["das", "dubh_solus"])
def test_a_replay_says_that_the_game_begins_only_at_its_beginning(module):
    env = module.env(**{"patrons": False} if module is das_v0 else {})
    env.reset(seed=0)
    state = env.clone_state()
    for is_beginning in (True, False, False):
        caption = Film(Replay(env.game, [], start=state)).frames[0].captions[0]
        assert (caption == "The game begins.") == is_beginning
        state.over or state.apply(state.legal_actions()[0])
