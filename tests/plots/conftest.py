import pytest


@pytest.fixture(autouse=True)
def plt():
    """Give pyplot without a window."""
    pytest.importorskip("matplotlib").use("Agg")
    import matplotlib.pyplot

    return matplotlib.pyplot
