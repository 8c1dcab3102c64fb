"""The server plays whole games, refuses what it should, and tells the page nothing hidden."""

import json
import re

import numpy as np
import pytest
from play_helpers import offered, scripted, seeds_with_host_wild, served

from dasolus.agents import Agent
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.envs.registry import make_game
from dasolus.envs.replay import Replay


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(
    "game, options",
    [
        ("das", {"patrons": False, "tribe": "life"}),
        ("das", {"series": "match", "tribe": "blood", "seals": [0, 2]}),
        ("das", {"series": "final", "tribe": "tears", "reward": "points"}),
        ("dubh_solus", {"turn_limit": 6}),
        ("dubh_solus", {"turn_limit": 4, "glas": True, "stops": 0, "spirits_ignore_cards": True}),
    ],
)
def test_a_whole_game_ends_in_a_replay_of_it(game, options, seat, tmp_path):
    with served(game, seat=str(seat), seed=5, save=tmp_path / "game.json", **options) as client:
        assert client.send("/replay.json")[0] == client.send("/replay.html")[0] == 409
        last = client.play_out()
        replay = client.replay()
        assert client.send("/move", {"version": last["version"], "move": [0]})[0] == 400
    assert replay.to_json() == (tmp_path / "game.json").read_text()
    assert replay.game.options == make_game(game, options).options
    assert (replay.seed, replay.players[seat], replay.players[1 - seat]) == (5, "human", "random")
    assert ("You win" in last["prompt"]) == (replay.outcome[seat] == 1)


def test_playing_again_deals_anew_and_keeps_both_replays(tmp_path):
    with served("das", seed=None, save=tmp_path / "game.json") as client:
        assert client.send("/again", {"version": 0})[0] == 400
        assert client.change(client.play_out(), "/again", swap_seats=True)["seat"] == "guest"
        client.play_out()
    first, second = (Replay.load(tmp_path / name) for name in ("game.json", "game-2.json"))
    assert first.players == second.players[::-1]
    assert abs(first.seed - second.seed) > 1000


def test_an_earlier_games_replay_stays_and_another_sittings_requests_are_refused():
    with served("das", patrons=False) as client:
        last, first = client.play_out(), client.replay().to_json()
        state, own = client.change(last, "/again"), client.headers["Dasolus-Sitting"]
        assert state["finished"] == [{"seat": "the host", "result": last["prompt"]}]
        assert client.send(f"/replay.json?game=1&sitting={own}") == (200, first)
        queries = ("game=2", "game=3", "game=0", "game=-1", "game=x", "game=1&sitting=other")
        assert [client.send(f"/replay.json?{query}")[0] for query in queries] == [409, 404, 404, 404, 404, 410]
        move = {"version": state["version"], "move": [0]}
        assert [client.send(f"/move?sitting={each}", move)[0] for each in ("other", own)] == [409, 200]


def test_a_link_may_open_the_page_and_nothing_else_and_people_get_no_json():
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document", "Accept": "text/html"}
    with served("das") as client:
        assert client.send("/", **link)[0] == 200
        refused = [
            client.send("/state", **link),
            client.send("/move", {"version": 0, "move": [0]}, **link),
            client.send("/", **link | {"Sec_Fetch_Dest": "iframe"}),
            client.send("/", Host="site.invalid", **link),
        ]
        assert [(status, "Go to the game</a>" in text) for status, text in refused] == [(403, True)] * 4
        status, text = client.send("/move", {"version": 0, "<b>": 1}, Accept="text/html")
        assert status == 400 and "&lt;b&gt;" in text and "<b>" not in text


@pytest.mark.parametrize("seat", [0, 1])
def test_no_reply_depends_on_the_opposing_hand_or_the_seed(seat):
    with served("dubh_solus", seat=str(seat), seed=1, turn_limit=5) as first:
        first.play_out()
        sent, replay = list(first.received), first.replay()
    opposing = [action for action, state in zip(replay.actions, replay.states(), strict=False) if state.player != seat]
    # Another seed that deals the player the same hand, and the opponent another that fits all that it did.
    seen = replay.final_state.observe(seat)["observation"]
    possible = dubh_solus_v0.HANDS[dubh_solus_v0.OBSERVATION.read(seen, "possible_hands")[1] == 1].tolist()
    possible.remove(replay.final_state.hidden(seat).tolist())
    deals = dubh_solus_v0.batch(5000)
    deals.reset(seeds=np.arange(5000))
    same_hand = (deals.hidden(1 - seat) == replay.final_state.hidden(1 - seat)).all(axis=1)
    seed = next(int(seed) for seed in np.flatnonzero(same_hand) if deals.hidden(seat)[seed].tolist() in possible)
    twin = scripted(*opposing)
    twin.name = "random"
    with served("dubh_solus", twin, seat=str(seat), seed=seed, turn_limit=5) as second:
        second.play_out()
    assert second.received == sent


