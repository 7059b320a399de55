"""What each kind of MLFLOW_TRACKING_URI means."""

import pytest

from hcrf.errors import InputError
from hcrf.tracking.process import backend
from hcrf.tracking.store import Store


@pytest.mark.parametrize(
    "uri", ["https://host", "databricks", "databricks://team", "azureml://host/a", "arn:aws:a:b"]
)
def test_a_service_decides_where_files_go(uri):
    store = Store(uri, "hcrf", None)
    assert (store.is_server, store.artifacts) == (True, None)


def test_a_shared_sqlite_store_keeps_files_beside_itself(tmp_path):
    store = Store(f"sqlite:///{tmp_path}/team/runs.db?timeout=5", "hcrf", None)
    assert (store.is_server, store.artifacts) == (
        False,
        (tmp_path / "team/runs-artifacts").as_uri(),
    )
    assert Store("sqlite:///.hcrf/mlflow.db", "hcrf", None).artifacts.endswith("/.hcrf/artifacts")


def test_a_remote_database_needs_a_named_place_for_files(monkeypatch):
    class NoExperiments:
        def get_experiment_by_name(self, name):
            return None

    store = Store("postgresql+psycopg://me@host/runs", "hcrf", None)
    opened = backend.Backend(store)
    opened.client = NoExperiments()
    with pytest.raises(InputError, match="Set MLFLOW_ARTIFACTS_DESTINATION"):
        opened.experiment_id()
    monkeypatch.setenv("MLFLOW_ARTIFACTS_DESTINATION", "s3://team/mlflow")
    assert (store.is_server, store.artifacts) == (False, "s3://team/mlflow")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ImportError("No module named 'psycopg'"), "`server` extra"),
        (
            backend.sqlalchemy.exc.OperationalError(
                "", None, OSError("password authentication failed")
            ),
            "refused the login",
        ),
    ],
)
def test_a_lasting_fault_of_a_database_is_named_without_retries(error, message, monkeypatch):
    def create_engine(*arguments, **options):
        raise error

    monkeypatch.setattr(backend.sqlalchemy, "create_engine", create_engine)
    with pytest.raises(InputError, match=message) as raised:
        backend.Backend(Store("postgresql://me:hush@127.0.0.1/runs", "hcrf", None)).experiment_id()
    assert "hush" not in str(raised.value)
