"""A callback that logs to a local MLflow store. It needs the `mlflow` extra. From this folder:

dasolus train das callbacks=mlflow_logging:MLflowLogger
mlflow ui --backend-store-uri sqlite:///runs/mlflow/mlflow.db
"""

import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dasolus.core.extras import require
from dasolus.training import Callback, Run

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # Otherwise MLflow reports its use to its makers.
mlflow = require("mlflow", "mlflow")


class MLflowLogger(Callback):
    """Logs the config, every row of metrics and the latest agent. A resumed run goes on in the same MLflow run."""

    def __init__(self, store: str = "runs/mlflow", experiment: str = "dasolus") -> None:
        self.store, self.experiment = Path(os.path.expanduser(store)).resolve(), experiment

    def on_start(self, run: Run) -> None:
        self.store.mkdir(parents=True, exist_ok=True)
        self.client = mlflow.MlflowClient(f"sqlite:///{self.store / 'mlflow.db'}")
        id_file = run.folder / "mlflow_run_id.txt"
        if not id_file.exists():
            id_file.write_text(self._create_run(run))
        self.run_id = id_file.read_text()
        self.client.update_run(self.run_id, status="RUNNING")
        self.client.log_artifact(self.run_id, str(run.folder / "config.yaml"))

    def on_log(self, run: Run, row: dict[str, float]) -> None:
        now, steps = int(1000 * time.time()), int(row["steps"])
        metrics = [mlflow.entities.Metric(_key(name), value, now, steps) for name, value in row.items()]
        self.client.log_batch(self.run_id, metrics=metrics)

    def on_checkpoint(self, run: Run, checkpoint: Path) -> None:
        for name in ("checkpoint.json", "weights.safetensors"):  # All that `load` needs, of each seat's too.
            for path in checkpoint.rglob(name):
                folder = Path("agent", path.parent.relative_to(checkpoint))
                self.client.log_artifact(self.run_id, str(path), folder.as_posix())

    def on_end(self, run: Run, error: BaseException | None) -> None:
        status = "FINISHED" if error is None else "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        self.client.set_terminated(self.run_id, status)

    def _create_run(self, run: Run) -> str:
        found = self.client.get_experiment_by_name(self.experiment)
        artifacts = (self.store / "artifacts").as_uri()
        experiment_id = found.experiment_id if found else self.client.create_experiment(self.experiment, artifacts)
        run_id = self.client.create_run(experiment_id, run_name=run.folder.name).info.run_id
        params = [mlflow.entities.Param(_key(name), str(value)) for name, value in _flattened(run.config.as_stored())]
        self.client.log_batch(run_id, params=params)
        return run_id


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping) and name != "opponents":
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _key(name: str) -> str:
    """MLflow refuses signs such as the plus in `score/search+wary`, and a name that holds an absolute path."""
    group, slash, rest = name.partition("/")
    return re.sub(r"[^\w.-]", "_", group) + slash + re.sub(r"[^\w.-]", "_", rest)