def test_tiles_laid_first_stay_face_down():
    replies = []
    for layout in (0, 119):
        with served("das", scripted(layout), seat="guest", patrons=False) as client:
            assert client.change(client.state(), "/opponent")["choices"]["kind"] == "lay"
            replies.append(client.received)
    assert replies[0] == replies[1]


def test_a_seal_lead_shows_only_the_sensed_tiles():
    counts = set()
    for seed in range(8):
        with served("das", scripted(0), seed=seed, patrons=False, seals=[3, 0]) as client:
            state = client.change(client.state(), "/opponent")
        # The opponent's 1 2 3 4 5 runs from the player's right.
        sensed = [column["sensed"] for column in state["choices"]["columns"]]
        count = np.count_nonzero(sensed)
        assert sensed == [5, 4, 3][:count] + [0] * (5 - count)
        assert len(re.findall(r"the \d on", state["prompt"])) == count
        counts.add(count)
    assert len(counts) > 1


def test_a_refusal_does_not_show_the_guests_roll():
    replies = []
    for seed in seeds_with_host_wild(6):
        with served("das", seed=seed) as client:
            assert client.state()["choices"]["kind"] == "patron"
            # A layout could follow the choice at once only if the guest has no wild to settle.
            assert client.send("/move", {"version": 0, "move": [122, 0]})[0] == 400
            replies.append(client.received)
    assert all(reply == replies[0] for reply in replies)


@pytest.mark.parametrize("error", [RuntimeError, InputError])
def test_an_agents_error_goes_to_the_terminal_and_the_game_can_go_on(error, capsys):
    class Faulty(Agent):
        faults = 1

        def choose(self, observations, masks, keys):
            self.faults -= 1
            if self.faults == 0:
                raise error("my secret")
            return masks.argmax(axis=1)

    with served("das", Faulty(make_game("das", {"patrons": False})), seat="guest") as client:
        status, text = client.send("/opponent", {"version": 0})
        assert status == 500 and "secret" not in text
        assert "my secret" in capsys.readouterr().err
        assert client.play_out()["over"]


def test_bad_requests_are_refused_and_change_nothing():
    with served("dubh_solus") as client:
        before = client.state()
        move = offered(before["choices"])[0]
        good = {"version": 0, "move": move}
        refusals = [
            *(("/move", good | {"move": bad}, {}, 400) for bad in ([], move[:1], [move[0], 240], move * 2, [274])),
            *(("/move", good | {"move": bad}, {}, 400) for bad in ([-1], [10**30], [252.0], ["252"], [True], 252)),
            *(("/move", bad, {}, 400) for bad in ("", "{", "[]", "[" * 1000, b"\xff", {"move": move}, good | {"x": 1})),
            ("/move", good | {"version": 1}, {}, 409),
            ("/opponent", {"version": 0}, {}, 400),
            ("/move", " " * 1025, {}, 413),
            ("/move", "", {"Content_Length": str(10**12)}, 413),
            ("/move", "", {"Content_Length": "-1"}, 411),
            ("/move", good, {"Content_Type": "text/plain"}, 415),
            ("/resign", good, {}, 404),
            ("/move", None, {}, 404),
            ("/../server.py", None, {}, 404),
        ]
        strangers = [{"Origin": origin} for origin in ("null", "http://127.0.0.1:1", "https://site.invalid")]
        strangers += [{"Host": host} for host in ("site.invalid", f"localhost.site.invalid:{client.port}", "")]
        strangers += [{"Sec_Fetch_Site": "cross-site"}, {"Sec_Fetch_Site": "same-site"}]
        for path, body in (("/move", good), ("/state", None), ("/", None)):
            refusals += [(path, body, headers, 403) for headers in strangers]
        for path, body, headers, status in refusals:
            reply = client.send(path, body, **headers)
            assert (reply[0], list(json.loads(reply[1]))) == (status, ["error"]), (path, body, headers)
        assert client.state() == before
        assert client.send("/move", good, Host="localhost:9000", Origin="http://localhost:9000")[0] == 200
        assert client.send("/move", good)[0] == 409


def test_the_page_cannot_be_framed_or_load_from_elsewhere():
    with served("das") as client:
        assert client.send("/")[0] == 200
        policy = client.headers["Content-Security-Policy"]
    assert "default-src 'self';" in policy and "frame-ancestors 'none'" in policy


def test_the_terminal_shows_where_a_users_opponent_raised(capsys):
    def my_policy(view):
        raise KeyError("a secret card")

    with served("das", my_policy, "guest", patrons=False) as client:
        status, text = client.send("/opponent", {"version": 0})
    assert status == 500 and "secret" not in text
    assert "in my_policy" in capsys.readouterr().err
