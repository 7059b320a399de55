import pytest


@pytest.fixture(autouse=True)
def tracked_by_default(tracked):
    """These tests are about tracking, so it is on wherever it is for a user."""
