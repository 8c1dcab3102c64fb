"""Every learner and built-in network, and one routine that tries them on a device."""

from pathlib import Path

import numpy as np

from dasolus.agents import load
from dasolus.envs.batch import Batch
from dasolus.training import Callback, resume, train

EXAMPLES = Path(__file__).parents[1] / "examples"
_TINY = [
    "workers=1",
    "network.width=8",
    "learner.num_envs=8",
    "learner.rollout_steps=8",
    "learner.stagger_steps=0",
    "learner.epochs=1",
    "learner.minibatch_size=64",
    "evaluation.against=[]",
]
_SHORT = "game_options.turn_limit=3"
_PAST = ["opponents=self,past,random", "past={every_steps: 64, keep: 1}"]
_EXPERT = [_SHORT, "opponents=self,greedy", "expert.drill_share=1e-9"]  # One update of value pretraining.
# A config and its overrides, by name.
CASES = {
    "ppo_flat": ("das", *_PAST, "evaluation={against: [random], games: 2}"),
    "ppo_flat_gru": ("das_gru", *_PAST),
    "ppo_set_1": ("dubh_solus_belief", _SHORT, "network.feature_set=1", "network.depth=2"),
    "ppo_set_1_gru": ("dubh_solus_gru", _SHORT, "network.feature_set=1"),
    "ppo_set_2": ("dubh_solus_belief", _SHORT, "network.depth=2"),
    "ppo_set_2_gru": ("dubh_solus_gru", _SHORT),
    "ppo_set_3": ("dubh_solus_fine_tune", _SHORT, "network.width=64"),
    "talk_for_each_seat": ("dubh_solus_talk", _SHORT, "moves_by=greedy", "evaluation.honesty=false"),
    "rnad": ("das_rnad", "rnad.replace_every_steps=64"),
    "sb3": ("dubh_solus_sb3", _SHORT),
    "mccfr": ("das_pretrained_2", "game_mix=[]"),
    "expert_iteration": ("dubh_solus_pretrained", *_EXPERT),
    "expert_iteration_2": ("dubh_solus_pretrained_2", *_EXPERT, "expert.imitation=1"),
    "soap": ("dubh_solus_pretrained", *_EXPERT, "expert.optimiser=soap"),
    "ppo_state_critic": ("dubh_solus", _SHORT),
    "own_network": ("dubh_solus_ppo", _SHORT, "network.name=own_action_network:RowScorer"),
    "own_learner": (EXAMPLES / "nfsp.yaml", "nfsp.gradient_steps=1", "learner.minibatch_size=8"),
}


class _Watch(Callback):
    """Notes where the weights are after each update, and stops the run after the second and any later one."""

    def __init__(self):
        self.devices = []

    def on_update(self, run, metrics):
        self.devices.append({each.device.type for each in run.learner.network.parameters()})
        if len(self.devices) >= 2:
            run.stop()


def train_resume_and_play(device, folder, config, *overrides):
    """Train for two updates on the device, resume for a third, and play the result there and on the CPU."""
    watch = _Watch()
    run = train(config, [*_TINY, *overrides, f"device={device}"], folder, trust_code=True, callbacks=watch)
    resume(run, trust_code=True, callbacks=watch)
    assert watch.devices == [{device}] * 3

    on_cpu, on_device = load(run, trust_code=True), load(run, trust_code=True)
    for seat in range(2):
        on_device.in_seat(seat).network.to(device)
    games, state = Batch(on_cpu.game, 4), on_cpu.initial_state(4)
    step = games.reset(seed=0)
    for _ in range(4):
        probs = [agent.probabilities(step, state)[0] for agent in (on_device, on_cpu)]
        np.testing.assert_allclose(*probs, atol=0.01)  # A GPU may round to fewer bits.
        actions, state = on_device.act(step, state)
        step = games.step(actions)
