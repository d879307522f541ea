import pytest
from web.client import serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("workspace")) as client:
        yield client
