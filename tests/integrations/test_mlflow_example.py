"""The example's callback, against a real MLflow store in SQLite."""

import signal

import pytest
import torch
from integration_helpers import EXAMPLES, load_example

from dasolus.agents import load
from dasolus.training import Callback, Interrupted, read_metrics, resume, train

example = load_example("mlflow_logging")
TINY = ["learner={num_envs: 16, rollout_steps: 16}", "total_steps=512", "evaluation={every_steps: 256, games: 2}"]


def logged(store):
    client = example.mlflow.MlflowClient(f"sqlite:///{store / 'mlflow.db'}")
    (run,) = client.search_runs([client.get_experiment_by_name("dasolus").experiment_id])
    return client, run


def test_a_run_and_its_continuation_are_one_mlflow_run(dasolus, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert dasolus("train", "das", *TINY, "callbacks=mlflow_logging:MLflowLogger", "--out", "first run")[0] == 0
    rows = read_metrics(resume("first run", ["total_steps=1024"], trust_code=True))
    client, run = logged(tmp_path / "runs" / "mlflow")
    assert (run.info.run_name, run.info.status, run.data.params["learner.num_envs"]) == ("first run", "FINISHED", "16")
    assert len(rows) == 4 and set(run.data.metrics) == set(rows[-1])
    for name in ("exploitability", "clip_fraction", "score/random"):
        history = client.get_metric_history(run.info.run_id, name)
        assert sorted((each.step, each.value) for each in history) == [(row["steps"], row[name]) for row in rows]
    stored, latest = load(client.download_artifacts(run.info.run_id, "agent", str(tmp_path))), load("first run")
    assert all(map(torch.equal, stored.network.parameters(), latest.network.parameters()))


def test_opponents_with_manners_and_paths_are_logged(tmp_path):
    short = [*TINY, "game_options.turn_limit=3", "total_steps=1"]
    earlier = train("dubh_solus_ppo", [*short, "evaluation.against=[]"], tmp_path / "earlier")
    others = [f"evaluation.against=[random+honest, '{earlier}']", f"opponents=['{earlier}']"]
    train("dubh_solus_ppo", [*short, *others], tmp_path / "run", callbacks=example.MLflowLogger(tmp_path / "my store"))
    scores = [name for name in logged(tmp_path / "my store")[1].data.metrics if name.startswith("score/")]
    assert len(scores) == 2 and "score/random_honest" in scores


@pytest.mark.parametrize(
    ("harm", "error", "status"),
    [(lambda: 1 / 0, ZeroDivisionError, "FAILED"), (lambda: signal.raise_signal(signal.SIGINT), Interrupted, "KILLED")],
)
def test_the_status_says_how_the_run_ended(harm, error, status, tmp_path):
    class Harm(Callback):
        def on_update(self, run, metrics):
            harm()

    with pytest.raises(error):
        train("das", TINY, tmp_path / "run", callbacks=[example.MLflowLogger(tmp_path), Harm()])
    assert logged(tmp_path)[1].info.status == status
