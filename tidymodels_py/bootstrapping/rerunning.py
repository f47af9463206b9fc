"""Run a user's code again as it ran at first, since a bootstrap keeps no replicate's rows."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from ..arrays import Floats
from ..errors import FitError, FitWarning, warn

T = TypeVar("T")

#: This many replicates are made again to see that nothing has changed.
CHECKED = 5


def frozen(code: T) -> T:
    """Return a copy that keeps today's values of the variables that it reads, such as a loop's."""
    import cloudpickle

    with suppress(Exception):  # what cannot be copied, such as a lock, is checked on use
        return cloudpickle.loads(cloudpickle.dumps(code))
    return code


def alike(first: Floats, second: Floats) -> bool:
    """Return whether two runs gave the same numbers."""
    return np.allclose(first, second, rtol=1e-6, atol=1e-6, equal_nan=True)


def check_unchanged(stored: Floats, again: Callable[[], Floats]) -> None:
    """Raise if the code now does something else. New runs of random code serve as well as old."""
    if alike(stored, now := again()):
        return
    if alike(now, again()):
        raise FitError(
            "The replicates cannot be made again: something that prepare or the model reads, such "
            "as a module's variable or a file, has changed since the bootstrap. Run it again."
        )
    warn(
        FitWarning,
        "prepare, preprocess or the model is random and has no seed of its own, so these "
        "intervals rest on new runs of it and vary from call to call.",
    )
