import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.competition import Competition

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("OUTFOLD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("OUTFOLD_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def competition(tmp_path):
    return Competition(tmp_path)
