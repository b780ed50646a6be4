import pytest


@pytest.fixture
def engine():
    """These tests are about the kiosk, so one kind of server is enough."""
    return
