"""Self-play PPO in one file, on the batch API. It prints its exact exploitability as it learns.

    python examples/ppo_self_play.py                    # Das, where uniform play has 0.5
    python examples/ppo_self_play.py --game dubh_solus  # The scenario small, where it has 0.93

One network plays both seats. What differs from PPO for a single agent is marked "Self-play" below.
"""

import argparse
import time
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.evaluation import exploitability
from dasolus.training import gae_by_seat

# Each game's module, options and features. Both games are small enough for an exact best response.
GAMES: dict[str, Any] = {
    "das": (das_v0, {}, das_v0.features),
    "dubh_solus": (dubh_solus_v0, {"scenario": "small"}, dubh_solus_v0.features_v2),
}


@dataclass
class Args:
    game: str = "das"  # A key of GAMES.
    seed: int = 0
    total_timesteps: int = 6_000_000  # Of both seats together.
    num_envs: int = 1024
    num_steps: int = 16  # Of each game in a rollout.
    num_minibatches: int = 8
    update_epochs: int = 1
    width: int = 64
    learning_rate: float = 1e-2  # It falls linearly to 0.
    gamma: float = 1.0
    gae_lambda: float = 0.9
    clip_coef: float = 0.2
    ent_coef: float = 0.2  # It falls linearly to final_ent_coef.
    final_ent_coef: float = 0.1  # With much less, self-play in Das cycles and grows more exploitable.
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    num_evaluations: int = 5


DEFAULTS = {"das": Args(), "dubh_solus": Args("dubh_solus", total_timesteps=1_500_000, final_ent_coef=0.02)}


class Agent(nn.Module):
    """An MLP with a policy head and a value head. With `probabilities`, it is also an agent that Dasolus can score."""

    batched = True  # `probabilities` takes many views at once.

    def __init__(self, features: Any, num_features: int, num_actions: int, width: int) -> None:
        super().__init__()
        self.features = features
        self.body = nn.Sequential(nn.Linear(num_features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.actor, self.critic = nn.Linear(width, num_actions), nn.Linear(width, 1)
        nn.init.zeros_(self.actor.weight)  # Start from uniform play.
        nn.init.zeros_(self.actor.bias)

    def forward(self, obs: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log probability of every action, and the value for the seat to act."""
        hidden = self.body(obs)
        logits = self.actor(hidden).masked_fill(~mask, -1e9)
        return logits.log_softmax(-1), self.critic(hidden).squeeze(-1)

    def inputs(self, observation: Any, action_mask: Any) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.features(observation)), torch.from_numpy(action_mask != 0)

    @torch.no_grad()
    def probabilities(self, view: dict[str, Any]) -> Any:
        return self(*self.inputs(view["observation"], view["action_mask"]))[0].softmax(-1).numpy()


def train(args: Args) -> Agent:
    torch.manual_seed(args.seed)
    module, options, features = GAMES[args.game]

    # Self-play: games that start together stay in lockstep, so without stagger a rollout sees only one phase.
    envs = module.batch(args.num_envs, seed=args.seed, stagger=True, **options)
    step = envs.reset()
    num_features, num_actions = features(step.observation).shape[1], envs.game.num_actions
    agent = Agent(features, num_features, num_actions, args.width)
    optimizer = torch.optim.Adam(agent.parameters(), args.learning_rate, eps=1e-5, fused=True)

    shape = (args.num_steps, args.num_envs)
    obs, masks = torch.zeros(*shape, num_features), torch.zeros(*shape, num_actions, dtype=torch.bool)
    actions, logprobs, values = torch.zeros(shape, dtype=torch.long), torch.zeros(shape), torch.zeros(shape)
    players, rewards, dones = np.zeros(shape, int), np.zeros((*shape, 2)), np.zeros(shape, bool)

    batch_size = args.num_steps * args.num_envs
    num_iterations = max(args.total_timesteps // batch_size, 1)
    start = time.perf_counter()
    for iteration in range(1, num_iterations + 1):
        remaining = 1 - (iteration - 1) / num_iterations
        optimizer.param_groups[0]["lr"] = remaining * args.learning_rate
        ent_coef = remaining * args.ent_coef + (1 - remaining) * args.final_ent_coef

        # Collect a rollout. Self-play: in each game, a step is the action of whoever is to act there.
        for t in range(args.num_steps):
            players[t] = step.player
            obs[t], masks[t] = agent.inputs(step.observation, step.action_mask)
            with torch.no_grad():
                log_policy, values[t] = agent(obs[t], masks[t])
            cumulative = log_policy.softmax(-1).cumsum(-1)  # Quicker than Categorical, with this many actions.
            actions[t] = (cumulative <= torch.rand(args.num_envs, 1) * cumulative[:, -1:]).sum(-1)
            logprobs[t] = log_policy.gather(1, actions[t, :, None]).squeeze(1)
            step = envs.step(actions[t].numpy())
            rewards[t], dones[t] = step.rewards, step.done

        # Self-play: each has its own chain of decisions, and is also paid when the other ends the game. A seat's last
        # decision in an unfinished game only bootstraps those before it, so it is not usable.
        advantages, returns, usable = gae_by_seat(players, values, rewards, dones, args.gamma, args.gae_lambda)

        b_obs, b_masks, b_actions = obs.flatten(0, 1), masks.flatten(0, 1), actions.flatten()
        b_logprobs, b_advantages, b_returns = logprobs.flatten(), advantages.flatten(), returns.flatten()
        b_inds = usable.flatten().nonzero().squeeze(1)
        for _ in range(args.update_epochs):
            for mb_inds in b_inds[torch.randperm(len(b_inds))].tensor_split(args.num_minibatches):
                log_policy, newvalue = agent(b_obs.index_select(0, mb_inds), b_masks[mb_inds])
                entropy = -(log_policy.softmax(-1) * log_policy).sum(-1)
                logratio = log_policy.gather(1, b_actions[mb_inds, None]).squeeze(1) - b_logprobs[mb_inds]
                ratio = logratio.exp()
                approx_kl = (ratio - 1 - logratio).mean().item()

                # Advantages are not normalised, so that ent_coef keeps its meaning in units of the reward.
                mb_advantages = b_advantages[mb_inds]
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                pg_loss = torch.max(-mb_advantages * ratio, -mb_advantages * clipped).mean()
                v_loss = 0.5 * (newvalue - b_returns[mb_inds]).square().mean()
                loss = pg_loss - ent_coef * entropy.mean() + args.vf_coef * v_loss

                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), args.max_grad_norm)
                optimizer.step()

        # Evaluate at equal intervals, the last time at the end.
        if iteration * args.num_evaluations % num_iterations < args.num_evaluations:
            print(
                f"steps={iteration * batch_size} seconds={time.perf_counter() - start:.0f} "
                f"entropy={entropy.mean().item():.3f} v_loss={v_loss.item():.3f} approx_kl={approx_kl:.4f} "
                f"exploitability={exploitability(agent, options, game=args.game):.3f}",
                flush=True,
            )
    return agent


def parse_args() -> Args:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--game", choices=GAMES, default="das")
    for field in fields(Args)[1:]:
        shown = ", ".join(f"{game}: {getattr(args, field.name)}" for game, args in DEFAULTS.items())
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=type(field.default), help=shown)
    given = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    return replace(DEFAULTS[given["game"]], **given)


if __name__ == "__main__":
    torch.set_num_threads(1)  # The network is too small to gain from more.
    train(parse_args())
