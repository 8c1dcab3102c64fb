"""Das in which the lower tile wins. From this folder: dasolus train das game=own_game:LowDas"""

import tempfile

import gymnasium

from dasolus.envs import Das, register_game, rule
from dasolus.envs.das import rules
from dasolus.evaluation import evaluate
from dasolus.training import train


@rule
def lower_tile_wins(tile: int, other: int, tribe: int) -> bool:
    return rules.beats(other, tile, tribe)


@register_game
class LowDas(Das):
    name = "low_das"
    replaced_rules = {rules.beats: lower_tile_wins}  # noqa: RUF012


if __name__ == "__main__":
    print(gymnasium.make("dasolus/LowDas-v0").action_space)
    with tempfile.TemporaryDirectory() as folder:
        run = train({"game": "low_das", "total_steps": 200_000}, out=folder)
        print(f"Score against random: {evaluate(run, games=2000).matches[0].overall.score}")
