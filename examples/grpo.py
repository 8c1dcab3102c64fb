"""Fine-tune a language model by GRPO with trl, in the text env. It needs the extra `trl`.

python examples/grpo.py --minutes 30
dasolus evaluate "hf://grpo_model?constrained=true" --game das --against conservative
"""

import argparse
import random
import time
from functools import partial
from typing import Any

import torch
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from dasolus.envs import das_v0

GROUP, GAMES_PER_STEP = 8, 8  # A group plays one deal, so that its returns differ by the replies and not by luck.


def sample_legal_replies(trainer: Any, observations: list[dict[str, Any]]) -> list[tuple[list[int], list[int]]]:
    """Return the tokens of each prompt and of its reply. A small model left to itself would only forfeit."""
    model, tokenizer = trainer.model, trainer.processing_class
    texts = [
        tokenizer.apply_chat_template(each["messages"], add_generation_prompt=True, tokenize=False)
        for each in observations
    ]
    given = tokenizer(texts, add_special_tokens=False, padding=True, padding_side="left", return_tensors="pt")
    start, end = given["input_ids"].shape[1], tokenizer.eos_token_id
    legal = [
        tokenizer([f"Action: {reply}" for reply in each["legal"]], add_special_tokens=False) for each in observations
    ]

    def allowed(row: int, tokens: torch.Tensor) -> list[int]:
        said = tokens[start:].tolist()
        return list(
            {[*reply, end][len(said)] for reply in legal[row]["input_ids"] if reply[: len(said)] == said} or {end}
        )

    settings = {
        "do_sample": True,
        "temperature": 1.0,
        "top_k": 0,
        "top_p": 1.0,
        "max_new_tokens": 32,
        "use_cache": True,
    }
    replies = model.generate(**given.to(model.device), prefix_allowed_tokens_fn=allowed, **settings)[:, start:].tolist()
    prompts = tokenizer(texts, add_special_tokens=False)["input_ids"]
    return [(prompt, reply[: reply.index(end) + 1]) for prompt, reply in zip(prompts, replies, strict=True)]


def play(envs: list[Any], seeds: list[str], trainer: Any) -> dict[str, Any]:
    """Play a game for each seed. Each decision is a conversation of its own, so one of them stands for its game."""
    decisions: list[list[Any]] = [[] for _ in envs]
    for env, seed in zip(envs, seeds, strict=True):
        env.reset(seed=int(seed))
    while waiting := [index for index, env in enumerate(envs) if not env.terminations[env.agent_selection]]:
        sampled = sample_legal_replies(trainer, [envs[index].last()[0] for index in waiting])
        for index, (prompt, reply) in zip(waiting, sampled, strict=True):
            decisions[index].append((prompt, reply))
            envs[index].step(trainer.processing_class.decode(reply, skip_special_tokens=True))
    prompts, replies = map(list, zip(*map(random.choice, decisions), strict=True))
    returns = [env.rewards[env.agent_selection] for env in envs]
    return {"prompt_ids": prompts, "completion_ids": replies, "logprobs": None, "returns": returns}


def game_return(returns: list[float], **_: Any) -> list[float]:
    return returns


class Deadline(TrainerCallback):
    def __init__(self, minutes: float) -> None:
        self.time = time.monotonic() + 60 * minutes

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_training_stop |= time.monotonic() > self.time


def make_trainer(model: str, out: str, envs: list[Any], **settings: Any) -> GRPOTrainer:
    config = GRPOConfig(
        out,
        num_generations=GROUP,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=len(envs),
        learning_rate=2e-5,
        lr_scheduler_type="constant",
        model_init_kwargs={"dtype": "float32"},
        use_cpu=not torch.cuda.is_available(),
        bf16=torch.cuda.is_available(),  # Many processors only emulate it, which is far slower.
        activation_checkpointing=False,
        save_strategy="no",
        report_to="none",
        **settings,
    )
    deals = Dataset.from_dict({"prompt": [str(seed) for seed in range(100_000)]})  # The env writes the real prompts.
    return GRPOTrainer(model, game_return, config, deals, rollout_func=partial(play, envs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--out", default="grpo_model")
    arguments = parser.parse_args()
    games = [das_v0.text_env(opponent="conservative") for _ in range(GAMES_PER_STEP)]
    grpo = make_trainer(arguments.model, arguments.out, games)
    grpo.add_callback(Deadline(arguments.minutes))
    grpo.train()
    grpo.save_model()
