"""Stacks of small matrices give what LAPACK gives one at a time."""

import numpy as np
import pytest

from tidymodels_py.solvers.small_matrices import cholesky, solve_symmetric, upper_inverse


def grams(size, count=300):
    x = np.random.default_rng(size).normal(size=(count, 2, size + 3, size))
    return x.swapaxes(-1, -2) @ x


@pytest.mark.parametrize("size", [1, 2, 6, 9, 10])
def test_a_stack_is_factorised_inverted_and_solved(size):
    gram = grams(size)
    lower, exact = cholesky(gram)
    assert exact.all()
    np.testing.assert_allclose(lower, np.linalg.cholesky(gram), atol=1e-10)
    upper = lower.swapaxes(-1, -2)
    np.testing.assert_allclose(upper_inverse(upper), np.linalg.inv(upper), atol=1e-10)
    right = np.random.default_rng(0).normal(size=(*gram.shape[:-1], 2))
    np.testing.assert_allclose(
        solve_symmetric(gram, right), np.linalg.solve(gram, right), atol=1e-9
    )


def test_a_singular_or_indefinite_matrix_leaves_the_others_alone():
    gram, right = grams(3), np.ones((300, 2, 3, 1))
    expected = np.linalg.solve(gram, right)
    gram[0, 0], gram[1, 0], gram[2, 0] = 1, np.eye(3)[::-1], np.nan
    lower, exact = cholesky(gram.copy())
    assert np.argwhere(~exact).tolist() == [[0, 0], [1, 0], [2, 0]]
    assert np.isfinite(lower).all()
    found = solve_symmetric(gram, right)
    np.testing.assert_allclose(found[3:], expected[3:], atol=1e-9)
    np.testing.assert_allclose(gram[:2, 0] @ found[:2, 0], 1, atol=1e-6)
