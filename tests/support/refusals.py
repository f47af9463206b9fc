"""Turn a table of calls that must be refused into a test."""

import re

import pytest


def refusals(table):
    """Return the test of ``{error: {words of its message: call}}``."""
    cases = [
        pytest.param(error, words, call, id=words)
        for error, calls in table.items()
        for words, call in calls.items()
    ]

    @pytest.mark.parametrize(("error", "words", "call"), cases)
    def test(error, words, call):
        with pytest.raises(error, match=re.escape(words)):
            call()

    return test
