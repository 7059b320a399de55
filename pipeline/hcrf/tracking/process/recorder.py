"""Write one run to MLflow. Every method may be called again after an outage."""

import json
import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    LoggedModelOutput,
    Metric,
    Param,
    Run,
    RunTag,
)

from hcrf.errors import HcrfError, InputError
from hcrf.tracking.process import models
from hcrf.tracking.text import escape_name


class Recorder:
    def __init__(self, client: MlflowClient, run: Run) -> None:
        self.client = client
        self.id: str = run.info.run_id
        self.experiment_id: str = run.info.experiment_id
        self.params: dict[str, str] = dict(run.data.params)
        self.tables = json.loads(run.data.tags.get("mlflow.loggedArtifacts", "[]"))
        self.draft_id: str | None = None  # A logged model whose upload is not complete.
        self.model_id: str | None = None

    def log_params(self, params: dict[str, str]) -> None:
        new = {name: value for name, value in params.items() if name not in self.params}
        self.client.log_batch(self.id, params=[Param(*item) for item in new.items()])
        self.params |= new
        changed = {name: value for name, value in params.items() if self.params[name] != value}
        self.set_tags({f"changed.{name}"[:250]: value for name, value in changed.items()})

    def set_tags(self, tags: dict[str, str]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(*item) for item in tags.items()])

    def log_metrics(self, points: list[tuple[str, float, int, int]]) -> None:
        self.client.log_batch(self.id, metrics=[Metric(*point) for point in points])

    def log_data(self, context: str, files: list[str], digest: str) -> None:
        name, source = posixpath.basename(files[0])[:400], files[0]
        if len(files) > 1:
            name += f" and {len(files) - 1} more"
            source += " …"
        dataset = Dataset(
            name,
            digest,
            source_type="local",
            source=json.dumps({"uri": source}),
            profile=json.dumps({"files": len(files)}),
        )
        tags = [InputTag("mlflow.data.context", context)]
        self.client.log_inputs(self.id, [DatasetInput(dataset, tags)])

    def log_bytes(self, name: str, content: bytes) -> None:
        parent, file = posixpath.split(escape_name(name))
        with _upload_folder() as folder:
            (folder / file).write_bytes(content)
            self.client.log_artifact(self.id, str(folder / file), parent or None)

    def log_table(self, name: str, content: bytes) -> None:
        self.log_bytes(name, content)
        if (table := {"path": escape_name(name), "type": "table"}) not in self.tables:
            self.tables.append(table)
        self.set_tags({"mlflow.loggedArtifacts": json.dumps(self.tables)})

    def log_confusion(self, name: str, labels: list[str], counts: np.ndarray) -> None:
        from hcrf.tracking.process.confusion import draw

        self.log_bytes(name, draw(labels, counts))

    def log_model(self, content: bytes, types: tuple[Any, Any] | None) -> None:
        client, self.model_id = self.client, None
        if self.draft_id is None:
            draft = client.create_logged_model(self.experiment_id, "model", source_run_id=self.id)
            self.draft_id = draft.model_id
        with _upload_folder() as folder:
            models.write_pyfunc(folder, content, types, self.id, self.draft_id)
            client.log_model_artifacts(self.draft_id, str(folder))
        client.finalize_logged_model(self.draft_id, "READY")
        client.log_outputs(self.id, [LoggedModelOutput(self.draft_id, step=0)])
        self.model_id, self.draft_id = self.draft_id, None

    def register(self, name: str) -> str:
        if self.draft_id:
            raise HcrfError(f"{name!r} was not registered: the model's upload to MLflow failed.")
        if self.model_id is None:
            raise InputError(f"{name!r} was not registered: this run has logged no model.")
        return models.add_version(self.client, name, self.id, self.model_id)

    def end(self, status: str, now: int | None) -> None:
        self.client.set_terminated(self.id, status, now)


@contextmanager
def _upload_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, models.slow_transfer():
        yield Path(folder)
