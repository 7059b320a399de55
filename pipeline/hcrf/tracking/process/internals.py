"""Every use of MLflow's private API, each with the reason why no public call will do.

pyproject.toml holds MLflow to the minor version with which these were tested. Check each of them
before raising that bound; tests/pipeline/tracking/test_embedded.py fails if one stops working.
"""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

# The tables and columns in which MLflow records the absolute addresses of artifacts.
_ADDRESSES = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}

_VIEW = "hcrf"


def create_database(uri: str, artifacts: str) -> None:
    """Create MLflow's tables, and close the database.

    The public client never closes a database, and gives it ./mlruns as its default folder.
    """
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(uri, artifacts).engine.dispose()


def relocate_artifacts(database: Path, artifacts: str) -> None:
    """Point an embedded store at `artifacts`, if its folder was moved or copied.

    MLflow has no call that changes where an experiment, run or model keeps its files.
    """
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        old = connection.execute(query).fetchone()[0].removesuffix("/0")
        if old == artifacts or not old.endswith("/.hcrf/artifacts"):
            return
        for table, column in _ADDRESSES.items():
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column}, :old) = 1",
                {"old": old, "new": artifacts},
            )


def wsgi_application(uri: str, artifacts: str, *, proxy: bool) -> Any:
    """Return MLflow's tracking API and pages for the database at `uri`, which is made if missing.

    The public way to serve them, `mlflow server`, adds the Assistant, which cannot be turned off
    and can run commands. These variables are how that command configures its own processes.
    """
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT="mlflow-artifacts:/" if proxy else artifacts,
        _MLFLOW_SERVER_ARTIFACT_DESTINATION=artifacts,
        _MLFLOW_SERVER_SERVE_ARTIFACTS=str(proxy).lower(),
    )
    from mlflow.server import app
    from mlflow.server.handlers import initialize_backend_stores

    initialize_backend_stores()
    return app


def experiment_tags(column_widths: dict[str, int]) -> dict[str, str]:
    """Return the tags that open an experiment on its runs, and that save a view of their table.

    Only MLflow's pages can save a view. This is the tag that their Share button writes.
    """
    columns = list(column_widths)
    view = {
        "selectedColumns": [*columns, "attributes.`Description`"],
        "columnOrder": columns,
        "columnWidths": column_widths,
    }
    return {
        "mlflow.experimentKind": "custom_model_development",
        f"mlflow.sharedViewState.{_VIEW}": json.dumps(view),
    }


def runs_page(experiment_id: str) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
    return f"#/experiments/{experiment_id}/runs?{query}"


def leave_input_unchecked(signature: Any) -> None:
    """Make a model's signature describe its input without converting it.

    MLflow would turn every input into a DataFrame of the declared columns, and so refuse ragged
    rows and drop a table's columns. It spares only models whose signature came from type hints.
    """
    signature._is_signature_from_type_hint = True
