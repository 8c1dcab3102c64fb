"""Forfeits, and a language model's calls: forecast before an evaluation, and counted during it."""

from collections.abc import Iterable, Sequence

from ..agents.base import Agent
from ..agents.chat.agent import Usage, chat_agent_in
from ..agents.chat.budgets import calls_a_game, check_sampling_budget
from ..core.console import say
from ..core.jit import Array
from ..envs.game import Game
from .forfeits import is_forfeit
from .games import GameCallback, View


def forecast_calls(game: Game, plans: Iterable[tuple[Agent, int, float]]) -> None:
    """Say what each language model's games, and its calls for sampling, come to. Refuse sampling over its budget."""
    for agent, games, sampling in plans:
        if (chat := chat_agent_in(agent)) is None:
            continue
        playing, cache = games * calls_a_game(game), chat.service.cache
        how_long = " until this evaluation finishes." if chat.service.keeps_unfinished else ", and reused."
        if sampling:
            check_sampling_budget(agent, playing + sampling, "this evaluation", "lower the samples or the games")
        say(
            f"{agent.name}: about {playing:,.0f} calls for {games:,} games"
            + f", and up to {sampling:,.0f} to sample its play" * bool(sampling)
            + f". A game that ends early takes fewer, and retries can take {1 + chat.settings.retries} times as many."
            + (f" Replies are kept in {cache.path}{how_long}" if cache else " Replies are not kept."),
            errors=True,
        )


def usage_of(agent: Agent) -> Usage:
    return chat.usage if (chat := chat_agent_in(agent)) else Usage()


def usage_by_name(names: Sequence[str], matches: Iterable[tuple[Sequence[int], Sequence[Usage]]]) -> dict[str, Usage]:
    """Each match gives its two places among the `names`, and their usage or nothing."""
    totals: dict[str, Usage] = {}
    for places, usage in matches:
        for place, own in zip(places, usage, strict=False):
            totals[names[place]] = own.plus(totals.get(names[place], Usage()))
    return totals


def usage_json(usage: dict[str, Usage]) -> dict[str, object]:
    return {"usage": {name: own._asdict() for name, own in usage.items()}} if usage else {}


class UsageRecorder(GameCallback):
    """It must be the first callback, so that it leaves out the calls that others make."""

    def __init__(self, players: Sequence[Agent]) -> None:
        self._players, self._before = players, Usage()
        self.by_seat = [Usage(), Usage()]

    def on_observation(self, games: Array, seat: int, view: View) -> View:
        self._before = usage_of(self._players[seat])
        return view

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        forfeits = int(is_forfeit(view["action_mask"], actions).sum())
        spent = usage_of(self._players[seat]).plus(self._before, -1)._replace(forfeits=forfeits)
        self.by_seat[seat] = self.by_seat[seat].plus(spent)
