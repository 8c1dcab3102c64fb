from functools import partial

from dasolus.cli import training_commands as commands

BRIEF = ["total_steps=1", "evaluation.games=2", "learner.num_envs=4", "learner.rollout_steps=8"]


def test_the_demo_scores_both_games_and_dubh_solus_on_both_deals(dasolus, monkeypatch):
    monkeypatch.setattr(commands, "train", partial(commands.train, overrides=BRIEF))
    monkeypatch.setattr(commands, "evaluate", partial(commands.evaluate, games=2))
    status, output, _ = dasolus("demo", "--out", "both")
    assert status == 0
    assert [line for line in output.splitlines() if line.endswith("seed 0") and line.startswith("both/")] == [
        "both/das on das_v0, seed 0",
        "both/dubh_solus on dubh_solus_v0, deal=even, seed 0",
        "both/dubh_solus on dubh_solus_v0, seed 0",
    ]
