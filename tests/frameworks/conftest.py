import shutil

import pytest
from installs import Machine


@pytest.fixture
def machine(tmp_path):
    yield Machine(tmp_path)
    shutil.rmtree(tmp_path)  # A fix may have put gigabytes there.
