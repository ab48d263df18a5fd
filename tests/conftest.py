import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SLATE_ENV_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real logs, whose licences keep them out of the repository."""
    if not os.environ.get("SLATE_TEST_DATA"):
        pytest.skip("SLATE_TEST_DATA does not name a folder of real logs")
    return Path(os.environ["SLATE_TEST_DATA"]).absolute()
