"""Learn Das from a table of another agent's decisions, and grade the copy exactly. It needs the extra `data`."""

from typing import Any

import numpy as np
import torch
from pyarrow import parquet

from dasolus.envs import das_v0
from dasolus.evaluation import evaluate, exploitability

evaluate("nash", "nash", games=40_000, decisions="runs/nash.parquet", dataset=True)
table = parquet.read_table("runs/nash.parquet")
features = torch.from_numpy(das_v0.features(np.stack(table["observation"].to_numpy())))
masks, actions = torch.from_numpy(np.stack(table["action_mask"].to_numpy())), torch.tensor(table["action"].to_pylist())

torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(features.shape[1], 128), torch.nn.ReLU(), torch.nn.Linear(128, 126))
optimiser = torch.optim.Adam(network.parameters(), 1e-2)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, 1500)


def logits(features: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    return network(features).masked_fill(masks == 0, -1e9)


for batch in torch.randint(len(table), (1500, 512)):
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(logits(features[batch], masks[batch]), actions[batch]).backward()
    optimiser.step()
    schedule.step()


class Clone:
    @torch.no_grad()
    def probabilities(self, view: Any) -> Any:
        return (
            logits(torch.from_numpy(das_v0.features(view)), torch.from_numpy(view["action_mask"])).softmax(-1).numpy()
        )


print(f"From {len(table):,} decisions, exploitability {exploitability(Clone()):.3f}. Uniform play has 0.5")
