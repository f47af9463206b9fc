"""What several test files share."""

import pytest

pytest.register_assert_rewrite("tests.support.compare")
