"""Prepare the embedded store: create its database, or update it after its folder has moved."""

import tempfile
from pathlib import Path

from filelock import FileLock

from hcrf.tracking.process import internals
from hcrf.tracking.store import sqlite_uri


def prepare(database: Path) -> None:
    database.parent.mkdir(exist_ok=True)
    artifacts = (database.parent / "artifacts").as_uri()
    if not database.exists():
        with FileLock(database.with_suffix(".lock")):
            if not database.exists():
                _create(database, artifacts)
    internals.relocate_artifacts(database, artifacts)


def _create(database: Path, artifacts: str) -> None:
    """Build it under another name, since MLflow cannot open a half-created database."""
    (database.parent / ".gitignore").write_text("*\n")
    with tempfile.TemporaryDirectory(dir=database.parent) as folder:
        draft = Path(folder, database.name)
        internals.create_database(sqlite_uri(draft), artifacts)
        draft.replace(database)
