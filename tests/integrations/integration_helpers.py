"""Loading an example, and measuring what it has learnt."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from dasolus.envs import dubh_solus_v0

EXAMPLES = Path(__file__).parents[2] / "examples"


def load_example(name):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


def weights(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach().clone()


def lead_over_random(act, size=500):
    """Bright's mean lead in a short Dubh Solus, where `act` takes features and masks. Illegal actions raise."""
    games = dubh_solus_v0.batch(size, autoreset=False, illegal="raise", turn_limit=5, reward="points")
    step, generator, lead = games.reset(), np.random.default_rng(0), 0.0
    while not step.done.all():
        actions = (generator.random(step.action_mask.shape) * step.action_mask).argmax(axis=1)
        bright = (step.player == 0) & ~step.done
        if bright.any():
            features, masks = dubh_solus_v0.features(step.observation[bright]), step.action_mask[bright] != 0
            with torch.no_grad():
                actions[bright] = act(torch.from_numpy(features), torch.from_numpy(masks)).numpy()
        step = games.step(actions)
        lead += step.rewards[:, 0].sum() / size
    return lead
