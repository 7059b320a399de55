"""Turn the calls that the tracking process receives into requests to MLflow."""

from functools import cached_property
from typing import Any

import mlflow
from mlflow import MlflowClient

from hcrf.errors import HcrfError
from hcrf.tracking.process import embedded, models
from hcrf.tracking.process.recorder import Recorder
from hcrf.tracking.store import Store


class Backend:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.runs: dict[str, Recorder] = {}

    @cached_property
    def client(self) -> MlflowClient:
        if self.store.database:
            embedded.prepare(self.store.database)
        mlflow.set_tracking_uri(self.store.uri)  # Artifact addresses are resolved against it.
        return MlflowClient()

    def perform(self, method: str, arguments: tuple[Any, ...]) -> object:
        """Call a method of this class, of the run that the first argument names, or of `models`."""
        if method in ("start", "experiment_id"):
            return getattr(self, method)(*arguments)
        if not hasattr(Recorder, method):
            return getattr(models, method)(self.client, *arguments)
        key, *rest = arguments
        result = getattr(self.run(key), method)(*rest)
        if method == "end":
            del self.runs[key]
        return result

    def run(self, key: str) -> Recorder:
        if key not in self.runs:
            raise HcrfError(f"MLflow at {self.store} has no record of this run.")
        return self.runs[key]

    def experiment_id(self) -> str:
        name = self.store.experiment
        if not (experiment := self.client.get_experiment_by_name(name)):
            # This makes the experiment's page open on its runs, rather than on traces.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            with models.ignoring("RESOURCE_ALREADY_EXISTS"):
                self.client.create_experiment(name, self.store.artifacts, tags)
            experiment = self.client.get_experiment_by_name(name)
        return experiment.experiment_id

    def start(self, key: str, name: str, now: int, parent: str | None, resume: str | None) -> str:
        run = None
        if resume:
            with models.ignoring("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                run = self.client.get_run(resume)
        if run and run.info.lifecycle_stage == "active":
            self.client.update_run(resume, status="RUNNING")
        elif parent:
            above = self.run(parent)
            tags = {"mlflow.parentRunId": above.id}
            run = self.client.create_run(above.experiment_id, now, tags, name)
        else:
            run = self.client.create_run(self.experiment_id(), now, run_name=name)
        self.runs[key] = Recorder(self.client, run)
        return run.info.run_id

    def abandon_runs(self) -> None:
        """Close the runs of a caller that has died."""
        for run in self.runs.values():
            run.end("KILLED", None)
