import pytest

from gazelab.capture.live.app import live_app
from gazelab.capture.live.folder import LiveFolder
from tests.capture.live.stand_in import Page


@pytest.fixture
def said():
    return []


@pytest.fixture
def address(serve, tmp_path, said):
    return serve(live_app(LiveFolder(tmp_path), guests=["http://localhost:8000"], say=said.append))


@pytest.fixture
def page(address):
    page = Page(address)
    yield page
    page.socket.close()
