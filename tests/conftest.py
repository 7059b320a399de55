import pytest


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    """So that no table folds a long temporary path, whatever runs the tests."""
    monkeypatch.setenv("COLUMNS", "300")
