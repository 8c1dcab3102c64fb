"""One game between a person and an agent."""

from ..agents import Agent, AgentError
from ..agents.forfeits import decide
from ..core.errors import IllegalActionError, InputError
from ..envs.replay import Replay
from ..envs.replay_format import MAX_NAME_LENGTH
from ..envs.text.decision import GUIDES
from ..envs.text.guide import Move

_PERSON = "human"


class Session:
    """The true state and the seed stay in here. Except for `replay`, all else follows from the person's views."""

    def __init__(self, agent: Agent, seat: int, seed: int, agent_seed: int) -> None:
        self.game, self.seat, self.opponent = agent.game, seat, agent.name
        self.guide = GUIDES[self.game.lookup_name](self.game, seat)
        self._agent, self._seed = agent, seed
        self._state = Replay(self.game, (), seed=seed).final_state
        self._actions: list[int] = []
        self._replies: dict[int, list[str]] = {}  # A language model's, by step.
        self.view = self._state.observe(seat)
        self.log: list[str] = []
        self.answer: str | None = None  # To the question that the person has just asked.
        self.lessons = self.guide.due(self.view)  # In the order in which they came up.
        self.old_lessons = 0  # How many had come up before the person's last move.
        agent.reset(agent_seed)

    @property
    def over(self) -> bool:
        return self._state.over

    @property
    def to_act(self) -> bool:
        return bool(self.view["action_mask"].any())

    def play(self, move: Move) -> None:
        if not self.to_act:
            raise IllegalActionError("the game is over" if self.over else "it is not your turn")
        # Trying the actions on the true state would let a refusal show what happens after the first of them.
        if move not in self.guide.legal_moves(self.view):
            raise IllegalActionError("that is not a legal move now")
        self.old_lessons, self.answer = len(self.lessons), None
        for action in move:
            self._apply(action, is_seen=True)

    def let_opponent_play(self) -> None:
        """Until the person is to act."""
        if self.over or self.to_act:
            raise InputError("it is not your opponent's turn")
        while not self.over and not self.to_act:
            action = self._ask_agent()
            self._apply(action, is_seen=not self.game.is_secret(action))

    def replay(self) -> Replay:
        """It shows everything, so it is for when no more will be played."""
        players = [_PERSON, self.opponent[-MAX_NAME_LENGTH:]][:: -1 if self.seat else 1]
        return Replay(self.game, self._actions, seed=self._seed, players=players, forfeit=True, replies=self._replies)

    def _ask_agent(self) -> int:
        view = {key: array[None] for key, array in self._state.observe(1 - self.seat).items()}
        try:
            [action], replies = decide(self._agent, view)
        except InputError as error:  # It must not pass for a mistake of the person's, which the page is told in full.
            raise AgentError(f"agent {self.opponent!r} refused its view: {error}") from error
        if replies:
            self._replies[len(self._actions) + 1] = replies[0]
        return int(action)

    def _apply(self, action: int, is_seen: bool) -> None:
        is_forfeit = action not in self._state.legal_actions()
        self._state.apply(action, forfeit=is_forfeit)
        self._actions.append(action)
        before, self.view = self.view, self._state.observe(self.seat)
        if is_forfeit:
            self.log.append("Your opponent named no legal action, and forfeits.")
        else:
            self.log += self.guide.narrate(before, action if is_seen else None, self.view)
            self.answer = self.guide.answer_heard(before, action) or self.answer
        self.lessons += [key for key in self.guide.due(self.view) if key not in self.lessons]
