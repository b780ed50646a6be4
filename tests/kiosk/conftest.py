import pytest

from tests.support.staffed import take_on_staff


@pytest.fixture
def engine():
    """These tests are about the kiosk, so one kind of server is enough."""
    return


@pytest.fixture
async def club(office):
    return await take_on_staff(office)


@pytest.fixture
async def offline(club):
    """A paired kiosk whose network is then cut."""
    kiosk = await club.kiosk()
    club.cable.cut()
    return kiosk


@pytest.fixture(params=[False, True], ids=["touch", "keyboard"])
def by_keyboard(request):
    return request.param
