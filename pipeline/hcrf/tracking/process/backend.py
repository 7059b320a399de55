"""Turn the calls that the tracking process receives into requests to MLflow."""

import re
from functools import cached_property
from typing import Any

import mlflow
import sqlalchemy
from mlflow import MlflowClient

from hcrf.credentials import redact
from hcrf.errors import HcrfError, InputError
from hcrf.tracking.process import embedded, internals, models
from hcrf.tracking.process.recorder import Recorder
from hcrf.tracking.store import ARTIFACTS_VARIABLE, Store
from hcrf.tracking.view import COLUMN_WIDTHS, OUTCOME_TAGS, outcome_tags

# What PostgreSQL, MySQL and SQL Server say when they refuse a login, as opposed to being down.
_LOGIN_REFUSED = re.compile("password|authentication|denied|does not exist|Unknown database|Login")


class Backend:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.runs: dict[str, Recorder] = {}

    @cached_property
    def client(self) -> MlflowClient:
        if self.store.database:
            embedded.prepare(self.store.database)
        elif self.store.is_database and self.store.scheme != "sqlite":
            _check_login(self.store)
        mlflow.set_tracking_uri(self.store.uri)  # Artifact addresses are resolved against it.
        return MlflowClient()

    def perform(self, method: str, arguments: tuple[Any, ...]) -> object:
        """Call a method of this class, of the run that the first argument names, or of `models`."""
        if method in ("start", "experiment_id", "runs_page"):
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
            if self.store.is_database and not self.store.artifacts:
                raise InputError(
                    f"MLflow at {self.store} has no place for the files of the new experiment "
                    f"{name!r}. Set {ARTIFACTS_VARIABLE} to a folder or an s3:// address that all "
                    "its users can reach."
                )
            tags = internals.experiment_tags(COLUMN_WIDTHS)
            with models.ignoring("RESOURCE_ALREADY_EXISTS"):
                self.client.create_experiment(name, self.store.artifacts, tags)
            experiment = self.client.get_experiment_by_name(name)
        return experiment.experiment_id

    def runs_page(self) -> str:
        """Give the experiment today's view of its runs, and return that view's relative address."""
        experiment = self.experiment_id()
        with models.ignoring("PERMISSION_DENIED"):
            for name, value in internals.experiment_tags(COLUMN_WIDTHS).items():
                self.client.set_experiment_tag(experiment, name, value)
        return internals.runs_page(experiment)

    def start(self, key: str, name: str, now: int, parent: str | None, resume: str | None) -> str:
        run = None
        if resume:
            with models.ignoring("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                run = self.client.get_run(resume)
        if run and run.info.lifecycle_stage == "active":
            if run.info.status != "FINISHED":  # What the last attempt said is no longer true.
                self.client.update_run(resume, name=name)
                for tag in set(OUTCOME_TAGS) & set(run.data.tags):
                    self.client.delete_tag(resume, tag)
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
            run.set_tags(outcome_tags("Its process was killed.", needs_attention=True))


def _check_login(store: Store) -> None:
    """Report a missing driver or a refused login at once. MLflow would retry for 100 seconds."""
    try:
        sqlalchemy.create_engine(store.uri, poolclass=sqlalchemy.NullPool).connect().close()
    except ImportError as error:
        raise InputError(
            f"MLflow at {store} needs a database driver: {error}. The `server` extra of hcrf "
            "installs the one for postgresql://."
        ) from None
    except sqlalchemy.exc.DBAPIError as error:
        if _LOGIN_REFUSED.search(reason := str(error.orig).strip().partition("\n")[0]):
            raise InputError(f"MLflow at {store} refused the login: {redact(reason)}") from None
