import pytest

import tidymodels_py as tm


@pytest.fixture
def cars():
    return tm.datasets.mtcars()
