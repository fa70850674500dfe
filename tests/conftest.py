import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which is not part of the repository."""
    if not os.environ.get("GAZELAB_TEST_DATA"):
        pytest.skip("GAZELAB_TEST_DATA does not name the folder of real recordings")
    return Path(os.environ["GAZELAB_TEST_DATA"]).resolve()
