"""A play server on loopback, for the tests with and without a browser."""

import json
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import numpy as np

from dasolus.agents import load
from dasolus.envs.registry import make_game
from dasolus.envs.replay import Replay
from dasolus.play.server import PlayServer
from dasolus.play.session import Sitting


@contextmanager
def running(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


@contextmanager
def served(game, against="random", seat="0", seed=0, save=None, port=0, **options):
    with running(PlayServer(Sitting(load(against, game, game_options=options), seat, seed, save), port)) as server:
        yield Client(server)


class Client:
    def __init__(self, server):
        self.url, self.port = server.url, server.server_port
        self.received = []

    def send(self, path, body=None, **headers):
        """The status and the text. A body makes it a POST."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {"Content-Type": "application/json"} | {key.replace("_", "-"): text for key, text in headers.items()}
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        self.headers = response.headers
        self.received.append((response.status, response.read().decode()))
        connection.close()
        return self.received[-1]

    def state(self):
        return json.loads(self.send("/state")[1])

    def change(self, state, path, **request):
        status, text = self.send(path, {"version": state["version"], **request})
        assert status == 200, text
        return json.loads(text)

    def play_out(self, seed=0):
        """Plays random moves from among those that the page is offered, and returns the last document."""
        random, state = np.random.default_rng(seed), self.state()
        while not state["over"]:
            if state["choices"]:
                moves = offered(state["choices"])
                state = self.change(state, "/move", move=moves[random.integers(len(moves))])
            else:
                state = self.change(state, "/opponent")
        return state

    def replay(self):
        return Replay.from_json(self.send("/replay.json")[1])


def offered(choices):
    match choices["kind"]:
        case "patron":
            return [patron["move"] for patron in choices["patrons"]]
        case "lay":
            return list(choices["layouts"].values())
        case "answer":
            return [answer["move"] for answer in choices["answers"] if answer["allowed"]]
    landings = [landing for piece in choices["pieces"] for landing in piece["landings"]]
    moves = [choices["pass"], *(landing[key] for landing in landings for key in ("move", "converting"))]
    moves += [move for suit in (choices["asking"] or {"suits": []})["suits"] for move in suit["moves"]]
    return [list(move) for move in moves if move]


def scripted(*actions):
    """An agent that plays these actions in order, whether or not they are its only choice."""

    class Scripted:
        def reset(self, seed):
            self.left = iter(actions)

        def act(self, observation):
            return next(self.left)

    return Scripted()


def seeds_with_host_wild(count):
    """Seeds of Das in which the host rolls a wild, by the guest's roll that is then still hidden."""
    game, found = make_game("das"), {}
    for seed in range(1000):
        if roll := int(game.hidden_layout.read(Replay(game, (), seed=seed).final_state.hidden(0), "guest_roll")):
            found.setdefault(roll, seed)
        if len(found) == count:
            return list(found.values())
    raise AssertionError("too few wilds")
