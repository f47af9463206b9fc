"""Rows in the order of their group and a value."""

import numpy as np
import pytest

from tidymodels_py.groups import Groups
from tidymodels_py.stats.ranks import rising

VALUES = {
    "spread": lambda x: x,
    "tied": lambda x: np.rint(x).astype(int),
    "constant": lambda x: 0 * x,
    "close beside a far one": lambda x: np.append(1 + 1e-13 * x[1:], -1e30),
    "of every size": lambda x: np.exp(60 * x),
    "tiny": lambda x: x * 1e-310,
    "wider than a float": lambda x: np.sign(x) * 1.7e308,
    "infinite": lambda x: np.where(x > 2, np.inf, x),
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize(("least", "count"), [(0, 1), (-1, 1), (0, 64), (-1, 3_000)])
def test_the_order_is_exact(kind, least, count):
    rng = np.random.default_rng(0)
    values, codes = VALUES[kind](rng.normal(size=2_048)), rng.integers(least, count, 2_048)
    order, ranked = rising(Groups(codes, count), values)
    expected = np.lexsort((values, codes))[(codes < 0).sum() :]
    assert sorted(order) == sorted(expected)
    assert (codes[order] == codes[expected]).all()
    assert (values[order] == values[expected]).all()
    assert (ranked == values[expected]).all()
