from contextlib import closing

import pytest

from croplens.workspace.home import Workspace


@pytest.fixture
def home(tmp_path):
    with closing(Workspace(tmp_path / "farm")) as workspace:
        yield workspace
