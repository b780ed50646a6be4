import pytest

from tests.server.billing.books import Books


@pytest.fixture
def books(office):
    return Books(office)
