"""Two learners in one run, one for each seat. They take turns to update, each on games of its own against the other."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..agents.loading import SeatPair
from ..agents.recurrent_agent import neural_agent
from ..core.errors import InputError
from .games import PARTNER, frozen_copy
from .learner import Learner, initial_network, load_trained
from .settings import RunSettings
from .talk import network_of, whole_agent
from .training_state import section
from .worker_group import current_group, set_within


class SeatLearners(Learner):
    """The learners of the seats that are not frozen, as one. `learners` and `network` hold them by the seat's name."""

    def __init__(self, config: RunSettings, trust_code: bool, build: Callable[[RunSettings], Learner]) -> None:
        self.config, self.steps, self.game, self.worker_group = config, 0, config.make_game(), current_group()
        configs, names = config.seat_settings(), self.game.seat_names
        # What the other seat's learner plays against. It is given the latest weights before each update.
        self._opponents = [self._as_opponent(own, seat, trust_code) for seat, own in enumerate(configs)]
        self.learners: dict[str, Learner] = {}
        for seat, own in enumerate(configs):
            if not config.is_frozen(seat):
                with set_within(PARTNER, self._opponents[1 - seat]):
                    self.learners[names[seat]] = build(own)
        self._agents = [
            self.learners[name].agent if name in self.learners else load_trained(own, trust_code)
            for name, own in zip(names, configs, strict=True)
        ]
        self.agent: Any = SeatPair(self.game, 0, self._agents)
        self.network = nn.ModuleDict({name: learner.network for name, learner in self.learners.items()})
        self.opponent_pools = [learner.pool for learner in self.learners.values()]
        self.pool = self.opponent_pools[0]

    def update(self) -> dict[str, float]:
        """Update each learner in turn, and prefix its metrics with the name of its seat."""
        metrics: dict[str, float] = {}
        for name, learner in self.learners.items():
            other = 1 - self.game.seat_names.index(name)
            latest = self.learners.get(self.game.seat_names[other], self._agents[other])
            self._opponents[other].network.load_state_dict(latest.network.state_dict())
            metrics |= {f"{name}/{key}": value for key, value in learner.update().items()}
        self.steps = sum(learner.steps for learner in self.learners.values())
        return metrics

    def state(self) -> dict[str, Tensor]:
        state: dict[str, Tensor] = {}
        for name, learner in self.learners.items():
            # A colon, since workers store their own copy of all that is before the first dot, if any of it differs.
            state |= {f"{name}:{key}": value for key, value in learner.state().items()}
            state[f"steps.{name}"] = torch.tensor(learner.steps)
        return state

    def restore(self, steps: int, state: Mapping[str, Tensor]) -> None:
        self.steps = steps
        for name, learner in self.learners.items():
            own = {key.removeprefix(f"{name}:"): value for key, value in state.items() if key.startswith(f"{name}:")}
            learner.restore(int(section(state, "steps")[name]), own)

    def _as_opponent(self, config: RunSettings, seat: int, trust_code: bool) -> Any:
        if not self.config.is_frozen(seat):
            network = frozen_copy(initial_network(config, trust_code))
            agent = neural_agent(config.make_game(), 0, network, config.network)
            return whole_agent(agent, config.moves_by, config.seed, trust_code)
        frozen = load_trained(config, trust_code)
        if network_of(frozen).argmax or not isinstance(getattr(frozen, "moves_by", ""), str):
            raise InputError(
                f"a checkpoint could not hold the frozen {config.start_from} as it plays: load it without argmax, and "
                "with any moves_by as a string"
            )
        return frozen
