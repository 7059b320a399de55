"""Creating the embedded store, and following it when its folder has moved."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from hcrf.tracking.store import sqlite_uri

# MLflow records where artifacts are as absolute addresses, in these tables and columns.
_ADDRESSES = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def prepare(database: Path) -> None:
    database.parent.mkdir(exist_ok=True)
    artifacts = (database.parent / "artifacts").as_uri()
    if not database.exists():
        with FileLock(database.with_suffix(".lock")):
            if not database.exists():
                _create(database, artifacts)
    _follow_move(database, artifacts)


def _create(database: Path, artifacts: str) -> None:
    """Build it aside, since MLflow cannot open a database whose creation was cut short."""
    (database.parent / ".gitignore").write_text("*\n")
    with tempfile.TemporaryDirectory(dir=database.parent) as folder:
        draft = Path(folder, database.name)
        SqlAlchemyStore(sqlite_uri(draft), artifacts).engine.dispose()
        draft.replace(database)


def _follow_move(database: Path, artifacts: str) -> None:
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
